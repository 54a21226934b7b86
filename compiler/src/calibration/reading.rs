//! Reads the calibration samples, and keeps a bounded number of different ones.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use onn_encoding::{Image, scan};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

use super::Samples;
use crate::{Error, Progress, TableError};

/// The most images that are kept.
const MOST: usize = 1024;
/// Fewer are kept if they would take more memory than this, as they do above a million values each.
const MOST_BYTES: usize = 1 << 30;

/// The images that are kept, and what became of the others.
pub struct Reading {
    pub images: Vec<Vec<u8>>,
    pub files: Vec<PathBuf>,
    /// Those of the usable samples.
    pub modalities: BTreeSet<String>,
    /// Every sample, with one for each file that was not opened.
    pub offered: usize,
    limit: usize,
    /// A hash of each different image so far.
    seen: HashSet<u64>,
    /// Samples with something to see, copies included.
    usable: usize,
    unusable: usize,
    first_unusable: Option<(PathBuf, scan::Error)>,
    rng: ChaCha8Rng,
}

pub fn read(samples: Samples, input: &Image, progress: Progress) -> Result<Reading, Error> {
    let size = input.shape.size();
    let options = scan::Options::default();
    let mut reading = Reading::new(most_kept(size));
    match samples {
        Samples::Folder(folder) => {
            let paths = scans_under(folder)?;
            let open = |index: usize| scan::open(&paths[index], input, options);
            let opened = reading.add_files(paths.len(), open, progress)?;
            reading.files = opened.iter().map(|&index| paths[index].clone()).collect();
        }
        Samples::Files(files) => {
            let open = |index: usize| {
                let name = format!("calibration sample {}", index + 1);
                scan::read(Path::new(&name), &files[index], input, options)
            };
            reading.add_files(files.len(), open, progress)?;
        }
        Samples::Table(_) => return Err(TableError::NoRow.into()),
        Samples::Pixels(images) => {
            for (index, pixels) in images.iter().enumerate() {
                if pixels.len() != size {
                    return Err(Error::SampleSize {
                        sample: index + 1,
                        found: pixels.len(),
                        needed: size,
                    });
                }
                reading.add_pixels(pixels);
            }
        }
    }
    match reading.first_unusable.take() {
        Some((first, cause)) if reading.unusable > reading.usable => Err(Error::MostlyUnusable {
            unusable: reading.unusable,
            samples: reading.unusable + reading.usable,
            first,
            cause,
        }),
        _ => Ok(reading),
    }
}

/// The most samples of so many `bytes` each that are kept.
pub fn most_kept(bytes: usize) -> usize {
    (MOST_BYTES / bytes).min(MOST)
}

/// Up to `most` of `0..count`, evenly spaced.
pub fn evenly(most: usize, count: usize) -> Vec<usize> {
    let chosen = most.min(count);
    (0..chosen).map(|index| index * count / chosen).collect()
}

fn scans_under(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    folder
        .read_dir()
        .map_err(|error| Error::file(folder, error))?;
    let mut paths = scan::find(&[folder.into()]);
    paths.retain(|path| path != folder);
    Ok(paths)
}

impl Reading {
    fn new(limit: usize) -> Self {
        Self {
            images: Vec::new(),
            files: Vec::new(),
            modalities: BTreeSet::new(),
            offered: 0,
            limit,
            seen: HashSet::new(),
            usable: 0,
            unusable: 0,
            first_unusable: None,
            // The seed only makes compiling repeatable; nothing secret comes from it.
            rng: ChaCha8Rng::seed_from_u64(0),
        }
    }

    /// Opens as many of `count` files as the limit allows, and says which.
    fn add_files(
        &mut self,
        count: usize,
        open: impl Fn(usize) -> Vec<scan::Sample> + Sync,
        progress: Progress,
    ) -> Result<Vec<usize>, Error> {
        let chosen = evenly(self.limit, count);
        self.offered += count - chosen.len();
        let mut done = 0;
        // A file may hold thousands of frames, so each thread has only one at a time.
        for batch in chosen.chunks(rayon::current_num_threads()) {
            let files: Vec<_> = batch.par_iter().map(|&index| open(index)).collect();
            for sample in files.into_iter().flatten() {
                self.add_sample(sample)?;
            }
            done += batch.len();
            progress("reading images", done as u64, chosen.len() as u64);
        }
        Ok(chosen)
    }

    fn add_sample(&mut self, sample: scan::Sample) -> Result<(), Error> {
        use scan::Error::{Flat, Misfit, NoImage, OtherModality};
        let origin = sample.origin;
        let pixels = sample.scan.and_then(|scan| match scan.misfit {
            Some(misfit) => Err(Misfit(misfit)),
            None => Ok(scan.pixels),
        });
        match pixels {
            Ok(pixels) => {
                self.modalities.extend(origin.dicom.modality);
                self.add_pixels(&pixels);
            }
            // A study's folder holds empty slices and dose reports beside its images.
            Err(cause @ (Flat | Misfit(_) | NoImage | OtherModality { .. })) => {
                self.offered += 1;
                self.unusable += 1;
                self.first_unusable.get_or_insert((origin.file, cause));
            }
            Err(error) => return Err(Error::file(&origin.file, error)),
        }
        Ok(())
    }

    /// Past the limit, reservoir sampling gives every image the same chance to be kept.
    fn add_pixels(&mut self, pixels: &[u8]) {
        self.offered += 1;
        self.usable += 1;
        let mut hasher = DefaultHasher::new();
        pixels.hash(&mut hasher);
        // A copy would be held out and fitted to at once.
        if !self.seen.insert(hasher.finish()) {
            return;
        }
        if self.images.len() < self.limit {
            self.images.push(pixels.to_vec());
            return;
        }
        let place = self.rng.random_range(0..self.seen.len());
        if let Some(kept) = self.images.get_mut(place) {
            *kept = pixels.to_vec();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_past_the_limit_have_the_same_chance() {
        let mut reading = Reading::new(100);
        for number in 0..1000u16 {
            reading.add_pixels(&number.to_be_bytes());
        }
        let is_late = |pixels: &&Vec<u8>| pixels[..] >= 500u16.to_be_bytes()[..];
        let late = reading.images.iter().filter(is_late).count();
        assert_eq!((reading.images.len(), reading.offered), (100, 1000));
        assert!((35..=65).contains(&late), "{late}");
    }
}
