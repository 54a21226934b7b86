//! The one way in for whatever a model reads: a scan, a row of a table, a scan with a row, or a text.
//!
//! The server chooses the model's inputs, and sees how many samples come. So how many samples a file
//! has, which of them are errors, and their digests never depend on the inputs together with a cell,
//! a word or a pixel. What the model cannot take is a [`Misfit`], which is sent like any other sample.

mod columns;
mod error;
mod images;
mod likeness;
mod misfit;
mod pending;
mod source;
mod texts;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::pending::{Reading, Work};
use crate::table::{self, Table};
use crate::text::{self, Fitting, Tokenize};
use crate::{Input, scan};

pub use self::error::Error;
pub use self::images::Images;
pub use self::likeness::Likeness;
pub use self::misfit::{Cells, Misfit};
pub use self::pending::Pending;
pub use self::source::Source;
pub use self::texts::TEXT_COLUMN;
pub use crate::scan::Origin;

/// What the lab says about its files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// For scans.
    pub scans: scan::Options,
    /// The column whose cells name the rows. It is never sent.
    pub id: Option<String>,
    /// The column of file names, if it has none of the [usual headings](table::FILE_COLUMNS); or
    /// that of texts, if it is not [`TEXT_COLUMN`].
    pub file_column: Option<String>,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
    /// The columns of the right answers, for [`Sample::target`].
    pub target: Vec<String>,
    /// The model's, if it reads a text: an `onn_tokenizer::Tokenizer`.
    pub tokenizer: Option<Arc<dyn Tokenize>>,
    /// For texts.
    pub fitting: Fitting,
    /// Whether a row gets its [`Content::likeness`], which takes 16 bytes for each cell.
    pub keeps_likeness: bool,
}

impl Options {
    /// The heading of a table's column of texts.
    fn text_heading(&self) -> &str {
        self.file_column.as_deref().unwrap_or(TEXT_COLUMN)
    }
}

/// One frame or one row, or the whole of a file that cannot be read.
#[derive(Debug)]
pub struct Sample {
    /// Where it comes from.
    pub origin: Origin,
    /// What the model reads.
    pub content: Result<Content, Error>,
    /// The row's cells in the columns of [`Options::target`].
    pub target: Vec<table::Cell>,
}

/// A sample as a model reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    /// The tensors of all inputs, in order.
    pub values: Vec<u16>,
    /// Names the whole frame and the whole row, whatever the model.
    pub digest: [u8; 32],
    /// By which it is known in another file.
    pub likeness: Likeness,
    /// Why it must get no answer from this model. It is sent all the same.
    pub misfit: Option<Misfit>,
}

/// The samples of one file, in order. Each is read when it is asked for.
pub struct Samples {
    /// The whole of a file that is no table.
    whole: Option<Work>,
    table: Option<(Table, Arc<Reading>)>,
    images: Images,
    frames: std::vec::IntoIter<Sample>,
}

/// Files as they are given, and under each folder the scans, tables or texts, whichever `inputs` need.
pub fn find(paths: &[PathBuf], inputs: &[Input]) -> Vec<PathBuf> {
    if reads_tables(inputs) {
        crate::find::find(paths, table::is_table)
    } else if let [Input::Text(_)] = inputs {
        crate::find::find(paths, |path| text::is_text(path) || table::is_table(path))
    } else {
        scan::find(paths)
    }
}

/// Whether the files for a model with these `inputs` are all tables.
pub fn reads_tables(inputs: &[Input]) -> bool {
    inputs.iter().any(|input| matches!(input, Input::Row(_)))
}

/// The samples of the file at `path`. A table names its images relative to its own folder. For a
/// model of texts, a file is one text unless it is named like a table, is a `.txt` with a header
/// that tabs part, or is no `.txt` and the options name a column.
///
/// The images, rows and texts among `inputs` must be valid.
pub fn open(path: &Path, inputs: &[Input], options: &Options) -> Samples {
    let folder = path.parent().unwrap_or(Path::new(""));
    Samples::new(path, None, inputs, options).with_images(Images::Folder(folder.into()))
}

