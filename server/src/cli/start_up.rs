//! Compiling at start-up.
//!
//! Each compilation draws a new secret seed, and so makes a new revision and a new hint, for which
//! labs would pay again. So the compiled model is state: it is kept, under a name that depends on
//! the inputs alone, and later releases go on serving it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use onn_compiler::{FloatModel, Options};
use onn_console::{note, print, printable};
use onn_model::{Model, scan};

use super::compile::with_progress;
use super::report::Report;
use crate::access::private_folder;

/// The model that these inputs gave before, or else a new one.
///
/// It is looked for under each of `folders`, and kept under the first that takes it.
pub(super) fn compile(
    onnx: &Path,
    calibration: &Path,
    options: &Options,
    folders: Vec<PathBuf>,
) -> Result<Model> {
    // A model that this release would refuse must not be served from an earlier compilation.
    FloatModel::load(onnx, options)?;
    // The compiler has the better words for an unreadable input.
    let places: Vec<PathBuf> = match digest(onnx, calibration, options) {
        Ok(digest) => (folders.iter())
            .map(|folder| folder.join(format!("models/{digest}.onn")))
            .collect(),
        Err(_) => Vec::new(),
    };
    let kept = places.iter().find(|place| place.exists());
    let model = match kept {
        Some(path) => {
            let shown = printable(path.display());
            _ = print(format_args!("compiled before: {shown}"));
            Model::load(path).with_context(|| format!("{shown} (delete it to compile anew)"))?
        }
        None => {
            let model = with_progress(onnx, calibration, options)?;
            _ = print(Report(&model));
            model
        }
    };
    let holder =
        (places.iter()).position(|place| Some(place) == kept || keep(&model, place).is_ok());
    if holder != Some(0) {
        note(
            "warning: the compiled model cannot be kept in --state-dir, so a later start may give it a new revision, \
             for which labs pay again; serve the output of `onn-server compile` instead",
        );
    }
    Ok(model)
}

fn keep(model: &Model, path: &Path) -> Result<()> {
    private_folder(path.parent().context("a place has a folder")?)?;
    Ok(model.save(path)?)
}

/// The options as text. Kept models are found by it, so it never changes for options that exist.
fn settings(options: &Options) -> String {
    let Options {
        labels: _,
        mean,
        std,
        resize,
        crop,
        filter,
        size,
        channels,
        bgr,
        output_name,
        head,
        agreement,
        approximate,
    } = options;
    format!(
        "0.1.0 Options {{ labels: None, mean: {mean:?}, std: {std:?}, resize: {resize:?}, crop: {crop:?}, \
         filter: {filter:?}, size: {size:?}, channels: {channels:?}, bgr: {bgr:?}, \
         output_name: {output_name:?}, head: {head:?}, agreement: {agreement:?}, approximate: {approximate:?} }}"
    )
}

/// Covers the contents of every input, and none of their paths.
fn digest(onnx: &Path, calibration: &Path, options: &Options) -> Result<blake3::Hash> {
    let groups = [
        model_files(onnx)?,
        options.labels.iter().cloned().collect(),
        scan::find(&[calibration.into()]),
    ];
    let mut hasher = blake3::Hasher::new_derive_key("onn compiled model cache");
    let counts = groups.each_ref().map(Vec::len);
    hasher.update(format!("{} {counts:?}\n", settings(options)).as_bytes());
    for path in groups.iter().flatten() {
        hasher.update(
            blake3::Hasher::new()
                .update_reader(File::open(path)?)?
                .finalize()
                .as_bytes(),
        );
    }
    Ok(hasher.finalize())
}

/// The ONNX file, and the files of external weights that it names.
fn model_files(onnx: &Path) -> Result<Vec<PathBuf>> {
    /// An entry of `TensorProto.external_data` as it is encoded, up to the length of its value.
    const LOCATION: &[u8] = b"\x0A\x08location\x12";
    let bytes = fs::read(onnx)?;
    let file_named_at = |start: usize| {
        let mut rest = bytes[start..].strip_prefix(LOCATION)?;
        let length = prost::decode_length_delimiter(&mut rest).ok()?;
        Some(onnx.with_file_name(str::from_utf8(rest.get(..length)?).ok()?))
    };
    let external: BTreeSet<_> = (0..bytes.len())
        .filter_map(file_named_at)
        .filter(|path| path.is_file())
        .collect();
    Ok([onnx.into()].into_iter().chain(external).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn external_weights_enter_the_digest() {
        let folder = tempfile::tempdir().unwrap();
        let (onnx, weights) = (
            folder.path().join("net.onnx"),
            folder.path().join("net.data"),
        );
        fs::write(&onnx, b"\x6A\x14\x0A\x08location\x12\x08net.data").unwrap();
        let digest_with = |contents| {
            fs::write(&weights, contents).unwrap();
            digest(&onnx, &onnx, &Options::default()).unwrap()
        };
        assert_eq!(digest_with("old"), digest_with("old"));
        assert_ne!(digest_with("old"), digest_with("new"));
    }
}
