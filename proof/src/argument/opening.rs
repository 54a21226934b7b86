//! The end of the argument: the proof that the balance is zero.
//!
//! A sumcheck over the columns merges all openings into one. A Σ-protocol proves that one, and its
//! long response is halved as in compressed Σ-protocols (Attema and Cramer, 2020).

use std::borrow::Cow;
use std::mem::take;

use curve25519_dalek::constants::RISTRETTO_BASEPOINT_POINT;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek::traits::IsIdentity;
use rayon::prelude::*;

use super::session::Opening;
use super::vector::{add_each, dot, generate, outer, scaled};
use super::{Constraint, Field, Item, Messages, Session, Weighting, bits_for, pedersen, sumcheck};
use crate::{Error, Result};

/// The last merge takes one pad, and two for each bit of a column's number.
const LAST_PADS: usize = 32;
const _: () = assert!(2 * (pedersen::WIDEST_ROW.ilog2() as usize) < LAST_PADS);
/// A response of up to so many elements is sent as it is, since halving takes time.
const PLAIN_RESPONSE: usize = 1024 + 2 * LAST_PADS;

/// That a `vector` has the inner product `value` with `weights`, and that its sum over the
/// generators is that of the `points` by their `factors`.
struct Relation {
    /// The verifier has none.
    vector: Vec<Field>,
    weights: Vec<Field>,
    value: Field,
    points: Vec<Item>,
    factors: Vec<Field>,
}

