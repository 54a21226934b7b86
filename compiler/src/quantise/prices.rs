//! What one more bit costs at each layer, in bytes a query.
//!
//! Prices follow from the protocols' slopes near usual widths. They only rank choices, so they
//! need not be exact.

use onn_inference::AUTO_CIRCUIT_BYTES;

use super::tariff::{CIRCUIT, LAYERED, Tariff};
use crate::float::{Layer, Network, Step};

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
    let tariff = tariff(network);
    let mut prices = vec![Price::default(); network.layers.len()];
    for (index, layer) in network.layers.iter().enumerate().rev() {
        let mut inputs = layer.step.inputs();
        inputs.retain(|&input| input > 0);
        let activations = activations(layer) as f64;
        let products = layer.products() as f64;
        let own = &mut prices[index];
        own.whole = tariff.whole(activations, products);
        own.sum_bit = activations * tariff.sum_bit + products * tariff.product_bit;
        own.value_bit += activations * tariff.value_bit;
        if let Step::Clamp(..) = layer.step {
            own.sum_bit += inputs.iter().map(|&input| size(input)).sum::<f64>() * tariff.input_bit;
        }
        let own = *own;
        for input in inputs {
            match layer.step {
                Step::Clamp(..) => prices[input - 1].value_bit += own.sum_bit,
                Step::Max(_) => prices[input - 1].value_bit += own.sum_bit + own.value_bit,
                Step::Table(..) => prices[input - 1].entry = size(input) * tariff.entry,
            }
        }
    }
    prices
}

/// That of `layered`. If a server would choose `circuit`, both protocols count equally.
fn tariff(network: &Network) -> Tariff {
    let activations: usize = network.layers.iter().map(activations).sum();
    let products: usize = network.layers.iter().map(Layer::products).sum();
    let bytes = |tariff: &Tariff| tariff.whole(activations as f64, products as f64);
    if bytes(&CIRCUIT) > AUTO_CIRCUIT_BYTES as f64 {
        return *LAYERED;
    }
    LAYERED.plus(bytes(&LAYERED) / bytes(&CIRCUIT), &CIRCUIT)
}

/// A maximum takes one for each comparison.
fn activations(layer: &Layer) -> usize {
    match &layer.step {
        Step::Max(max) => layer.shape.size() * (max.axis.size - 1),
        _ => layer.shape.size(),
    }
}
