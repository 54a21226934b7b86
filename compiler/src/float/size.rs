//! Checks a network against the limits of a plan, before any time is spent on calibration.

use onn_model::{Window, limits};

use super::{Layer, Network, Step};
use crate::error::{Outcome, within};

/// A network of more multiply-adds than this is slow to calibrate.
const HEAVY: usize = 1 << 28;

impl Network {
    pub fn is_heavy(&self) -> bool {
        self.layers.iter().map(Layer::products).sum::<usize>() > HEAVY
    }
    pub fn check_size(&self) -> Outcome<()> {
        let mut values = self.input.shape.size();
        let mut reads = 0;
        let mut axis_taps = 0;
        let mut weights = 0;
        for Layer { shape, step, name } in &self.layers {
            values += match step {
                Step::Max(max) => max.axis.size * shape.size(),
                _ => shape.size(),
            };
            let Step::Clamp(linear, _) = step else {
                continue;
            };
            if let Some(product) = &linear.product {
                reads += product.sizes.factors().iter().sum::<usize>() + 2 * shape.size();
            }
            let terms = format!("terms in one sum, at node {name:?}");
            within(&terms, linear.convolutions.len(), limits::TERMS)?;
            for convolution in &linear.convolutions {
                let term = &convolution.term;
                let input = self.shape(term.input);
                let Window { rows, columns } = term.window;
                axis_taps += rows.size * shape.height + columns.size * shape.width;
                reads += term.channels.len() * input.area();
                weights += convolution.weights.len();
                if let Some(pool) = &term.pool {
                    let gain = pool.gain() as usize;
                    within("as the gain of a pool", gain, limits::POOL_GAIN as usize)?;
                    let pooled = term.source_shape(input).size();
                    values += pooled;
                    reads += pool.window.taps() * pooled;
                }
            }
        }
        let products = self.layers.iter().map(Layer::products).sum();
        within("stages", self.layers.len() - 1, limits::OPS)?;
        within("activations", values, limits::VALUES)?;
        within("weights", weights, limits::WEIGHTS)?;
        within("multiplications", products, limits::PRODUCTS)?;
        within("reads of a value", reads, limits::READS)?;
        within("taps along its windows' axes", axis_taps, limits::AXIS_TAPS)
    }
}
