//! Each operation on additive shares: the activations that it takes, and how it uses them.

mod clamp;
mod comparison;
mod gather;
mod max;
mod output;
mod table;
mod tournament;

use garble_core::chain::{Function, Side};
use onn_model::{Op, Plan, Reveal, Sum, Tensor};

use self::clamp::SharedClamp;
use self::comparison::SharedComparison;
use self::gather::SharedGather;
use self::max::SharedMax;
pub use self::output::ranks_on_shares;
use self::table::SharedTable;
use crate::Error;

/// One activation, applied to so many values of each sample.
pub struct Step {
    pub function: Function,
    pub values: usize,
    /// The bytes that one more round trip must save.
    pub round_trip_bytes: u64,
}

/// What an operation can do with one party's shares of a batch.
pub trait Shares {
    fn side(&self) -> Side;

    /// This party's share of a public `value`.
    fn constant(&self, value: u32) -> u32 {
        match self.side() {
            Side::Server => value,
            Side::Client => 0,
        }
    }

    /// The shares of an earlier tensor.
    fn tensor(&self, index: usize) -> &[u32];

    /// Shares of a sum, with its guard bit.
    fn linear(&mut self, sum: &Sum) -> Result<Vec<u32>, Error>;

    /// The next of the operation's steps.
    fn activate(&mut self, operands: &[&[u32]]) -> Result<Vec<u32>, Error>;
}

pub trait OnShares: Send + Sync {
    /// Its linear stage, as the protocol computes it.
    fn sum(&self) -> Option<&Sum> {
        None
    }

    fn steps(&self) -> Vec<Step>;

    /// The bytes that it takes beyond the plan's.
    fn memory(&self) -> usize {
        0
    }

    fn run(&self, shares: &mut dyn Shares) -> Result<Vec<u32>, Error>;
}

/// How each stage of a valid plan runs. Where there is a choice, the `price` of the steps decides.
pub fn on_shares(
    plan: &Plan,
    reveal: Reveal,
    tensors: &[Tensor],
    price: &dyn Fn(&Step) -> u64,
) -> Vec<Box<dyn OnShares>> {
    // A tensor's shares must suit all its readers, so the last operation is planned first.
    let mut context = Context::new(plan, tensors);
    let mut ops = vec![output::new(reveal, &mut context)];
    for stage in (0..plan.ops.len()).rev() {
        max::choose_order(stage, &mut context, price);
        ops.push(context.plan(stage));
    }
    ops.reverse();
    ops
}

/// What the readers of a tensor ask of its shares.
#[derive(Clone, Copy)]
struct Need {
    /// Bits in a share.
    ring: usize,
    /// How often an operation reads it.
    reads: usize,
    /// Whether its one reader takes the largest value for the one before.
    is_exclusive: bool,
    /// The clamp that is left to a maximum: to the one that makes this tensor, or to a later one.
    deferred: Option<Deferred>,
}

#[derive(Clone, Copy)]
struct Deferred {
    /// The clamp's operation.
    stage: usize,
    /// Whether this tensor is clamped. Those before it hold sums.
    is_applied: bool,
}

#[derive(Clone)]
struct Context<'a> {
    plan: &'a Plan,
    tensors: &'a [Tensor],
    /// The tensor that the first operation makes.
    first_result: usize,
    needs: Vec<Need>,
    round_trip_bytes: u64,
}

impl<'a> Context<'a> {
    fn new(plan: &'a Plan, tensors: &'a [Tensor]) -> Self {
        let unread = Need {
            ring: 1,
            reads: 0,
            is_exclusive: false,
            deferred: None,
        };
        let mut needs = vec![unread; tensors.len()];
        for input in plan
            .ops
            .iter()
            .flat_map(Op::inputs)
            .chain(plan.output.sum.inputs())
        {
            needs[input].reads += 1;
        }
        Self {
            plan,
            tensors,
            first_result: plan.result_of(0),
            needs,
            round_trip_bytes: crate::round_trip_bytes(
                plan.ops.iter().any(|op| matches!(op, Op::Table(_))),
            ),
        }
    }

    fn plan(&mut self, stage: usize) -> Box<dyn OnShares> {
        let need = self.needs[self.first_result + stage];
        match &self.plan.ops[stage] {
            Op::Clamp(clamp) if clamp.is_comparison() => {
                Box::new(SharedComparison::new(clamp, need, self))
            }
            Op::Clamp(clamp) => Box::new(SharedClamp::new(clamp, need, self)),
            Op::Gather(gather) => Box::new(SharedGather::new(gather, need, self)),
            Op::Max(max) => Box::new(SharedMax::new(*max, need, self)),
            Op::Table(table) => Box::new(SharedTable::new(*table, need, self)),
        }
    }

    /// The operation that makes `tensor`, and its stage, if nothing else reads that.
    fn sole_source(&self, tensor: usize) -> Option<(usize, &'a Op)> {
        let stage = tensor.checked_sub(self.first_result)?;
        (self.needs[tensor].reads == 1).then(|| (stage, &self.plan.ops[stage]))
    }

    fn widen(&mut self, tensor: usize, ring: usize) {
        self.needs[tensor].ring = self.needs[tensor].ring.max(ring);
    }

    fn read_by(&mut self, sum: &Sum) {
        for input in sum.inputs() {
            self.widen(input, sum.bits as usize);
        }
    }
}
