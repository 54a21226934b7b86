//! The samples that this user has disclosed, which a server would know if they came again.
//!
//! The file has a line of hex digits for each digest. Its name holds its version.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use onn_console::printable;

use crate::results::{StateFolder, open_private};
use crate::sample::Content;

const FILE: &str = "disclosed-v1";

pub(crate) struct Spent(PathBuf);

/// Those that had been disclosed at one time.
pub(crate) struct Disclosed(HashSet<blake3::Hash>);

/// A server knows a sample by what its model reads, which two different files can share.
pub(super) fn of_values(content: &Content) -> blake3::Hash {
    let bytes: Vec<_> = content
        .values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    blake3::derive_key("onn disclosed values 1", &bytes).into()
}

/// The second is the same under any model.
fn digests(content: &Content) -> [blake3::Hash; 2] {
    [of_values(content), content.digest.into()]
}

impl Disclosed {
    pub(crate) fn has(&self, content: &Content) -> bool {
        digests(content)
            .iter()
            .any(|digest| self.0.contains(digest))
    }
}

impl Spent {
    pub(crate) fn new(state: &StateFolder) -> Result<Self> {
        Ok(Self(state.file(FILE)?))
    }

    pub(crate) fn all(&self) -> Result<Disclosed> {
        self.add([])
    }

    /// Records samples that are about to be disclosed, and gives those that were recorded before.
    pub(crate) fn add<'a>(
        &self,
        samples: impl IntoIterator<Item = &'a Content>,
    ) -> Result<Disclosed> {
        let added = open_private(&self.0)
            .and_then(|file| Ok(append(file, samples.into_iter().flat_map(digests))?));
        added.with_context(|| format!("cannot keep the list of disclosed samples in {} (--state-dir DIR puts it elsewhere)", printable(self.0.display())))
    }
}

fn append(mut file: File, digests: impl Iterator<Item = blake3::Hash>) -> io::Result<Disclosed> {
    file.lock()?;
    // A line that a crash cut short is of a sample that was never sent.
    let earlier = io::read_to_string(&file)?;
    let earlier: HashSet<_> = earlier
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect();
    let new = digests.filter(|digest| !earlier.contains(digest));
    file.write_all(String::from_iter(new.map(|digest| format!("\n{digest}"))).as_bytes())?;
    file.sync_data()?;
    Ok(Disclosed(earlier))
}
