//! The worst case of a stage's sum, and the error that rounding its weights adds.

use onn_model::limits;

use super::Grid;
use crate::float::{Interval, Linear, dot, pool_gain, total};
use crate::quantise::survey::Stage;

/// That of an error which is uniform over one unit.
const ROUNDING_VARIANCE: f32 = 1.0 / 12.0;
/// A sum with more top bits than these may have no room for them.
const MOST_SKIPPED_TOP_BITS: u32 = 8;

/// What its inputs' grids mean for one output channel.
#[derive(Clone, Copy)]
pub struct Load {
    /// The sum's extremes over all images.
    pub worst: Interval,
    /// The variance that rounding the weights adds to the sum, in squared units of it.
    pub variance: f32,
    /// The squared norm of the weights, for inputs counted in steps.
    pub squares: f32,
}

/// The width that `range` needs for so many `top` bits to hold the `worst` case as a multiple of it.
pub fn needed_width(worst: Interval, range: Interval, top: u32, slack: f32) -> f32 {
    debug_assert!(top >= 2, "one top bit is only the sign");
    // On either side, the sum has room for `2^(top - 1)` ranges, of which the range itself takes one.
    let spans = (1u32 << (top - 1)) as f32 / slack - 1.0;
    let overshoot = (worst.high - range.high).max(range.low - worst.low);
    overshoot / spans
}

/// Fewer top bits than these would widen the ranges of most channels many times over.
pub fn fewest_top_bits(ranges: &[Vec<Interval>], worst: &[Interval], slack: f32) -> u32 {
    let widening = |(ranges, &worst): (&Vec<Interval>, &Interval)| {
        let range = ranges[limits::VALUE_BITS as usize];
        needed_width(worst, range, 3, slack) / range.width()
    };
    let mut widenings: Vec<f32> = ranges.iter().zip(worst).map(widening).collect();
    let quarter = widenings.len() / 4;
    let (_, usual, _) = widenings.select_nth_unstable_by(quarter, f32::total_cmp);
    (usual.log2() as u32).clamp(2, MOST_SKIPPED_TOP_BITS)
}

pub fn hull(loads: &[Load]) -> Interval {
    loads
        .iter()
        .fold(Interval::EMPTY, |hull, load| hull.join(load.worst))
}

/// For each convolution, the tensor that it reads and its share of the error of rounding the weights.
pub fn shares_of_error(linear: &Linear, stage: &Stage, grids: &[Grid]) -> Vec<(usize, f64)> {
    let mut shares = Vec::new();
    let terms = linear.convolutions.iter().zip(&stage.rounders);
    for (convolution, rounder) in terms.filter(|(own, _)| !own.term.is_look_up) {
        let term = &convolution.term;
        let units = &grids[term.input].units()[term.channels.clone()];
        let in_steps = rounder
            .variances
            .iter()
            .zip(units)
            .map(|(&variance, &unit)| f64::from(variance) / f64::from(unit).powi(2));
        shares.push((
            term.input,
            in_steps.sum::<f64>() * term.group_outputs() as f64,
        ));
    }
    let total: f64 = shares.iter().map(|(_, share)| share).sum();
    for (_, share) in &mut shares {
        *share /= total;
    }
    shares
}

pub fn loads(linear: &Linear, stage: &Stage, grids: &[Grid]) -> Vec<Load> {
    let planes = linear.bias.chunks(linear.bias.len() / stage.gains.len());
    let mut loads: Vec<_> = planes
        .map(|plane| Load {
            worst: Interval::around(plane),
            variance: ROUNDING_VARIANCE,
            squares: 0.0,
        })
        .collect();
    for (convolution, rounder) in linear.convolutions.iter().zip(&stage.rounders) {
        let term = &convolution.term;
        if term.is_look_up {
            for (output, _, weights) in convolution.rows() {
                let load = &mut loads[output];
                load.worst = load.worst + Interval::around(weights).join(Interval::point(0.0));
                load.squares += dot(weights, weights);
                load.variance += ROUNDING_VARIANCE;
            }
            continue;
        }
        let grid = &grids[term.input];
        let units = grids[term.input].units();
        let gain = term.pool.as_ref().map_or(1.0, pool_gain);
        // One of each for every weight of a row, so that a row takes a few inner products.
        let each_tap = |of: &dyn Fn(usize) -> f32| {
            let taps = |channel| std::iter::repeat_n(of(channel), term.window.taps());
            Vec::from_iter(term.channels.clone().flat_map(taps))
        };
        let middles =
            each_tap(&|channel| grid.ranges[channel].low + grid.ranges[channel].width() / 2.0);
        let radii = each_tap(&|channel| grid.ranges[channel].width() / 2.0);
        let in_steps = rounder.variances.iter().zip(&units[term.channels.clone()]);
        let in_steps: Vec<f32> = in_steps
            .map(|(variance, unit)| variance / unit.powi(2))
            .collect();
        let variances: Vec<f32> = in_steps
            .chunks(term.group_inputs())
            .map(|group| group.iter().sum::<f32>() / 12.0)
            .collect();
        let mut extents = vec![0.0; term.fan_in()];
        for (output, first, weights) in convolution.rows() {
            let group = (first - term.channels.start) / term.group_inputs();
            let middles = &middles[group * weights.len()..];
            let radii = &radii[group * weights.len()..];
            for (extent, (weight, radius)) in extents.iter_mut().zip(weights.iter().zip(radii)) {
                *extent = weight.abs() * radius;
            }
            let middle = dot(weights, &middles[..weights.len()]);
            let radius = total(&extents);
            let load = &mut loads[output];
            load.worst = load.worst + Interval::new(middle - radius, middle + radius) * gain;
            load.squares += dot(&extents, &extents) * (2.0 / grid.largest as f32).powi(2);
            load.variance += variances[group];
        }
    }
    loads
}
