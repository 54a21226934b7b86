//! A sum of inverses, by GKR on a tree of fractions (Papini and Haböck, 2023). No inverse is committed.

use rayon::prelude::*;

use super::sumcheck::{self, Terms};
use super::vector::{GRAIN, generate};
use super::{Field, Secret, Session, Weighting};
use crate::Result;

#[derive(Clone, Copy)]
struct Fraction<T = Field> {
    numerator: T,
    denominator: T,
}

/// What the last of an odd number of fractions is added to.
const NOTHING: Fraction = Fraction {
    numerator: Field::ZERO,
    denominator: Field::ONE,
};

/// What is left to prove of a sum of inverses.
pub struct Reduced {
    /// It is the true sum, unless a leaf is zero.
    pub sum: Secret,
    /// The leaves, by this weighting, must add up to `leaves`.
    pub weighting: Weighting,
    pub leaves: Secret,
}

/// The sum of the inverses of `count` leaves, which must be even.
pub fn sum_of_inverses(session: &mut Session, leaves: Vec<Field>, count: usize) -> Result<Reduced> {
    debug_assert!(count >= 2 && count.is_multiple_of(2));
    let of_leaves = |&[left, right]: &[Field; 2]| Fraction {
        numerator: left + right,
        denominator: left * right,
    };
    let mut layer: Vec<_> = leaves
        .as_chunks()
        .0
        .par_iter()
        .with_min_len(GRAIN)
        .map(of_leaves)
        .collect();
    let mut length = count / 2;
    let mut lower_layers = Vec::new();
    while length > 1 {
        let upper = (0..layer.len().div_ceil(2))
            .into_par_iter()
            .with_min_len(GRAIN)
            .map(|index| sum_of_children(&layer, index));
        let upper = upper.collect();
        lower_layers.push((std::mem::replace(&mut layer, upper), length));
        length = length.div_ceil(2);
    }

    let root = layer.first().copied().unwrap_or(NOTHING);
    let mut claim = Fraction {
        numerator: session.hide(root.numerator)?,
        denominator: session.hide(root.denominator)?,
    };
    let sum = session.hide(root.numerator * root.denominator.inverse())?;
    session.require_products(
        &[[sum.clone(), claim.denominator.clone()]],
        claim.numerator.clone(),
    )?;
    let mut point = Vec::new();
    while let Some((layer, length)) = lower_layers.pop() {
        claim = descend(session, claim, &mut point, layer, length)?;
    }
    let leaves = descend_to_leaves(session, claim, &mut point, leaves, count)?;
    Ok(Reduced {
        sum,
        weighting: Weighting::at_point(&point),
        leaves,
    })
}

#[inline]
fn children(layer: &[Fraction], index: usize) -> [&Fraction; 2] {
    [
        &layer[2 * index],
        layer.get(2 * index + 1).unwrap_or(&NOTHING),
    ]
}

fn sum_of_children(layer: &[Fraction], index: usize) -> Fraction {
    let [left, right] = children(layer, index);
    Fraction {
        numerator: left.numerator * right.denominator + right.numerator * left.denominator,
        denominator: left.denominator * right.denominator,
    }
}

/// From a `claim` on a layer at `point`, to one on the `layer` of that `length` below it, at a new point.
fn descend(
    session: &mut Session,
    claim: Fraction<Secret>,
    point: &mut Vec<Field>,
    layer: Vec<Fraction>,
    length: usize,
) -> Result<Fraction<Secret>> {
    // For children p/q and r/s: numerator + mix·denominator = q·(r + mix·s) + p·s.
    let mix = session.challenge();
    let parents = layer.len().div_ceil(2);
    let left = |parent| children(&layer, parent)[0];
    let right = |parent| children(&layer, parent)[1];
    let pairs = [
        [
            generate(parents, |parent| left(parent).denominator),
            generate(parents, |parent| {
                right(parent).numerator + mix * right(parent).denominator
            }),
        ],
        [
            generate(parents, |parent| left(parent).numerator),
            generate(parents, |parent| right(parent).denominator),
        ],
    ];
    drop(layer);
    let mixed = claim.numerator + claim.denominator * mix;
    let (end, [[q, r_mixed], [p, s]]) =
        sumcheck::of_secrets(session, mixed, pairs, Terms::AtPoint(point))?;
    let r = r_mixed - s.clone() * mix;
    let side = choose_side(session, point, end);
    let mut denominator = between(q, s, side);
    if length % 2 == 1 {
        denominator = denominator - NOTHING.denominator * Weighting::at_point(point).of(length);
    }
    Ok(Fraction {
        numerator: between(p, r, side),
        denominator,
    })
}

fn descend_to_leaves(
    session: &mut Session,
    claim: Fraction<Secret>,
    point: &mut Vec<Field>,
    leaves: Vec<Field>,
    count: usize,
) -> Result<Secret> {
    // For leaves a and b: denominator + mix·numerator + mix² = (a + mix)·(b + mix).
    let mix = session.challenge();
    let pair =
        [0, 1].map(|side| generate(leaves.len() / 2, |parent| leaves[2 * parent + side] + mix));
    drop(leaves);
    let of_all_parents = |point: &[Field]| Weighting::at_point(point).total(count / 2);
    let mixed = claim.denominator + claim.numerator * mix + mix * mix * of_all_parents(point);
    let (end, [[left, right]]) =
        sumcheck::of_secrets(session, mixed, [pair], Terms::AtPoint(point))?;
    let excess = mix * of_all_parents(&end);
    Ok(between(left, right, choose_side(session, point, end)) - excess)
}

/// Draws the coordinate of the bit that tells two children apart, and puts it before the `rest`.
fn choose_side(session: &mut Session, point: &mut Vec<Field>, rest: Vec<Field>) -> Field {
    let side = session.challenge();
    *point = [vec![side], rest].concat();
    side
}

fn between(left: Secret, right: Secret, side: Field) -> Secret {
    left * (Field::ONE - side) + right * side
}
