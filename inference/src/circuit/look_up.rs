//! The one-hot rows that a look-up reads. They are made inside the circuit, so each has one 1 at most.

use garble_core::{Clear, Number, Party};
use onn_model::{Shape, Term};

use super::concat;
use super::side::Side;
use crate::Error;

/// A plane for each entry of a `term`, from the bytes of its `input`, which has that `shape`.
pub fn rows(
    side: &mut impl Side,
    term: &Term,
    input: &Number,
    shape: Shape,
) -> Result<Number, Error> {
    let entries = term.channels.len();
    let area = shape.area();
    let indices = from_bytes(input, area);
    let rows = side.run(area, |party, position| {
        one_hot(party, &indices.gather([position]), entries)
    })?;
    // The rows lie position by position, and the result entry by entry.
    let source = |lane| lane % area * entries + lane / area;
    Ok(concat(rows).gather((0..entries * area).map(source)))
}

/// One lane of those rows and the bytes of all their tables, given one `lane` of the input.
pub fn count(term: &Term, lane: &Number, shape: Shape) -> (Number, usize) {
    let mut clear = Clear::default();
    let index = from_bytes(&lane.gather(vec![0; shape.channels]), 1);
    let row = one_hot(&mut clear, &index, term.channels.len());
    (row.gather([0]), clear.bytes() * shape.area())
}

/// So many `numbers`, whose bytes lie one plane after another.
pub fn from_bytes(bytes: &Number, numbers: usize) -> Number {
    let plane = |first: usize| bytes.gather(first..first + numbers).into_bits();
    Number::new(
        (0..bytes.lanes())
            .step_by(numbers)
            .flat_map(plane)
            .collect(),
    )
}

/// A lane for each of so many `entries`, set for the one that the one lane of `index` names.
fn one_hot(party: &mut impl Party, index: &Number, entries: usize) -> Number {
    // A lane for each value that the bits so far have in some entry.
    let mut prefixes = party.one(1);
    for (place, bit) in index.bits().iter().enumerate().rev() {
        let lanes = prefixes.lanes();
        let odd = party.and(&prefixes, &bit.gather(vec![0; lanes]));
        prefixes ^= &odd;
        prefixes.append(&odd);
        let last_prefix = (entries - 1) >> place;
        // Those that end in 0 are in the first half, and those that end in 1 in the second.
        let source = |prefix| prefix % 2 * lanes + prefix / 2;
        prefixes = prefixes.gather((0..=last_prefix).map(source));
    }
    Number::new(vec![prefixes])
}
