//! The widths of a table and of the clamp that it reads, which are chosen together.

use onn_model::limits;

use super::load::{Load, hull, needed_width};
use super::{CLAMP_SHIFTS, Choice, Chooser, Grid};
use crate::float::{Curve, Layer, Step};
use crate::quantise::tables::Fit;

impl Chooser<'_> {
    /// That of the table at `index`, with the rounding of its argument.
    pub fn variance_of_table(self, index: usize, fit: &Fit) -> f64 {
        self.gain(index) * fit.variance(self.rounding())
    }

    /// The bytes of the table at `index` and of its values, plus the rate times its variance.
    pub fn cost_of_table(self, index: usize, fit: &Fit) -> f64 {
        self.prices[index].of_table(fit.layout)
            + self.cost_of_values(index, fit.layout.bits)
            + self.rate * self.variance_of_table(index, fit)
    }

    /// The best of `fits` for the table at `index`, with its cost.
    fn best_fit(self, index: usize, fits: &[Fit]) -> Option<(f64, Fit)> {
        let ties = &self.survey.stages[index].ties;
        let costs = fits
            .iter()
            .filter(|fit| ties.allows(fit.range, 1 << fit.layout.bits))
            .map(|fit| (self.cost_of_table(index, fit), *fit));
        costs.min_by(|one, other| one.0.total_cmp(&other.0))
    }

    /// For the table at `index`, which reads the layer `argument` on this `grid`.
    pub(super) fn table(
        self,
        index: usize,
        argument: usize,
        grid: &Grid,
        curve: &Curve,
    ) -> Option<Choice> {
        let stage = &self.survey.stages[argument];
        let arguments = grid.ranges[0];
        let input_bits = grid.largest.ilog2();
        let mut fits = stage.fits.clone();
        fits.retain(|fit| fit.arguments() == arguments && fit.layout.input_bits == input_bits);
        if fits.is_empty() {
            // The argument's worst case was out of all proportion, so it took a wider range.
            fits = stage.profile(curve).plain_fits(arguments, input_bits);
        }
        let (_, fit) = self.best_fit(index, &fits)?;
        let grid = Grid {
            ranges: vec![fit.range; grid.ranges.len()],
            largest: 1 << fit.layout.bits,
        };
        Some(Choice {
            fit: Some(fit),
            ..Choice::without_sum(grid, self.variance_of_table(index, &fit))
        })
    }

    /// For a clamp that a table reads, the grid of the best table, unless no sum can hold any.
    pub(super) fn argument(self, index: usize, loads: &[Load], slack: f32) -> Option<Choice> {
        let stage = &self.survey.stages[index];
        let table = self.table_of(index)?;
        let worst = hull(loads);
        let choose = |fits: &[Fit]| {
            let (of_table, fit) = self.best_fit(table, fits)?;
            let range = fit.arguments();
            let bits = fit.layout.input_bits;
            let worst = self.with_mask(index, worst, range.width());
            let top = (2..limits::SUM_BITS - bits)
                .find(|&top| needed_width(worst, range, top, slack) <= range.width())?;
            let grid = Grid {
                ranges: vec![range; loads.len()],
                largest: 1 << bits,
            };
            let upper_bits = (bits + top) as i32;
            let (total, choice) =
                self.best_shift(index, loads, &stage.gains, grid, upper_bits, CLAMP_SHIFTS)?;
            Some((total + of_table + self.cost_of_values(index, bits), choice))
        };
        stage
            .fits
            .chunk_by(Fit::has_grid_of)
            .filter_map(choose)
            .min_by(|one, other| one.0.total_cmp(&other.0))
            .map(|(_, choice)| choice)
    }

    /// The table that reads the layer at `index`, if one does.
    pub(super) fn table_of(self, index: usize) -> Option<usize> {
        let reads =
            |layer: &Layer| matches!(layer.step, Step::Table(input, _) if input == index + 1);
        self.network.layers.iter().position(reads)
    }
}
