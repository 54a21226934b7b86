//! The choice of each stage's slot size. Halving it halves the stage's hint. Down to the least ring
//! that costs the borders of more tiles, and below it doubles the upload.

use onn_model::{Sum, Tensor};

use super::ring::{GREATEST_DEGREE, LEAST_DEGREE};
use super::stage::Stage;
use super::{HINT_COEFFICIENTS, HINT_HEADER};
use crate::Error;

/// The most output channels in one polynomial.
const GREATEST_PACKING: usize = 256;

/// The queries over which a hint's bytes are spread, when they are weighed against an upload's.
const QUERIES: u64 = 256;

/// A hint may be as large as its [`Allowance`], or else so many bytes.
const HINT_BYTES: u64 = 3_000_000;
/// Both parties keep the hint in memory, so it stays within this if any packing allows that.
const LARGEST_HINT_BYTES: u64 = 1_000_000_000;

/// What the size of a hint is held against.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// What a query costs beside its uploads.
    other_bytes: u64,
    /// The hint may be as large as so many queries.
    queries: u64,
}

impl Allowance {
    /// A text has so few positions that packing costs its uploads little.
    pub fn new(other_bytes: u64, reads_text: bool) -> Self {
        let queries = if reads_text { 1 } else { 5 };
        Self {
            other_bytes,
            queries,
        }
    }
}

#[derive(Clone, Copy)]
struct Choice {
    slot: usize,
    upload: u64,
    hint: u64,
    hint_coefficients: usize,
}

/// The stages that send the fewest bytes over [`QUERIES`] queries and one hint. If that hint is too
/// large, those for the most queries at which it is not.
pub fn choose(
    sums: &[(usize, Sum)],
    tensors: &[Tensor],
    allowance: Allowance,
) -> Result<Vec<Stage>, Error> {
    let choices: Vec<Vec<Choice>> = sums.iter().map(|(_, sum)| choices(sum, tensors)).collect();
    let mut chosen: Vec<Choice> = Vec::new();
    for queries in (1..=QUERIES).rev() {
        let cheapest = |choices: &Vec<Choice>| {
            let bytes = |choice: &Choice| {
                choice
                    .upload
                    .saturating_mul(queries)
                    .saturating_add(choice.hint)
            };
            choices.iter().copied().min_by_key(bytes)
        };
        chosen = choices
            .iter()
            .map(cheapest)
            .collect::<Option<_>>()
            .ok_or(Error::NoiseTooLarge)?;
        let query = chosen.iter().fold(allowance.other_bytes, |bytes, choice| {
            bytes.saturating_add(choice.upload)
        });
        let hint: u64 = chosen.iter().map(|choice| choice.hint).sum();
        let coefficients: usize = chosen.iter().map(|choice| choice.hint_coefficients).sum();
        let allowed = query
            .saturating_mul(allowance.queries)
            .clamp(HINT_BYTES, LARGEST_HINT_BYTES);
        if hint + HINT_HEADER.len() as u64 <= allowed && coefficients <= HINT_COEFFICIENTS {
            break;
        }
    }
    sums.iter()
        .zip(chosen)
        .map(|((index, sum), choice)| {
            Stage::new(*index, sum, tensors, choice.slot).ok_or(Error::NoiseTooLarge)
        })
        .collect()
}

/// The slot sizes up to the `greatest` that are worth trying for so many output channels.
pub fn slots(channels: usize, greatest: usize) -> impl Iterator<Item = usize> {
    let packing = channels.next_power_of_two().min(GREATEST_PACKING);
    ((LEAST_DEGREE / packing).ilog2()..=greatest.ilog2()).map(|bits| 1 << bits)
}

/// Each slot size that the noise allows, from the least.
fn choices(sum: &Sum, tensors: &[Tensor]) -> Vec<Choice> {
    slots(sum.shape.channels, GREATEST_DEGREE)
        .filter_map(|slot| Stage::new(0, sum, tensors, slot))
        .map(|stage| Choice {
            slot: stage.layout.slot,
            upload: stage.upload_length() as u64,
            hint: stage.hint_length() as u64,
            hint_coefficients: stage.hint_coefficients(),
        })
        .collect()
}
