//! Compiling at start-up.
//!
//! Each compilation draws a new secret seed, and so makes a new revision and a new hint, for which
//! labs would pay again. So the compiled model is state: it is kept, under a name that depends on
//! the inputs alone, and later releases go on serving it.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use onn_compiler::{FloatModel, Labels, Options};
use onn_console::{note, print, printable};
use onn_encoding::{Display, scan};
use onn_model::Model;
use rayon::prelude::*;

use super::compile::with_progress;
use super::report::Report;
use crate::access::private_folder;

/// Calibration files on which two compilations are compared, and the share on which they must agree.
const COMPARED_FILES: usize = 100;
const SAME_ANSWERS: f64 = 0.9;

/// The model that these inputs gave before, or else a new one.
///
/// It is kept under the first of `folders`, or failing that under another.
pub(super) fn compile(
    onnx: &Path,
    calibration: &Path,
    options: &Options,
    folders: Vec<PathBuf>,
) -> Result<Model> {
    let float = FloatModel::load(onnx, options)?;
    let scans = scan::find(&[calibration.into()]);
    // The compiler has the better words for an unreadable input.
    let contents = contents(&float, options, &scans).ok();
    let places = |options: &Options| -> Vec<PathBuf> {
        let name = contents
            .as_ref()
            .map(|contents| format!("models/{}.onn", contents.digest(options)));
        folders
            .iter()
            .filter_map(|folder| Some(folder.join(name.as_ref()?)))
            .collect()
    };
    let own = places(options);
    if let Some(kept) = own.first().filter(|place| place.exists()) {
        return load(kept);
    }

    // One from the cache may be of a release that compiled it wrongly, or that needed no --head.
    let fresh = with_progress(float, calibration)?.model;
    let without_head = places(&Options {
        head: None,
        ..options.clone()
    });
    let earlier = own
        .iter()
        .chain(&without_head)
        .filter_map(|place| Model::load(place).ok());
    let mut earlier = earlier.filter(|earlier| answers_alike(earlier, &fresh, &scans));
    let model = earlier.next().unwrap_or(fresh);
    _ = print(Report(&model));
    if own.iter().position(|place| keep(&model, place).is_ok()) != Some(0) {
        note(
            "warning: the compiled model cannot be kept in --state-dir, so a later start may give it a new revision, \
             for which labs pay again; serve the output of `onn-server compile` instead",
        );
    }
    Ok(model)
}

fn load(kept: &Path) -> Result<Model> {
    let shown = printable(kept.display());
    _ = print(format_args!("compiled before: {shown}"));
    Model::load(kept).with_context(|| format!("{shown} (delete it to compile anew)"))
}

fn keep(model: &Model, path: &Path) -> Result<()> {
    private_folder(path.parent().context("a place has a folder")?)?;
    Ok(model.save(path)?)
}

fn answers_alike(earlier: &Model, fresh: &Model, scans: &[PathBuf]) -> bool {
    let same_sizes = earlier
        .plan()
        .input_tensors()
        .eq(fresh.plan().input_tensors());
    let Some(image) = fresh.plan().image().filter(|_| same_sizes) else {
        return false;
    };
    if earlier.plan().output.task != fresh.plan().output.task {
        return false;
    }
    let agrees = |file: &PathBuf| {
        let pixels = scan::load(file, image).ok()?;
        let classes = |model: &Model| {
            let output = &model.plan().output;
            output
                .task
                .head
                .decide(&output.logits(&model.evaluate(&pixels)))
        };
        Some(classes(earlier) == classes(fresh))
    };
    let step = scans.len().div_ceil(COMPARED_FILES).max(1);
    let verdicts: Vec<bool> = scans.par_iter().step_by(step).filter_map(agrees).collect();
    let agreed = verdicts.iter().filter(|&&agrees| agrees).count();
    agreed as f64 >= SAME_ANSWERS * verdicts.len() as f64
}

/// The contents of every input, and none of their paths.
struct Contents {
    /// The files of the graph, of the labels and of the scans.
    counts: [usize; 3],
    digests: Vec<blake3::Hash>,
}

fn contents(float: &FloatModel, options: &Options, scans: &[PathBuf]) -> Result<Contents> {
    let labels = match &options.labels {
        Some(Labels::File(path)) => std::slice::from_ref(path),
        _ => &[],
    };
    let groups = [float.files(), labels, scans];
    let digest = |path| {
        Ok(blake3::Hasher::new()
            .update_reader(File::open(path)?)?
            .finalize())
    };
    Ok(Contents {
        counts: groups.map(<[_]>::len),
        digests: groups
            .into_iter()
            .flatten()
            .map(digest)
            .collect::<Result<_>>()?,
    })
}

impl Contents {
    fn digest(&self, options: &Options) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new_derive_key("onn compiled model cache");
        hasher.update(format!("{} {:?}\n", settings(options), self.counts).as_bytes());
        for digest in &self.digests {
            hasher.update(digest.as_bytes());
        }
        hasher.finalize()
    }
}

/// The options as text. Kept models are found by it, so a new option may only add to it, when it is used.
fn settings(options: &Options) -> String {
    let Options {
        labels: _,
        mean,
        std,
        resize,
        crop,
        filter,
        display,
        modalities,
        size,
        channels,
        bgr,
        output_name,
        head,
        thresholds,
        units,
        agreement,
        approximate,
    } = options;
    let mut text = format!(
        "0.1.0 Options {{ labels: None, mean: {mean:?}, std: {std:?}, resize: {resize:?}, crop: {crop:?}, \
         filter: {filter:?}, size: {size:?}, channels: {channels:?}, bgr: {bgr:?}, \
         output_name: {output_name:?}, head: {head:?}, agreement: {agreement:?}, approximate: {approximate:?} }}"
    );
    if *display != Display::Own
        || modalities.is_some()
        || !thresholds.is_empty()
        || !units.is_empty()
    {
        text += &format!(" {display:?} {modalities:?} {thresholds:?} {units:?}");
    }
    text
}
