//! The three messages of one iteration: the trees, the challenge and the response.
//!
//! Growing the forest is slow, so each pass over it starts on the thread pool as soon as its inputs
//! are known, and is awaited only by the step that needs its result.

use garble_core::Block;
use zeroize::Zeroizing;

use super::check::Challenge;
use super::forest::Forest;
use super::iteration::{Inputs, Iteration};
use super::parameters::Parameters;
use crate::channel::{Message, receive_parts, send_blocks, send_parts};
use crate::job::Job;
use crate::secret::{Secret, verify};
use crate::session::{Purpose, Session};
use crate::{Channel, Error};

/// An iteration that has not passed its check.
pub struct Steps {
    session: Session,
    next: Step,
}

pub enum Progress {
    Pending(Steps),
    Checked(Iteration),
}

type Digest = [Block; 2];

enum Step {
    SendTrees(Zeroizing<Block>, Job<(Inputs, Forest, Vec<Block>)>),
    ReceiveChallenge(Zeroizing<Block>, Inputs, Forest),
    SendResponse(Job<(Iteration, Digest)>),

    ReceiveTrees(Parameters, Job<Inputs>),
    SendChallenge([Block; 2], Job<(Iteration, Digest)>),
    ReceiveResponse(Job<(Iteration, Digest)>),
}

impl Steps {
    /// Spends the OTs that `inputs` computes. The party with a `delta` is the sender.
    pub fn start(
        session: Session,
        parameters: Parameters,
        delta: Option<Zeroizing<Block>>,
        inputs: impl FnOnce() -> Secret + Send + 'static,
    ) -> Self {
        let inputs = move || Inputs::new(parameters, inputs());
        let next = match delta {
            Some(delta) => Step::SendTrees(
                delta.clone(),
                Job::spawn(move || {
                    let inputs = inputs();
                    let (forest, message) =
                        Forest::plant(parameters, tree_key(&session), *delta, inputs.levels());
                    (inputs, forest, message)
                }),
            ),
            None => Step::ReceiveTrees(parameters, Job::spawn(inputs)),
        };
        Self { session, next }
    }

    /// Sends or receives one message.
    pub fn next(self, channel: &mut dyn Channel) -> Result<Progress, Error> {
        let session = self.session;
        let next = match self.next {
            Step::SendTrees(delta, job) => {
                let (inputs, forest, message) = job.join();
                send_parts(channel, &message)?;
                Step::ReceiveChallenge(delta, inputs, forest)
            }
            Step::ReceiveChallenge(delta, inputs, forest) => {
                let message = Message::receive(channel, 2, "noise challenge")?;
                let seed = message.blocks()[0];
                let masked_phi = message.blocks()[1];
                Step::SendResponse(Job::spawn(move || {
                    let challenge = Challenge::new(session, seed, forest.parameters);
                    let digest = challenge.response(&forest, inputs.mask(), masked_phi, *delta);
                    (Iteration::new(forest, challenge.code_key, inputs), digest)
                }))
            }
            Step::SendResponse(job) => {
                let (iteration, digest) = job.join();
                send_blocks(channel, &digest)?;
                return Ok(Progress::Checked(iteration));
            }

            Step::ReceiveTrees(parameters, job) => {
                let message = receive_parts(channel, parameters.levels(), "noise tree")?;
                let inputs = job.join();
                let key = tree_key(&session);
                let forest = Forest::punctured(parameters, key, inputs.levels(), &message);
                let seed = Block::random(&mut rand::rng());
                let challenge = Challenge::new(session, seed, parameters);
                let masked_phi = challenge.masked_phi(&forest, inputs.mask());
                let job = Job::spawn(move || {
                    let digest = challenge.expected(&forest, inputs.mask());
                    (Iteration::new(forest, challenge.code_key, inputs), digest)
                });
                Step::SendChallenge([seed, masked_phi], job)
            }
            Step::SendChallenge(message, job) => {
                send_blocks(channel, &message)?;
                Step::ReceiveResponse(job)
            }
            Step::ReceiveResponse(job) => {
                let response = Message::receive(channel, 2, "noise check")?;
                let (iteration, digest) = job.join();
                verify(digest, [response.blocks()[0], response.blocks()[1]])?;
                return Ok(Progress::Checked(iteration));
            }
        };
        Ok(Progress::Pending(Self { session, next }))
    }
}

fn tree_key(session: &Session) -> Block {
    let [key] = session.hash(Purpose::TreeKeys, 0, &[]);
    key
}
