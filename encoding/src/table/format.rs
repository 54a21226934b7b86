//! What kind of file a table is in, by its contents and whatever its name.

use std::io::Read;

use super::line::Lines;
use super::source::Source;
use super::{Error, archive, delimiter, text, workbook};

const ZIP: &[u8] = b"PK\x03\x04";
/// Opens an `.xls` workbook, and any that has a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub(super) enum Format {
    Text { delimiter: u8 },
    Workbook { sheet: String },
}

impl Format {
    pub fn of(source: &Source, sheet: Option<&str>, prose: Option<&str>) -> Result<Self, Error> {
        let mut signature = Vec::new();
        source
            .bytes()?
            .take(ZIP.len() as u64)
            .read_to_end(&mut signature)?;
        match &signature[..] {
            ZIP => {
                archive::check(source)?;
                let sheet = workbook::choose_sheet(source, sheet)?;
                Ok(Self::Workbook { sheet })
            }
            COMPOUND_FILE => Err(Error::OtherWorkbook),
            _ => delimiter::find(source, prose).map(|delimiter| Self::Text { delimiter }),
        }
    }

    /// From the start.
    pub fn lines(&self, source: &Source) -> Result<Lines, Error> {
        match self {
            Self::Text { delimiter } => text::lines(source, *delimiter, text::Quotes::Enclose),
            Self::Workbook { sheet } => workbook::lines(source, sheet),
        }
    }

    pub fn delimiter(&self) -> Option<u8> {
        match *self {
            Self::Text { delimiter } => Some(delimiter),
            Self::Workbook { .. } => None,
        }
    }
}
