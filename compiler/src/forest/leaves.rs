//! The stage that finds the leaf which a row reaches in each tree, and the sum of their values.

use onn_model::{
    Coefficients, Head, Map, Pool, PublicTerm, Shape, Sum, Tensor, Term, Window, limits,
};

use super::Stages;
use super::scores::Tail;
use super::trees::Forest;
use crate::error::within;
use crate::{Error, GraphError};

/// The deviation that rounding the leaves may give a probability or a logit, and a value in its
/// steps. Past it, each leaf gets a second weight.
const SCORE_DEVIATION: f64 = 4e-6;
const VALUE_DEVIATION: f64 = 1e-3;
/// The second weight counts the square of this many times, through a pool's two factors. Both are
/// then small, so that the limit on noise leaves the sum its full width.
const DIGIT_FACTOR: u8 = 16;
/// The fewest places of the point that a plan allows.
const COARSEST_FRACTION: i32 = -16;
/// The most that are of use: those of a 32-bit float near 1, and near a value's usual 64 steps. The
/// rest of the sum is room for a server's noise.
const FINEST_SCORE_FRACTION: i32 = 24;
const FINEST_VALUE_FRACTION: i32 = 18;
/// The weights leave the sum this much to grow by, for the same reason.
const SPARE_BITS: u32 = 2;

/// Adds the stage, which reads the comparisons in `turns`, and gives the tensor with a bit for each leaf.
pub fn add_paths(stages: &mut Stages, turns: usize, forest: &Forest) -> usize {
    let map = Map::Paths(forest.nodes.clone());
    let leaves = forest.leaves.len();
    // The range of a leaf's sum is as long as its path has comparisons, and holds 0 and 1. So this
    // width suits any biases, and follows from the shapes alone.
    let longest = map
        .counts(leaves)
        .into_iter()
        .map(|[left, right]| left + right)
        .max()
        .unwrap_or(0);
    let sum = Sum {
        bits: longest.max(1).ilog2() + 2,
        public_terms: vec![PublicTerm { input: turns, map }],
        ..Sum::new(Shape::new(leaves, 1, 1), Vec::new())
    };
    let bias = forest
        .leaves
        .iter()
        .map(|leaf| 1 - leaf.total_if_reached)
        .collect();
    stages.push_test(sum, Coefficients::new(Vec::new(), bias))
}

/// The last stage of a plan.
pub struct Weighed {
    pub sum: Sum,
    pub coefficients: Coefficients,
    pub fraction_bits: i32,
}

/// The last sum, which reads the leaves that are `reached`.
pub fn weigh(
    tensors: &[Tensor],
    reached: usize,
    forest: &Forest,
    tail: &Tail,
    head: &Head,
) -> Result<Weighed, Error> {
    let leaves = forest.leaves.len();
    let outputs = tail.bias.len();
    within("weights", 2 * leaves * outputs, limits::WEIGHTS).map_err(GraphError::too_large)?;
    let (values, bias) = centred(forest, tail);
    let plain = Term::dense(reached, 0..leaves, outputs);
    let pool = Pool {
        window: Window::dense(1, 1),
        row_factors: vec![DIGIT_FACTOR],
        column_factors: vec![DIGIT_FACTOR],
    };
    let scaled = Term {
        pool: Some(pool),
        ..plain.clone()
    };

    let shape = Shape::new(outputs, 1, 1);
    let whole = |fraction_bits| rounded(forest, &values, &bias, fraction_bits);
    let (allowed, most) = if let Head::Values(_) = head {
        (VALUE_DEVIATION, FINEST_VALUE_FRACTION)
    } else {
        (SCORE_DEVIATION, FINEST_SCORE_FRACTION)
    };
    // Each tree adds one rounding error, with a variance of a twelfth of a squared unit.
    let deviation = |fraction_bits: i32| {
        (forest.trees.len() as f64 / 12.0).sqrt() * f64::from(-fraction_bits).exp2()
    };
    let one_digit = Sum::new(shape, vec![plain.clone()]);
    if let Some(weighed) = finest(one_digit, tensors, most, whole)
        && deviation(weighed.fraction_bits) <= allowed
    {
        return Ok(weighed);
    }
    let two_digits = Sum::new(shape, vec![plain, scaled]);
    finest(two_digits, tensors, most, |bits| in_two_digits(whole(bits))).ok_or_else(|| {
        Error::TooWide {
            node: "leaves".into(),
        }
    })
}

