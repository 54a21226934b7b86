//! Reads the calibration rows as a client would, and keeps a bounded number of different ones.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use onn_encoding::sample::{self, Pending, Sample};
use onn_model::Input;
use rayon::prelude::*;

use crate::calibration::{FEWEST, most_kept};
use crate::{Error, TableError};

#[derive(Default)]
pub struct Rows {
    /// The values of each sample that is kept.
    pub samples: Vec<Vec<u16>>,
    /// Rows that the model cannot take, copies, and those past the limit.
    pub unused: usize,
    /// The tables, texts and images that were read.
    pub files: Vec<PathBuf>,
    /// Those of the DICOM images.
    pub modalities: BTreeSet<String>,
}

impl Rows {
    /// From some `files`, each of which is a table or one text.
    pub fn read(
        files: &[PathBuf],
        inputs: &[Input],
        options: &sample::Options,
    ) -> Result<Self, Error> {
        let size = inputs
            .iter()
            .flat_map(Input::tensors)
            .map(|tensor| tensor.shape.size());
        let most = most_kept(size.sum::<usize>() * size_of::<u16>());
        let all = Vec::from_iter(files.iter().map(|file| sample::open(file, inputs, options)));
        let offered = all.iter().map(|own| own.rows().unwrap_or(1)).sum::<u64>() as usize;
        let pending = all.into_iter().flat_map(sample::Samples::pending);
        let chosen: Vec<Pending> = pending.step_by(offered.div_ceil(most)).collect();
        let samples: Vec<Sample> = chosen
            .into_par_iter()
            .flat_map_iter(|row| row.finish().into_iter().take(1))
            .collect();

        let mut rows = Self {
            files: files.to_vec(),
            ..Self::default()
        };
        let mut seen = HashSet::new();
        let mut faults = Vec::new();
        let tried = samples.len();
        for Sample {
            origin, content, ..
        } in samples
        {
            let fault = |cause: String| TableError::Unreadable {
                path: origin.file.clone(),
                line: origin.line,
                cause,
            };
            let content = content.map_err(|error| fault(error.to_string()))?;
            faults.extend(
                content
                    .misfit
                    .as_ref()
                    .map(|misfit| fault(misfit.to_string())),
            );
            rows.files.extend(origin.image);
            // A copy would be held out and fitted to at once.
            if content.misfit.is_none() && seen.insert(content.values.clone()) {
                rows.modalities.extend(origin.dicom.modality);
                rows.samples.push(content.values);
            }
        }
        if 2 * faults.len() > tried {
            let unusable = faults.len();
            let first = Box::new(faults.swap_remove(0));
            return Err(TableError::MostlyUnusable {
                unusable,
                tried,
                first,
            }
            .into());
        }
        rows.unused = offered - rows.samples.len();
        Ok(rows)
    }

    /// Refuses too few to give each part of a network's calibration one.
    pub fn check_enough(&self) -> Result<(), TableError> {
        match self.samples.len() {
            found @ ..FEWEST => Err(TableError::TooFewRows { found }),
            _ => Ok(()),
        }
    }
}
