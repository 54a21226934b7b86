//! What a file holds: a sample for each of its frames.

use std::path::PathBuf;

use super::{Error, Inferred};

/// One frame of a file, or the whole of a file that cannot be read.
#[derive(Debug)]
pub struct Sample {
    /// Where it comes from.
    pub origin: Origin,
    /// Its pixels. An error does not depend on a model's size, crop, colour or windows.
    pub scan: Result<Scan, Error>,
}

/// What an answer says of its scan. None of it leaves the lab.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The file's name.
    pub file: PathBuf,
    /// The frame's number from 1, if the file has several.
    pub frame: Option<u32>,
    /// What had to be worked out from the pixels, because neither the file, the lab nor the model said it.
    pub inferred: Option<Inferred>,
    /// The tags by which a hospital knows a DICOM file.
    pub dicom: Identifiers,
}

/// Each is absent if the file has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identifiers {
    /// Modality, in capitals.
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

/// How a model's preprocessing spoils a scan that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misfit {
    /// Nothing is left to see.
    #[error("the scan shows as one flat level under the model's window, depth or stretch")]
    Flat,
}
