//! What a client gains by shifting its shares, as `docs/threat-model.md` states it: the answer of a
//! model whose biases it has moved, and no more bits than an honest client gets.

use std::sync::Arc;

use onn_model::{Answer, Model, Op, Parameters, Reveal, random};
use onn_ot::{Channel, Receiver, Sender};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::network::Role;
use super::product::RingParty;
use super::{Client, Schedule, Server};
use crate::Error;
use crate::protocol::{ClientSide, Prepared, Release, Scheme, Terms};

/// What a client adds to one value of one sum.
#[derive(Clone, Copy)]
struct Shift {
    stage: usize,
    place: usize,
    amount: i32,
}

struct Shifting {
    honest: Arc<dyn Role>,
    shift: Shift,
}

impl Role for Shifting {
    fn ring(&self) -> RingParty<'_> {
        self.honest.ring()
    }

    fn linear(
        &self,
        stage: usize,
        sources: Vec<Vec<Vec<u32>>>,
        channel: &mut dyn Channel,
    ) -> Result<Vec<u32>, Error> {
        let mut shares = self.honest.linear(stage, sources, channel)?;
        if stage == self.shift.stage {
            // Shares have a guard bit.
            let share = &mut shares[self.shift.place];
            *share = share.wrapping_add_signed(2 * self.shift.amount);
        }
        Ok(shares)
    }
}

/// The answer to a client that shifts a share, and the bytes that the server sent, which must succeed.
fn query(model: &Model, pixels: &[u8], reveal: Reveal, shift: Shift) -> (Answer, usize) {
    let plan = model.plan();
    let schedule = Arc::new(Schedule::new(plan, reveal).unwrap());
    let (server, setup) = Server::new(model, Schedule::new(plan, reveal).unwrap().into());
    let terms = Terms {
        plan: plan.clone(),
        reveal,
        cost: schedule.cost(plan, reveal),
    };
    let parameters = Arc::new(super::Parameters { setup, schedule });
    let mut client = Client::new(parameters.clone());
    client.load_hint(server.hint.clone()).unwrap();
    let (mut near, mut far) = onn_ot::pair();
    std::thread::scope(|scope| {
        let serving = scope.spawn(|| {
            let greeting = Sender::greet(&mut far).unwrap();
            let mut ot = greeting.finish(parameters.extension(), &mut far).unwrap();
            let shares = vec![0; pixels.len()];
            let mut session = Arc::new(server).start_server();
            let release = Release {
                reveal,
                noise: None,
            };
            session
                .serve(model, &release, &mut far, &mut ot, shares)
                .unwrap();
            far.bytes_sent()
        });
        let greeting = Receiver::greet(&mut near).unwrap();
        let mut ot = greeting.finish(parameters.extension(), &mut near).unwrap();
        let honest = client.uploader.clone().unwrap();
        let shares = pixels.iter().map(|&pixel| pixel.into()).collect();
        let outputs = client.query_as(
            &Shifting { honest, shift },
            &terms,
            &mut near,
            &mut ot,
            shares,
        );
        let answer = outputs.unwrap()[0].decode(&plan.output, reveal).unwrap();
        (answer, serving.join().unwrap())
    })
}

/// `model` with the shift in its bias, unless that could overflow.
fn shifted(model: &Model, shift: Shift) -> Option<Model> {
    let mut weights = model.weights().clone();
    let Parameters::Sum(sum) = &mut weights.stages[shift.stage] else {
        return None;
    };
    sum.bias[shift.place] += shift.amount;
    Model::new(model.plan().clone(), weights).ok()
}

#[test]
fn a_shifted_share_goes_unnoticed_and_gives_only_the_answer_of_a_shifted_model() {
    let mut hidden_changed = 0;
    let mut logit_changed = 0;
    for seed in 0..100 {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = random::model(&mut rng);
        let plan = model.plan();
        let pixels: Vec<u8> = random::sample(&mut rng, plan);
        let reference =
            |model: &Model, reveal| plan.output.answer(&model.evaluate(&pixels), reveal);
        for (stage, sum) in plan.sums() {
            let amount = match plan.ops.get(stage) {
                Some(Op::Clamp(clamp)) => 3 << clamp.shift,
                _ => 1,
            };
            let place = rng.random_range(0..sum.shape.size());
            let shift = Shift {
                stage,
                place,
                amount,
            };
            let Some(moved) = shifted(&model, shift) else {
                continue;
            };
            // Most shifts of a hidden value change no score, and a few of those are enough.
            let is_changed = reference(&moved, Reveal::Scores) != reference(&model, Reveal::Scores);
            if seed >= 10 && !(is_changed && stage < plan.ops.len()) {
                continue;
            }
            for reveal in [Reveal::Label, Reveal::Scores] {
                let (_, honest_bytes) =
                    query(&model, &pixels, reveal, Shift { amount: 0, ..shift });
                let expected = (reference(&moved, reveal), honest_bytes);
                assert_eq!(query(&model, &pixels, reveal, shift), expected);
            }
            if is_changed {
                if stage < plan.ops.len() {
                    hidden_changed += 1;
                } else {
                    logit_changed += 1;
                }
            }
        }
    }
    assert!(hidden_changed > 0 && logit_changed > 0);
}
