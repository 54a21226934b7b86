//! Each operation as a garbled gadget, beside the count of its cost.

use garble_core::{Accuracy, Bundle, Clear, Number, Party, Relu};
use onn_model::{Clamp, Gather, Max, Op, Parameters, Table};

use super::cost::{Counted, Counter};
use super::network::Stage;
use super::side::Side;
use super::{LANES, concat};
use crate::Error;
use crate::pipeline::part;

trait Gadget {
    fn run(&self, side: &mut impl Side, stage: &Stage) -> Result<Number, Error>;

    /// Runs the same gates on one lane, in the clear.
    fn count(&self, counter: &Counter, stage: usize) -> Counted;
}

pub fn run(op: &Op, side: &mut impl Side, stage: &Stage) -> Result<Number, Error> {
    match op {
        Op::Clamp(clamp) => clamp.run(side, stage),
        Op::Max(max) => max.run(side, stage),
        Op::Table(table) => table.run(side, stage),
        Op::Gather(gather) => gather.run(side, stage),
    }
}

pub fn count(op: &Op, counter: &Counter, stage: usize) -> Counted {
    match op {
        Op::Clamp(clamp) => clamp.count(counter, stage),
        Op::Max(max) => max.count(counter, stage),
        Op::Table(table) => table.count(counter, stage),
        Op::Gather(gather) => gather.count(counter, stage),
    }
}

impl Gadget for Clamp {
    fn run(&self, side: &mut impl Side, stage: &Stage) -> Result<Number, Error> {
        let approximate = stage.network.plan.approximate;
        stage.linear(side, &self.sum, |party, sums| {
            activate(party, sums, self, approximate)
        })
    }

    fn count(&self, counter: &Counter, stage: usize) -> Counted {
        let approximate = counter.plan.approximate;
        counter.linear(stage, &self.sum, |clear, sums| {
            activate(clear, sums, self, approximate)
        })
    }
}

fn activate(party: &mut impl Party, sums: &Bundle, clamp: &Clamp, approximate: bool) -> Number {
    if clamp.is_comparison() {
        let mut excess = sums.clone();
        excess.add_secret(party, &vec![-1 << clamp.shift; sums.residues()[0].lanes()]);
        let falls_short = excess.sign(party, Accuracy::Exact);
        return Number::new(vec![party.not(&falls_short)]);
    }
    // No floor on accuracy leaves the fewest guard bits that keep a value within one.
    let accuracy = if approximate {
        Accuracy::AtLeast(0.0)
    } else {
        Accuracy::Exact
    };
    let relu = Relu {
        width: clamp.sum.bits,
        shift: clamp.shift,
        bits: clamp.bits,
    };
    sums.relu(party, relu, accuracy)
}

impl Gadget for Max {
    fn run(&self, side: &mut impl Side, stage: &Stage) -> Result<Number, Error> {
        let input = &stage.values[self.input];
        let taps: Vec<Vec<usize>> = (0..self.axis.size)
            .map(|tap| self.sources(stage.tensors[self.input].shape, tap))
            .collect();
        let size = taps[0].len();
        let pieces = side.run(size.div_ceil(LANES), |party, piece| {
            let tap = |sources: &Vec<usize>| {
                input.gather(sources[part(piece, LANES, size)].iter().copied())
            };
            taps[1..].iter().fold(tap(&taps[0]), |best, sources| {
                best.max(party, &tap(sources))
            })
        })?;
        Ok(concat(pieces))
    }

    fn count(&self, counter: &Counter, _: usize) -> Counted {
        let mut clear = Clear::default();
        let input = &counter.lanes[self.input];
        // The first step may read known wires. All later ones are like the second.
        let repeats = [1, self.axis.size.saturating_sub(2)];
        let mut lane = input.clone();
        let mut bytes = 0;
        for steps in repeats.into_iter().take(self.axis.size - 1) {
            let before = clear.bytes();
            lane = lane.max(&mut clear, input);
            bytes += steps * (clear.bytes() - before);
        }
        let size = self.shape(counter.tensors[self.input].shape).size();
        Counted {
            lane,
            basis: None,
            bytes: bytes * size,
            memory: self.axis.size * size * size_of::<usize>(),
        }
    }
}

impl Gadget for Table {
    fn run(&self, side: &mut impl Side, stage: &Stage) -> Result<Number, Error> {
        let input = &stage.values[self.input];
        let entries = stage
            .secrets()
            .and_then(Parameters::entries)
            .unwrap_or_default();
        let pieces = side.run(input.lanes().div_ceil(LANES), |party, piece| {
            let lanes = input.gather(part(piece, LANES, input.lanes()));
            lanes.look_up(party, entries, self.bits as usize + 1)
        })?;
        Ok(concat(pieces))
    }

    fn count(&self, counter: &Counter, _: usize) -> Counted {
        let mut clear = Clear::default();
        let lane = counter.lanes[self.input].look_up(&mut clear, &[], self.bits as usize + 1);
        Counted {
            lane,
            basis: None,
            bytes: clear.bytes() * counter.tensors[self.input].shape.size(),
            memory: 0,
        }
    }
}

impl Gadget for Gather {
    fn run(&self, _: &mut impl Side, stage: &Stage) -> Result<Number, Error> {
        let input = &stage.values[self.input];
        Ok(input.gather_padded(&self.view.sources(input.lanes())))
    }

    fn count(&self, counter: &Counter, _: usize) -> Counted {
        Counted {
            lane: counter.lanes[self.input].clone(),
            basis: None,
            bytes: 0,
            memory: self.shape.size() * size_of::<Option<u32>>(),
        }
    }
}
