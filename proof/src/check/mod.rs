//! The constraints of a program, which the prover and the verifier both add to their balance.

mod accuracy;
mod batch;
mod look_ups;
mod product;
mod sum;
mod term;

use onn_model::{Model, Output, Reveal};

use self::accuracy::Counts;
use self::batch::Batch;
use crate::argument::{Grid, Matrix, Session};
use crate::parameters::Parameters;
use crate::program::{Program, Witness, read_answer};
use crate::sampling::noise::Added;
use crate::{Proven, Question, Result, Sample, Tally};

/// A batch has as many samples as keep its gadgets within so many values. That bounds its memory.
pub const BATCH_VALUES: usize = 1 << 21;
/// The same for its tensors, which include the inputs and take less memory.
const BATCH_TENSOR_VALUES: usize = 1 << 24;
/// Wide rows make a proof short, and narrow ones make a small proof quick.
const NARROW_ROW: usize = 1024;
const WIDE_ROW: usize = 4096;
/// A proof with more values than this has wide rows.
const MANY_VALUES: usize = 1 << 17;

/// For each node, its committed columns.
type Columns<'a> = Vec<Vec<Matrix<'a, u16>>>;

/// What the prover says, which means nothing until the session has closed.
pub enum Claims {
    Answers(Reveal, Vec<Vec<i64>>),
    Accuracy(Vec<Tally>),
}

impl Claims {
    pub fn read(self, output: &Output) -> Proven {
        match self {
            Self::Answers(reveal, each) => Proven::Answers(
                each.iter()
                    .map(|values| read_answer(output, reveal, values))
                    .collect(),
            ),
            Self::Accuracy(tallies) => Proven::Accuracy(tallies),
        }
    }
}

/// Holds the prover, who has the `model`, to the program's results on all `samples`.
pub fn samples(
    session: &mut Session,
    program: &Program,
    parameters: &Parameters,
    model: Option<&Model>,
    samples: &[Sample],
    noise: &mut Added,
    progress: &dyn Fn(usize),
) -> Result<Claims> {
    let values: usize = program
        .gadgets()
        .map(|(node, _)| program.nodes[node].size)
        .sum();
    let row_width = if values * samples.len() > MANY_VALUES {
        WIDE_ROW
    } else {
        NARROW_ROW
    };
    let largest_batch = largest_batch(program, values);

    let mut answers = Vec::new();
    let mut counts = Counts::default();
    let logits = program.plan.output.sum.shape.size();
    let mut batch = 0..0;
    while batch.end < samples.len() {
        // A batch is a power of two.
        let most = largest_batch.min(samples.len() - batch.end);
        let size = 1 << most.ilog2();
        batch = batch.end..batch.end + size;
        let own = &samples[batch.clone()];
        let noisy = batch.start * logits..batch.end * logits;
        let own_noise = noise.values.get(noisy.clone()).unwrap_or_default();
        let witness = model
            .map(|model| Witness::new(program, model, own, own_noise, &session.cheat))
            .unwrap_or_default();
        let columns = commit(session, program, &witness, own.len(), row_width)?;
        let claimed = match program.question {
            Question::Answers(_) => claim_answers(session, program, &witness, own.len())?,
            Question::Accuracy => {
                counts.add(session, program, &witness, &columns, own)?;
                Vec::new()
            }
        };
        look_ups::check(session, program, parameters, &columns, row_width)?;
        Batch::new(session, program, parameters, own, &witness, &columns)
            .check(&claimed, noise.weights.get_mut(noisy).unwrap_or_default())?;
        answers.extend(claimed);
        progress(batch.end);
    }
    Ok(match program.question {
        Question::Answers(reveal) => Claims::Answers(reveal, answers),
        Question::Accuracy => Claims::Accuracy(counts.claim(session)?),
    })
}

/// The most samples in one batch, where the gadgets of each have so many `values`.
fn largest_batch(program: &Program, values: usize) -> usize {
    // The samples of a batch are checked as one weighted sum, which a product does not keep.
    if program.plan.sums().any(|(_, sum)| !sum.products.is_empty()) {
        return 1;
    }
    let tensor_values: usize = program
        .tensors
        .iter()
        .map(|tensor| tensor.shape.size())
        .sum();
    let fitting = (BATCH_VALUES / values).min(BATCH_TENSOR_VALUES / tensor_values);
    fitting.max(1)
}

fn commit<'a>(
    session: &mut Session,
    program: &Program,
    witness: &'a Witness,
    samples: usize,
    row_width: usize,
) -> Result<Columns<'a>> {
    let mut columns = vec![Vec::new(); program.nodes.len()];
    for (node, gadget) in program.gadgets() {
        let grid = Grid::filled(program.nodes[node].size * samples, row_width);
        let own = gadget.columns.iter().enumerate();
        columns[node] = session.commit(
            grid,
            own.map(|(column, &bits)| (witness.column(node, column), bits)),
        )?;
    }
    Ok(columns)
}

/// The values of the last node for each sample.
fn claim_answers(
    session: &mut Session,
    program: &Program,
    witness: &Witness,
    samples: usize,
) -> Result<Vec<Vec<i64>>> {
    let size = program.nodes[program.nodes.len() - 1].size;
    let mut own = witness.results.concat();
    session.cheat.alter_claims(&mut own);
    let claims = session.channel.claims(size * samples, &own)?;
    Ok(claims.chunks(size).map(<[i64]>::to_vec).collect())
}
