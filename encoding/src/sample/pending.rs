//! The work that turns a file or a row into samples.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::columns::{Columns, Reads};
use super::texts::Texts;
use super::{Content, Error, Images, Options, Origin, Sample};
use crate::table::{self, Record, Table};
use crate::{Image, Input, Text, scan};

/// A scan's file, a text's or a table's row, which is yet to be decoded.
pub struct Pending(pub(super) Work);

pub(super) enum Work {
    Scan {
        name: PathBuf,
        /// The file's contents, unless it is to be opened.
        bytes: Option<Vec<u8>>,
        image: Image,
        options: scan::Options,
    },
    Text {
        name: PathBuf,
        /// As for a scan.
        bytes: Option<Vec<u8>>,
        texts: Texts,
    },
    Row(Record, Arc<Reading>, Images),
    Refused(PathBuf, Error),
}

/// How the rows of one table are read.
pub(super) struct Reading {
    name: PathBuf,
    columns: Columns,
    image: Option<NamedImage>,
}

/// The image that goes with each row.
struct NamedImage {
    input: Image,
    options: scan::Options,
    column: usize,
    /// Whether its tensor comes before the row's.
    is_first: bool,
}

impl Work {
    pub fn text(name: PathBuf, bytes: Option<&[u8]>, input: &Text, options: &Options) -> Self {
        let bytes = bytes.map(Vec::from);
        match Texts::new(input, options) {
            Ok(texts) => Self::Text { name, bytes, texts },
            Err(error) => Self::Refused(name, error),
        }
    }
}

impl Pending {
    /// Whether it has an image, which takes far more time and memory than a row.
    pub fn has_image(&self) -> bool {
        match &self.0 {
            Work::Scan { .. } => true,
            Work::Row(_, reading, _) => reading.image.is_some(),
            Work::Text { .. } | Work::Refused(..) => false,
        }
    }

    /// Its samples: one, or one for each frame.
    pub fn finish(self) -> Vec<Sample> {
        match self.0 {
            Work::Scan {
                name,
                bytes,
                image,
                options,
            } => {
                let frames = match bytes {
                    Some(bytes) => scan::read(&name, &bytes, &image, options),
                    None => scan::open(&name, &image, options),
                };
                frames.into_iter().map(Sample::from).collect()
            }
            Work::Text { name, bytes, texts } => vec![texts.file(name, bytes.as_deref())],
            Work::Row(record, reading, images) => reading.samples(&record, &images),
            Work::Refused(name, error) => vec![Sample::refused(name, error)],
        }
    }
}

impl Reading {
    pub fn start(
        name: &Path,
        bytes: Option<&[u8]>,
        inputs: &[Input],
        options: &Options,
    ) -> Result<(Table, Self), Error> {
        let heading = options.text_heading();
        let (reads, image) = match inputs {
            [Input::Row(row)] => (Reads::Row(row.clone()), None),
            [Input::Image(image), Input::Row(row)] => {
                (Reads::Row(row.clone()), Some((image, true)))
            }
            [Input::Row(row), Input::Image(image)] => {
                (Reads::Row(row.clone()), Some((image, false)))
            }
            [Input::Text(text)] => (
                Reads::Text(Texts::new(text, options)?, heading.into()),
                None,
            ),
            _ => return Err(Error::Inputs),
        };
        let prose = matches!(reads, Reads::Text(..)).then_some(heading);
        let table = Table::load(name, bytes, options.sheet.as_deref(), prose)?;
        let columns = Columns::find(&table, reads, options)?;
        let image = match image {
            Some((input, is_first)) => Some(NamedImage {
                input: input.clone(),
                options: options.scans,
                column: table.file_column(options.file_column.as_deref())?,
                is_first,
            }),
            None => None,
        };
        if table.rows() == 0 {
            return Err(table::Error::NoRows.into());
        }
        let reading = Self {
            name: name.into(),
            columns,
            image,
        };
        Ok((table, reading))
    }

    fn samples(&self, record: &Record, images: &Images) -> Vec<Sample> {
        let columns = &self.columns;
        let sample = |origin, content| Sample {
            origin: Origin {
                file: self.name.clone(),
                row: Some(record.row),
                line: Some(record.line),
                id: columns.id.map(|id| record.text(id).into()),
                ..origin
            },
            content,
            target: columns
                .target
                .iter()
                .map(|&column| record.cell(column))
                .collect(),
        };
        let mut origin = Origin::default();
        let row = columns.content(record, &mut origin);
        let Some(image) = &self.image else {
            return vec![sample(origin, Ok(row))];
        };
        let name = record.text(image.column);
        let frames = match record.fault(image.column) {
            Some(fault) => vec![Sample::refused(name.into(), Error::ImageName(fault))],
            None if name.is_empty() => {
                let error = Error::NoImageNamed(columns.headings[image.column].clone());
                return vec![sample(Origin::default(), Err(error))];
            }
            None => images.frames(name, &image.input, image.options),
        };
        let with_row = |frame: Sample| {
            let origin = Origin {
                image: Some(frame.origin.file.clone()),
                ..frame.origin
            };
            sample(origin, frame.content.map(|scan| image.join(scan, &row)))
        };
        frames.into_iter().map(with_row).collect()
    }
}

impl NamedImage {
    fn join(&self, scan: Content, row: &Content) -> Content {
        let mut parts = [&scan.values[..], &row.values];
        if !self.is_first {
            parts.reverse();
        }
        // The server chooses the order of the inputs, so the digest must not follow it.
        let digests = [scan.digest, row.digest].concat();
        Content {
            values: parts.concat(),
            digest: blake3::derive_key("onn scan with row 1", &digests),
            likeness: scan.likeness,
            misfit: row.misfit.clone().or(scan.misfit),
        }
    }
}
