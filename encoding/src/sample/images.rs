//! The images that a table names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, Origin, Sample};
use crate::{Image, scan};

/// Where the images that a table names come from.
#[derive(Clone, Debug)]
pub enum Images {
    /// Files, named relative to this folder or in full.
    Folder(PathBuf),
    /// The contents of files, by the names that the table gives them. No file is read.
    Memory(Arc<HashMap<String, Vec<u8>>>),
    /// Nowhere, so each row is an error.
    None,
}

impl Images {
    /// A sample for each frame of the image with that `name`.
    pub(super) fn frames(&self, name: &str, input: &Image, options: scan::Options) -> Vec<Sample> {
        let frames = match self {
            // A table that is saved on Windows parts folders by backslashes.
            Self::Folder(folder) => {
                scan::open(&folder.join(name.replace('\\', "/")), input, options)
            }
            Self::Memory(files) if let Some(bytes) = files.get(name) => {
                scan::read(Path::new(name), bytes, input, options)
            }
            _ => return vec![Sample::refused(name.into(), Error::ImageNotSupplied)],
        };
        frames.into_iter().map(Sample::from).collect()
    }
}

impl Sample {
    pub(super) fn refused(file: PathBuf, error: Error) -> Self {
        Self {
            origin: Origin {
                file,
                ..Origin::default()
            },
            content: Err(error),
            target: Vec::new(),
        }
    }
}
