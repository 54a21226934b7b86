//! The `.onn` file: a magic number, a format version, the model, and a checksum of all three.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use minicbor::bytes::{ByteSlice, ByteVec};
use minicbor::{Decode, Encode};
use zeroize::Zeroizing;

use crate::{Invalid, Model, Plan, Report, Weights, limits, version_1};

const MAGIC: &[u8; 8] = b"\x89ONN\r\n\x1a\n";
const VERSION: u32 = 2;

/// The body is CBOR, with a number for each field and variant. A reader passes over fields that it
/// does not know, so anything that changes an answer must be a new variant, which it refuses.
#[derive(Decode)]
struct Body {
    #[n(0)]
    plan: Plan,
    #[n(1)]
    weights: Weights,
    #[n(2)]
    report: Option<Report>,
    #[n(3)]
    tokenizer: Option<ByteVec>,
}

/// A [`Body`] for writing, which copies no weights.
#[derive(Encode)]
struct BorrowedBody<'a> {
    #[n(0)]
    plan: &'a Plan,
    #[n(1)]
    weights: &'a Weights,
    #[n(2)]
    report: Option<&'a Report>,
    #[n(3)]
    tokenizer: Option<&'a ByteSlice>,
}

/// Why a model file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The magic number is missing.
    #[error("not a compiled model; make one with `onn-server compile`")]
    NotAModel,
    /// A later release wrote the file.
    #[error(
        "the file has format version {0} and this release reads versions 1 to {VERSION}; upgrade onn"
    )]
    Version(u32),
    /// A later release wrote it, with a kind of input, operation or task that this one lacks.
    #[error("the model uses something that this release does not have; upgrade onn")]
    Newer,
    /// The checksum or the encoding is wrong.
    #[error("the file is damaged or cut short; copy or compile it again")]
    Damaged,
    /// The file is over [`limits::FILE_BYTES`].
    #[error("the file is larger than {} bytes", limits::FILE_BYTES)]
    TooLarge,
    /// The file decodes to a model that is not safe to run.
    #[error("the model is not valid: {0}")]
    Invalid(#[from] Invalid),
}

impl Model {
    /// Reads a model file.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is over [`limits::FILE_BYTES`], or fails as in [`Model::from_bytes`].
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let mut file = File::open(path)?;
        if file.metadata()?.len() > limits::FILE_BYTES {
            return Err(FileError::TooLarge);
        }
        let mut bytes = Zeroizing::new(Vec::new());
        file.read_to_end(&mut bytes)?;
        Self::from_bytes(&bytes)
    }

    /// Replaces `path` atomically, with a file that only its owner can read.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. What was at `path` then stays.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
        file.write_all(&self.to_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }

    /// Decodes the contents of a model file.
    ///
    /// # Errors
    ///
    /// If they are no model, are damaged, come from a later release, or hold a model that is not
    /// valid.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        let rest = bytes.strip_prefix(MAGIC).ok_or(FileError::NotAModel)?;
        let (version, rest) = rest.split_first_chunk().ok_or(FileError::Damaged)?;
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            return Err(FileError::Version(version));
        }
        let (body, checksum) = rest
            .split_last_chunk::<{ blake3::OUT_LEN }>()
            .ok_or(FileError::Damaged)?;
        if blake3::hash(&bytes[..bytes.len() - checksum.len()]) != *checksum {
            return Err(FileError::Damaged);
        }
        let body: Body = match version {
            1 => {
                let (plan, weights, report) = version_1::read(body).ok_or(FileError::Damaged)?;
                Body {
                    plan,
                    weights,
                    report,
                    tokenizer: None,
                }
            }
            _ => minicbor::decode(body).map_err(|error| {
                if error.is_unknown_variant() {
                    FileError::Newer
                } else {
                    FileError::Damaged
                }
            })?,
        };
        let mut model = Self::new(body.plan, body.weights)?;
        if let Some(report) = body.report {
            model = model.with_report(report)?;
        }
        if let Some(tokenizer) = body.tokenizer {
            model = model.with_tokenizer(Vec::from(tokenizer).into())?;
        }
        Ok(model)
    }

    /// The contents of a model file.
    #[expect(clippy::missing_panics_doc, reason = "writing to a vector cannot fail")]
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new([MAGIC.as_slice(), &VERSION.to_le_bytes()].concat());
        let body = BorrowedBody {
            plan: self.plan(),
            weights: self.weights(),
            report: self.report(),
            tokenizer: self.tokenizer().map(|file| file[..].into()),
        };
        minicbor::encode(body, &mut *bytes).expect("a vector takes any model");
        let checksum = blake3::hash(&bytes);
        bytes.extend_from_slice(checksum.as_bytes());
        bytes
    }
}
