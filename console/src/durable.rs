//! Standard output, for results that must not be lost.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom, Write};

use crate::output::output_error;

/// What standard output leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A terminal, or a file with nothing in it.
    Fresh,
    /// A pipe, a log or a file that may hold what an earlier run printed.
    Continued,
}

impl Destination {
    /// That of this process.
    pub fn of_output() -> Self {
        let is_empty_file = |(_, length)| length == 0;
        if io::stdout().is_terminal() || output_file().is_some_and(is_empty_file) {
            Self::Fresh
        } else {
            Self::Continued
        }
    }
}

/// Writes whole lines of `text`. If standard output is a file, they are on its disk when this returns.
///
/// # Errors
///
/// If they could not be written. A file is then left without a part of them.
pub fn deliver(text: &str) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    output.flush().map_err(output_error)?;
    let Some((mut file, length)) = output_file() else {
        return output.write_all(text.as_bytes()).map_err(output_error);
    };
    let written = file
        .write_all(text.as_bytes())
        .and_then(|()| file.sync_data());
    if written.is_err() {
        // The first error is the one to report, even if taking the part back fails too.
        _ = file
            .set_len(length)
            .and_then(|()| file.seek(SeekFrom::End(0)));
    }
    written.map_err(output_error)
}

/// Standard output and its length, if it is a regular file.
fn output_file() -> Option<(File, u64)> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    let file = File::from(handle.ok()?);
    let metadata = file.metadata().ok()?;
    metadata.is_file().then_some((file, metadata.len()))
}
