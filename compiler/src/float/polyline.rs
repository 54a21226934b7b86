//! Continuous piecewise-linear functions, which are sums of clamps.

use super::{Binary, Interval};

/// A continuous function of straight pieces, in rising order of their ends. The last has no end.
#[derive(Clone, Debug)]
pub struct Polyline(Vec<Piece>);

#[derive(Clone, Copy, Debug)]
struct Piece {
    end: f64,
    slope: f64,
    intercept: f64,
}

/// `slope · clamp(x, bounds)`.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    pub bounds: Interval,
    pub slope: f32,
}

impl Polyline {
    pub fn straight(slope: f64, intercept: f64) -> Self {
        Self(vec![Piece {
            end: f64::INFINITY,
            slope,
            intercept,
        }])
    }

    /// Joins two or more `points`. Beyond either end it is level, or runs on where `open` says so.
    pub fn through(points: &[(f64, f64)], open: [bool; 2]) -> Self {
        let level = |end, intercept| Piece {
            end,
            slope: 0.0,
            intercept,
        };
        let [is_open_below, is_open_above] = open;
        let mut pieces = Vec::new();
        if !is_open_below {
            let (first_x, first_y) = points[0];
            pieces.push(level(first_x, first_y));
        }
        pieces.extend(points.array_windows().map(|&[(x, y), (end, next)]| {
            let slope = (next - y) / (end - x);
            Piece {
                end,
                slope,
                intercept: y - slope * x,
            }
        }));
        match pieces.last_mut() {
            Some(last) if is_open_above => last.end = f64::INFINITY,
            _ => pieces.push(level(f64::INFINITY, points[points.len() - 1].1)),
        }
        Self(pieces)
    }

    /// Two endless pieces of these `slopes`, which meet at the `knee`.
    pub fn bent((x, y): (f64, f64), slopes: [f64; 2]) -> Self {
        let piece = |(end, slope): (f64, f64)| Piece {
            end,
            slope,
            intercept: y - slope * x,
        };
        Self(
            [x, f64::INFINITY]
                .into_iter()
                .zip(slopes)
                .map(piece)
                .collect(),
        )
    }

    /// The pieces that are not level. With [`Polyline::offset`] they sum to the function.
    pub fn ramps(&self) -> Vec<Ramp> {
        let starts = [f64::NEG_INFINITY]
            .into_iter()
            .chain(self.0.iter().map(|piece| piece.end));
        starts
            .zip(&self.0)
            .filter(|(_, piece)| piece.slope != 0.0)
            .map(|(start, piece)| Ramp {
                bounds: Interval::new(start as f32, piece.end as f32),
                slope: piece.slope as f32,
            })
            .collect()
    }

    pub fn offset(&self) -> f32 {
        let at_zero = self
            .0
            .iter()
            .find(|piece| piece.end >= 0.0)
            .map_or(0.0, |piece| piece.intercept);
        let ramps_at_zero: f32 = self
            .ramps()
            .iter()
            .map(|ramp| ramp.slope * ramp.bounds.clamp(0.0))
            .sum();
        at_zero as f32 - ramps_at_zero
    }

    /// The result of an operation, unless that has a curved piece or a jump.
    pub fn combine(&self, operation: Binary, other: &Self) -> Option<Self> {
        let mut result = Self(Vec::new());
        let mut lefts = &self.0[..];
        let mut rights = &other.0[..];
        let mut start = f64::NEG_INFINITY;
        while let ([a, ..], [b, ..]) = (lefts, rights) {
            let end = a.end.min(b.end);
            match operation {
                Binary::Add => result.push(end, a.slope + b.slope, a.intercept + b.intercept),
                Binary::Sub => result.push(end, a.slope - b.slope, a.intercept - b.intercept),
                Binary::Mul if a.slope == 0.0 || b.slope == 0.0 => {
                    result.push(
                        end,
                        a.slope * b.intercept + b.slope * a.intercept,
                        a.intercept * b.intercept,
                    );
                }
                Binary::Div if b.slope == 0.0 => {
                    result.push(end, a.slope / b.intercept, a.intercept / b.intercept)
                }
                Binary::Max | Binary::Min => {
                    // Left of their crossing the flatter line is the higher; parallel lines never cross.
                    let a_is_higher =
                        a.slope < b.slope || (a.slope == b.slope && a.intercept > b.intercept);
                    let (first, second) = if a_is_higher == (operation == Binary::Max) {
                        (a, b)
                    } else {
                        (b, a)
                    };
                    let crossing = if a.slope == b.slope {
                        f64::INFINITY
                    } else {
                        (b.intercept - a.intercept) / (a.slope - b.slope)
                    };
                    if crossing > start {
                        result.push(crossing.min(end), first.slope, first.intercept);
                    }
                    if crossing < end {
                        result.push(end, second.slope, second.intercept);
                    }
                }
                _ => return None,
            }
            if a.end == end {
                lefts = &lefts[1..];
            }
            if b.end == end {
                rights = &rights[1..];
            }
            start = end;
        }
        let is_finite = |piece: &Piece| piece.slope.is_finite() && piece.intercept.is_finite();
        (result.0.last()?.end == f64::INFINITY && result.0.iter().all(is_finite)).then_some(result)
    }

    fn push(&mut self, end: f64, slope: f64, intercept: f64) {
        match self.0.last_mut() {
            Some(last) if last.slope == slope => last.end = end,
            _ => self.0.push(Piece {
                end,
                slope,
                intercept,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::float::Curve;

    #[test]
    fn ramps_sum_to_the_curve() {
        let x = Curve::argument;
        for (curve, ramps) in [
            (x().max(0.0).min(6.0), 1),
            (x().max(0.0).max(-1.0).min(9.0).min(2.0), 1),
            ((x() * 0.2 + 0.5).min(1.0).max(0.0), 1),
            (x().max(x() * 0.1), 2),
            (x().max(x() * -1.0) - (x() - 1.0).max(0.0), 2),
            (x().min(x() + 1.0) / 2.0 - 3.0, 1),
        ] {
            let line = curve.polyline().unwrap();
            assert_eq!(line.ramps().len(), ramps);
            for at in (-40..40).map(|step| step as f32 / 4.0) {
                let sum: f32 = line
                    .ramps()
                    .iter()
                    .map(|ramp| ramp.slope * ramp.bounds.clamp(at))
                    .sum();
                assert!((sum + line.offset() - curve.at(at)).abs() < 1e-5);
            }
        }
        assert!((x() * x().max(0.0)).polyline().is_none());
    }
}
