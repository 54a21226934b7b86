//! Compiling at start-up.
//!
//! Each compilation draws a new secret seed, and so makes a new revision and a new hint, for which
//! labs would pay again. So the compiled model is state: it is kept, under a name that depends on
//! the inputs alone, and later releases go on serving it.

use std::fs::File;
use std::iter::zip;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use onn_compiler::{Compiled, FloatModel, Labels, Options, Samples};
use onn_console::{note, print, printable, private_folder};
use onn_encoding::{Display, scan};
use onn_model::{Head, Image, Model};
use rayon::prelude::*;

use super::compile::{samples, with_progress};
use super::report::Report;

/// Calibration files on which two compilations are compared, and the share on which they must agree.
const COMPARED_FILES: usize = 100;
const SAME_ANSWERS: f64 = 0.9;
/// How far apart two compilations' values may be, each with its own rounding error.
const SAME_STEPS: f64 = 3.0;

/// The model that these inputs gave before, or else a new one.
///
/// It is kept in the `state` folder, or failing that in the `cache`.
pub(super) fn compile(
    onnx: &Path,
    calibration: &Path,
    options: &Options,
    state: Option<PathBuf>,
    cache: Option<PathBuf>,
) -> Result<Model> {
    let samples = samples(calibration);
    let (source, contents) = Source::read(onnx, samples, options)?;
    let places = |options: &Options| -> Vec<PathBuf> {
        let name = contents
            .as_ref()
            .map(|contents| format!("models/{}.onn", contents.digest(options)));
        state
            .iter()
            .chain(&cache)
            .filter_map(|folder| Some(folder.join(name.as_ref()?)))
            .collect()
    };
    let own = places(options);
    if let Some(kept) = own
        .first()
        .filter(|place| state.is_some() && place.exists())
    {
        return load(kept);
    }

    // One from the cache may be of a release that compiled it wrongly, or that needed no --head.
    let (fresh, scans) = match source {
        Source::Image(float, scans) => (
            with_progress(|progress| float.compile(samples, progress))?.model,
            scans,
        ),
        Source::Compiled(model) => (*model, Vec::new()),
    };
    let without_head = places(&Options {
        head: None,
        ..options.clone()
    });
    let mut earlier = own
        .iter()
        .chain(&without_head)
        .filter_map(|place| Model::load(place).ok());
    let alike = earlier.find(|earlier| answers_alike(earlier, &fresh, &scans));
    let model = alike.unwrap_or(fresh);
    _ = print(Report(&model));
    let kept_at = own.iter().position(|place| keep(&model, place).is_ok());
    if state.is_none() || kept_at != Some(0) {
        note(
            "warning: the compiled model cannot be kept in --state-dir, so a later start may give it a new revision, \
             for which labs pay again; serve the output of `onn-server compile` instead",
        );
    }
    Ok(model)
}

/// A model, read as far as it takes to know which files it is made from.
enum Source {
    /// With the calibration files.
    Image(Box<FloatModel>, Vec<PathBuf>),
    /// Only compiling tells which images a table names, and which files a model of text has.
    Compiled(Box<Model>),
}

