//! Hints on disk, so that each is downloaded once.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The version is in the folder's name, since an entry is nothing but the hint.
const FOLDER: &str = "hints-v1";
const FOLDER_OF_TOKENIZERS: &str = "tokenizers-v1";
const LIMIT_OF_TOKENIZERS: u64 = 200_000_000;

/// How a hint of release 0.1.0 starts. No session uses one, but a journal's keys from that release
/// rest on its digest. So one that has to go leaves this much behind, under its name.
const HEADER_OF_VERSION_1: [u8; 8] = *b"onnhint\x01";

/// A folder of hints, each named by its digest. A session verifies whatever it reads from here.
///
/// Several programs may share one. Past its limit, the hints that were used longest ago go.
#[derive(Clone, Debug)]
pub struct HintCache {
    folder: PathBuf,
    limit: u64,
}

impl HintCache {
    /// The default limit, in bytes.
    pub const DEFAULT_LIMIT: u64 = 2_000_000_000;

    /// A cache in a folder of its own under `parent`, made when first needed.
    pub fn new(parent: impl AsRef<Path>) -> Self {
        Self {
            folder: parent.as_ref().join(FOLDER),
            limit: Self::DEFAULT_LIMIT,
        }
    }

    /// Holds the cache to `limit` bytes. A hint that is larger is not kept.
    pub fn with_limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    /// The cache beside this one, whose entries are tokenizers' files.
    pub(crate) fn for_tokenizers(&self) -> Self {
        Self {
            folder: self.folder.with_file_name(FOLDER_OF_TOKENIZERS),
            limit: self.limit.min(LIMIT_OF_TOKENIZERS),
        }
    }

    pub(crate) fn read(&self, digest: &[u8; 32], size: u64) -> Option<Vec<u8>> {
        let path = self.path(digest);
        if path.metadata().ok()?.len() != size {
            return None;
        }
        // A read-only cache still serves.
        if let Ok(file) = File::options().append(true).open(&path) {
            _ = file.set_modified(SystemTime::now());
        }
        fs::read(path).ok()
    }

    /// A crash can at worst leave a damaged entry, which fails its check, so nothing is synced.
    pub(crate) fn write(&self, digest: &[u8; 32], hint: &[u8]) -> io::Result<()> {
        let Some(room) = self.limit.checked_sub(hint.len() as u64) else {
            return Err(io::Error::other("it is larger than the cache's limit"));
        };
        fs::create_dir_all(&self.folder)?;
        self.shrink_to(room)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(hint)?;
        file.persist(self.path(digest))?;
        Ok(())
    }

    /// The digests of the hints that release 0.1.0 cached. A server cannot add one, since only a hint
    /// of this release's version is ever written.
    #[cfg(feature = "cli")]
    pub(crate) fn digests_of_version_1(&self) -> Vec<[u8; 32]> {
        let digest = |entry: fs::DirEntry| {
            let digest = blake3::Hash::from_hex(entry.file_name().to_str()?).ok()?;
            is_of_version_1(&entry.path()).then_some(digest.into())
        };
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        entries.filter_map(digest).collect()
    }

    fn shrink_to(&self, room: u64) -> io::Result<()> {
        // Another program may remove an entry at any moment.
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((
                Reverse(metadata.modified().ok()?),
                metadata.len(),
                entry.path(),
            ))
        };
        let mut newest_first: Vec<_> = self
            .folder
            .read_dir()?
            .flatten()
            .filter_map(describe)
            .collect();
        newest_first.sort();
        let mut total = 0;
        for (_, size, path) in newest_first {
            total += size;
            if total > room {
                _ = discard(&path);
            }
        }
        Ok(())
    }

    fn path(&self, digest: &[u8; 32]) -> PathBuf {
        self.folder
            .join(blake3::Hash::from_bytes(*digest).to_hex().as_str())
    }
}

fn is_of_version_1(path: &Path) -> bool {
    let mut header = [0; HEADER_OF_VERSION_1.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut header));
    read.is_ok() && header == HEADER_OF_VERSION_1
}

fn discard(path: &Path) -> io::Result<()> {
    if !is_of_version_1(path) {
        return fs::remove_file(path);
    }
    let file = File::options().write(true).open(path)?;
    file.set_len(HEADER_OF_VERSION_1.len() as u64)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_hint_of_version_1_gives_up_its_room_but_not_its_digest() {
        let folder = tempfile::tempdir().unwrap();
        let cache = HintCache::new(&folder).with_limit(150);
        let old = [&HEADER_OF_VERSION_1[..], &[1; 92]].concat();
        cache.write(&[1; 32], &old).unwrap();
        cache.write(&[2; 32], &[2; 100]).unwrap();
        assert_eq!(fs::read(cache.path(&[1; 32])).unwrap(), HEADER_OF_VERSION_1);
        assert_eq!(cache.digests_of_version_1(), [[1; 32]]);
    }

    #[test]
    fn the_hint_used_longest_ago_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let cache = HintCache::new(&folder).with_limit(25);
        for name in [1, 2] {
            cache.write(&[name; 32], &[name; 10]).unwrap();
            let file = File::options()
                .append(true)
                .open(cache.path(&[name; 32]))
                .unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(name.into()))
                .unwrap();
        }
        assert_eq!(cache.read(&[1; 32], 10), Some(vec![1; 10]));
        cache.write(&[3; 32], &[3; 10]).unwrap();
        assert!(cache.write(&[4; 32], &[4; 26]).is_err());
        let kept = [1, 2, 3, 4].map(|name| cache.path(&[name; 32]).exists());
        assert_eq!(kept, [true, false, true, false]);
    }
}
