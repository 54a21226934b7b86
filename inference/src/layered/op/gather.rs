//! A gather, which each party applies to its own shares.

use onn_model::Gather;

use super::{Context, Need, OnShares, Shares, Step};
use crate::Error;

pub(super) struct SharedGather {
    gather: Gather,
    /// The values of one sample's input.
    input_size: usize,
}

impl SharedGather {
    pub fn new(gather: &Gather, need: Need, context: &mut Context) -> Self {
        context.widen(gather.input, need.ring);
        Self {
            gather: gather.clone(),
            input_size: context.tensors[gather.input].shape.size(),
        }
    }
}

impl OnShares for SharedGather {
    fn steps(&self) -> Vec<Step> {
        Vec::new()
    }

    fn run(&self, shares: &mut dyn Shares) -> Result<Vec<u32>, Error> {
        let samples = shares.tensor(self.gather.input).chunks(self.input_size);
        Ok(samples
            .flat_map(|sample| self.gather.view.apply(sample))
            .collect())
    }
}
