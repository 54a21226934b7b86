//! The calibration images, and the part that each of them plays.

mod held_out;
mod reading;
mod stand_ins;
mod texts;

use std::path::{Path, PathBuf};

use onn_encoding::{Image, Input};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

pub use held_out::Comparison;
pub use reading::most_kept;
pub use texts::Texts;

use crate::float::{Layer, Network};
use crate::quantise::Sample;
use crate::table::Rows;
use crate::{Error, Progress};

/// So many different images give one to each part.
pub const FEWEST: usize = 4;
/// Fewer images than this say too little about ranges and margins, so blends make up the number.
const ENOUGH: usize = 24;
/// So many images get one that is dimmed, where any do.
const IMAGES_PER_DIMMED: usize = 4;
/// So many rows that are given get one that is made up.
const ROWS_PER_OUTLIER: usize = 4;
/// The same for texts.
const TEXTS_PER_JOINED: usize = 2;
/// Integer models are tried on at least so many images, whatever the size of the network.
const LEAST_TRIED: usize = 40;
/// And on as many as take this many multiply-adds. That is a few seconds for each model, and holds
/// the images' activations to about two gigabytes at worst.
const WORK: usize = 110 << 30;
/// The multiply-adds that an activation counts as.
const ACTIVATION_WORK: usize = 100;