impl<'a> Session<'a> {
    /// Proves or checks that the balance is zero, and gives all messages.
    pub fn close(mut self) -> Result<Cow<'a, Messages>> {
        let pads = take(&mut self.pads);
        for (row, held) in pads.rows {
            self.openings.push(Opening {
                rows: vec![(row, Field::ONE)],
                columns: pads.weights[held.clone()].to_vec(),
                combined: pads.values.get(held).unwrap_or_default().to_vec(),
            });
        }
        // The last pads have generators of their own, so that they can join the merged row.
        let width = self.widest_opening().next_multiple_of(LAST_PADS);
        let pad_row = self.rows.len();
        self.commit_pads(width..width + LAST_PADS)?;
        self.merge_openings()?;
        let relation = self.join_last_pads(pad_row, width);
        // After a fault, a response would show the balance, which no pad hides.
        if self.channel.is_prover()
            && self.cheat.is_honest()
            && dot(&relation.vector, &relation.weights) != relation.value
        {
            return Err(Error::False);
        }
        let relation = self.mask(relation)?;
        self.show(relation)?;
        self.channel.finish()
    }

    fn widest_opening(&self) -> usize {
        let widths = self.openings.iter().map(|opening| opening.columns.len());
        widths.max().unwrap_or(1)
    }

    /// Replaces the openings by their hidden total, and by one opening that holds the prover to it.
    pub(super) fn merge_openings(&mut self) -> Result<()> {
        let width = self.widest_opening();
        let openings = take(&mut self.openings);
        let pairs: Vec<_> = openings
            .iter()
            .filter(|one| !one.combined.is_empty())
            .map(|one| [one.combined.clone(), one.columns.clone()])
            .collect();
        let total = self.hide(pairs.par_iter().map(|[one, other]| dot(one, other)).sum())?;
        self.add(total.clone());
        let (point, product) = sumcheck::with_public(self, total, pairs, bits_for(width))?;

        let weight = self.equate(Constraint::Step, product);
        let columns = Weighting::at_point(&point).first(width);
        let factors: Vec<_> = openings
            .par_iter()
            .map(|one| dot(&one.columns, &columns) * weight)
            .collect();
        let mut rows = vec![Field::ZERO; self.rows.len()];
        let mut combined = vec![Field::ZERO; self.channel.secret_length(width)];
        for (opening, factor) in openings.iter().zip(factors) {
            for &(row, weight) in &opening.rows {
                rows[row] += weight * factor;
            }
            let own = &opening.combined;
            add_each(&mut combined[..own.len()], |column| own[column] * factor);
        }
        let rows = rows.into_iter().enumerate().collect();
        self.openings.push(Opening {
            rows,
            columns,
            combined,
        });
        Ok(())
    }

    /// The balance as a relation on one vector: the merged row, the last pads, and a blinder.
    fn join_last_pads(&mut self, pad_row: usize, width: usize) -> Relation {
        let merged = self.openings.pop().expect("they were merged");
        // Without this scale, the pads' commitment could add to the merged row.
        let scale = self.challenge();
        let mut factors: Vec<_> = merged.rows.into_iter().map(|(_, weight)| weight).collect();
        factors[pad_row] += scale;
        let mut weights = merged.columns;
        weights.resize(width, Field::ZERO);
        weights.extend(scaled(&self.pads.weights, scale.inverse()));
        let mut vector = merged.combined;
        if self.channel.is_prover() {
            vector.resize(width, Field::ZERO);
            vector.extend(scaled(&self.pads.values, scale));
            vector.push(dot(&self.blinders, &factors));
        }
        Relation {
            vector,
            weights,
            value: -self.constant,
            points: take(&mut self.rows),
            factors,
        }
    }

    /// The Σ-protocol. Its response is uniform, and is the vector of the relation that is returned.
    fn mask(&mut self, relation: Relation) -> Result<Relation> {
        let Relation {
            vector,
            weights,
            value,
            mut points,
            factors,
        } = relation;
        let length = weights.len();
        let mask = self.random(length + 1);
        let commit = || {
            vec![pedersen::commit(
                &mask[..length],
                &pedersen::generators(length),
                mask[length],
            )]
        };
        points.extend(self.channel.items(1, commit)?);
        let mask_value = self.channel.element(dot(&mask, &weights))?;

        let challenge = self.challenge();
        let mut response = generate(mask.len(), |index| mask[index] + challenge * vector[index]);
        let blinder = self.channel.element(response.pop().unwrap_or_default())?;
        points.push(RISTRETTO_BASEPOINT_POINT.compress().0);
        let mut factors = scaled(&factors, challenge);
        factors.extend([Field::ONE, -blinder]);
        Ok(Relation {
            vector: response,
            weights,
            value: mask_value + challenge * value,
            points,
            factors,
        })
    }

    /// Proves a relation whose vector is no secret.
    fn show(&mut self, mut relation: Relation) -> Result<()> {
        let generators = pedersen::generators(relation.weights.len());
        // A halved relation's generators are a sum of runs of the first ones, by these factors.
        let mut runs = vec![Field::ONE];
        while relation.weights.len() > PLAIN_RESPONSE {
            let challenge = self.halve(&mut relation, &generators, &runs)?;
            runs = outer(&runs, &[challenge, Field::ONE]);
        }
        let length = relation.weights.len();
        let vector = self.channel.elements(length, &relation.vector)?;
        if self.channel.is_prover() {
            return Ok(());
        }
        let points = relation
            .points
            .into_par_iter()
            .map(|point| CompressedRistretto(point).decompress());
        let mut points: Vec<_> = points.collect::<Option<_>>().ok_or(Error::False)?;
        points.extend(generators);
        let of_generators = outer(&scaled(&runs, -Field::ONE), &vector);
        relation.factors.extend(of_generators);
        let holds = dot(&vector, &relation.weights) == relation.value
            && pedersen::vartime_sum(&relation.factors, &points).is_identity();
        if holds { Ok(()) } else { Err(Error::False) }
    }

    /// For a challenge `x`, the vector becomes `low + x·high`, and weights and generators `x·low + high`.
    fn halve(
        &mut self,
        relation: &mut Relation,
        generators: &[RistrettoPoint],
        runs: &[Field],
    ) -> Result<Field> {
        let half = relation.weights.len() / 2;
        let (low, high) = relation.vector.split_at(relation.vector.len() / 2);
        let (low_weights, high_weights) = relation.weights.split_at(half);
        let cross_point = |(side, vector): (usize, &[Field])| {
            let generators: Vec<_> = generators
                .chunks(half)
                .skip(side)
                .step_by(2)
                .flatten()
                .copied()
                .collect();
            pedersen::vartime_sum(&outer(runs, vector), &generators)
                .compress()
                .0
        };
        let cross_points = || [(0, high), (1, low)].map(cross_point).into();
        relation.points.extend(self.channel.items(2, cross_points)?);
        let own_cross = [dot(high, low_weights), dot(low, high_weights)];
        let cross = self.channel.elements(2, &own_cross)?;

        let challenge = self.challenge();
        let square = challenge * challenge;
        relation.factors = scaled(&relation.factors, challenge);
        relation.factors.extend([square, Field::ONE]);
        relation.value = relation.value * challenge + cross[0] * square + cross[1];
        relation.vector = generate(low.len(), |index| low[index] + challenge * high[index]);
        relation.weights = generate(half, |index| {
            challenge * low_weights[index] + high_weights[index]
        });
        Ok(challenge)
    }
}
