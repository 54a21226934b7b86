//! Samples, their truth and the options for reading them, as `onn/_samples.py` passes them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use onn_console::truth::{RightAnswers, Table};
use onn_encoding::sample::{self, Images, Source};
use onn_encoding::text::Fitting;
use onn_encoding::{Input, scan};
use onn_model::Plan;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors;

#[derive(FromPyObject)]
pub enum GivenSource {
    /// A name, the contents of a file, and those of the scans that it names unless they are files.
    Memory(
        String,
        PyBackedBytes,
        Option<HashMap<String, PyBackedBytes>>,
    ),
    Typed(usize, String),
    File(PathBuf),
}

/// A table of answers.
#[derive(FromPyObject)]
pub enum GivenTable {
    Made(String, PyBackedBytes),
    File(PathBuf),
}

/// A table of the right answers, and the input's own columns of them.
#[derive(FromPyObject)]
pub struct GivenTruth(Option<GivenTable>, Vec<String>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Reading {
    depth: Option<i64>,
    id: Option<String>,
    column: Option<String>,
    sheet: Option<String>,
    truncate: bool,
}

/// What Python must know of a model to write its samples and name its scores.
#[derive(IntoPyObject)]
pub struct Layout {
    /// Channels, height and width.
    image: Option<(usize, usize, usize)>,
    columns: Option<Vec<String>>,
    reads_text: bool,
    labels: Vec<String>,
}

pub fn sources(given: Vec<GivenSource>) -> Vec<Source> {
    given.into_iter().map(Source::from).collect()
}

impl From<GivenSource> for Source {
    fn from(given: GivenSource) -> Self {
        match given {
            GivenSource::Memory(name, bytes, images) => Self::Memory {
                name: name.into(),
                bytes: bytes.to_vec(),
                images: images.map_or(Images::Folder(PathBuf::new()), |images| {
                    let files = images
                        .into_iter()
                        .map(|(name, bytes)| (name, bytes.to_vec()));
                    Images::Memory(Arc::new(files.collect()))
                }),
            },
            GivenSource::Typed(number, text) => Self::Typed { number, text },
            GivenSource::File(path) => Self::File(path),
        }
    }
}

impl GivenTable {
    pub fn read(&self) -> anyhow::Result<Table> {
        match self {
            Self::Made(name, bytes) => Table::made(Path::new(name), bytes),
            Self::File(path) => Table::read(path),
        }
    }
}

impl GivenTruth {
    pub fn read(self) -> anyhow::Result<RightAnswers> {
        let Self(table, target) = self;
        Ok(RightAnswers {
            table: table.as_ref().map(GivenTable::read).transpose()?,
            target,
        })
    }
}

impl Reading {
    pub fn options(self, new_tokens: usize) -> PyResult<sample::Options> {
        let depth = self.depth.map(|bits| bits.to_string().parse()).transpose();
        let depth =
            depth.map_err(|error| errors::named("InputError", format!("depth: {error}")))?;
        Ok(sample::Options {
            scans: scan::Options { depth },
            id: self.id,
            file_column: self.column,
            sheet: self.sheet,
            fitting: Fitting {
                truncate: self.truncate,
                new_tokens,
            },
            ..sample::Options::default()
        })
    }
}

impl Layout {
    pub fn of(plan: &Plan) -> Self {
        let image = plan.inputs.iter().find_map(|input| match input {
            Input::Image(image) => Some(image.shape),
            _ => None,
        });
        let columns = plan.row().map(|row| row.columns.iter());
        Self {
            image: image.map(|shape| (shape.channels, shape.height, shape.width)),
            columns: columns.map(|all| all.map(|column| column.name.clone()).collect()),
            reads_text: plan.text().is_some(),
            labels: plan.output.task.labels.clone(),
        }
    }
}
