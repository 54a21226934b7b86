//! Whatever holds samples: a file, the contents of one, or a typed text.

use std::path::PathBuf;

use super::{Images, Options, Samples};
use crate::Input;

/// Where some samples are.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file, or a folder that has yet to be [searched](Source::find).
    File(PathBuf),
    /// As [`read`](super::read) takes it.
    Memory {
        /// What answers and messages call it.
        name: PathBuf,
        /// The contents of a file.
        bytes: Vec<u8>,
        /// Those that it names, if it is a table.
        images: Images,
    },
    /// As [`typed`](super::typed) takes it.
    Typed {
        /// From 1.
        number: usize,
        /// The text.
        text: String,
    },
}

impl Source {
    /// One for each of the `paths`.
    pub fn files(paths: &[PathBuf]) -> Vec<Self> {
        paths.iter().cloned().map(Self::File).collect()
    }

    /// The `sources` in order, with what [`find`](super::find) gives in place of each run of paths.
    pub fn find(sources: Vec<Self>, inputs: &[Input]) -> Vec<Self> {
        let mut found = Vec::new();
        let mut paths = Vec::new();
        let search = |paths: &[PathBuf]| super::find(paths, inputs).into_iter().map(Self::File);
        for source in sources {
            if let Self::File(path) = source {
                paths.push(path);
            } else {
                found.extend(search(&paths).chain([source]));
                paths.clear();
            }
        }
        found.extend(search(&paths));
        found
    }

    /// Its samples, for a model with these `inputs`.
    pub fn open(&self, inputs: &[Input], options: &Options) -> Samples {
        match self {
            Self::File(path) => super::open(path, inputs, options),
            Self::Memory {
                name,
                bytes,
                images,
            } => super::read(name, bytes, inputs, options).with_images(images.clone()),
            Self::Typed { number, text } => super::typed(*number, text, inputs, options),
        }
    }
}
