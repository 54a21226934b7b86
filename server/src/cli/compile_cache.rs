//! Compiling at start-up.
//!
//! Each compilation draws a new secret seed, and so makes a new hint. Keeping the compiled model
//! lets a restarted server keep its hint, and its clients their cached copies.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use onn_compiler::Options;
use onn_console::{note, print, printable};
use onn_model::{Model, scan};

use super::compile::with_progress;
use super::report::Report;

/// The model that these inputs gave before, or else a new one, which is kept under `cache`.
pub(super) fn compile(
    onnx: &Path,
    calibration: &Path,
    options: &Options,
    cache: Option<PathBuf>,
) -> Result<Model> {
    // The compiler has the better words for an unreadable input.
    let entry = cache
        .zip(digest(onnx, calibration, options).ok())
        .map(|(cache, digest)| cache.join(format!("models/{digest}.onn")));
    if let Some(path) = &entry
        && let Ok(model) = Model::load(path)
    {
        _ = print(format_args!(
            "compiled before: {}",
            printable(path.display())
        ));
        return Ok(model);
    }
    let model = with_progress(onnx, calibration, options)?;
    _ = print(Report(&model));
    if let Err(error) = entry
        .context("it has no place in a cache")
        .and_then(|path| keep(&model, &path))
    {
        note(format_args!(
            "warning: the next start will compile the model again, with a new hint: {error:#}"
        ));
    }
    Ok(model)
}

fn keep(model: &Model, path: &Path) -> Result<()> {
    let folder = path.parent().context("an entry has a folder")?;
    fs::create_dir_all(folder).with_context(|| printable(folder.display()))?;
    Ok(model.save(path)?)
}

/// Covers the contents of every input, and none of their paths.
fn digest(onnx: &Path, calibration: &Path, options: &Options) -> Result<blake3::Hash> {
    let settings = Options {
        labels: None,
        ..options.clone()
    };
    let groups = [
        model_files(onnx)?,
        options.labels.iter().cloned().collect(),
        scan::find(&[calibration.into()]),
    ];
    let mut hasher = blake3::Hasher::new_derive_key("onn compiled model cache");
    hasher.update(
        format!(
            "{} {settings:?} {:?}\n",
            env!("CARGO_PKG_VERSION"),
            groups.each_ref().map(Vec::len)
        )
        .as_bytes(),
    );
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
