//! Straight runs of a table's entries, fitted to a curve by weighted least squares.

use crate::float::Interval;

/// The units of a table's values that are tried, within a factor of two. Slopes are whole numbers of
/// units, so a unit that suits the commonest slopes is worth several bits.
const UNITS: u32 = 48;

/// The weighted moments of some results of a curve.
#[derive(Clone, Copy, Default)]
pub struct Mass {
    pub weight: f64,
    pub sum: f64,
    pub squares: f64,
}

impl Mass {
    /// These, and `factor` times the `other`.
    pub fn plus(self, factor: f64, other: Self) -> Self {
        Self {
            weight: self.weight + factor * other.weight,
            sum: self.sum + factor * other.sum,
            squares: self.squares + factor * other.squares,
        }
    }

    /// One result, of weight 1.
    pub fn of(result: f64) -> Self {
        Self {
            weight: 1.0,
            sum: result,
            squares: result * result,
        }
    }

    /// A weight of 1, spread evenly along two straight lines through three results.
    pub fn evenly([left, middle, right]: [f64; 3]) -> Self {
        let squares = |from: f64, to: f64| (from * from + from * to + to * to) / 3.0;
        Self {
            weight: 1.0,
            sum: (left + 2.0 * middle + right) / 4.0,
            squares: (squares(left, middle) + squares(middle, right)) / 2.0,
        }
    }

    /// The weighted sum of squared distances from one `result`.
    pub fn squares_about(self, result: f64) -> f64 {
        // The sum can fall just below zero. Unlike `max`, this keeps a NaN.
        (self.squares - 2.0 * result * self.sum + result * result * self.weight).abs()
    }
}

/// The best real line for each run of a table.
pub struct Runs {
    lines: Vec<Line>,
    /// Entries in a run.
    length: u32,
}

/// The real values that a table's entries stand for: `range` in `2^bits` steps.
#[derive(Clone, Copy)]
pub struct Scale {
    pub range: Interval,
    pub bits: u32,
}

/// Positions count entries from the start of the run.
struct Line {
    weight: f64,
    /// The mean position, and the line's height there.
    centre: f64,
    height: f64,
    slope: f64,
    /// The weighted sum of squared distances from the centre.
    spread: f64,
    /// The weighted sum of squared errors.
    error: f64,
}

/// A line in whole steps of a [`Scale`].
struct WholeLine {
    base: f64,
    slope: f64,
}

impl Runs {
    /// `cells` has the results that each entry stands for, and none is without weight.
    pub fn fit(cells: &[Mass], straight_bits: u32) -> Self {
        let length = 1 << straight_bits;
        let lines = cells.chunks(length as usize).map(Line::fit).collect();
        Self { lines, length }
    }

    /// The weighted sum of squared errors, before any rounding.
    pub fn error(&self) -> f64 {
        self.lines.iter().map(|line| line.error).sum()
    }

    /// The scale of so many `bits` that suits the lines best, and their error once rounded to it.
    /// That of a factor has a step at zero.
    pub fn scale(&self, bits: u32, is_factor: bool) -> (Scale, f64) {
        let last = f64::from(self.length - 1);
        let ends = self
            .lines
            .iter()
            .flat_map(|line| [line.at(0.0) as f32, line.at(last) as f32]);
        let hull = Interval::around(&Vec::from_iter(ends.chain(is_factor.then_some(0.0))));
        let hull = hull.widened(1e-3 * hull.high.abs().max(1e-6), Interval::ALL);
        let units = if self.length > 1 { UNITS } else { 1 };
        let scales = (0..units).map(|step| {
            let width = hull.width() * (step as f32 / units as f32).exp2();
            let mut range = hull.widened(width, Interval::ALL);
            if is_factor {
                range = range.with_step_at_zero(1 << bits);
            }
            Scale { range, bits }
        });
        scales
            .map(|scale| (scale, self.rounded_error(scale)))
            .min_by(|one, other| one.1.total_cmp(&other.1))
            .expect("at least one unit is tried")
    }

