//! Checks that a network can bear the rounding of its row's numbers to levels.
//!
//! All else is measured on rows that are rounded already. One wild value in a calibration table
//! widens its column's range, until the other values share a few levels.

use onn_encoding::row::{Place, Row};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::float::Network;
use crate::quantise::{self, Sample};
use crate::table::row_size;
use crate::{Error, TableError};

/// So many samples show the loss well enough.
const TRIED: usize = 128;

/// Refuses a `row` whose rounding alone has more than the `allowed` loss.
pub fn check(network: &Network, row: &Row, sample: Sample, allowed: f64) -> Result<(), Error> {
    let layout = row.layout();
    // A network's row starts with its digits.
    let first = sample.images[0].len() - row_size(&layout);
    let low_digit = |(column, place): (usize, &Place)| match place {
        Place::Level { digits, .. } => Some((column, first + digits + 1)),
        _ => None,
    };
    let digits: Vec<(usize, usize)> = layout
        .places
        .iter()
        .enumerate()
        .filter_map(low_digit)
        .collect();

    let tried = &sample.images[..sample.fitted.min(TRIED)];
    let logits = |digits: &[(usize, usize)], tried: &[Vec<u8>]| -> Vec<Vec<f32>> {
        // The seed only makes compiling repeatable; nothing secret comes from it.
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let unrounded = |values: &Vec<u8>| {
            let mut values: Vec<f32> = values.iter().copied().map(f32::from).collect();
            for &(_, digit) in digits {
                values[digit] += rng.random_range(-0.5..0.5);
            }
            network.run(&values).logits().to_vec()
        };
        tried.iter().map(unrounded).collect()
    };
    let expected = logits(&[], tried);
    let loss = |digits: &[(usize, usize)]| {
        quantise::loss(network, sample, &expected, &logits(digits, tried))
    };
    if digits.is_empty() || loss(&digits)? <= allowed {
        return Ok(());
    }
    // Bisection finds a column to blame.
    let mut suspects = &digits[..];
    while suspects.len() > 1 {
        let (earlier, later) = suspects.split_at(suspects.len() / 2);
        suspects = if loss(earlier)? >= loss(later)? {
            earlier
        } else {
            later
        };
    }
    let column = &row.columns[suspects[0].0];
    Err(TableError::CoarseLevels {
        name: column.name.clone(),
        kind: column.kind.to_string(),
    }
    .into())
}
