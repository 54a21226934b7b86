//! The comparisons that a maximum takes along one line of its input, in levels.
//!
//! Padding takes none, and windows that overlap share them.

use onn_model::Axis;

use super::Shares;
use crate::Error;

/// A *slot* is a position of the input, or after those the winner of a match, level by level.
pub struct Tournament {
    /// The two slots of each match. The last level has one match for each output, in order.
    pub levels: Vec<Vec<[u32; 2]>>,
}

impl Tournament {
    /// For so many `outputs`, each of which has a tap within the `extent`.
    pub fn new(axis: Axis, extent: usize, outputs: usize) -> Self {
        let window = |output| {
            let sources = (0..axis.size).filter_map(|tap| axis.source(output, tap, extent));
            sources.map(|source| source as u32).collect()
        };
        let mut rivals: Vec<Vec<u32>> = (0..outputs).map(window).collect();
        let mut levels = Vec::new();
        let mut slots = extent as u32;
        while rivals.iter().any(|own| own.len() > 2) {
            let mut matches: Vec<[u32; 2]> = rivals
                .iter()
                .flat_map(|own| pair_off(own).0.iter().copied())
                .collect();
            matches.sort_unstable();
            matches.dedup();
            for own in &mut rivals {
                let (pairs, byes) = pair_off(own);
                let winner =
                    |pair| slots + matches.binary_search(pair).expect("it is played") as u32;
                *own = pairs
                    .iter()
                    .map(winner)
                    .chain(byes.iter().copied())
                    .collect();
            }
            slots += matches.len() as u32;
            levels.push(matches);
        }
        levels.push(
            rivals
                .iter()
                .map(|own| [own[0], own[own.len() - 1]])
                .collect(),
        );
        Self { levels }
    }

    /// The winner for each output on every line. The `slots` hold each position of that `extent` on
    /// every line, and each level takes one step.
    pub fn play(
        &self,
        shares: &mut dyn Shares,
        mut slots: Vec<u32>,
        extent: usize,
    ) -> Result<Vec<u32>, Error> {
        let lines = slots.len() / extent;
        let mut winners = Vec::new();
        for matches in &self.levels {
            slots.append(&mut winners);
            let [first, second] = [0, 1].map(|place| {
                let slot = |pair: &[u32; 2]| &slots[pair[place] as usize * lines..][..lines];
                Vec::from_iter(matches.iter().map(slot)).concat()
            });
            winners = shares.activate(&[&first, &second])?;
        }
        Ok(winners)
    }

    pub fn memory(&self) -> usize {
        self.levels
            .iter()
            .map(|level| size_of_val(&level[..]))
            .sum()
    }
}

/// The matches among one output's `rivals`, and those that wait. Its last match waits for the last level.
///
/// Where there is a choice a match starts at an even slot, so that a neighbour has the same one.
fn pair_off(rivals: &[u32]) -> (&[[u32; 2]], &[u32]) {
    if rivals.len() <= 2 {
        (&[], rivals)
    } else if rivals[0].is_multiple_of(2) {
        rivals.as_chunks()
    } else {
        let (byes, pairs) = rivals.as_rchunks();
        (pairs, byes)
    }
}

/// From `[outer][middle][inner]` to `[middle][outer][inner]`, given the last two extents.
pub fn swap_axes(values: &[u32], middle: usize, inner: usize) -> Vec<u32> {
    let mut swapped = vec![0; values.len()];
    let outer = values.len() / middle / inner;
    for (row, values) in values.chunks_exact(middle * inner).enumerate() {
        for (column, run) in values.chunks_exact(inner).enumerate() {
            let slots = &mut swapped[(column * outer + row) * inner..];
            for (slot, &value) in slots.iter_mut().zip(run) {
                *slot = value;
            }
        }
    }
    swapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_windows_share_matches_and_padding_takes_none() {
        let matches = |size, stride, padding, outputs| {
            let axis = Axis {
                stride,
                padding,
                ..Axis::dense(size)
            };
            let levels = Tournament::new(axis, 100, outputs).levels;
            Vec::from_iter(levels.iter().map(Vec::len))
        };
        assert_eq!(matches(3, 2, 1, 50), [49, 50]);
        assert_eq!(matches(3, 1, 1, 100), [50, 100]);
        assert_eq!(matches(8, 1, 0, 93), [99, 97, 93]);
    }
}
