//! Which fragments of encapsulated pixel data make up each frame (PS3.5 section A.4).

use super::dataset::Element;
use crate::scan::Error;

const MAX_FRAGMENTS: usize = 1 << 20;
/// An item's tag and length.
const ITEM_HEADER_BYTES: usize = 8;

pub struct Fragments<'a> {
    all: Vec<&'a [u8]>,
    /// The first fragment of each frame.
    starts: Vec<usize>,
}

impl<'a> Fragments<'a> {
    /// An Extended Offset Table need not be read, since it is allowed only with a fragment a frame.
    pub fn of(data: Element<'a>, frames: usize) -> Result<Self, Error> {
        let mut items = data.items();
        let (offsets, _) = items.next().transpose()?.unwrap_or_default().as_chunks();
        let all: Vec<_> = items.take(MAX_FRAGMENTS + 1).collect::<Result<_, _>>()?;
        if all.len() > MAX_FRAGMENTS {
            return Err(Error::unsupported(format!(
                "DICOM in over {MAX_FRAGMENTS} fragments"
            )));
        }
        if offsets.len() > frames {
            return Err(Error::miscounted_frames());
        }
        // A table of one entry would hide the further frames of a file that fails to count them.
        let listed = by_table(&all, offsets).filter(|_| frames > 1);
        let one_each = (0..all.len()).collect();
        let starts = listed
            .into_iter()
            .chain([by_openings(&all), one_each])
            .find(|starts| starts.len() == frames)
            .ok_or_else(Error::miscounted_frames)?;
        Ok(Self { all, starts })
    }

    /// The fragments of one frame, joined.
    pub fn stream(&self, frame: usize) -> Vec<u8> {
        let end = self.starts.get(frame + 1).copied();
        self.all[self.starts[frame]..end.unwrap_or(self.all.len())].concat()
    }
}

/// The Basic Offset Table, if it starts at 0 and each later entry is that of a later fragment.
fn by_table(fragments: &[&[u8]], offsets: &[[u8; 4]]) -> Option<Vec<usize>> {
    let mut positions = fragments
        .iter()
        .scan(0, |end, fragment| {
            let start = *end;
            *end += ITEM_HEADER_BYTES + fragment.len();
            Some(start)
        })
        .enumerate();
    let start = |&offset| {
        let offset = u32::from_le_bytes(offset) as usize;
        let (index, _) = positions.find(|&(_, position)| position == offset)?;
        Some(index)
    };
    let starts: Vec<usize> = offsets.iter().map(start).collect::<Option<_>>()?;
    (starts.first() == Some(&0)).then_some(starts)
}

/// The fragments that open a stream of JPEG, of JPEG 2000 bare or in boxes, or of run lengths.
fn by_openings(fragments: &[&[u8]]) -> Vec<usize> {
    let opens = |fragment: &[u8]| {
        matches!(
            fragment,
            [0xFF, 0xD8, 0xFF, ..]
                | [0xFF, 0x4F, 0xFF, 0x51, ..]
                | [0, 0, 0, 12, b'j', b'P', b' ', b' ', ..]
                | [1..=15, 0, 0, 0, 64, 0, 0, 0, ..]
        )
    };
    let first = fragments.iter().position(|fragment| !fragment.is_empty());
    (0..fragments.len())
        .filter(|&index| Some(index) == first || opens(fragments[index]))
        .collect()
}
