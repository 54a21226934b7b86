//! Commitments on disk, since one takes far longer to make than a proof.
//!
//! A file holds a commitment and then its fingerprint. One that is missing or damaged is made again.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use onn_model::Plan;

use crate::Commitment;

pub struct Cached(PathBuf);

impl Cached {
    /// The `name` must change with the weights.
    pub fn new(cache: &Path, name: [u8; 32]) -> Self {
        Self(cache.join("commitments-v1").join(hex::encode(name)))
    }

    pub fn read(&self, plan: &Plan) -> Option<Commitment> {
        let bytes = fs::read(&self.0).ok()?;
        let (body, fingerprint) = bytes.split_last_chunk()?;
        let commitment = Commitment::from_bytes(body).ok()?;
        (commitment.fingerprint().0 == *fingerprint && commitment.plan() == plan)
            .then_some(commitment)
    }

    pub fn write(&self, commitment: &Commitment) -> io::Result<()> {
        let folder = self.0.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&commitment.to_bytes())?;
        file.write_all(&commitment.fingerprint().0)?;
        file.persist(&self.0)?;
        Ok(())
    }
}
