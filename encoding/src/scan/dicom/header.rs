//! The tags of a DICOM file, for a program that must know a scan before it chooses a model.

use super::dataset::{Dataset, Encoding};
use super::{Error, after_preamble, identifiers, pixels, tag};
use crate::scan::Identifiers;

/// The top-level tags of a DICOM file. No pixel is decoded.
pub struct Header<'a>(Dataset<'a>);

impl<'a> Header<'a> {
    /// Finds the tags in the `bytes` of a file.
    ///
    /// # Errors
    ///
    /// If the file is damaged, or deflated as a whole.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        let (header, body) = Dataset::file_header(after_preamble(bytes).unwrap_or(bytes))?;
        let syntax = header.text(tag::TRANSFER_SYNTAX);
        if syntax == Some(pixels::DEFLATED) {
            return Err(Error::unsupported("deflated DICOM"));
        }
        let mut dataset = Dataset::default();
        dataset.read(body, Encoding::of(body, syntax == Some(pixels::BIG_ENDIAN)))?;
        Ok(Self(dataset))
    }

    /// Those that each of its samples will have.
    pub fn identifiers(&self) -> Identifiers {
        identifiers::of(&self.0)
    }

    /// The value of a tag as it is stored, unless it is absent or empty.
    pub fn value(&self, group: u16, element: u16) -> Option<&'a [u8]> {
        Some(self.0.get(tag::of(group, element))?.value)
    }
}
