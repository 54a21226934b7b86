//! One run of the argument, as one linear equation on committed values.
//!
//! Each constraint is multiplied by a challenge of its own and added to a *balance*, which
//! [`Session::close`] proves to be zero. The invariant: all that a constraint speaks of is committed
//! before its challenge is drawn, so no later one can cancel it.
//!
//! Whatever depends on the witness is sent plus a pad, which is uniform, committed and used once.

use std::ops::Range;

use curve25519_dalek::RistrettoPoint;
use zeroize::Zeroizing;

use super::vector::{combine, scaled};
use super::{Channel, Field, Grid, Item, Matrix, Secret, Small, Weighting, bits_for, pedersen};
use crate::Result;
use crate::cheat::Cheat;

/// Pads are committed so many at a time.
const PADS_IN_A_ROW: usize = 256;
/// Once the openings hold so many elements, they are merged into one.
const PENDING_ELEMENTS: usize = 1 << 20;

/// What a constraint holds a prover to. Tests take them out one by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// A gadget's digits add up to its input.
    Digits,
    /// Each digit, with its output and states, is a row of its table.
    Rows,
    /// A secret table is the committed one.
    Entries,
    /// A term's weights are the committed ones.
    Weights,
    /// What a term multiplies is an earlier tensor, padded with zeros.
    Source,
    /// The claims are the program's result.
    Claims,
    /// A step of a sumcheck or of a product.
    Step,
}

/// A part of the balance: a weighted sum of committed rows, times a public weight for each column.
pub(super) struct Opening {
    pub rows: Vec<(usize, Field)>,
    /// As many as the rows were committed with. So nothing beyond them is ever read.
    pub columns: Vec<Field>,
    /// The prover's weighted sum of the rows.
    pub combined: Vec<Field>,
}

/// The prover's or the verifier's side.
pub struct Session<'a> {
    pub channel: Channel<'a>,
    pub cheat: Cheat,
    /// Every commitment so far, and the prover's blinder of each.
    pub(super) rows: Vec<Item>,
    pub(super) blinders: Zeroizing<Vec<Field>>,
    pub(super) pads: Pads,
    /// The balance is this, plus the pads by their weights, plus the openings.
    pub(super) constant: Field,
    pub(super) openings: Vec<Opening>,
    pending_elements: usize,
}

#[derive(Default)]
pub(super) struct Pads {
    pub values: Zeroizing<Vec<Field>>,
    /// Of each in the balance.
    pub weights: Vec<Field>,
    /// Each row that they are committed in, and which of them it holds.
    pub rows: Vec<(usize, Range<usize>)>,
    used: usize,
}

impl<'a> Session<'a> {
    /// The `channel`'s statement must bind the `rows` that are committed already.
    pub fn new(channel: Channel<'a>, rows: &[Item], blinders: &[Field], cheat: Cheat) -> Self {
        Self {
            channel,
            cheat,
            rows: rows.to_vec(),
            blinders: Zeroizing::new(blinders.to_vec()),
            pads: Pads::default(),
            constant: Field::ZERO,
            openings: Vec::new(),
            pending_elements: 0,
        }
    }

    pub fn challenge(&mut self) -> Field {
        self.channel.challenge()
    }

    /// The challenge that a constraint is multiplied by.
    pub fn weight(&mut self, constraint: Constraint) -> Field {
        let weight = self.challenge();
        if self.cheat.waives(constraint) {
            Field::ZERO
        } else {
            weight
        }
    }

