//! The terms of one round, and the statement that its sampler proves.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use onn_model::Distribution;
use zeroize::Zeroizing;

use super::draws::{Pledge, coins, columns_for, columns_of, word};
use super::{Failure, Fault};
use crate::argument::vector::dot;
use crate::argument::{Constraint, Field, Messages, Session, Weighting};
use crate::limits;

/// What all parties agree on beforehand.
#[derive(Clone, Debug)]
pub struct Round {
    pub(super) parties: Vec<String>,
    pub(super) sampler: usize,
    distribution: Distribution,
    count: usize,
    bounds: Option<RangeInclusive<i64>>,
    /// Of all the above, and the round's name.
    pub(super) digest: [u8; 32],
}

/// What a round's argument gives.
pub(super) struct Argued<'a> {
    /// The verifier has none.
    pub samples: Zeroizing<Vec<i64>>,
    pub published: Vec<i64>,
    pub messages: Cow<'a, Messages>,
}

impl Round {
    /// The party at the place `sampler` draws `count` samples, and the others flip the coin. The `name`
    /// must say what they are for, and no other round may have it.
    ///
    /// # Errors
    ///
    /// Unless there are two or more `parties` of different names, and 1 to [`limits::DRAWS`] samples.
    #[expect(clippy::missing_panics_doc, reason = "writing to a vector cannot fail")]
    pub fn new(
        name: &str,
        parties: &[impl AsRef<str>],
        sampler: usize,
        distribution: Distribution,
        count: usize,
    ) -> Result<Self, Failure> {
        let parties: Vec<String> = parties.iter().map(|party| party.as_ref().into()).collect();
        let are_different = HashSet::<&String>::from_iter(&parties).len() == parties.len();
        require(
            parties.len() >= 2 && are_different,
            "a round needs two or more parties with different names",
        )?;
        require(
            sampler < parties.len(),
            "the sampler is not one of the parties",
        )?;
        require(
            (1..=limits::DRAWS).contains(&count),
            "a round draws 1 to 2^21 samples",
        )?;

        let mut hasher = blake3::Hasher::new_derive_key("onn sampling round v1");
        hasher.update(
            &minicbor::to_vec((name, &parties, sampler, count)).expect("a vector takes them"),
        );
        let intervals = distribution.intervals().iter();
        let table: Vec<_> = intervals
            .flat_map(|one| [one.value.to_le_bytes(), one.last.to_le_bytes()])
            .collect();
        let digest = hasher.update(table.as_flattened()).finalize().into();
        Ok(Self {
            parties,
            sampler,
            distribution,
            count,
            bounds: None,
            digest,
        })
    }

    /// The same, but the sampler also commits to a value within the `bounds` for each sample, and
    /// publishes each value plus its sample.
    ///
    /// # Errors
    ///
    /// If the bounds are empty, or such a sum might not fit an `i64`.
    pub fn publishing(self, bounds: RangeInclusive<i64>) -> Result<Self, Failure> {
        let (least, most) = self.distribution.range().into_inner();
        let fits =
            bounds.start().checked_add(least).is_some() && bounds.end().checked_add(most).is_some();
        require(
            fits && !bounds.is_empty(),
            "the bounds are empty, or too far out for their sums with the samples",
        )?;
        let ends = [bounds.start(), bounds.end()].map(|end| end.to_le_bytes());
        Ok(Self {
            digest: blake3::keyed_hash(&self.digest, ends.as_flattened()).into(),
            bounds: Some(bounds),
            ..self
        })
    }

    /// That of the samples.
    pub fn distribution(&self) -> &Distribution {
        &self.distribution
    }

    pub(super) fn blame(&self, party: usize, fault: Fault) -> Failure {
        Failure::Cheated {
            party: self.parties[party].clone(),
            fault,
        }
    }

    /// How many values are published.
    pub(super) fn published(&self) -> usize {
        self.bounds.as_ref().map_or(0, |_| self.count)
    }

    pub(super) fn check_values(&self, values: &[i64]) -> Result<(), Failure> {
        let are_within = self
            .bounds
            .iter()
            .all(|bounds| values.iter().all(|value| bounds.contains(value)));
        require(
            values.len() == self.published() && are_within,
            "a round that publishes takes a value within its bounds for each sample, and any other takes none",
        )
    }

    /// The verifier's has no `values`. A value is pledged as its distance from either bound, in bytes.
    pub(super) fn pledge(&self, values: Option<&[i64]>) -> Pledge {
        let mut further = Vec::new();
        if let Some(bounds) = &self.bounds {
            let bytes = columns_for(bounds.end().abs_diff(*bounds.start()), u8::BITS);
            for bound in [bounds.start(), bounds.end()] {
                let distances = Zeroizing::new(Vec::from_iter(
                    values
                        .into_iter()
                        .flatten()
                        .map(|value| value.abs_diff(*bound)),
                ));
                further.extend(columns_of(&distances, bytes, u8::BITS));
            }
        }
        Pledge::new(self.count, further, values.is_some())
    }

    /// Runs either side, on a `session` whose first rows are the `pledge`.
    pub(super) fn argue<'a>(
        &self,
        mut session: Session<'a>,
        pledge: &Pledge,
        values: &[i64],
        seed: [u8; 32],
    ) -> crate::Result<Argued<'a>> {
        let drawn = pledge.draw(&self.distribution, coins(seed), &session.cheat);
        let mut own: Vec<_> = values
            .iter()
            .zip(drawn.samples.iter())
            .map(|(value, sample)| value + sample)
            .collect();
        session.cheat.alter_claims(&mut own);
        let published = session.channel.claims(self.published(), &own)?;
        let samples = pledge.check(&mut session, 0, &self.distribution, &drawn)?;

        if let Some(bounds) = &self.bounds {
            let distances = pledge.further(0);
            let (from_least, from_most) = distances.split_at(distances.len() / 2);
            let [least, most] = [bounds.start(), bounds.end()].map(|&bound| Field::from(bound));
            let powers = Weighting::powers(session.challenge(), self.count);
            let all = powers.total(self.count);

            let weight = session.equate(Constraint::Digits, ((most - least) * all).into());
            let both = [from_least, from_most].map(|distance| word(distance, u8::BITS, weight));
            session.add_weighted(&both.concat(), &powers, 0)?;

            let claimed = dot(
                &powers.first(self.count),
                &Vec::from_iter(published.iter().copied().map(Field::from)),
            );
            let weight = session.equate(
                Constraint::Claims,
                (claimed - (least + samples.least.into()) * all).into(),
            );
            let mut sum = word(from_least, u8::BITS, weight);
            sum.extend(
                samples
                    .cells
                    .iter()
                    .map(|&(factor, matrix)| (factor * weight, matrix)),
            );
            session.add_weighted(&sum, &powers, 0)?;
        }
        Ok(Argued {
            samples: drawn.samples.clone(),
            published,
            messages: session.close()?,
        })
    }
}

pub(super) fn require(holds: bool, otherwise: &'static str) -> Result<(), Failure> {
    if holds {
        Ok(())
    } else {
        Err(Failure::Invalid(otherwise))
    }
}
