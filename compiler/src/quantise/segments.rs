//! Replaces a table by a few straight pieces, each a clamp, where that is cheaper at equal error.

use super::histogram::{BINS, Histogram};
use super::widths::Chooser;
use crate::Error;
use crate::float::{Curve, Network, Polyline, Step};

const MOST_PIECES: usize = 12;
/// The error of a piece is the same for like values, so it adds up faster than that of rounding.
const PIECE_ERROR_FACTOR: f64 = 3.0;

/// The network with its costlier tables replaced, unless it has none.
pub fn straightened(chooser: Chooser) -> Result<Option<Network>, Error> {
    let (network, readers, choices) = (chooser.network, chooser.network.readers(), chooser.all()?);
    let mut result: Option<Network> = None;
    for (index, layer) in network.layers.iter().enumerate() {
        let Step::Table(input, curve) = &layer.step else {
            continue;
        };
        let (argument, price) = (&choices[input - 1], chooser.prices[input - 1]);
        let mut least = price.whole
            + price.entry * f64::from(argument.grid.largest)
            + chooser.rate * argument.variance;
        // A piece repeats the stage, and each reader takes one more input.
        let piece_price = price.whole
            + readers[index + 1]
                .iter()
                .map(|&reader| chooser.prices[reader].whole)
                .sum::<f64>()
                / 4.0;
        let gain = f64::from(chooser.survey.stages[index].gains.iter().sum::<f32>());
        let mut best = None;
        for (line, error) in fits(&chooser.survey.stages[input - 1].histograms[0], curve) {
            let pieces = line.ramps().len();
            // The pieces share the range, so each has fewer bits in its values.
            let saved = (pieces.max(1) as f64).log2() * chooser.prices[index].value_bit;
            let total = (piece_price - saved) * pieces as f64
                + chooser.rate * PIECE_ERROR_FACTOR * gain * error;
            if total < least && result.as_ref().unwrap_or(network).can_split(index, pieces) {
                (least, best) = (total, Some(line));
            }
        }
        if let Some(line) = best {
            result
                .get_or_insert_with(|| network.clone())
                .split(index, &line);
        }
    }
    result.iter_mut().for_each(Network::prune);
    Ok(result)
}

/// For each number of pieces, a close polyline and its mean squared error.
fn fits(histogram: &Histogram, curve: &Curve) -> Vec<(Polyline, f64)> {
    let edges: Vec<f32> = (0..=BINS).map(|edge| histogram.at(edge as f32)).collect();
    let targets: Vec<f64> = curve.map(&edges).into_iter().map(f64::from).collect();
    // Rare values keep a little weight, so that the tails are not given up.
    let total: f64 = histogram.counts.iter().sum();
    let weights: Vec<f64> = (0..=BINS)
        .map(|edge| {
            (histogram.counts[edge.saturating_sub(1)] + histogram.counts[edge.min(BINS - 1)])
                / total
                / 2.0
                + 0.02 / BINS as f64
        })
        .collect();
    let misfit = |edges: std::ops::Range<usize>, line: &dyn Fn(usize) -> f64| {
        edges
            .map(|edge| weights[edge] * (targets[edge] - line(edge)).powi(2))
            .sum::<f64>()
    };
    let chord = |from: usize, to: usize| {
        misfit(from..to, &|edge| {
            targets[from]
                + (targets[to] - targets[from]) * (edge - from) as f64 / (to - from) as f64
        })
    };
    let chords: Vec<Vec<f64>> = (0..=BINS)
        .map(|to| (0..to).map(|from| chord(from, to)).collect())
        .collect();

    // For each edge, the least error up to it and the knots that give it, with one more piece each round.
    let mut paths: Vec<(f64, Vec<usize>)> = (0..=BINS)
        .map(|edge| (misfit(0..edge, &|_| targets[edge]), vec![edge]))
        .collect();
    let mut fits = Vec::new();
    for _ in 0..MOST_PIECES {
        let extended = |to: usize| {
            let ways = (0..to).map(|from| (paths[from].0 + chords[to][from], from));
            ways.min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or((f64::INFINITY, Vec::new()), |(error, from)| {
                    (error, [&paths[from].1[..], &[to]].concat())
                })
        };
        paths = (0..=BINS).map(extended).collect();
        let ends = paths.iter().enumerate().map(|(edge, (error, knots))| {
            (error + misfit(edge..BINS + 1, &|_| targets[edge]), knots)
        });
        if let Some((_, knots)) = ends
            .filter(|(error, _)| error.is_finite())
            .min_by(|a, b| a.0.total_cmp(&b.0))
        {
            let (heights, error) = relaxed(knots, &targets, &weights);
            let points: Vec<_> = knots
                .iter()
                .map(|&knot| f64::from(edges[knot]))
                .zip(heights)
                .collect();
            fits.push((
                Polyline::through(&points, [knots[0] == 0, knots[knots.len() - 1] == BINS]),
                error,
            ));
        }
    }
    fits
}

/// Moves each knot off the curve to the height of least squared error, and returns that error too.
fn relaxed(knots: &[usize], targets: &[f64], weights: &[f64]) -> (Vec<f64>, f64) {
    let hat = |knot: usize, edge: usize| {
        let neighbour = if edge < knots[knot] {
            knot.checked_sub(1)
        } else {
            Some(knot + 1)
        };
        neighbour
            .and_then(|other| knots.get(other))
            .map_or(1.0, |&other| {
                (1.0 - edge.abs_diff(knots[knot]) as f64 / other.abs_diff(knots[knot]) as f64)
                    .max(0.0)
            })
    };
    let (mut heights, mut residuals) = (vec![0.0; knots.len()], targets.to_vec());
    for knot in (0..knots.len()).cycle().take(40 * knots.len()) {
        let project = |values: &dyn Fn(usize) -> f64| {
            (0..=BINS)
                .map(|edge| weights[edge] * hat(knot, edge) * values(edge))
                .sum::<f64>()
        };
        let change = project(&|edge| residuals[edge]) / project(&|edge| hat(knot, edge));
        heights[knot] += change;
        residuals
            .iter_mut()
            .enumerate()
            .for_each(|(edge, residual)| *residual -= change * hat(knot, edge));
    }
    (
        heights,
        residuals
            .iter()
            .zip(weights)
            .map(|(residual, weight)| weight * residual * residual)
            .sum(),
    )
}
