//! The noise on a model's answers, drawn with the server as the sampler and its client as the one who flips.

use onn_model::{Addends, Noise, Plan};
use zeroize::Zeroizing;

use super::draws::{Pledge, coins};
use crate::argument::vector::scaled;
use crate::argument::{Field, Item, Session};
use crate::{Error, Result, limits};

/// What a proof with noise says of it.
#[derive(Clone)]
pub struct Flip {
    pub noise: Noise,
    pub pledge: Vec<Item>,
    pub coin: [u8; 32],
}

/// A pledge for each addend of the noise, over all samples.
pub struct Pledges {
    addends: Addends,
    pledges: Vec<Pledge>,
    samples: usize,
}

/// The noise on each logit of each sample. Without noise, both lists are empty.
#[derive(Default)]
pub struct Added {
    /// The verifier has none.
    pub values: Zeroizing<Vec<i64>>,
    /// With which each has yet to enter the balance.
    pub weights: Vec<Field>,
}

impl Pledges {
    pub fn new(plan: &Plan, noise: Noise, samples: usize, is_prover: bool) -> Result<Self> {
        if samples.saturating_mul(plan.output.sum.shape.size()) > limits::DRAWS {
            return Err(Error::ManyDraws);
        }
        let addends = Addends::new(&plan.output, noise.deviation)?;
        let pledges = addends
            .all
            .iter()
            .map(|addend| Pledge::new(samples * addend.logits.len(), Vec::new(), is_prover))
            .collect();
        Ok(Self {
            addends,
            pledges,
            samples,
        })
    }

    pub fn rows(&self) -> usize {
        self.pledges.iter().map(Pledge::rows).sum()
    }

    /// Their commitments, and the blinders of those.
    pub fn commit(&self) -> (Vec<Item>, Zeroizing<Vec<Field>>) {
        let mut all_rows = Vec::new();
        let mut all_blinders = Zeroizing::new(Vec::new());
        for (rows, blinders) in self.pledges.iter().map(Pledge::commit) {
            all_rows.extend(rows);
            all_blinders.extend(blinders.iter());
        }
        (all_rows, all_blinders)
    }

    /// Proves the noise, and runs `check` on it. The pledges start at `first_row`, and they and the
    /// client's coin are in the transcript.
    pub fn around<T>(
        &self,
        session: &mut Session,
        mut first_row: usize,
        check: impl FnOnce(&mut Session, &mut Added) -> Result<T>,
    ) -> Result<T> {
        let parts = || self.addends.all.iter().zip(&self.pledges);
        // The client's coin makes this challenge one that the server could not foresee.
        let mut coins = coins(session.challenge().to_bytes());
        let drawn: Vec<_> = parts()
            .map(|(addend, pledge)| pledge.draw(&addend.distribution, &mut coins, &session.cheat))
            .collect();

        let count = self.samples * self.addends.logits;
        let values = vec![0; session.channel.secret_length(count)];
        let mut added = Added {
            values: values.into(),
            weights: vec![Field::ZERO; count],
        };
        let mut committed = Vec::new();
        for ((addend, pledge), drawn) in parts().zip(&drawn) {
            committed.push(pledge.check(session, first_row, &addend.distribution, drawn)?);
            first_row += pledge.rows();
            let own = added
                .values
                .chunks_mut(self.addends.logits)
                .flat_map(|sample| &mut sample[addend.logits.clone()]);
            for (value, sample) in own.zip(drawn.samples.iter()) {
                *value += addend.factor * sample;
            }
        }
        let result = check(session, &mut added)?;

        for (addend, samples) in self.addends.all.iter().zip(committed) {
            let own = added
                .weights
                .chunks(self.addends.logits)
                .flat_map(|sample| &sample[addend.logits.clone()]);
            let weights: Vec<_> = own.map(|weight| weight.times(addend.factor)).collect();
            session.add(weights.iter().copied().sum::<Field>().times(samples.least));
            for (factor, matrix) in samples.cells {
                session.add_each(matrix, &scaled(&weights, factor))?;
            }
        }
        Ok(result)
    }
}
