//! What one more bit costs at each layer, in bytes a query.
//!
//! Prices follow from the protocols' slopes near usual widths. They only rank choices, so they
//! need not be exact.

use std::sync::Arc;

use onn_inference::{AUTO_CIRCUIT_BYTES, Protocol, ROUND_TRIP_BYTES, round_trip_bytes};
use onn_model::{Plan, Reveal};

use super::tables::Layout;
use super::tariff::{ProductTariff, Setting, TableTariff, Tariff, USUAL_BITS, USUAL_SUM_BITS};
use crate::float::{Layer, Network, Step};

#[derive(Clone, Default)]
pub struct Price {
    /// The layer's round trips.
    pub stage: f64,
    /// Its activations and products, at usual widths.
    pub whole: f64,
    /// What later layers pay to read it, their products with it included.
    pub reading: f64,
    /// What it would pay to read one more tensor of its own size, value by value.
    pub upload: f64,
    /// One bit of its sum.
    pub sum_bit: f64,
    /// One bit of its values, beyond the bit of the sum that this takes: later sums grow too.
    pub value_bit: f64,
    /// One bit above its values, beyond the bit of the sum that this takes.
    pub top_bit: f64,
    /// What an approximate clamp pays if its sum is so wide that it has to round exactly.
    pub exact_rounding: f64,
    /// A sum has only so many bits for values and weights together. With `n` bits in this layer's
    /// values, its readers' weights add a variance of at least this times `4^n`.
    pub reader_variance: f64,
    /// For a table, one for each protocol that counts.
    tables: Vec<WeightedTariff>,
}

/// One protocol's tariff for tables, with how much each part of a charge counts.
#[derive(Clone)]
struct WeightedTariff {
    tariff: Arc<TableTariff>,
    /// The layer's values, times the weight of the protocol.
    byte_weight: f64,
    round_trip_weight: f64,
}

impl Price {
    /// [`Price::whole`] for the argument of a table, at other widths.
    pub fn at(&self, sum_bits: u32, bits: f64) -> f64 {
        self.whole
            + self.sum_bit * (f64::from(sum_bits) - f64::from(USUAL_SUM_BITS))
            + self.value_bit * (bits - f64::from(USUAL_BITS))
    }

    /// The whole of this layer, if it is a table of that `layout`.
    pub fn of_table(&self, layout: Layout) -> f64 {
        let each = self.tables.iter().map(|table| {
            let charge = table.tariff.charge(layout);
            table.byte_weight * charge.bytes + table.round_trip_weight * charge.round_trips
        });
        each.sum()
    }
}

/// How the protocols count for one network, in whichever form its curves are.
pub struct Pricing {
    approximate: bool,
    /// The bytes of `layered` that one of `circuit` is worth.
    circuit_weight: f64,
    /// The share of [`ROUND_TRIP_BYTES`] that a round trip counts as.
    round_trip_weight: f64,
}

impl Pricing {
    /// That of `layered`. If a server would choose `circuit`, which always takes one round trip, the
    /// bytes of both protocols count equally.
    pub fn new(network: &Network, approximate: bool) -> Self {
        let has_tables = network.has_tables();
        let mut pricing = Self {
            approximate,
            circuit_weight: 0.0,
            round_trip_weight: round_trip_bytes(has_tables) as f64 / ROUND_TRIP_BYTES as f64,
        };
        let activations: usize = network.layers.iter().map(activations).sum();
        let products: usize = network.layers.iter().map(Layer::products).sum();
        let [layered, circuit] = [Protocol::Layered, Protocol::Circuit].map(|protocol| {
            let tariff = pricing.tariff(protocol, 0);
            tariff.whole(activations as f64, products as f64) + activations as f64 * tariff.input
        });
        if circuit <= AUTO_CIRCUIT_BYTES as f64 {
            pricing.circuit_weight = layered / circuit;
            pricing.round_trip_weight = 0.0;
        }
        pricing
    }

    /// A whole plan's price, which is infinite if it is beyond the limits.
    pub fn of_plan(&self, plan: &Plan) -> f64 {
        let price = |(protocol, weight): (Protocol, f64)| {
            plan.validate().ok()?;
            let cost = onn_inference::cost(plan, protocol, Reveal::Label, false).ok()?;
            let round_trips = cost.round_trips as f64 * ROUND_TRIP_BYTES as f64;
            Some(weight * cost.bytes as f64 + self.round_trip_weight * round_trips)
        };
        let prices = self.protocols().into_iter().map(price);
        prices.sum::<Option<f64>>().unwrap_or(f64::INFINITY)
    }

