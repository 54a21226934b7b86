//! The frames of one file, which become samples one at a time as its reader hands them over.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use super::budget::Claim;
use super::decoded::Decoded;
use super::{
    Error, Identifiers, MAX_FILE_PIXELS, MAX_FITTED_BYTES, MAX_FRAMES, Options, Origin, Sample,
    prepare,
};
use crate::Image;

pub(super) struct Frames<'a> {
    /// A reader reserves memory once it knows a frame's size, and before it decodes any pixel.
    pub claim: Claim,
    input: &'a Image,
    options: Options,
    wanted: Wanted,
    /// What the frames have in common.
    origin: Origin,
    count: usize,
    samples: Vec<Sample>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    One,
    All,
}

impl<'a> Frames<'a> {
    pub fn new(name: &Path, input: &'a Image, options: Options, wanted: Wanted) -> Self {
        Self {
            claim: Claim::default(),
            input,
            options,
            wanted,
            origin: Origin {
                file: name.into(),
                ..Origin::default()
            },
            count: 1,
            samples: Vec::new(),
        }
    }

    /// The samples that `read` adds, or one that holds its error.
    pub fn collect(mut self, read: impl FnOnce(&mut Self) -> Result<(), Error>) -> Vec<Sample> {
        match caught(|| read(&mut self)) {
            Ok(()) => {
                debug_assert_eq!(self.samples.len(), self.count);
                self.samples
            }
            Err(error) => vec![Sample {
                origin: self.origin,
                scan: Err(error),
            }],
        }
    }

    /// Keeps a DICOM file's identifiers, and refuses it if the model is for other modalities.
    pub fn identify(&mut self, identifiers: Identifiers) -> Result<(), Error> {
        self.origin.dicom = identifiers;
        let accepted = &self.input.modalities;
        match &self.origin.dicom.modality {
            Some(found) if !accepted.is_empty() && !accepted.contains(found) => {
                Err(Error::OtherModality {
                    found: found.clone(),
                    accepted: accepted.clone(),
                })
            }
            _ => Ok(()),
        }
    }

    /// Checks the limits on a file of `count` frames with `pixels` in all, before any is decoded.
    pub fn announce(&mut self, count: usize, pixels: u64) -> Result<(), Error> {
        if count > 1 && self.wanted == Wanted::One {
            return Err(Error::SeveralFrames);
        }
        if count > MAX_FRAMES {
            return Err(Error::TooManyFrames);
        }
        if pixels > MAX_FILE_PIXELS {
            return Err(Error::TooManyPixels(pixels));
        }
        let bytes = (count as u64).saturating_mul(self.input.shape.size() as u64);
        if count > 1 && bytes > MAX_FITTED_BYTES {
            return Err(Error::FramesTooLarge { count, bytes });
        }
        self.count = count;
        Ok(())
    }

    /// Adds the next frame. Its error is its own, and spares the others.
    pub fn add(&mut self, decode: impl FnOnce(&mut Claim) -> Result<Decoded, Error>) {
        let mut origin = self.origin.clone();
        origin.frame = (self.count > 1).then_some(self.samples.len() as u32 + 1);
        let scan = caught(|| decode(&mut self.claim))
            .and_then(|decoded| prepare::scan(&decoded, self.input, self.options))
            .map(|(scan, inferred)| {
                origin.inferred = inferred;
                scan
            });
        self.samples.push(Sample { origin, scan });
    }
}

/// Should a codec panic on malformed input, one bad file must not end a batch.
fn caught<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Error::damaged("its decoder gave up"))?
}
