//! The looked-up side of LogUp (Haböck, 2022): the sum of the inverses of some committed tags.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::vector::{GRAIN, dot, generate};
use super::{Constraint, Field, Grid, Matrix, Secret, Session, Wide, fractions};
use crate::Result;

/// The inverses are summed in segments of about so many, which bounds their memory.
pub const SEGMENT: usize = 1 << 21;

/// A tag for each place of one grid: a constant, plus committed cells by their weights.
pub struct Tags<'a> {
    pub constant: Field,
    /// There is at least one.
    pub cells: Vec<(Field, Matrix<'a, u16>)>,
    /// Empty, or a further public part for each place.
    pub public: Vec<Field>,
}

/// Tags that are summed together, each with the place of its first leaf.
type Segment<'a> = Vec<(usize, Tags<'a>)>;

/// `constant`, plus some integers by their weights.
#[inline]
pub fn tag<T: Into<u32>>(constant: Field, cells: impl IntoIterator<Item = (Field, T)>) -> Field {
    let mut sum = Wide::default();
    sum.add(constant, 1);
    for (weight, cell) in cells {
        sum.add(weight, cell.into().into());
    }
    sum.reduce()
}

/// The sum of the inverses of `all`. The leaves between them are `padding`, whose share is taken off.
pub fn sum_of_inverses(
    session: &mut Session,
    mut all: Vec<Tags>,
    padding: Field,
) -> Result<Secret> {
    // With the widest rows first, few leaves are padding.
    all.sort_by_key(|tags| Reverse(tags.alignment()));
    let mut total = Secret::default();
    for (segment, length) in segments(all) {
        total = total + sum_segment(session, &segment, length, padding)?;
    }
    Ok(total)
}

/// Each with its number of leaves, which is even.
fn segments(all: Vec<Tags>) -> Vec<(Segment, usize)> {
    let mut segments: Vec<(Segment, usize)> = Vec::new();
    for tags in all {
        let count = tags.grid().length;
        if segments
            .last()
            .is_none_or(|(_, length)| length + count > SEGMENT)
        {
            segments.push(Default::default());
        }
        let (segment, length) = segments.last_mut().expect("one was pushed");
        let start = length.next_multiple_of(tags.alignment());
        segment.push((start, tags));
        *length = (start + count).next_multiple_of(2);
    }
    segments
}

fn sum_segment(
    session: &mut Session,
    segment: &Segment,
    length: usize,
    padding: Field,
) -> Result<Secret> {
    let mut leaves = Vec::new();
    if session.channel.is_prover() {
        leaves.reserve_exact(length);
        for (start, tags) in segment {
            leaves.resize(*start, padding);
            let places = (0..tags.grid().length).into_par_iter().with_min_len(GRAIN);
            leaves.par_extend(places.map(|place| tags.at(place)));
        }
        leaves.resize(length, padding);
    }
    let fractions::Reduced {
        sum,
        weighting,
        leaves,
    } = fractions::sum_of_inverses(session, leaves, length)?;

    let weight = session.equate(Constraint::Step, leaves);
    session.add(weight * padding * weighting.total(length));
    let mut padded_leaves = length;
    for &(start, ref tags) in segment {
        let count = tags.grid().length;
        let of_all = weighting.total(start + count) - weighting.total(start);
        let of_each = generate(tags.public.len(), |place| weighting.of(start + place));
        session.add(weight * (of_all * (tags.constant - padding) + dot(&of_each, &tags.public)));
        let matrices: Vec<_> = tags
            .cells
            .iter()
            .map(|&(own, matrix)| (own * weight, matrix))
            .collect();
        session.add_weighted(&matrices, &weighting, start)?;
        padded_leaves -= count;
    }
    Ok(sum - padding.inverse().times(padded_leaves as i64))
}

impl Tags<'_> {
    fn grid(&self) -> Grid {
        self.cells[0].1.grid
    }

    /// From a multiple of this on, the leaves' weights are a product of a row's and a column's.
    fn alignment(&self) -> usize {
        self.grid().width.next_power_of_two()
    }

    #[inline]
    fn at(&self, place: usize) -> Field {
        let cells = self
            .cells
            .iter()
            .map(|(weight, matrix)| (*weight, matrix.values[place]));
        let constant = self
            .public
            .get(place)
            .map_or(self.constant, |&own| own + self.constant);
        tag(constant, cells)
    }
}