    /// Commits to `vectors` of integers, each with its bits, on one `grid`.
    pub fn commit<'v, T: Small>(
        &mut self,
        grid: Grid,
        vectors: impl IntoIterator<Item = (&'v [T], u32)>,
    ) -> Result<Vec<Matrix<'v, T>>> {
        let matrix = |(index, (values, bits))| Matrix {
            first_row: self.rows.len() + index * grid.rows(),
            grid,
            bits: self.cheat.bits(bits),
            values,
        };
        let matrices: Vec<_> = vectors.into_iter().enumerate().map(matrix).collect();
        self.commit_rows(matrices.len() * grid.rows(), |blinders| {
            Matrix::commit(&matrices, blinders)
        })?;
        Ok(matrices)
    }

    /// Commits to any `values` on these `generators`, and gives the number of the row.
    pub fn commit_row(
        &mut self,
        values: &[Field],
        generators: impl FnOnce() -> Vec<RistrettoPoint>,
    ) -> Result<usize> {
        self.commit_rows(1, |blinders| {
            vec![pedersen::commit(values, &generators(), blinders[0])]
        })?;
        Ok(self.rows.len() - 1)
    }

    fn commit_rows(
        &mut self,
        count: usize,
        commit: impl FnOnce(&[Field]) -> Vec<Item>,
    ) -> Result<()> {
        let blinders = self.random(count);
        self.rows
            .extend(self.channel.items(count, || commit(&blinders))?);
        self.blinders.extend(blinders.iter());
        Ok(())
    }

    /// Fresh elements for the prover, and none for the verifier.
    pub(super) fn random(&self, count: usize) -> Zeroizing<Vec<Field>> {
        Zeroizing::new(Field::random(self.channel.secret_length(count)))
    }

    /// Commits to a pad for each of these generators.
    pub(super) fn commit_pads(&mut self, generators: Range<usize>) -> Result<()> {
        let values = self.random(generators.len());
        let pads = self.pads.weights.len()..self.pads.weights.len() + generators.len();
        let row = self.commit_row(&values, || {
            pedersen::generators(generators.end).split_off(generators.start)
        })?;
        self.pads.values.extend(values.iter());
        self.pads.weights.resize(pads.end, Field::ZERO);
        self.pads.rows.push((row, pads));
        Ok(())
    }

    /// A committed, uniform element that nothing else has used.
    fn pad(&mut self) -> Result<Secret> {
        if self.pads.used == self.pads.weights.len() {
            self.commit_pads(0..PADS_IN_A_ROW)?;
        }
        self.pads.used += 1;
        Ok(Secret {
            constant: Field::ZERO,
            pads: vec![(self.pads.used - 1, Field::ONE)],
        })
    }

    /// It means nothing to the verifier.
    pub fn value(&self, secret: &Secret) -> Field {
        let terms = secret
            .pads
            .iter()
            .filter_map(|&(pad, factor)| Some(*self.pads.values.get(pad)? * factor));
        secret.constant + terms.sum()
    }

    /// Binds the prover to its `value`, which stays hidden.
    pub fn hide(&mut self, value: Field) -> Result<Secret> {
        let pad = self.pad()?;
        let padded = self.channel.element(value + self.value(&pad))?;
        Ok(Secret::from(padded) - pad)
    }

    /// Adds a `term` to the balance.
    pub fn add(&mut self, term: impl Into<Secret>) {
        let term = term.into();
        self.constant += term.constant;
        for (pad, factor) in term.pads {
            self.pads.weights[pad] += factor;
        }
    }

    pub fn require_zero(&mut self, constraint: Constraint, secret: Secret) {
        let weight = self.weight(constraint);
        self.add(secret * weight);
    }

    /// Starts the constraint that `secret` equals some sum, which the caller must add to the
    /// balance times the weight that is returned.
    #[must_use]
    pub fn equate(&mut self, constraint: Constraint, secret: Secret) -> Field {
        let weight = self.weight(constraint);
        self.add(secret * -weight);
        weight
    }

    /// Requires that `Σ a·b` over the `factors` is `total`.
    ///
    /// This is the Σ-protocol for a product: `z = r + e·a` is shown for a pad `r`, and `z·b` is then linear.
    pub fn require_products(&mut self, factors: &[[Secret; 2]], total: Secret) -> Result<()> {
        let pads: Vec<_> = factors.iter().map(|_| self.pad()).collect::<Result<_>>()?;
        let cross_terms = pads
            .iter()
            .zip(factors)
            .map(|(pad, [_, right])| self.value(pad) * self.value(right));
        let cross_term = self.hide(cross_terms.sum())?;
        let challenge = self.challenge();
        let mut difference = cross_term + total * challenge;
        for (pad, [left, right]) in pads.into_iter().zip(factors) {
            let padded = pad + left.clone() * challenge;
            let shown = self.channel.element(self.value(&padded))?;
            self.require_zero(Constraint::Step, padded - shown);
            difference = difference - right.clone() * shown;
        }
        self.require_zero(Constraint::Step, difference);
        Ok(())
    }

    /// Adds each value of the matrices, which have one grid, times its matrix's factor and the
    /// weights of its row and its column.
    pub fn add_matrices<T: Small>(
        &mut self,
        matrices: &[(Field, Matrix<T>)],
        rows: &[Field],
        columns: &[Field],
    ) -> Result<()> {
        let grid = matrices[0].1.grid;
        assert_eq!((rows.len(), columns.len()), (grid.rows(), grid.width));
        let ends_short = grid.width_of(rows.len() - 1) < grid.width;
        let whole_rows = rows.len() - usize::from(ends_short);
        for run in [0..whole_rows, whole_rows..rows.len()] {
            if run.is_empty() {
                continue;
            }
            let mut weights = Vec::new();
            let mut values = Vec::new();
            for (factor, matrix) in matrices {
                for row in run.clone() {
                    let weight = *factor * rows[row];
                    weights.push((matrix.first_row + row, weight));
                    values.push((weight, matrix.row(row)));
                }
            }
            let columns = columns[..grid.width_of(run.start)].to_vec();
            self.add_opening(Opening {
                rows: weights,
                columns,
                combined: combine(&values),
            })?;
        }
        Ok(())
    }

    /// The same for filled grids, with value `i` weighted as index `start + i`. Their rows are a
    /// power of two wide unless there is only one, and `start` is a multiple of that power.
    pub fn add_weighted<T: Small>(
        &mut self,
        matrices: &[(Field, Matrix<T>)],
        weighting: &Weighting,
        start: usize,
    ) -> Result<()> {
        let grid = matrices[0].1.grid;
        let column_bits = bits_for(grid.width);
        debug_assert!(
            start.is_multiple_of(1 << column_bits)
                && (grid.rows() == 1 || grid.width.is_power_of_two())
        );
        let (columns, rows) = weighting.split(column_bits);
        let rows: Vec<_> = (0..grid.rows())
            .map(|row| rows.of((start >> column_bits) + row))
            .collect();
        self.add_matrices(matrices, &rows, &columns.first(grid.width))
    }

    /// Adds each value of a `matrix` on a filled grid, times any weight of its own.
    pub fn add_each<T: Small>(&mut self, matrix: Matrix<T>, weights: &[Field]) -> Result<()> {
        assert_eq!(weights.len(), matrix.grid.length);
        for (row, columns) in weights.chunks(matrix.grid.width).enumerate() {
            let values = combine(&[(Field::ONE, matrix.row(row))]);
            self.add_row(matrix.first_row + row, &values, columns, Field::ONE)?;
        }
        Ok(())
    }

    /// Adds the `values` of one committed `row`, each times its weight and a `factor`.
    pub fn add_row(
        &mut self,
        row: usize,
        values: &[Field],
        weights: &[Field],
        factor: Field,
    ) -> Result<()> {
        let combined = scaled(values, factor);
        self.add_opening(Opening {
            rows: vec![(row, factor)],
            columns: weights.to_vec(),
            combined,
        })
    }

    fn add_opening(&mut self, opening: Opening) -> Result<()> {
        self.pending_elements += opening.columns.len() + opening.rows.len();
        self.openings.push(opening);
        if self.pending_elements >= PENDING_ELEMENTS {
            self.pending_elements = 0;
            self.merge_openings()?;
        }
        Ok(())
    }
}