impl Source {
    /// There are no contents if a file cannot be read, for which the compiler has the better words.
    fn read(onnx: &Path, samples: Samples, options: &Options) -> Result<(Self, Option<Contents>)> {
        let (Samples::Folder(folder), None) = (samples, &options.tokenizer) else {
            let Compiled { model, files } =
                with_progress(|progress| onn_compiler::compile(onnx, samples, options, progress))?;
            return Ok((
                Self::Compiled(model.into()),
                Contents::of([&files, options.tokenizer.as_slice(), &[]]).ok(),
            ));
        };
        let float = FloatModel::load(onnx, options)?;
        let scans = scan::find(&[folder.into()]);
        let labels = match &options.labels {
            Some(Labels::File(path)) => std::slice::from_ref(path),
            _ => &[],
        };
        let contents = Contents::of([float.files(), labels, &scans]).ok();
        Ok((Self::Image(float.into(), scans), contents))
    }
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
    let (Some(old), Some(image)) = (earlier.plan().image(), fresh.plan().image()) else {
        let [old, new] = [earlier, fresh].map(Model::plan);
        return old.inputs == new.inputs && old.output.task == new.output.task;
    };
    // Only the modalities, which version 1 lacks, change no answer.
    let old = Image {
        modalities: image.modalities.clone(),
        ..old.clone()
    };
    let task = &fresh.plan().output.task;
    if old != *image || earlier.plan().output.task != *task {
        return false;
    }
    let agrees = |file: &PathBuf| {
        let scan = scan::open(file, image, scan::Options::default())
            .remove(0)
            .scan
            .ok()?;
        let [old, new] =
            [earlier, fresh].map(|model| model.plan().output.logits(&model.evaluate(&scan.pixels)));
        Some(match task.head {
            Head::Values(_) => zip(old, new).all(|(old, new)| (old - new).abs() <= SAME_STEPS),
            _ => task.head.decide(&old) == task.head.decide(&new),
        })
    };
    let step = scans.len().div_ceil(COMPARED_FILES).max(1);
    let verdicts: Vec<bool> = scans.par_iter().step_by(step).filter_map(agrees).collect();
    let agreed = verdicts.iter().filter(|&&agrees| agrees).count();
    agreed > 0 && agreed as f64 >= SAME_ANSWERS * verdicts.len() as f64
}

/// The contents of every input, and none of their paths.
struct Contents {
    /// The files of the graph, of the labels or the tokenizer, and of the scans.
    counts: [usize; 3],
    digests: Vec<blake3::Hash>,
}

impl Contents {
    fn of(groups: [&[PathBuf]; 3]) -> Result<Self> {
        let digest = |path| {
            Ok(blake3::Hasher::new()
                .update_reader(File::open(path)?)?
                .finalize())
        };
        Ok(Self {
            counts: groups.map(<[_]>::len),
            digests: groups
                .into_iter()
                .flatten()
                .map(digest)
                .collect::<Result<_>>()?,
        })
    }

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
        table,
        ignored,
        ranges,
        tokenizer: _,
        tokens,
        first_position,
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
    if *table != Default::default() || !ignored.is_empty() || !ranges.is_empty() {
        let columns = (&table.target, &table.id, &table.file_column, &table.sheet);
        text += &format!(" {columns:?} {ignored:?} {ranges:?}");
    }
    if let Some(tokens) = tokens {
        text += &format!(" tokens: {tokens}");
    }
    if let Some(first_position) = first_position {
        text += &format!(" first_position: {first_position}");
    }
    text
}

#[cfg(test)]
mod tests {
    use onn_model::{Input, Parameters, Scale};

    use super::*;

    /// `digits` as a regression, with `shift` steps added to each value.
    fn regression(shift: i32, short_side: Option<usize>) -> Model {
        let digits = crate::cli::load("digits".as_ref()).unwrap();
        let mut plan = digits.plan().clone();
        let mut weights = digits.weights().clone();
        let scale = Scale {
            offset: 0.0,
            step: 1.0,
            unit: String::new(),
        };
        plan.output.task.head = Head::Values(vec![scale; 10]);
        plan.output.sum.bits += 1;
        plan.inputs[0] = Input::Image(Image {
            short_side,
            ..plan.image().unwrap().clone()
        });
        let Some(Parameters::Sum(last)) = weights.stages.last_mut() else {
            unreachable!("the last stage is a sum");
        };
        for bias in &mut last.bias {
            *bias += shift << plan.output.fraction_bits;
        }
        Model::new(plan, weights).unwrap()
    }

    #[test]
    fn a_kept_model_must_read_and_answer_as_a_fresh_one_does() {
        let scans = scan::find(&["../samples/digits".into()]);
        let fresh = regression(0, None);
        assert!(answers_alike(&regression(1, None), &fresh, &scans));
        assert!(!answers_alike(&regression(5, None), &fresh, &scans));
        assert!(!answers_alike(&regression(0, Some(32)), &fresh, &scans));
        assert!(!answers_alike(&fresh, &fresh, &[]));
    }
}
