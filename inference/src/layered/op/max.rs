//! A maximum: a step for each level of a tournament, along every line at once.

use garble_core::chain::{self, Function};
use onn_model::{Max, Op};

use super::tournament::{Tournament, swap_axes};
use super::{Context, Deferred, Need, OnShares, Shares, Step, clamp};
use crate::Error;

/// A maximum over so many values is taken in a narrow ring and widened afterwards, which saves more
/// than the round trip that it may add.
const NARROW_FROM: usize = 1 << 16;

/// A pool is one maximum for each axis, and a clamp is deferred past no more than that.
const POOL_STAGES: usize = 3;

pub(super) struct SharedMax {
    input: usize,
    tournament: Tournament,
    /// Of the last level. The others stay in the ring of their operands.
    max: chain::Max,
    /// An earlier operation's, if it was deferred.
    clamp: Option<chain::Clamp>,
    /// The input's extent along the axis, the distance between its neighbours, and its lines.
    extent: usize,
    step: usize,
    lines: usize,
    round_trip_bytes: u64,
}

/// If `stage` ends the maxima of a clamp, defers the clamp to it where that is cheaper. There are
/// then fewer values to clamp, and wider ones to compare.
pub(super) fn choose_order(stage: usize, context: &mut Context, price: &dyn Fn(&Step) -> u64) {
    let result = context.first_result + stage;
    let mut stages = vec![stage];
    let mut op = &context.plan.ops[stage];
    while let Op::Max(max) = op
        && stages.len() <= POOL_STAGES
        && let Some((earlier, source)) = context.sole_source(max.input)
    {
        stages.push(earlier);
        op = source;
    }
    let (Op::Clamp(clamp), [_, .., first]) = (op, &stages[..]) else {
        return;
    };
    let can_wait = !clamp.is_comparison() && clamp::wider_sum(&clamp.sum).is_some();
    if context.needs[result].deferred.is_some() || !can_wait {
        return;
    }
    let total = |deferred: &Option<Deferred>| {
        let mut trial = context.clone();
        trial.needs[result].deferred = *deferred;
        let steps = stages.iter().flat_map(|&stage| trial.plan(stage).steps());
        steps.map(|step| price(&step)).sum::<u64>()
    };
    let deferred = Deferred {
        stage: *first,
        is_applied: true,
    };
    context.needs[result].deferred = std::cmp::min_by_key(None, Some(deferred), total);
}

impl SharedMax {
    pub fn new(max: Max, need: Need, context: &mut Context) -> Self {
        let input = context.tensors[max.input];
        let deferred = need.deferred.map(|deferred| {
            let Op::Clamp(clamp) = &context.plan.ops[deferred.stage] else {
                unreachable!("only a clamp is deferred")
            };
            (clamp, deferred.is_applied)
        });
        let function = if let Some((clamp, _)) = deferred {
            // A sum with its guard bit, and the sign of a difference.
            let value = clamp.sum.bits as usize + 1;
            chain::Max {
                value,
                operand_ring: value + 1,
                ring: value + 1,
            }
        } else {
            let value = input.width() as usize;
            // A value, and the sign of a difference.
            let narrow_ring = value + 1;
            let operand_ring = if input.shape.size() >= NARROW_FROM {
                narrow_ring
            } else {
                narrow_ring.max(need.ring)
            };
            chain::Max {
                value,
                operand_ring,
                ring: need.ring,
            }
        };
        context.widen(max.input, function.operand_ring);
        context.needs[max.input].deferred = need.deferred.map(|deferred| Deferred {
            is_applied: false,
            ..deferred
        });
        let (extent, step) = max.extent_and_step(input.shape);
        Self {
            input: max.input,
            tournament: Tournament::new(max.axis, extent, max.length),
            max: function,
            clamp: deferred.and_then(|(clamp, is_due)| is_due.then(|| clamp::exact(clamp, need))),
            extent,
            step,
            lines: input.shape.size() / extent,
            round_trip_bytes: context.round_trip_bytes,
        }
    }
}

impl OnShares for SharedMax {
    fn steps(&self) -> Vec<Step> {
        let step = |function, matches: &[_]| Step {
            function,
            values: matches.len() * self.lines,
            round_trip_bytes: self.round_trip_bytes,
        };
        let (last, earlier) = self
            .tournament
            .levels
            .split_last()
            .expect("there is a level");
        let inner = Function::Max(chain::Max {
            ring: self.max.operand_ring,
            ..self.max
        });
        let mut steps = Vec::from_iter(earlier.iter().map(|matches| step(inner, matches)));
        steps.push(step(Function::Max(self.max), last));
        steps.extend(self.clamp.map(|clamp| step(Function::Clamp(clamp), last)));
        steps
    }

    fn memory(&self) -> usize {
        self.tournament.memory()
    }

    fn run(&self, shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let slots = swap_axes(shares.tensor(self.input), self.extent, self.step);
        let lines = slots.len() / self.extent;
        let mut winners = self.tournament.play(shares, slots, self.extent)?;
        if self.clamp.is_some() {
            winners = shares.activate(&[&winners])?;
        }
        Ok(swap_axes(&winners, lines / self.step, self.step))
    }
}
