//! Each operation on additive shares: the activations that it takes, and how it uses them.

use garble_core::chain::Activation;
use onn_model::{Clamp, Max, Op, Sum, Table, Tensor};

use crate::Error;

/// A maximum over so many values is taken in a narrow ring and widened afterwards. That saves about
/// a megabyte, which is worth the round trip that it adds.
const NARROW_FROM: usize = 1 << 16;

/// One activation, applied to so many values of each sample.
pub struct Step {
    pub activation: Activation,
    pub values: usize,
}

/// For each tensor, the bits of its shares.
pub struct Rings(Vec<u32>);

impl Rings {
    pub fn new(tensors: usize) -> Self {
        Self(vec![1; tensors])
    }

    pub fn of(&self, tensor: usize) -> u32 {
        self.0[tensor]
    }

    pub fn widen(&mut self, tensor: usize, bits: u32) {
        self.0[tensor] = self.0[tensor].max(bits);
    }
}

/// What an operation can do with one party's shares of a batch.
pub trait Shares {
    /// The shares of an earlier tensor, and what is public about it.
    fn tensor(&self, index: usize) -> (Vec<u32>, Tensor);

    /// Shares of a sum, with its guard bit.
    fn linear(&mut self, sum: &Sum) -> Result<Vec<u32>, Error>;

    fn activate(&mut self, step: &Step, shares: &[u32]) -> Result<Vec<u32>, Error>;
}

pub trait OnShares {
    /// Its steps, for a result in a `ring` of so many bits. It widens the `rings` of what it reads.
    fn steps(&self, tensors: &[Tensor], ring: u32, rings: &mut Rings) -> Vec<Step>;

    fn run(&self, steps: &[Step], shares: &mut dyn Shares) -> Result<Vec<u32>, Error>;
}

pub fn on_shares(op: &Op) -> &dyn OnShares {
    match op {
        Op::Clamp(clamp) => clamp,
        Op::Max(max) => max,
        Op::Table(table) => table,
    }
}

impl OnShares for Clamp {
    fn steps(&self, _: &[Tensor], ring: u32, _: &mut Rings) -> Vec<Step> {
        // The guard bit is one more low bit.
        let low = self.shift + 1;
        let top = self.sum.bits - self.shift - self.bits;
        vec![Step {
            activation: Activation::clamp(low, self.bits, top, ring),
            values: self.sum.shape.size(),
        }]
    }

    fn run(&self, steps: &[Step], shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let sums = shares.linear(&self.sum)?;
        shares.activate(&steps[0], &sums)
    }
}

impl OnShares for Table {
    fn steps(&self, tensors: &[Tensor], ring: u32, rings: &mut Rings) -> Vec<Step> {
        let input = tensors[self.input];
        rings.widen(self.input, input.width());
        vec![Step {
            activation: Activation::table(input.width(), ring),
            values: input.shape.size(),
        }]
    }

    fn run(&self, steps: &[Step], shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let (input, _) = shares.tensor(self.input);
        shares.activate(&steps[0], &input)
    }
}

/// A tournament of `max(x, y) = x + relu(y − x)`, with a step for each level. One more step may widen
/// the ring, since the maximum is not negative.
impl OnShares for Max {
    fn steps(&self, tensors: &[Tensor], ring: u32, rings: &mut Rings) -> Vec<Step> {
        let input = tensors[self.input];
        let width = input.width();
        let values = self.shape(input.shape).size();
        let inner_ring = if input.shape.size() >= NARROW_FROM {
            width + 1
        } else {
            ring.max(width + 1)
        };
        rings.widen(self.input, inner_ring);
        let mut steps = Vec::new();
        let mut rivals = self.axis.size;
        while rivals > 1 {
            steps.push(Step {
                activation: Activation::relu(width, inner_ring),
                values: rivals / 2 * values,
            });
            rivals = rivals.div_ceil(2);
        }
        if inner_ring < ring {
            let activation = Activation::relu(width, ring);
            steps.push(Step { activation, values });
        }
        steps
    }

    fn run(&self, steps: &[Step], shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let (input, Tensor { shape, .. }) = shares.tensor(self.input);
        let mut rivals = Vec::new();
        for sources in (0..self.axis.size).map(|tap| self.sources(shape, tap)) {
            for sample in input.chunks_exact(shape.size()) {
                rivals.extend(sources.iter().map(|&source| sample[source]));
            }
        }
        drop(input);
        let size = rivals.len() / self.axis.size;
        for step in steps {
            if rivals.len() == size {
                return shares.activate(step, &rivals);
            }
            let challengers = rivals.split_off(rivals.len() - rivals.len() / size / 2 * size);
            let leads: Vec<u32> = (challengers.iter().zip(&rivals))
                .map(|(challenger, &rival)| challenger.wrapping_sub(rival))
                .collect();
            for (rival, gain) in rivals.iter_mut().zip(shares.activate(step, &leads)?) {
                *rival = rival.wrapping_add(gain);
            }
        }
        Ok(rivals)
    }
}