/// Where the calibration samples are.
#[derive(Clone, Copy, Debug)]
pub enum Samples<'a> {
    /// The scans under a folder, or with a tokenizer the texts.
    Folder(&'a Path),
    /// The contents of scans' files.
    Files(&'a [Vec<u8>]),
    /// Pixels as the model reads them, channel by channel and row by row.
    Pixels(&'a [Vec<u8>]),
    /// The rows of a CSV file or a workbook, which may name an image each. Only [`compile`](crate::compile)
    /// takes these.
    Table(&'a Path),
}

#[derive(Default)]
pub struct Calibration {
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// Those of the DICOM images, sorted and distinct.
    pub modalities: Vec<String>,
    /// How many of the sample's images were given, and not made up.
    pub given: usize,
    /// Samples that were unusable, copies, or past the limit.
    pub unused: usize,
    pub held_out: Vec<Vec<u8>>,
    images: Vec<Vec<u8>>,
    are_given: Vec<bool>,
    fitted: usize,
    tried: usize,
    are_rows: bool,
}

impl Calibration {
    pub fn load(
        samples: Samples,
        input: &Image,
        network: &Network,
        progress: Progress,
    ) -> Result<Self, Error> {
        let reading = reading::read(samples, input, progress)?;
        let found = reading.images.len();
        if found < FEWEST {
            return Err(Error::TooFewImages { found });
        }
        let shape = input.shape;
        let needs_drawings = stand_ins::lack_structure(&reading.images, shape);
        // A norm scales a faint image up, so such a model must keep the bits to read one.
        let dimmed = |given: &[Vec<u8>], count: usize| {
            Vec::from_iter((0..count).map(|number| stand_ins::dimmed(given, number)))
        };
        let usual = &reading.images[..found.min(ENOUGH)];
        let needs_dimmed = network.is_fainter(&dimmed(usual, FEWEST), usual);
        let made_up = |given: &[Vec<u8>], least: usize, rng: &mut ChaCha8Rng| {
            let blends = (given.len()..least).map(|_| stand_ins::blend(given, shape, rng));
            let mut images: Vec<_> = blends.collect();
            if needs_drawings {
                let count = given.len().max(least);
                images.extend((0..count).map(|_| stand_ins::drawing(shape, rng)));
            }
            if needs_dimmed {
                images.extend(dimmed(given, given.len().max(least) / IMAGES_PER_DIMMED));
            }
            images
        };
        Ok(Self {
            files: reading.files,
            modalities: reading.modalities.into_iter().collect(),
            unused: reading.offered - found,
            ..Self::divided(reading.images, most_tried(network), made_up)
        })
    }

    /// From at least [`FEWEST`] `rows` for these `inputs`, the last of which is the row itself.
    pub fn of_rows(rows: Rows, inputs: &[Input], network: &Network) -> Self {
        let Some(Input::Row(row)) = inputs.last() else {
            unreachable!("the row follows the image");
        };
        let made_up = |given: &[Vec<u8>], least: usize, rng: &mut ChaCha8Rng| {
            let count = (given.len() / ROWS_PER_OUTLIER).max(least.saturating_sub(given.len()));
            (0..count)
                .map(|_| stand_ins::outlier(given, row, rng))
                .collect()
        };
        Self {
            files: rows.files,
            modalities: rows.modalities.into_iter().collect(),
            unused: rows.unused,
            are_rows: inputs.len() == 1,
            ..Self::divided(
                rows.samples.into_iter().map(narrow).collect(),
                most_tried(network),
                made_up,
            )
        }
    }

    /// From at least [`FEWEST`] `rows`, each of which is a text.
    pub fn of_texts(rows: Rows, texts: &Texts, network: &Network) -> Self {
        let made_up = |given: &[Vec<u8>], least: usize, rng: &mut ChaCha8Rng| {
            let count = (given.len() / TEXTS_PER_JOINED).max(least.saturating_sub(given.len()));
            (0..count.max(2))
                .map(|number| texts.joined(given, number, rng))
                .collect()
        };
        // The seed only makes compiling repeatable; nothing secret comes from it.
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let given = rows
            .samples
            .into_iter()
            .map(|own| texts.as_asked(narrow(own), &mut rng));
        Self {
            files: rows.files,
            unused: rows.unused,
            ..Self::divided(given.collect(), most_tried(network), made_up)
        }
    }

    /// All but the held-out images.
    pub fn sample(&self) -> Sample<'_> {
        Sample {
            images: &self.images,
            are_given: &self.are_given,
            fitted: self.fitted,
            tried: self.tried,
            are_rows: self.are_rows,
        }
    }

    /// The images that are not made up, held out or not.
    pub fn real(&self) -> impl Iterator<Item = &Vec<u8>> {
        let flagged = self.images.iter().zip(&self.are_given);
        let given = flagged.filter_map(|(image, &is_given)| is_given.then_some(image));
        given.chain(&self.held_out)
    }

    pub fn made_up(&self) -> usize {
        self.images.len() - self.given
    }

    /// One image in five is held out. Of the others that are tried, three in four are fitted to.
    /// `make_up` gives what is added to a part, which should have at least so many.
    fn divided(
        images: Vec<Vec<u8>>,
        most_tried: usize,
        make_up: impl Fn(&[Vec<u8>], usize, &mut ChaCha8Rng) -> Vec<Vec<u8>>,
    ) -> Self {
        let (held_out, used) = parted(images, |index| index % 5 == 3);
        let chosen = reading::evenly(most_tried, used.len());
        let (tried, untried) = parted(used, |index| chosen.binary_search(&index).is_ok());
        let (measuring, fitted) = parted(tried, |index| index % 4 == 1);

        let mut all = Self {
            held_out,
            ..Self::default()
        };
        // The seed only makes compiling repeatable; nothing secret comes from it.
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        all.add(make_up(&fitted, ENOUGH * 3 / 4, &mut rng), fitted);
        all.fitted = all.images.len();
        all.add(make_up(&measuring, ENOUGH / 4, &mut rng), measuring);
        all.tried = all.images.len();
        all.add(Vec::new(), untried);
        all
    }

    fn add(&mut self, made_up: Vec<Vec<u8>>, given: Vec<Vec<u8>>) {
        self.given += given.len();
        self.images.extend(given);
        self.are_given.resize(self.images.len(), true);
        self.images.extend(made_up);
        self.are_given.resize(self.images.len(), false);
    }
}

/// A network's inputs are all bytes.
fn narrow(values: Vec<u16>) -> Vec<u8> {
    debug_assert!(values.iter().all(|&value| value <= u8::MAX.into()));
    values.into_iter().map(|value| value as u8).collect()
}

fn most_tried(network: &Network) -> usize {
    let work = |layer: &Layer| layer.products() + ACTIVATION_WORK * layer.shape.size();
    (WORK / network.layers.iter().map(work).sum::<usize>()).max(LEAST_TRIED)
}

/// The `items` whose index is chosen, and the others.
fn parted<T>(items: Vec<T>, is_chosen: impl Fn(usize) -> bool) -> (Vec<T>, Vec<T>) {
    let mut chosen = Vec::new();
    let mut others = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        if is_chosen(index) {
            chosen.push(item);
        } else {
            others.push(item);
        }
    }
    (chosen, others)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_network_is_tried_on_an_even_part_and_surveyed_on_all() {
        let ramp = |number: u8| (0..64).map(|at: u8| number.saturating_add(at)).collect();
        let all = Calibration::divided((0..200).map(ramp).collect(), 40, |_, _, _| Vec::new());
        assert_eq!((all.fitted, all.tried), (30, 40));
        assert_eq!((all.given, all.made_up(), all.held_out.len()), (160, 0, 40));
        assert_eq!(all.images[all.fitted - 1][0], 195);
        let every = all.images.iter().chain(&all.held_out);
        let mut numbers: Vec<u8> = every.map(|pixels| pixels[0]).collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..200));
    }
}
