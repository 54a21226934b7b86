//! A table's bytes, which can be read more than once.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, MAX_PIPED_BYTES};

#[derive(Clone)]
pub(super) enum Source {
    File(PathBuf),
    Memory(Arc<[u8]>),
}

pub(super) trait Bytes: Read + Seek + Send {}

impl<T: Read + Seek + Send> Bytes for T {}

impl Source {
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path.is_dir() {
            path.read_dir()?;
            return Err(Error::EmptyFolder);
        }
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(Self::File(path.into()));
        }
        let mut bytes = Vec::new();
        file.take(MAX_PIPED_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_PIPED_BYTES {
            return Err(Error::PipeTooLong);
        }
        Ok(Self::Memory(bytes.into()))
    }

    /// From the start.
    pub fn bytes(&self) -> io::Result<Box<dyn Bytes>> {
        Ok(match self {
            Self::File(path) => {
                // On some systems, every opening of /dev/stdin shares one position.
                let mut file = File::open(path)?;
                file.rewind()?;
                Box::new(file)
            }
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
        })
    }
}
