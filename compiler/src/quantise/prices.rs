//! What one more bit costs at each layer, in bytes a query.
//!
//! These are the slopes of the protocols' costs near usual widths. They only rank choices, so
//! they need not be exact.

use crate::float::{Network, Step};

/// `layered`, for each activation: all of it, then one bit of its sum, of its value, and of the
/// sum that reads it; and one entry of a table.
const ACTIVATION: f64 = 60.0;
const SUM_BIT: f64 = 3.0;
const VALUE_BIT: f64 = 2.7;
const SHARE_BIT: f64 = 1.3;
const TABLE_ENTRY: f64 = 5.0;
/// `circuit`, for each activation and each product: all of it, then one bit of the sum.
const GARBLED_ACTIVATION: [f64; 2] = [8000.0, 450.0];
const GARBLED_PRODUCT: [f64; 2] = [112.0, 4.0];
/// A model that `circuit` runs within this is priced under both protocols equally.
const CIRCUIT_BYTES: f64 = 64e6;

#[derive(Clone, Copy, Default)]
pub struct Price {
    /// The whole layer, at usual widths.
    pub whole: f64,
    /// One bit of its sum.
    pub sum_bit: f64,
    /// One bit of its values, beyond the bit of the sum that this takes: later sums grow too.
    pub value_bit: f64,
    /// One entry of the table that reads it, if one does.
    pub entry: f64,
    /// A sum has only so many bits for values and weights together. With `n` bits in this layer's
    /// values, its readers' weights add a variance of at least this times `4^n`.
    pub crowding: f64,
}

pub fn prices(network: &Network) -> Vec<Price> {
    let size = |tensor: usize| network.shape(tensor).size() as f64;
    let activations = |index: usize| match &network.layers[index].step {
        Step::Max(max) => size(index + 1) * (max.axis.size - 1) as f64,
        _ => size(index + 1),
    };
    let garbled = |index: usize, part: usize| {
        activations(index) * GARBLED_ACTIVATION[part]
            + network.layers[index].products() as f64 * GARBLED_PRODUCT[part]
    };
    let all = 0..network.layers.len();
    let circuit: f64 = all.clone().map(|index| garbled(index, 0)).sum();
    let weight = if circuit <= CIRCUIT_BYTES {
        all.clone().map(activations).sum::<f64>() * ACTIVATION / circuit
    } else {
        0.0
    };

    let mut prices = vec![Price::default(); network.layers.len()];
    for index in all.rev() {
        let step = &network.layers[index].step;
        let inputs: Vec<usize> = step
            .inputs()
            .into_iter()
            .filter(|&input| input > 0)
            .collect();
        let own = &mut prices[index];
        own.whole = activations(index) * ACTIVATION + weight * garbled(index, 0);
        own.sum_bit = activations(index) * SUM_BIT + weight * garbled(index, 1);
        own.value_bit += activations(index) * VALUE_BIT;
        if let Step::Clamp(..) = step {
            own.sum_bit += inputs
                .iter()
                .map(|&input| size(input) * SHARE_BIT)
                .sum::<f64>();
        }
        let own = *own;
        for input in inputs {
            match step {
                Step::Clamp(..) => prices[input - 1].value_bit += own.sum_bit,
                Step::Max(_) => prices[input - 1].value_bit += own.sum_bit + own.value_bit,
                Step::Table(..) => prices[input - 1].entry = size(input) * TABLE_ENTRY,
            }
        }
    }
    prices
}
