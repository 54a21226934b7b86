//! The calibration images, and the part of them that is held out.

use std::path::Path;

use onn_model::{Input, scan};
use rayon::prelude::*;

use crate::float::{Layer, Network};
use crate::quantise::Sample;
use crate::{Error, Progress};

/// Fewer images say too little about ranges and margins.
const FEWEST: usize = 10;
/// A larger folder is sampled evenly: at most this many, and fewer for a large network.
const MOST: usize = 1024;
/// As many as this are used whatever the size of the network.
const ENOUGH: usize = 48;
/// Multiply-adds for one pass over the sample, counting a hundred for each activation.
const WORK: usize = 1 << 37;

pub struct Calibration {
    images: Vec<Vec<u8>>,
    fitted: usize,
    pub held_out: Vec<Vec<u8>>,
}

impl Calibration {
    pub fn load(
        folder: &Path,
        input: &Input,
        network: &Network,
        progress: Progress,
    ) -> Result<Self, Error> {
        folder
            .read_dir()
            .map_err(|error| Error::file(folder, error))?;
        let mut paths = scan::find(&[folder.into()]);
        paths.retain(|path| path != folder);
        if paths.len() < FEWEST {
            return Err(Error::file(
                folder,
                format!(
                    "calibration needs at least {FEWEST} images, and this folder has {}",
                    paths.len()
                ),
            ));
        }
        let work: usize = network
            .layers
            .iter()
            .map(|layer| Layer::products(layer) + 100 * layer.shape.size())
            .sum();
        let count = (WORK / work).clamp(ENOUGH, MOST).min(paths.len());
        let chosen: Vec<_> = (0..count)
            .map(|index| &paths[index * paths.len() / count])
            .collect();

        // Of every five, three are fitted to, one measures the error, and one is held out.
        let mut parts: [Vec<Vec<u8>>; 3] = Default::default();
        let mut turns = [0, 1, 0, 2, 0].into_iter().cycle().zip(1..);
        for batch in chosen.chunks(16) {
            let loaded: Vec<_> = batch
                .par_iter()
                .map(|path| scan::load(path, input).map_err(|error| Error::file(path, error)))
                .collect();
            for (pixels, (part, done)) in loaded.into_iter().zip(&mut turns) {
                parts[part].push(pixels?);
                progress("reading images", done, count as u64);
            }
        }
        let [fitted, measuring, held_out] = parts;
        Ok(Self {
            fitted: fitted.len(),
            images: [fitted, measuring].concat(),
            held_out,
        })
    }

    pub fn sample(&self) -> Sample<'_> {
        Sample {
            images: &self.images,
            fitted: self.fitted,
        }
    }
}
