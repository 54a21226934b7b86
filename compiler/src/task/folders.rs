//! Whether the calibration images are filed by class.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use onn_encoding::scan;
use rayon::prelude::*;

use crate::FloatModel;

/// Images that are tried, shared among the folders.
const TRIED: usize = 64;

/// Whether each image under `root` lies in a folder that is named after a class, and the model,
/// read as a classifier, agrees with those folders. Batches and ages have numbered folders too.
pub fn show_classes(model: &FloatModel, root: &Path) -> bool {
    let mut classes = BTreeMap::<usize, Vec<PathBuf>>::new();
    for path in scan::find(&[root.into()]) {
        let Some(class) = class_of(&path, root, &model.labels) else {
            return false;
        };
        classes.entry(class).or_default().push(path);
    }
    if classes.len() < 2 {
        return false;
    }
    let each = (TRIED / classes.len()).max(1);
    let recall = |(&class, paths): (&usize, &Vec<PathBuf>)| {
        let tried = paths.iter().step_by(paths.len().div_ceil(each));
        let is_recalled = |path: &&PathBuf| {
            scan::load(path, model.input()).is_ok_and(|pixels| model.answer(&pixels) == [class])
        };
        tried.clone().filter(is_recalled).count() as f64 / tried.count() as f64
    };
    let tried: Vec<_> = classes.iter().take(TRIED).collect();
    let recalls: Vec<f64> = tried.into_par_iter().map(recall).collect();
    let mean_recall = recalls.iter().sum::<f64>() / recalls.len() as f64;
    // Half-way from chance to always.
    mean_recall >= (1.0 + 1.0 / classes.len() as f64) / 2.0
}

/// The class that the nearest such folder above `path` names, by its label or its number.
fn class_of(path: &Path, root: &Path, labels: &[String]) -> Option<usize> {
    let folders = path.strip_prefix(root).ok()?.parent()?;
    folders.iter().rev().find_map(|folder| {
        let name = folder.to_str()?;
        let named = labels
            .iter()
            .position(|label| label.eq_ignore_ascii_case(name));
        named.or(name.parse().ok().filter(|&class| class < labels.len()))
    })
}
