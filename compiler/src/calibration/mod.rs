//! The calibration images, and the part of them that is held out.

mod stand_ins;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use onn_encoding::{Image, Shape, scan};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

use crate::float::{Layer, Network};
use crate::quantise::Sample;
use crate::{Error, Progress};

/// So many different images give one to each part.
const FEWEST: usize = 4;
/// Fewer images than this say too little about ranges and margins, so blends make up the number.
const FEW: usize = 30;
/// A larger folder is sampled evenly: at most this many, and fewer for a large network.
const MOST: usize = 1024;
/// As many as this are used whatever the size of the network.
const ENOUGH: usize = 48;
/// Multiply-adds for one pass over the sample, counting a hundred for each activation.
const WORK: usize = 1 << 37;

/// Where the calibration samples are.
#[derive(Clone, Copy, Debug)]
pub enum Samples<'a> {
    /// The scans under a folder.
    Folder(&'a Path),
    /// The contents of scans' files.
    Files(&'a [Vec<u8>]),
    /// Pixels as the model reads them, channel by channel and row by row.
    Pixels(&'a [Vec<u8>]),
}

pub struct Calibration {
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// Those of the DICOM files, in order of name.
    pub modalities: Vec<String>,
    images: Vec<Vec<u8>>,
    fitted: usize,
    /// How many of `images` came from the folder.
    pub given: usize,
    pub held_out: Vec<Vec<u8>>,
}

impl Calibration {
    pub fn load(
        samples: Samples,
        input: &Image,
        network: &Network,
        progress: Progress,
    ) -> Result<Self, Error> {
        let Samples::Folder(folder) = samples else {
            todo!()
        };
        folder
            .read_dir()
            .map_err(|error| Error::file(folder, error))?;
        let mut paths = scan::find(&[folder.into()]);
        paths.retain(|path| path != folder);
        let work: usize = network
            .layers
            .iter()
            .map(|layer| Layer::products(layer) + 100 * layer.shape.size())
            .sum();
        let count = (WORK / work).clamp(ENOUGH, MOST).min(paths.len());
        let chosen: Vec<_> = (0..count)
            .map(|index| &paths[index * paths.len() / count])
            .collect();

        let (mut images, mut seen) = (Vec::new(), HashSet::new());
        for (batch, done) in chosen.chunks(16).zip((16..).step_by(16)) {
            let loaded: Vec<_> = batch
                .par_iter()
                .map(|path| scan::load(path, input).map_err(|error| Error::file(path, error)))
                .collect();
            for pixels in loaded {
                // A copy would be held out and fitted to at once.
                let pixels = pixels?;
                if seen.insert(pixels.clone()) {
                    images.push(pixels);
                }
            }
            progress("reading images", done.min(count as u64), count as u64);
        }
        if images.len() < FEWEST {
            return Err(Error::Model(format!(
                "calibration needs at least {FEWEST} different images, and this folder has {}",
                images.len()
            )));
        }
        Ok(Self::divided(images, input.shape))
    }

    /// Of every five images, three are fitted to, one measures the error, and one is held out.
    fn divided(images: Vec<Vec<u8>>, shape: Shape) -> Self {
        let (count, needs_drawings) = (images.len(), stand_ins::lack_structure(&images, shape));
        let mut parts: [Vec<Vec<u8>>; 3] = Default::default();
        for (pixels, part) in images.into_iter().zip([0, 1, 0, 2, 0].into_iter().cycle()) {
            parts[part].push(pixels);
        }
        let [mut fitted, mut measuring, held_out] = parts;
        // The seed only makes compiling repeatable; nothing secret comes from it.
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        for (part, fifths) in [(&mut fitted, 3), (&mut measuring, 1)] {
            let real = part.len();
            while part.len() < FEW * fifths / 5 {
                part.push(stand_ins::blend(&part[..real], shape, &mut rng));
            }
            if needs_drawings {
                part.extend((0..part.len()).map(|_| stand_ins::drawing(shape, &mut rng)));
            }
        }
        Self {
            files: Vec::new(),
            modalities: Vec::new(),
            fitted: fitted.len(),
            images: [fitted, measuring].concat(),
            given: count - held_out.len(),
            held_out,
        }
    }

    pub fn sample(&self) -> Sample<'_> {
        Sample {
            images: &self.images,
            fitted: self.fitted,
        }
    }
}
