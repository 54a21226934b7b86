//! Reading a table that another program may not have finished.
//!
//! A scan or a workbook that is cut short does not decode. But text can be cut anywhere, and 125 then
//! reads as 12. So a line counts only once it has its line break.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use onn_encoding::table;

use crate::Input;
use crate::sample::{self, Images, Samples};

/// It is held in memory, so that all of its rows are of one moment.
const MAX_BYTES: u64 = 1 << 28;

/// How a workbook, which is a zip file, starts.
const ZIP: &[u8] = b"PK\x03\x04";

pub(super) struct Snapshot {
    /// Those of its whole lines.
    pub(super) samples: Samples,
    pub(super) has_unfinished_line: bool,
}

pub(super) fn read(
    file: &Path,
    inputs: &[Input],
    reading: &sample::Options,
) -> Result<Snapshot, sample::Error> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(table::Error::Io)? as u64 > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        let message = format!("a watched table has at most {limit} MiB; use onn-client --input");
        return Err(table::Error::Io(io::Error::new(io::ErrorKind::FileTooLarge, message)).into());
    }
    let whole = &bytes[..whole_lines(&bytes)];
    let folder = Images::Folder(file.parent().unwrap_or(Path::new("")).into());
    Ok(Snapshot {
        samples: sample::read(file, whole, inputs, reading).with_images(folder),
        has_unfinished_line: whole.len() < bytes.len(),
    })
}

/// The length of `bytes` without a last line that has no line break.
fn whole_lines(bytes: &[u8]) -> usize {
    // In UTF-16 a line break is two bytes, in either order.
    let breaks: [&[u8]; 2] = match bytes {
        _ if bytes.starts_with(ZIP) => return bytes.len(),
        [0xff, 0xfe, ..] => [b"\n\0", b"\r\0"],
        [0xfe, 0xff, ..] => [b"\0\n", b"\0\r"],
        _ => [b"\n", b"\r"],
    };
    let width = breaks[0].len();
    let last = (bytes.chunks(width)).rposition(|unit| breaks.contains(&unit));
    let end = last.map_or(0, |last| (last + 1) * width);
    // DOS ends a text with the last of these.
    let is_blank = bytes[end..].iter().all(|byte| b" \t\0\x1a".contains(byte));
    if is_blank { bytes.len() } else { end }
}

#[cfg(test)]
mod tests {
    use super::whole_lines;

    #[test]
    fn a_line_counts_once_it_has_its_line_break() {
        for (bytes, whole) in [
            (&b"a\r\n12"[..], 3),
            (b"a\n12\n", 5),
            (b"a\n12\n ", 6),
            (b"\xff\xfea\0\n\x001\0", 6),
            (b"\xff\xfea\0\n\x001\0\n", 6),
            (b"\xfe\xff\0a\0\n\x01\n", 6),
            (b"PK\x03\x04\n12", 7),
        ] {
            assert_eq!(whole_lines(bytes), whole, "{bytes:?}");
        }
    }
}