    /// The table, with its last entry repeated.
    pub fn entries(&self, scale: Scale) -> Vec<u32> {
        let mut entries = Vec::new();
        for line in &self.lines {
            let WholeLine { base, slope } = line.rounded(scale, self.length);
            entries.extend((0..self.length).map(|at| (base + slope * f64::from(at)) as u32));
        }
        entries.extend(entries.last().copied());
        entries
    }

    fn rounded_error(&self, scale: Scale) -> f64 {
        let of_line = |line: &Line| {
            let WholeLine { base, slope } = line.rounded(scale, self.length);
            let height = f64::from(scale.range.low) + (base + slope * line.centre) * scale.unit();
            line.error
                + line.weight * (height - line.height).powi(2)
                + line.spread * (slope * scale.unit() - line.slope).powi(2)
        };
        self.lines.iter().map(of_line).sum()
    }
}

impl Scale {
    fn unit(self) -> f64 {
        f64::from(self.range.width()) / f64::from(1 << self.bits)
    }
}

impl Line {
    fn fit(cells: &[Mass]) -> Self {
        let total = |term: &dyn Fn(f64, &Mass) -> f64| -> f64 {
            let terms = cells.iter().enumerate();
            terms.map(|(at, cell)| term(at as f64, cell)).sum()
        };
        let weight = total(&|_, cell| cell.weight);
        let centre = total(&|at, cell| at * cell.weight) / weight;
        let height = total(&|_, cell| cell.sum) / weight;
        let spread = total(&|at, cell| (at - centre).powi(2) * cell.weight);
        let slope = if cells.len() > 1 {
            total(&|at, cell| (at - centre) * (cell.sum - height * cell.weight)) / spread
        } else {
            0.0
        };
        let explained = weight * height * height + spread * slope * slope;
        Self {
            weight,
            centre,
            height,
            slope,
            spread,
            // The difference can fall just below zero. Unlike `max`, this keeps a NaN.
            error: (total(&|_, cell| cell.squares) - explained).abs(),
        }
    }

    fn at(&self, position: f64) -> f64 {
        self.height + self.slope * (position - self.centre)
    }

    /// The nearest whole line whose `length` entries all lie on the `scale`.
    fn rounded(&self, scale: Scale, length: u32) -> WholeLine {
        let largest = f64::from(1 << scale.bits);
        let last = f64::from(length - 1);
        let steepest = (largest / last.max(1.0)).floor();
        let slope = (self.slope / scale.unit())
            .round()
            .clamp(-steepest, steepest);
        let rise = slope * last;
        let height = (self.height - f64::from(scale.range.low)) / scale.unit();
        let base = (height - slope * self.centre).round();
        WholeLine {
            base: base.max(-rise.min(0.0)).min(largest - rise.max(0.0)),
            slope,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stated_error_is_that_of_the_entries_which_all_fit() {
        let result = |at: usize| (at as f64 / 9.0).sin() * 3.0;
        let weight = |at: usize| 1.0 + (at % 7) as f64;
        let cells: Vec<Mass> = (0..64)
            .map(|at| Mass::default().plus(weight(at), Mass::of(result(at))))
            .collect();
        for (straight_bits, bits) in [(0, 2), (0, 9), (3, 2), (3, 5), (3, 12), (6, 7)] {
            let runs = Runs::fit(&cells, straight_bits);
            let (scale, stated) = runs.scale(bits, false);
            let entries = runs.entries(scale);
            assert!(entries.len() == 65 && entries.iter().all(|&entry| entry <= 1 << bits));
            let real =
                |at: usize| f64::from(scale.range.low) + f64::from(entries[at]) * scale.unit();
            let found: f64 = (0..64)
                .map(|at| weight(at) * (real(at) - result(at)).powi(2))
                .sum();
            assert!((stated - found).abs() < 1e-9, "{stated} is not {found}");
        }
    }
}
