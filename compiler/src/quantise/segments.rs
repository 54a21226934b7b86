//! A few straight pieces that follow a curve where its arguments lie.

use super::histogram::FineHistogram;
use crate::float::{Curve, Polyline};

const MOST_PIECES: usize = 12;
/// A knot may lie at about so many arguments, on which the error is measured too.
const POINTS: usize = 128;
/// This share of them is spread evenly over the reach.
const EVEN_POINTS: f64 = 0.25;
/// And this share of the weight, so that the tails are not given up.
const EVEN_WEIGHT: f64 = 0.02;
/// Times that each knot's height is fitted in turn.
const SWEEPS: usize = 40;

/// For each number of pieces, a close polyline and its mean squared error.
pub fn fits(histogram: &FineHistogram, curve: &Curve) -> Vec<(Polyline, f64)> {
    let positions = positions(histogram, curve);
    let last = positions.len() - 1;
    let edges: Vec<f32> = positions
        .iter()
        .map(|&at| histogram.at(at as f32))
        .collect();
    let targets: Vec<f64> = curve.map(&edges).into_iter().map(f64::from).collect();
    let weights = weights(histogram, &positions);
    let misfit = |edges: std::ops::Range<usize>, line: &dyn Fn(usize) -> f64| {
        edges
            .map(|edge| weights[edge] * (targets[edge] - line(edge)).powi(2))
            .sum::<f64>()
    };
    let chord = |from: usize, to: usize| {
        misfit(from..to, &|edge| {
            let share = (positions[edge] - positions[from]) as f64
                / (positions[to] - positions[from]) as f64;
            targets[from] + (targets[to] - targets[from]) * share
        })
    };
    let chords: Vec<Vec<f64>> = (0..=last)
        .map(|to| (0..to).map(|from| chord(from, to)).collect())
        .collect();

    // For each edge, the least error up to it and the knots that give it, with one more piece each round.
    let mut paths: Vec<(f64, Vec<usize>)> = (0..=last)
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
        paths = (0..=last).map(extended).collect();
        let ends = paths.iter().enumerate().map(|(edge, (error, knots))| {
            (error + misfit(edge..last + 1, &|_| targets[edge]), knots)
        });
        if let Some((_, knots)) = ends
            .filter(|(error, _)| error.is_finite())
            .min_by(|a, b| a.0.total_cmp(&b.0))
        {
            let (heights, error) = relaxed(knots, &positions, &targets, &weights);
            let points: Vec<_> = knots
                .iter()
                .map(|&knot| f64::from(edges[knot]))
                .zip(heights)
                .collect();
            let open_ends = [knots[0] == 0, knots[knots.len() - 1] == last];
            fits.push((Polyline::through(&points, open_ends), error));
        }
    }
    fits
}

/// Edges of the histogram's bins, from the first to the last, that crowd where knots are needed.
///
/// A piece's squared error goes as the second difference squared times its length to the fifth, so the
/// best knots are as dense as the fifth root of that square times the count.
fn positions(histogram: &FineHistogram, curve: &Curve) -> Vec<usize> {
    let bins = histogram.counts.len();
    let edges: Vec<f32> = (0..=bins).map(|edge| histogram.at(edge as f32)).collect();
    let results = curve.map(&edges);
    let need = |(&[a, b, c], count): (&[f32; 3], &f64)| {
        let second_difference = f64::from(a - 2.0 * b + c);
        let need = (second_difference.powi(2) * count).powf(1.0 / 5.0);
        if need.is_finite() { need } else { 0.0 }
    };
    let needs: Vec<f64> = results
        .array_windows()
        .zip(&histogram.counts)
        .map(need)
        .collect();
    let total = needs.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut positions = vec![0];
    let mut due = 0.0;
    for (edge, need) in (1..).zip(needs) {
        due += POINTS as f64 * ((1.0 - EVEN_POINTS) * need / total + EVEN_POINTS / bins as f64);
        if due >= 1.0 {
            positions.push(edge);
            due = 0.0;
        }
    }
    positions.push(bins);
    positions
}

/// Each position has half the weight between it and either neighbour.
fn weights(histogram: &FineHistogram, positions: &[usize]) -> Vec<f64> {
    let counts = &histogram.counts;
    let total: f64 = counts.iter().sum();
    let mut weights = vec![0.0; positions.len()];
    for (index, &[from, to]) in positions.array_windows().enumerate() {
        let seen = counts[from..to].iter().sum::<f64>() / total;
        let half = (seen + EVEN_WEIGHT * (to - from) as f64 / counts.len() as f64) / 2.0;
        weights[index] += half;
        weights[index + 1] += half;
    }
    weights
}

/// Moves each knot off the curve to the height of least squared error, and returns that error too.
fn relaxed(
    knots: &[usize],
    positions: &[usize],
    targets: &[f64],
    weights: &[f64],
) -> (Vec<f64>, f64) {
    let hat = |knot: usize, edge: usize| {
        let neighbour = if edge < knots[knot] {
            knot.checked_sub(1)
        } else {
            Some(knot + 1)
        };
        neighbour
            .and_then(|other| knots.get(other))
            .map_or(1.0, |&other| {
                let distance =
                    |edge: usize| positions[edge].abs_diff(positions[knots[knot]]) as f64;
                (1.0 - distance(edge) / distance(other)).max(0.0)
            })
    };
    // Coordinate descent: each knot in turn takes what its hat function explains of the residuals.
    let mut heights = vec![0.0; knots.len()];
    let mut residuals = targets.to_vec();
    for knot in (0..knots.len()).cycle().take(SWEEPS * knots.len()) {
        let project = |values: &dyn Fn(usize) -> f64| {
            (0..positions.len())
                .map(|edge| weights[edge] * hat(knot, edge) * values(edge))
                .sum::<f64>()
        };
        let change = project(&|edge| residuals[edge]) / project(&|edge| hat(knot, edge));
        heights[knot] += change;
        for (edge, residual) in residuals.iter_mut().enumerate() {
            *residual -= change * hat(knot, edge);
        }
    }
    let error = residuals
        .iter()
        .zip(weights)
        .map(|(residual, weight)| weight * residual * residual)
        .sum();
    (heights, error)
}