    /// One for each layer, without its `reader_variance`.
    pub fn prices(&self, network: &Network) -> Vec<Price> {
        let size = |tensor: usize| network.shape(tensor).size() as f64;
        let mut prices = vec![Price::default(); network.layers.len()];
        for (index, layer) in network.layers.iter().enumerate().rev() {
            if let Step::Input(_) = layer.step {
                continue;
            }
            if let Step::Gather(gather) = &layer.step {
                let own = prices[index].clone();
                if let Some(source) = gather.input.checked_sub(1) {
                    prices[source].value_bit += own.value_bit;
                }
                continue;
            }
            let tariff = self.joint_tariff(activations(layer));
            let activations = activations(layer) as f64;
            // A product of two tensors has a tariff of its own.
            let products = match layer.product() {
                Some(_) => 0.0,
                None => layer.products() as f64,
            };
            let own = &mut prices[index];
            own.stage = self.round_trip_weight * tariff.stage;
            own.whole = tariff.whole(activations, products);
            own.upload = activations * (tariff.input + tariff.product);
            if let Step::Table(..) = layer.step {
                own.tables = self.tables(layer.shape.size());
                continue;
            }
            own.sum_bit = activations * tariff.sum_bit + products * tariff.product_bit;
            if let Some(product) = layer.product() {
                for (protocol, weight) in self.protocols() {
                    let tariff = ProductTariff::of(protocol, product);
                    own.whole += weight * tariff.whole;
                    own.sum_bit += weight * tariff.sum_bit;
                }
            }
            own.value_bit += activations * tariff.value_bit;
            own.top_bit = activations * tariff.top_bit;
            let layered = |approximate| {
                Tariff::of(Setting::new(
                    Protocol::Layered,
                    approximate,
                    layer.shape.size(),
                ))
            };
            let exact = layered(false);
            let actual = layered(self.approximate);
            own.exact_rounding = activations * (exact.activation - actual.activation)
                + self.round_trip_weight * (exact.stage - actual.stage);
            let mut inputs = layer.step.inputs();
            inputs.retain(|&input| input > 0);
            if let Step::Clamp(..) = layer.step {
                for &input in &inputs {
                    let input_bit = self.joint_tariff(network.shape(input).size()).input_bit;
                    own.sum_bit += size(input) * input_bit;
                }
            }
            // One more bit in an input is one more bit in this sum.
            let sum_bit = own.sum_bit;
            let value_bit = own.value_bit;
            for input in inputs {
                let source = &mut prices[input - 1];
                source.value_bit += sum_bit;
                if let Step::Max(_) = layer.step {
                    source.value_bit += value_bit;
                } else {
                    source.reading += size(input) * tariff.input
                        + layer.products_with(input) as f64 * tariff.product;
                }
            }
        }
        prices
    }

    /// Those that count, with their weights.
    fn protocols(&self) -> Vec<(Protocol, f64)> {
        let mut protocols = vec![
            (Protocol::Layered, 1.0),
            (Protocol::Circuit, self.circuit_weight),
        ];
        protocols.retain(|&(_, weight)| weight > 0.0);
        protocols
    }

    fn tariff(&self, protocol: Protocol, values: usize) -> Tariff {
        Tariff::of(Setting::new(protocol, self.approximate, values))
    }

    fn joint_tariff(&self, values: usize) -> Tariff {
        let circuit = self.tariff(Protocol::Circuit, values);
        self.tariff(Protocol::Layered, values)
            .plus(self.circuit_weight, &circuit)
    }

    fn tables(&self, values: usize) -> Vec<WeightedTariff> {
        let protocols = self.protocols().into_iter();
        let weighted = protocols.map(|(protocol, weight)| {
            let setting = Setting::new(protocol, self.approximate, values);
            WeightedTariff {
                tariff: TableTariff::of(setting),
                byte_weight: weight * values as f64,
                round_trip_weight: self.round_trip_weight,
            }
        });
        weighted.collect()
    }
}

/// A maximum takes one for each comparison.
fn activations(layer: &Layer) -> usize {
    match &layer.step {
        Step::Input(_) | Step::Gather(_) => 0,
        Step::Max(max) => layer.shape.size() * (max.axis.size - 1),
        _ => layer.shape.size(),
    }
}
