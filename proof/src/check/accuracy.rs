//! Counting the right decisions, of which only the totals are shown.

use std::collections::BTreeMap;

use onn_model::Head;

use super::Columns;
use crate::argument::{Constraint, Field, Secret, Session};
use crate::program::{Program, Witness};
use crate::{Error, Result, Sample, Tally};

/// A class or a finding, and whether a sample truly has it.
type Truth = (usize, bool);

#[derive(Default)]
pub struct Counts(BTreeMap<Truth, Count>);

#[derive(Default)]
struct Count {
    samples: usize,
    right: Secret,
    /// The prover's.
    own_right: i64,
}

impl Counts {
    /// Counts a batch. Its own counts stay hidden, since they would say which samples are wrong.
    pub fn add(
        &mut self,
        session: &mut Session,
        program: &Program,
        witness: &Witness,
        columns: &Columns,
        samples: &[Sample],
    ) -> Result<()> {
        let (node, gadget) = program
            .gadgets()
            .last()
            .expect("the last node is a comparison");
        let is_right = columns[node][gadget.output[0].0];
        let head = &program.plan.output.task.head;

        // For each truth, its places in that column.
        let mut places: BTreeMap<Truth, Vec<usize>> = BTreeMap::new();
        for (number, sample) in samples.iter().enumerate() {
            for (index, decision) in sample.decisions(head).into_iter().enumerate() {
                let truth = match head {
                    Head::Findings(_) => (index, decision == 1),
                    _ => (decision as usize, true),
                };
                places
                    .entry(truth)
                    .or_default()
                    .push(index * samples.len() + number);
            }
        }
        let own = witness.column(node, gadget.output[0].0);
        let mut weights = vec![Field::ZERO; is_right.grid.length];
        for (truth, places) in places {
            let own_right = places
                .iter()
                .filter_map(|&place| own.get(place))
                .map(|&one| i64::from(one))
                .sum::<i64>();
            let right = session.hide(own_right.into())?;
            let weight = session.equate(Constraint::Claims, right.clone());
            for &place in &places {
                weights[place] = weight;
            }

            let count = self.0.entry(truth).or_default();
            count.samples += places.len();
            count.right = std::mem::take(&mut count.right) + right;
            count.own_right += own_right;
        }
        session.add_each(is_right, &weights)
    }

    /// Shows the totals.
    pub fn claim(self, session: &mut Session) -> Result<Vec<Tally>> {
        let mut own: Vec<_> = self.0.values().map(|count| count.own_right).collect();
        session.cheat.alter_claims(&mut own);
        let claims = session.channel.claims(own.len(), &own)?;
        let mut tallies = Vec::new();
        for (((label, is_present), count), claim) in self.0.into_iter().zip(claims) {
            session.require_zero(Constraint::Claims, count.right - Field::from(claim));
            let right = claim.try_into().map_err(|_| Error::False)?;
            tallies.push(Tally {
                label,
                is_present,
                samples: count.samples,
                right,
            });
        }
        Ok(tallies)
    }
}
