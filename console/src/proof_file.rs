//! Where a proof is written.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::DecimalBytes;
use onn_proof::{Error, Proof};
use tempfile::NamedTempFile;

use crate::{name_of, note, printable};

/// Enough of a file to tell whether it is a proof.
const OPENING_BYTES: u64 = 64;

/// A place for a proof. It is made first, so that no work and no budget is spent on a bad name.
pub struct ProofFile<'a> {
    path: &'a Path,
    draft: NamedTempFile,
}

impl<'a> ProofFile<'a> {
    /// It replaces an earlier proof, and no other file.
    ///
    /// # Errors
    ///
    /// If another kind of file is there, or its folder is missing or cannot be written.
    pub fn create(path: &'a Path) -> Result<Self> {
        let name = || printable(name_of(path));
        if path.exists() {
            let mut start = Vec::new();
            let file = File::open(path).with_context(name)?;
            file.take(OPENING_BYTES)
                .read_to_end(&mut start)
                .with_context(name)?;
            ensure!(
                start.is_empty() || Proof::from_bytes(&start).err() != Some(Error::NotAProof),
                "{}: the file exists and is no proof; choose another name",
                name()
            );
        }
        let folder = path.with_file_name(".");
        ensure!(folder.is_dir(), "{}: its folder does not exist", name());
        let draft = NamedTempFile::new_in(folder).with_context(name)?;
        Ok(Self { path, draft })
    }

    /// Writes it whole or not at all, for its owner alone, since it may hold answers. Gives its size.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An earlier proof then stays.
    pub fn save(mut self, proof: &Proof) -> Result<u64> {
        let bytes = proof.to_bytes();
        let written = self
            .draft
            .write_all(&bytes)
            .and_then(|()| self.draft.as_file().sync_all());
        let written = written.and_then(|()| Ok(self.draft.persist(self.path)?));
        written.with_context(|| printable(name_of(self.path)))?;
        Ok(bytes.len() as u64)
    }

    /// Saves it, and says so on standard error.
    ///
    /// # Errors
    ///
    /// As [`ProofFile::save`].
    pub fn write(self, proof: &Proof) -> Result<()> {
        let name = name_of(self.path);
        let size = self.save(proof)?;
        let fingerprint = proof.commitment().fingerprint();
        note(format_args!(
            "wrote {name} ({}), a proof about the model {fingerprint}",
            DecimalBytes(size)
        ));
        Ok(())
    }
}
