//! Which rows of a model's commitment hold which of its secrets.
//!
//! Fingerprints rest on this layout, so it cannot change within a format version.

use onn_model::{Coefficients, Op, Plan, Sum, Tensor, Term, Weights};

use crate::Result;
use crate::argument::pedersen::WIDEST_ROW;
use crate::argument::vector::{outer, scaled};
use crate::argument::{Field, Grid, Matrix, Session};

/// Wide rows make a commitment short, and narrow ones make a proof quick.
const NARROW_ROW: usize = 1024;
const WIDE_ROW: usize = 4096;
/// A model with more weights and biases than this has wide rows.
const MANY_WEIGHTS: usize = 1 << 20;

/// A model's secrets, as committed matrices. The verifier's have no values.
pub struct Parameters<'a> {
    pub stages: Vec<Stage<'a>>,
    /// Every one, in the order of the rows.
    pub matrices: Vec<Matrix<'a, i32>>,
    pub rows: usize,
    row_width: usize,
}

/// The secrets of one stage.
pub enum Stage<'a> {
    Sum(Linear<'a>),
    Table(Matrix<'a, i32>),
    None,
}

/// Those of a sum.
pub struct Linear<'a> {
    pub kernels: Vec<Kernel<'a>>,
    pub bias: Matrix<'a, i32>,
    /// Of both factors of each product.
    pub zeros: Vec<[Matrix<'a, i32>; 2]>,
}

/// A term's weights, with a *line* for each output channel.
pub struct Kernel<'a> {
    pub values: &'a [i32],
    /// A line that is too long for a row is cut, and its pieces lie in several matrices.
    pieces: Vec<Matrix<'a, i32>>,
    /// Short lines share a row.
    lines_in_a_row: usize,
}

impl<'a> Parameters<'a> {
    pub fn new(plan: &Plan, weights: Option<&'a Weights>) -> Self {
        let count_of =
            |sum: &Sum| sum.shape.size() + sum.terms.iter().map(Term::weights).sum::<usize>();
        let count: usize = plan.sums().map(|(_, sum)| count_of(sum)).sum();
        let mut own = Self {
            stages: Vec::new(),
            matrices: Vec::new(),
            rows: 0,
            row_width: if count > MANY_WEIGHTS {
                WIDE_ROW
            } else {
                NARROW_ROW
            },
        };
        let tensors = plan.tensors();
        let secrets = |stage: usize| weights.map(|weights| &weights.stages[stage]);
        let coefficients = |stage| secrets(stage).and_then(|secrets| secrets.coefficients());
        for (stage, op) in plan.ops.iter().enumerate() {
            let stage = match op {
                Op::Clamp(clamp) => {
                    Stage::Sum(own.add_sum(&clamp.sum, coefficients(stage), &tensors))
                }
                Op::Table(table) => {
                    let entries = secrets(stage).and_then(|secrets| secrets.entries());
                    let length = tensors[table.input].largest as usize + 1;
                    Stage::Table(own.add_unsigned(entries, length, table.bits + 1))
                }
                Op::Max(_) | Op::Gather(_) => Stage::None,
            };
            own.stages.push(stage);
        }
        let output = own.add_sum(&plan.output.sum, coefficients(plan.ops.len()), &tensors);
        own.stages.push(Stage::Sum(output));
        own
    }

    /// # Panics
    ///
    /// If that stage is no sum.
    pub fn sum(&self, stage: usize) -> &Linear<'a> {
        let Stage::Sum(linear) = &self.stages[stage] else {
            panic!("stage {stage} is no sum")
        };
        linear
    }

    /// # Panics
    ///
    /// If that stage is no table.
    pub fn entries(&self, stage: usize) -> Matrix<'a, i32> {
        let Stage::Table(entries) = self.stages[stage] else {
            panic!("stage {stage} is no table")
        };
        entries
    }

    fn add_sum(
        &mut self,
        sum: &Sum,
        secrets: Option<&'a Coefficients>,
        tensors: &[Tensor],
    ) -> Linear<'a> {
        // No weight is above the norm. One bit is for reaching it, and one for the sign.
        let weight_bits = (sum.norm_bits + 2).min(i32::BITS);
        let kernel = |(index, term): (usize, &Term)| {
            let values = secrets.map_or(&[][..], |secrets| &secrets.kernels[index][..]);
            self.add_kernel(term, values, weight_bits)
        };
        let kernels = sum.terms.iter().enumerate().map(kernel).collect();
        let bias = secrets.map_or(&[][..], |secrets| &secrets.bias);
        let bias = self.add(
            Grid::filled(sum.shape.size(), self.row_width),
            bias,
            sum.bits,
        );
        let mut zeros = Vec::new();
        for (index, product) in sum.products.iter().enumerate() {
            zeros.push([0, 1].map(|side| {
                let tensor = tensors[product.factors[side].input];
                let values = secrets.map(|secrets| &secrets.zeros[index][side][..]);
                self.add_unsigned(values, tensor.shape.channels, tensor.width())
            }));
        }
        Linear {
            kernels,
            bias,
            zeros,
        }
    }

    fn add_kernel(&mut self, term: &Term, values: &'a [i32], bits: u32) -> Kernel<'a> {
        let fan_in = term.fan_in();
        // Only then are the lines' weights a product of one for the row and one for the place in it.
        let may_share = term.groups == 1 || term.group_outputs().is_power_of_two();
        let fitting = if may_share {
            self.row_width / fan_in
        } else {
            1
        };
        let lines_in_a_row = (1 << fitting.max(1).ilog2()).min(term.outputs.len());
        let stride = lines_in_a_row * fan_in;
        let piece = |start: usize| {
            let grid = Grid {
                length: term.weights() - start,
                stride,
                width: WIDEST_ROW.min(stride - start),
            };
            self.add(grid, values.get(start..).unwrap_or_default(), bits)
        };
        let pieces = (0..stride).step_by(WIDEST_ROW).map(piece).collect();
        Kernel {
            values,
            pieces,
            lines_in_a_row,
        }
    }

    fn add_unsigned(
        &mut self,
        values: Option<&'a [u32]>,
        length: usize,
        bits: u32,
    ) -> Matrix<'a, i32> {
        let values = bytemuck::cast_slice(values.unwrap_or_default());
        self.add(Grid::filled(length, self.row_width), values, bits + 1)
    }

    fn add(&mut self, grid: Grid, values: &'a [i32], bits: u32) -> Matrix<'a, i32> {
        let matrix = Matrix {
            first_row: self.rows,
            grid,
            bits,
            values,
        };
        self.rows += grid.rows();
        self.matrices.push(matrix);
        matrix
    }
}

impl Kernel<'_> {
    /// Adds each weight to the balance, times a `factor` and the weights of its line and of its place in that.
    ///
    /// Where lines share a row, their weights must be a [`Weighting`](crate::argument::Weighting) times a constant.
    pub fn add(
        &self,
        session: &mut Session,
        factor: Field,
        lines: &[Field],
        places: &[Field],
    ) -> Result<()> {
        let rows: Vec<_> = lines.iter().step_by(self.lines_in_a_row).copied().collect();
        let within_a_row = scaled(&lines[..self.lines_in_a_row], lines[0].inverse());
        let columns = outer(&within_a_row, places);
        for (&piece, columns) in self.pieces.iter().zip(columns.chunks(WIDEST_ROW)) {
            session.add_matrices(&[(factor, piece)], &rows, columns)?;
        }
        Ok(())
    }
}
