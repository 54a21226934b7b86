//! The user's own folder, with the journals of watched folders, the secret for rows and the spent controls.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use onn_console::{printable, private_folder};

use super::Secret;
use super::private::open_private;

const SECRET_FILE: &str = "journal-secret-v1";

/// `--state-dir`, or else the default. Nothing is made there until it is needed.
#[derive(Clone)]
pub(crate) struct StateFolder(pub(crate) Option<PathBuf>);

impl StateFolder {
    /// Where the answers of a watched `folder` go, out of reach of those who bring samples.
    pub(crate) fn journal_of(&self, folder: &Path) -> Result<PathBuf> {
        let name = blake3::hash(folder.canonicalize()?.as_os_str().as_encoded_bytes());
        Ok(self.folder("journals")?.join(format!("{name}.jsonl")))
    }

    /// The place of a file of that `name`.
    pub(crate) fn file(&self, name: &str) -> Result<PathBuf> {
        make_private(&self.path()?)?;
        Ok(self.path()?.join(name))
    }

    /// A folder at that relative `path`, which only this user can enter.
    pub(crate) fn folder(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = self.path()?.join(path);
        make_private(&folder)?;
        Ok(folder)
    }

    /// Reads the secret, or makes it.
    pub(super) fn secret(&self) -> Result<Secret> {
        let path = self.secret_path()?;
        make_private(&self.path()?)
            .and_then(|()| read_or_make(&path))
            .with_context(|| {
                format!(
                    "cannot keep the secret for rows in {} (--state-dir DIR puts it elsewhere)",
                    printable(path.display())
                )
            })
    }

    pub(super) fn secret_path(&self) -> Result<PathBuf> {
        Ok(self.path()?.join(SECRET_FILE))
    }

    fn path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.0 {
            return Ok(path.clone());
        }
        let user = etcetera::choose_base_strategy()?;
        Ok(user
            .state_dir()
            .unwrap_or_else(|| user.data_dir())
            .join("onn"))
    }
}

fn make_private(folder: &Path) -> Result<()> {
    private_folder(folder).with_context(|| printable(folder.display()))
}

fn read_or_make(path: &Path) -> Result<Secret> {
    let mut file = open_private(path)?;
    // Two programs that start together must end up with the same.
    file.lock()?;
    let mut secret = Secret::random();
    if file.metadata()?.len() == 0 {
        file.write_all(&secret.0)?;
        file.sync_all()?;
    } else {
        file.read_exact(&mut secret.0)?;
    }
    Ok(secret)
}
