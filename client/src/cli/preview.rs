//! `--preview`: what a model would see of one scan.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use onn_console::{is_same_file, name_of, note, printable};
use onn_encoding::table;

use crate::{ServedModel, scan};

pub(super) fn save(
    model: &ServedModel,
    paths: &[PathBuf],
    reading: scan::Options,
    target: &Path,
) -> Result<()> {
    let reads = || format!("{} reads {}", model.info().name, model.describe_inputs());
    let Some(image) = model.image() else {
        bail!("--preview shows a scan, and {}", reads());
    };
    let scans = scan::find(paths);
    let [source] = &scans[..] else {
        bail!("--preview takes one scan, and {} were given", scans.len());
    };
    ensure!(
        !table::is_table(source),
        "--preview takes a scan's own file, not a table"
    );
    ensure!(
        !is_same_file(source, target),
        "--preview would overwrite the scan itself"
    );
    let samples = scan::open(source, image, reading);
    let frames = samples.len();
    // The middle frame of a volume shows most.
    let sample = samples
        .into_iter()
        .nth(frames / 2)
        .expect("a file has a sample");
    let scan = sample.scan.with_context(|| printable(name_of(source)))?;
    fs::write(target, scan::preview(&scan.pixels, image))
        .with_context(|| printable(target.display()))?;
    note(format_args!(
        "{}: what {} would see, {}",
        target.display(),
        model.info().name,
        image
    ));
    if let Some(frame) = sample.origin.frame {
        note(format_args!("this is frame {frame} of {frames}"));
    }
    if let Some(inferred) = &sample.origin.inferred {
        note(format_args!("inferred: {inferred}"));
    }
    match scan.misfit {
        Some(misfit) => Err(misfit).context(printable(name_of(source))),
        None => Ok(()),
    }
}
