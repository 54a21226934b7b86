//! Whoever can read a journal learns the diagnoses, and whoever can write it can forge them.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};

#[cfg(unix)]
pub(crate) fn open_private(path: &Path) -> Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    use rustix::fs::OFlags;

    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600);
    let file = match options
        .custom_flags(OFlags::NOFOLLOW.bits().cast_signed())
        .open(path)
    {
        Err(_) if path.is_symlink() => {
            anyhow::bail!("it is a symbolic link; give --resume the journal itself")
        }
        opened => opened?,
    };
    let user = rustix::process::geteuid().as_raw();
    // The open file is examined, since its path can be swapped.
    let metadata = file.metadata()?;
    ensure_private(metadata.uid(), metadata.mode(), user)?;
    Ok(file)
}

#[cfg(not(unix))]
pub(crate) fn open_private(path: &Path) -> Result<File> {
    ensure!(!path.is_symlink(), "it is a symbolic link");
    Ok(File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?)
}

#[cfg(unix)]
fn ensure_private(owner: u32, mode: u32, user: u32) -> Result<()> {
    const READ_OR_WRITE_BY_OTHERS: u32 = 0o066;
    ensure!(
        owner == user,
        "another user owns it, and could read or forge answers; give --resume a new file on a local disk"
    );
    ensure!(
        mode & READ_OR_WRITE_BY_OTHERS == 0,
        "other users can read or write it; give --resume a new file on a local disk, or chmod 600 this one if you trust it"
    );
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn another_users_journal_is_refused_even_to_root() {
        ensure_private(1000, 0o600, 1000).unwrap();
        for user in [0, 1001] {
            let error = ensure_private(1000, 0o600, user).unwrap_err();
            assert!(error.to_string().contains("another user owns it"));
        }
    }
}