/// As [`open`], for the contents of a file. The `name` is only repeated, and no file is read: the
/// images that a table names must come from [`Samples::with_images`].
pub fn read(name: &Path, bytes: impl AsRef<[u8]>, inputs: &[Input], options: &Options) -> Samples {
    Samples::new(name, Some(bytes.as_ref()), inputs, options)
}

/// A `text` that is typed and in no file. Its `number` from 1 names it, as "text 1".
pub fn typed(
    number: usize,
    text: impl AsRef<[u8]>,
    inputs: &[Input],
    options: &Options,
) -> Samples {
    let name = PathBuf::from(format!("text {number}"));
    Samples::of(match inputs {
        [Input::Text(input)] => Work::text(name, Some(text.as_ref()), input, options),
        _ => Work::Refused(name, Error::NotForTexts),
    })
}

/// For a model of texts. A pipe has no extension, so there it is the options that tell.
fn is_table_of_texts(name: &Path, bytes: Option<&[u8]>, options: &Options) -> bool {
    if text::is_text(name) {
        let heading = options.text_heading();
        return match bytes {
            Some(bytes) => text::file::starts_as_table(bytes, heading),
            None => {
                name.is_file()
                    && File::open(name).is_ok_and(|file| text::file::starts_as_table(file, heading))
            }
        };
    }
    let names_a_column =
        options.file_column.is_some() || options.id.is_some() || !options.target.is_empty();
    table::is_table(name) || names_a_column
}

impl Samples {
    fn new(name: &Path, bytes: Option<&[u8]>, inputs: &[Input], options: &Options) -> Self {
        match inputs {
            [Input::Image(image)] => Self::of(Work::Scan {
                name: name.into(),
                bytes: bytes.map(Vec::from),
                image: image.clone(),
                options: options.scans,
            }),
            [Input::Text(text)] if !is_table_of_texts(name, bytes, options) => {
                Self::of(Work::text(name.into(), bytes, text, options))
            }
            _ => match Reading::start(name, bytes, inputs, options) {
                Ok((table, reading)) => Self {
                    table: Some((table, Arc::new(reading))),
                    ..Self::of(None)
                },
                Err(error) => Self::of(Work::Refused(name.into(), error)),
            },
        }
    }

    fn of(whole: impl Into<Option<Work>>) -> Self {
        Self {
            whole: whole.into(),
            table: None,
            images: Images::None,
            frames: Vec::new().into_iter(),
        }
    }

    /// Takes the images that a table names from `images`.
    #[must_use]
    pub fn with_images(self, images: Images) -> Self {
        Self { images, ..self }
    }

    /// How many rows the file has in all, if it is a table that can be read.
    pub fn rows(&self) -> Option<u64> {
        self.table.as_ref().map(|(table, _)| table.rows())
    }

    /// The same samples, with decoding and encoding left to be done on any thread.
    pub fn pending(mut self) -> impl Iterator<Item = Pending> + Send + use<> {
        std::iter::from_fn(move || self.next_pending())
    }

    fn next_pending(&mut self) -> Option<Pending> {
        let Some((table, reading)) = &mut self.table else {
            return self.whole.take().map(Pending);
        };
        Some(Pending(match table.next()? {
            Ok(record) => Work::Row(record, reading.clone(), self.images.clone()),
            Err(error) => Work::Refused(table.name().into(), error.into()),
        }))
    }
}

impl Iterator for Samples {
    type Item = Sample;

    fn next(&mut self) -> Option<Sample> {
        loop {
            if let Some(sample) = self.frames.next() {
                return Some(sample);
            }
            self.frames = self.next_pending()?.finish().into_iter();
        }
    }
}

impl From<scan::Scan> for Content {
    fn from(scan: scan::Scan) -> Self {
        Self {
            values: scan.pixels.into_iter().map(u16::from).collect(),
            digest: scan.digest,
            likeness: Likeness::Whole(scan.digest),
            misfit: scan.misfit.map(Misfit::Scan),
        }
    }
}

impl From<scan::Sample> for Sample {
    fn from(sample: scan::Sample) -> Self {
        Self {
            origin: sample.origin,
            content: sample.scan.map(Content::from).map_err(Error::Scan),
            target: Vec::new(),
        }
    }
}
