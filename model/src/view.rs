//! Any public rearrangement of a tensor's values, in a form whose size follows its sides.

use minicbor::{Decode, Encode};

use crate::validate::{Checked, Checker, Quantity, Rule, require};

/// An offset that leaves every tensor.
const OUTSIDE: i32 = i32::MIN;
/// Each axis but one at least doubles a view, so no tensor needs more.
const MAX_AXES: usize = 32;

/// For each value of a result, the index that it is read from: the sum of one offset from each axis,
/// with the last axis changing fastest. An index outside the source reads zero.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct View {
    #[n(0)]
    axes: Vec<Vec<i32>>,
}

impl View {
    /// So many values, as they are.
    pub fn identity(size: usize) -> Self {
        Self::of(&Vec::from_iter((0..size as u32).map(Some)))
    }

    /// The view that reads these `sources`, in the shortest axes that they repeat in.
    ///
    /// # Panics
    ///
    /// If there are none.
    pub fn of(sources: &[Option<u32>]) -> Self {
        let mut starts = sources.to_vec();
        let mut axes = Vec::new();
        while starts.len() > 1 {
            let mut lengths = (2..=starts.len()).filter(|&run| starts.len().is_multiple_of(run));
            let (axis, outer) = lengths
                .find_map(|run| repeating(&starts, run))
                .expect("the whole is one run");
            axes.push(axis);
            starts = outer;
        }
        axes.push(vec![starts[0].map_or(OUTSIDE, u32::cast_signed)]);
        axes.reverse();
        Self { axes }
    }

    /// The values that it gives.
    pub fn size(&self) -> usize {
        size(&self.axes)
    }

    /// For each value, its index in a source of that `size`.
    pub fn sources(&self, size: usize) -> Vec<Option<u32>> {
        self.map(|index| (index < size).then_some(index as u32))
    }

    /// The view of `values`. It is linear, so it suits shares too.
    pub fn apply<T: Copy + Default>(&self, values: &[T]) -> Vec<T> {
        self.map(|index| values.get(index).copied().unwrap_or_default())
    }

    /// `read` of each index. A negative one wraps to far beyond any tensor.
    fn map<T>(&self, read: impl Fn(usize) -> T) -> Vec<T> {
        // Each half's sums are listed, so the halves are made as even as they can be.
        let halves = (0..self.axes.len()).map(|split| self.axes.split_at(split));
        let (outer, inner) = halves
            .min_by_key(|(outer, inner)| size(outer).max(size(inner)))
            .unwrap_or_default();
        let inner = sums(inner);
        let mut values = Vec::with_capacity(self.size());
        for start in sums(outer) {
            values.extend(inner.iter().map(|offset| read((start + offset) as usize)));
        }
        values
    }

    /// Checks that it gives so many values, and counts them.
    pub(crate) fn check(&self, size: usize, checker: &mut Checker) -> Checked {
        let is_whole = self.axes.len() <= MAX_AXES && self.size() == size && size > 0;
        require(is_whole, Rule::View)?;
        checker.count(Quantity::AxisTaps, self.axes.iter().map(Vec::len).sum())?;
        checker.count(Quantity::Reads, size)
    }
}

fn size(axes: &[Vec<i32>]) -> usize {
    axes.iter()
        .fold(1, |size, axis| size.saturating_mul(axis.len()))
}

/// Every sum of one offset from each of the `axes`, in order.
fn sums(axes: &[Vec<i32>]) -> Vec<i64> {
    axes.iter().fold(vec![0], |starts, axis| {
        let run = |start: i64| axis.iter().map(move |&offset| start + i64::from(offset));
        starts.into_iter().flat_map(run).collect()
    })
}

/// If every run of that `length` is one pattern, moved or left out: the pattern, and where each starts.
fn repeating(sources: &[Option<u32>], length: usize) -> Option<(Vec<i32>, Vec<Option<u32>>)> {
    let first = sources.iter().position(Option::is_some).unwrap_or(0);
    let anchor = first % length;
    let offset = |run: &[Option<u32>], place: usize| match (run[place], run[anchor]) {
        (Some(source), Some(start)) => source.wrapping_sub(start).cast_signed(),
        _ => OUTSIDE,
    };
    let template = &sources[first - anchor..][..length];
    let start = |run: &[Option<u32>]| {
        let follows = match run[anchor] {
            Some(_) => (0..length).all(|place| offset(run, place) == offset(template, place)),
            None => run.iter().all(Option::is_none),
        };
        follows.then_some(run[anchor])
    };
    let starts = sources.chunks(length).map(start).collect::<Option<_>>()?;
    let pattern = (0..length).map(|place| offset(template, place)).collect();
    Some((pattern, starts))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_view_reads_the_sources_that_it_was_made_of() {
        let mut rng = StdRng::seed_from_u64(0);
        for _ in 0..2000 {
            let size = rng.random_range(1..5);
            let sources: Vec<_> = (0..rng.random_range(1..13))
                .map(|_| rng.random_ratio(3, 4).then(|| rng.random_range(0..size)))
                .collect();
            assert_eq!(View::of(&sources).sources(size as usize), sources);
        }
    }

    #[test]
    fn a_padded_transpose_takes_offsets_only_for_its_sides() {
        let source = |index: u32| {
            (!index.is_multiple_of(197)).then(|| (index % 197 - 1) * 768 + index / 197)
        };
        let sources: Vec<_> = (0..197 * 768).map(source).collect();
        let view = View::of(&sources);
        assert_eq!(view.sources(196 * 768), sources);
        assert!(view.axes.concat().len() < 250);
    }
}