/// The `sum` with the most fraction bits, up to `most`, at which its `coefficients` are within a plan's limits.
fn finest(
    mut sum: Sum,
    tensors: &[Tensor],
    most: i32,
    coefficients: impl Fn(i32) -> Coefficients,
) -> Option<Weighed> {
    let mut best = None;
    let mut coarse = COARSEST_FRACTION;
    let mut fine = most;
    while coarse <= fine {
        let fraction_bits = (coarse + fine).div_euclid(2);
        let coefficients = coefficients(fraction_bits);
        coefficients.fit(&mut sum, tensors, None);
        let with_room = sum.bits + SPARE_BITS;
        if sum.bits <= limits::SUM_BITS && with_room + sum.norm_bits.max(10) <= limits::NOISE_BITS {
            best = Some(Weighed {
                sum: sum.clone(),
                coefficients,
                fraction_bits,
            });
            coarse = fraction_bits + 1;
        } else {
            fine = fraction_bits - 1;
        }
    }
    best
}

/// The low and the high digit of each weight. Both have its sign, so the sum's range stays as it is.
fn in_two_digits(Coefficients { kernels, bias, .. }: Coefficients) -> Coefficients {
    let base = i32::from(DIGIT_FACTOR).pow(2);
    let (low, high) = kernels[0]
        .iter()
        .map(|weight| (weight % base, weight / base))
        .unzip();
    Coefficients::new(vec![low, high], bias)
}

/// The value of each leaf, output by output, less the middle of its tree's values; and the biases that
/// make up for that. A vote for and a vote against then round alike, so a tied vote stays a tie.
fn centred(forest: &Forest, tail: &Tail) -> (Vec<f64>, Vec<f64>) {
    let leaves = forest.leaves.len();
    let mut values = vec![0.0; tail.bias.len() * leaves];
    let mut bias = tail.bias.clone();
    for tree in &forest.trees {
        let own: Vec<Vec<f64>> = forest.leaves[tree.clone()]
            .iter()
            .map(|leaf| tail.of_votes(leaf.votes()))
            .collect();
        let all = || own.iter().flatten().copied();
        let middle = all()
            .fold(f64::INFINITY, f64::min)
            .midpoint(all().fold(f64::NEG_INFINITY, f64::max));
        for (leaf, own) in tree.clone().zip(&own) {
            for (output, value) in own.iter().enumerate() {
                values[output * leaves + leaf] = value - middle;
            }
        }
        for bias in &mut bias {
            *bias += middle;
        }
    }
    (values, bias)
}

/// A row reaches one leaf of each tree, so any whole number can move from a tree's leaves to the bias.
/// Moving their mean leaves the least norm. What does not fit saturates, and so fits no sum.
fn rounded(forest: &Forest, values: &[f64], bias: &[f64], fraction_bits: i32) -> Coefficients {
    let whole = |value: &f64| (value * f64::from(fraction_bits).exp2()).round();
    let mut weights: Vec<f64> = values.iter().map(whole).collect();
    let mut bias: Vec<f64> = bias.iter().map(whole).collect();
    for (weights, bias) in weights.chunks_mut(forest.leaves.len()).zip(&mut bias) {
        for tree in &forest.trees {
            let own = &mut weights[tree.clone()];
            let mean = (own.iter().sum::<f64>() / own.len() as f64).round();
            for weight in own.iter_mut() {
                *weight -= mean;
            }
            *bias += mean;
        }
    }
    let narrow = |values: Vec<f64>| values.into_iter().map(|value| value as i32).collect();
    Coefficients::new(vec![narrow(weights)], narrow(bias))
}
