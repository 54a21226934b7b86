//! The sumcheck (Lund, Fortnow, Karloff and Nisan, 1990) for sums of inner products.
//!
//! It fixes the lowest bit first, and every vector counts as padded with zeros. All messages are hidden.

use rayon::prelude::*;

use super::vector::{dot, generate};
use super::{Field, Secret, Session, Weighting};
use crate::Result;

/// Two vectors of one length.
pub type Pair = [Vec<Field>; 2];

/// A round's polynomial is summed over so many indices at a time.
const BLOCK: usize = 256;

/// What each product in a sum is multiplied by.
#[derive(Clone, Copy)]
pub enum Terms<'a> {
    /// Nothing, over indices of so many bits.
    Plain(usize),
    /// The weight that its index has at this point. That costs no degree (Gruen, 2024).
    AtPoint(&'a [Field]),
}

/// Reduces the `claim` on the inner products of `pairs` to a point, and a claim on the sum of their
/// products there. That is linear where one side of each pair is public.
pub fn with_public(
    session: &mut Session,
    claim: Secret,
    mut pairs: Vec<Pair>,
    bits: usize,
) -> Result<(Vec<Field>, Secret)> {
    rounds(session, claim, &mut pairs, Terms::Plain(bits))
}

/// Reduces the `claim` to a point, and a claim on each vector there.
pub fn of_secrets<const N: usize>(
    session: &mut Session,
    claim: Secret,
    mut pairs: [Pair; N],
    terms: Terms,
) -> Result<(Vec<Field>, [[Secret; 2]; N])> {
    let (point, total) = rounds(session, claim, &mut pairs, terms)?;
    let mut ends: [[Secret; 2]; N] = std::array::from_fn(|_| Default::default());
    for (end, vector) in ends.as_flattened_mut().iter_mut().zip(pairs.as_flattened()) {
        *end = session.hide(vector.first().copied().unwrap_or_default())?;
    }
    session.require_products(&ends, total)?;
    Ok((point, ends))
}

/// Adds `factor` times the inner product of a `pair` to the balance, and reduces that as [`of_secrets`] does.
pub fn add_product(
    session: &mut Session,
    pair: Pair,
    bits: usize,
    factor: Field,
) -> Result<(Vec<Field>, [Secret; 2])> {
    let claim = session.hide(dot(&pair[0], &pair[1]))?;
    session.add(claim.clone() * factor);
    let (point, [ends]) = of_secrets(session, claim, [pair], Terms::Plain(bits))?;
    Ok((point, ends))
}

fn rounds(
    session: &mut Session,
    mut claim: Secret,
    pairs: &mut [Pair],
    terms: Terms,
) -> Result<(Vec<Field>, Secret)> {
    // For each round, the weight of 0 and the inverse of the weight of 1.
    let bits: Vec<_> = match terms {
        Terms::Plain(bits) => vec![(Field::ONE, Field::ONE); bits],
        Terms::AtPoint(point) => point
            .iter()
            .map(|&one| Field::ONE - one)
            .zip(Field::inverses(point))
            .collect(),
    };
    // The weights of the bits that later rounds fix.
    let mut weights = match terms {
        Terms::AtPoint([_, later @ ..]) if session.channel.is_prover() => {
            Some(Weighting::at_point(later).first(1 << later.len()))
        }
        _ => None,
    };
    let mut point = Vec::new();
    for (weight_of_zero, inverse_weight_of_one) in bits {
        let [at_zero, leading] = polynomial(pairs, weights.as_deref());
        let at_zero = session.hide(at_zero)?;
        let leading = session.hide(leading)?;
        let challenge = session.challenge();
        // The polynomial is `at_zero·(1 − x) + at_one·x + leading·x·(x − 1)`, and the claim gives `at_one`.
        let share = challenge * inverse_weight_of_one;
        claim = claim * share
            + at_zero * (Field::ONE - challenge - share * weight_of_zero)
            + leading * (challenge * (challenge - Field::ONE));
        point.push(challenge);

        pairs.as_flattened_mut().par_iter_mut().for_each(|vector| {
            *vector = generate(vector.len().div_ceil(2), |index| {
                let [low, slope] = line(vector, index);
                low + challenge * slope
            });
        });
        weights =
            weights.map(|all| generate(all.len() / 2, |index| all[2 * index] + all[2 * index + 1]));
    }
    Ok((point, claim))
}

/// A round's polynomial at 0, and its leading coefficient.
fn polynomial(pairs: &[Pair], weights: Option<&[Field]>) -> [Field; 2] {
    let lines = |pair: &Pair| pair[0].len().div_ceil(2);
    let longest = pairs.iter().map(lines).max().unwrap_or(0);
    let of_block = |block: usize| {
        let start = block * BLOCK;
        let mut terms = vec![[Field::ZERO; 2]; BLOCK.min(longest - start)];
        for pair in pairs {
            for (terms, index) in terms.iter_mut().zip(start..lines(pair)) {
                let left = line(&pair[0], index);
                let right = line(&pair[1], index);
                terms[0] += left[0] * right[0];
                terms[1] += left[1] * right[1];
            }
        }
        [0, 1].map(|part| match weights {
            Some(weights) => terms
                .iter()
                .zip(&weights[start..])
                .map(|(terms, &weight)| terms[part] * weight)
                .sum(),
            None => terms.iter().map(|terms| terms[part]).sum(),
        })
    };
    let blocks = (0..longest.div_ceil(BLOCK)).into_par_iter().map(of_block);
    blocks.reduce(Default::default, |one, other| {
        [one[0] + other[0], one[1] + other[1]]
    })
}

/// The value at 0 and the slope of the line through two neighbours.
#[inline(always)]
fn line(vector: &[Field], index: usize) -> [Field; 2] {
    let low = vector[2 * index];
    [
        low,
        vector.get(2 * index + 1).copied().unwrap_or_default() - low,
    ]
}
