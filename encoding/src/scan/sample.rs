//! What a file holds: a sample for each of its frames.

use std::path::{Path, PathBuf};

use super::{Error, Inferred};
use crate::Depth;

/// One frame of a file, or the whole of a file that cannot be read.
#[derive(Debug)]
pub struct Sample {
    /// Where it comes from.
    pub origin: Origin,
    /// Its pixels. No parameter of a model decides, together with the pixels, whether this is an error.
    pub scan: Result<Scan, Error>,
}

/// What an answer says of its sample. None of it leaves the lab.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The file's name: the scan's, the table's or the text's.
    pub file: PathBuf,
    /// The row's number from 1, not counting titles, the header or empty rows.
    pub row: Option<u64>,
    /// The row's line in the text, or its number in the sheet.
    pub line: Option<u64>,
    /// The row's cell in the column that the lab chose to name its rows.
    pub id: Option<String>,
    /// The scan that the row names. The fields below are then about that file.
    pub image: Option<PathBuf>,
    /// The frame's number from 1, if the file has several.
    pub frame: Option<u32>,
    /// What had to be worked out from the pixels, because neither the file, the lab nor the model said it.
    pub inferred: Option<Inferred>,
    /// The tags by which a hospital knows a DICOM file.
    pub dicom: Identifiers,
    /// Whether the file is one text.
    pub is_text: bool,
    /// Whether the model reads only a part of the sample's text.
    pub is_truncated: bool,
}

impl Origin {
    /// The scan's file, unless the sample is only a row or a text.
    pub fn scan(&self) -> Option<&Path> {
        match self.row {
            Some(_) => self.image.as_deref(),
            None => (!self.is_text).then_some(&self.file),
        }
    }

    /// The text's file, or the name of a typed text.
    pub fn text(&self) -> Option<&Path> {
        self.is_text.then_some(&self.file)
    }

    /// The table's file, if the sample is a row.
    pub fn table(&self) -> Option<&Path> {
        self.row.map(|_| self.file.as_path())
    }
}

/// Each is absent if the file has none. They are trimmed, printable, and cut with `…` after 64 bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identifiers {
    /// Modality, in capitals; or `LOCALIZER` or `SCREEN`, for a scout view or a captured page.
    pub modality: Option<String>,
    /// Study Instance UID.
    pub study_uid: Option<String>,
    /// Series Instance UID.
    pub series_uid: Option<String>,
    /// SOP Instance UID.
    pub instance_uid: Option<String>,
    /// Accession Number.
    pub accession_number: Option<String>,
}

/// A scan as a model reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    /// 8-bit pixels, channel by channel and row by row.
    pub pixels: Vec<u8>,
    /// Names the whole frame, whatever the model.
    pub digest: [u8; 32],
    /// Why it must get no answer from this model. It is sent all the same, since a server that saw
    /// it left out could choose its preprocessing so as to learn about the pixels.
    pub misfit: Option<Misfit>,
}

/// What a query is about: a [`Scan`], or bare pixels in the same order.
pub trait Pixels {
    /// As [`Scan::pixels`].
    fn pixels(&self) -> &[u8];

    /// As [`Scan::misfit`].
    fn misfit(&self) -> Option<Misfit> {
        None
    }
}

impl Pixels for Scan {
    fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    fn misfit(&self) -> Option<Misfit> {
        self.misfit
    }
}

impl<T: AsRef<[u8]> + ?Sized> Pixels for T {
    fn pixels(&self) -> &[u8] {
        self.as_ref()
    }
}

/// How a model's preprocessing spoils a scan that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misfit {
    /// Nothing is left to see.
    #[error("the scan shows as one flat level under the model's window, depth or stretch")]
    Flat,
    /// The scan is deeper than the model takes it to be, or signed.
    #[error("over a tenth of the pixels lie outside the model's depth of {0} bits")]
    BeyondDepth(Depth),
    /// Red, green and blue can stand for three windows, but for no other number.
    #[error("the picture is in colour, which cannot supply the model's {windows} windows")]
    Colour {
        /// The model's.
        windows: usize,
    },
}
