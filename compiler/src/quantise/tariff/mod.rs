//! What a protocol charges for an activation, a product, a table and a bit of each.
//!
//! The cost model is asked about a plan of a few stages, with one thing changed at a time. So the
//! work does not grow with the network.

mod product;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use onn_inference::{Protocol, ROUND_TRIP_BYTES};
use onn_model::{
    Clamp, Head, Input, Op, Output, Plan, Pool, Reveal, Shape, Sum, Table, Task, Tensor, Term,
    Window, limits,
};

pub use self::product::ProductTariff;
use super::tables::Layout;

/// The bits of a value and of a sum that the largest layers of small trained networks get.
pub const USUAL_BITS: u32 = 7;
pub const USUAL_SUM_BITS: u32 = 21;
/// Bits of a sum above those of its clamp.
const TOP_BITS: u32 = 6;
const USUAL: Probe = Probe {
    shift: USUAL_SUM_BITS - TOP_BITS - USUAL_BITS,
    bits: USUAL_BITS,
    top_bits: TOP_BITS,
    reader_bits: USUAL_SUM_BITS,
    groups: CHANNELS,
    has_second_input: false,
    table: None,
};
/// A slope is taken over so many bits, since `circuit` grows by a whole prime at a time.
const SLOPE_BITS: u32 = 4;
/// A table is priced at these widths of its values, and at others by the line through them.
const TABLE_WIDTHS: [u32; 2] = [6, 12];
const CHANNELS: usize = 4;
/// Stages are priced as the nearest power of two of values, from one that fills its polynomials to
/// one that has every discount.
const SIZE_BITS: [u32; 2] = [13, 20];
/// A stage that is not priced has this shape, so that `layered` takes silent transfers in every
/// probe. Where the kind of transfer changes with the width, a slope can even be negative.
const BALLAST: Shape = Shape::new(1, 512, 512);

/// What prices depend on, apart from widths.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    is_layered: bool,
    approximate: bool,
    /// The stage has about `2^this` values.
    size_bits: u32,
}

/// Bytes a query.
#[derive(Clone, Copy, Debug)]
pub struct Tariff {
    /// The round trips of a stage, whatever its size.
    pub stage: f64,
    /// One activation, at usual widths.
    pub activation: f64,
    /// One more bit of its sum.
    pub sum_bit: f64,
    /// One bit of its sum that is kept in its value, and not shifted out.
    pub value_bit: f64,
    /// One that stands above its value.
    pub top_bit: f64,
    /// One more value that a stage reads, apart from its products.
    pub input: f64,
    /// One more bit of the sum that reads it.
    pub input_bit: f64,
    /// One product with a weight, at usual widths.
    pub product: f64,
    /// One more bit of the sum that it is part of.
    pub product_bit: f64,
}

/// What a table adds to the clamp that it reads: by the bits of its input and of its runs, at each
/// of the [`TABLE_WIDTHS`].
pub struct TableTariff(HashMap<(u32, u32), [Charge; 2]>);

#[derive(Clone, Copy)]
pub struct Charge {
    /// For each value.
    pub bytes: f64,
    /// In the bytes that they are worth.
    pub round_trips: f64,
}

impl Setting {
    /// For a stage of so many `values`.
    pub fn new(protocol: Protocol, approximate: bool, values: usize) -> Self {
        let is_layered = protocol == Protocol::Layered;
        let [least, most] = SIZE_BITS;
        // `circuit` has no discounts.
        let size_bits = if is_layered {
            ((values as f64).log2().round() as u32).clamp(least, most)
        } else {
            least
        };
        Self {
            is_layered,
            approximate,
            size_bits,
        }
    }

    fn protocol(self) -> Protocol {
        if self.is_layered {
            Protocol::Layered
        } else {
            Protocol::Circuit
        }
    }

    fn shape(self) -> Shape {
        let area = (1 << self.size_bits) / CHANNELS;
        // As near to a square as powers of two come.
        let height = 1 << (area.ilog2() / 2);
        Shape::new(CHANNELS, height, area / height)
    }

    /// The bytes of the stages that are priced, and the round trips of the whole plan.
    fn charge(self, probe: Probe) -> Charge {
        let mut priced = vec![probe.clamp(FEEDER, self.shape())];
        priced.extend(probe.table.map(Op::Table));
        self.charge_of(priced, probe.reader_bits)
    }

    fn charge_of(self, priced: Vec<Op>, reader_bits: u32) -> Charge {
        let mut ops = vec![
            USUAL.clamp(BALLAST_INPUT, BALLAST),
            USUAL.clamp(INPUT, self.shape()),
        ];
        let first = ops.len();
        ops.extend(priced);
        let plan = self.plan(ops, reader_bits);
        debug_assert_eq!(plan.validate(), Ok(()));
        let cost = onn_inference::cost(&plan, self.protocol(), Reveal::Label, false)
            .expect("both protocols take a plan of this size");
        let bytes: u64 = cost.stage_bytes[first..plan.ops.len()].iter().sum();
        Charge {
            bytes: bytes as f64 / self.shape().size() as f64,
            round_trips: cost.round_trips as f64 * ROUND_TRIP_BYTES as f64,
        }
    }

    /// For each value, with its share of the round trips, since a protocol trades one for the other.
    fn total(self, charge: Charge) -> f64 {
        charge.bytes + charge.round_trips / self.shape().size() as f64
    }

    /// The `ops`, and one logit that reads the last.
    fn plan(self, ops: Vec<Op>, reader_bits: u32) -> Plan {
        let shape = self.shape();
        let inputs = [BALLAST, shape].map(|shape| {
            Input::Integers(Tensor {
                shape,
                largest: 255,
            })
        });
        let whole_plane = Pool {
            window: Window::dense(shape.height, shape.width),
            row_factors: vec![1],
            column_factors: vec![1],
        };
        let term = Term {
            pool: Some(whole_plane),
            outputs: 0..1,
            ..pointwise(inputs.len() + ops.len() - 1, CHANNELS, 1)
        };
        Plan {
            inputs: inputs.into(),
            ops,
            output: Output {
                sum: sum(Shape::new(1, 1, 1), vec![term], reader_bits),
                fraction_bits: 0,
                task: Task::new(Head::Findings(vec![0.0]), vec![String::new()]),
            },
            approximate: self.approximate,
        }
    }
}

impl Tariff {
    pub fn of(setting: Setting) -> Self {
        static KNOWN: Mutex<BTreeMap<Setting, Tariff>> = Mutex::new(BTreeMap::new());
        remembered(&KNOWN, setting, Self::probed)
    }

    fn probed(setting: Setting) -> Self {
        let usual = setting.charge(USUAL);
        let extra = |probe: Probe| setting.total(setting.charge(probe)) - setting.total(usual);
        let slope = |to: Probe| extra(to) / f64::from(SLOPE_BITS);

        let wider = Probe {
            shift: USUAL.shift + SLOPE_BITS,
            ..USUAL
        };
        let narrower = Probe {
            shift: USUAL.shift - SLOPE_BITS,
            ..USUAL
        };
        let finer = Probe {
            shift: USUAL.shift - SLOPE_BITS,
            bits: USUAL.bits + SLOPE_BITS,
            ..USUAL
        };
        let taller = Probe {
            shift: USUAL.shift - SLOPE_BITS,
            top_bits: USUAL.top_bits + SLOPE_BITS,
            ..USUAL
        };
        let read_wider = Probe {
            reader_bits: USUAL.reader_bits + SLOPE_BITS,
            ..USUAL
        };
        let reading_more = Probe {
            has_second_input: true,
            ..USUAL
        };
        // With the channels in one group, each value takes a product with each of the others too.
        let product_at = |probe: Probe| {
            let mixed = Probe { groups: 1, ..probe };
            (extra(mixed) - extra(probe)).max(0.0) / (CHANNELS - 1) as f64
        };
        let product = product_at(USUAL);
        let product_bit = (product_at(wider) - product_at(narrower)) / f64::from(2 * SLOPE_BITS);
        let input = (extra(reading_more) - product).max(0.0);
        let without = setting.charge_of(Vec::new(), USUAL.reader_bits);
        Self {
            stage: usual.round_trips - without.round_trips,
            activation: usual.bytes - input - product,
            sum_bit: (slope(wider) - slope(narrower)) / 2.0 - product_bit,
            value_bit: slope(finer),
            top_bit: slope(taller),
            input,
            input_bit: slope(read_wider),
            product,
            product_bit,
        }
    }

    /// The bytes of so many `activations` and `products`, at usual widths.
    pub fn whole(&self, activations: f64, products: f64) -> f64 {
        activations * self.activation + products * self.product
    }

    /// This tariff and `weight` times the `other`.
    pub fn plus(&self, weight: f64, other: &Self) -> Self {
        Self {
            stage: self.stage + weight * other.stage,
            activation: self.activation + weight * other.activation,
            sum_bit: self.sum_bit + weight * other.sum_bit,
            value_bit: self.value_bit + weight * other.value_bit,
            top_bit: self.top_bit + weight * other.top_bit,
            input: self.input + weight * other.input,
            input_bit: self.input_bit + weight * other.input_bit,
            product: self.product + weight * other.product,
            product_bit: self.product_bit + weight * other.product_bit,
        }
    }
}

impl TableTariff {
    pub fn of(setting: Setting) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<Setting, Arc<TableTariff>>> = Mutex::new(BTreeMap::new());
        remembered(&KNOWN, setting, |setting| Self::probed(setting).into())
    }

    fn probed(setting: Setting) -> Self {
        let mut charges = HashMap::new();
        for input_bits in 2..=limits::TABLE_BITS {
            let clamp = Probe {
                shift: USUAL.shift + USUAL.bits - input_bits,
                bits: input_bits,
                ..USUAL
            };
            let alone = setting.charge(clamp);
            for straight_bits in Layout::straight_bits(input_bits) {
                let added = |bits: u32| {
                    let table = Some(Table {
                        input: FEEDER + 1,
                        bits,
                        straight_bits: Some(straight_bits),
                    });
                    let both = setting.charge(Probe { table, ..clamp });
                    Charge {
                        bytes: both.bytes - alone.bytes,
                        round_trips: both.round_trips - alone.round_trips,
                    }
                };
                charges.insert((input_bits, straight_bits), TABLE_WIDTHS.map(added));
            }
        }
        Self(charges)
    }

    pub fn charge(&self, layout: Layout) -> Charge {
        let [narrow, wide] = self.0[&(layout.input_bits, layout.straight_bits)];
        let [from, to] = TABLE_WIDTHS.map(f64::from);
        let share = (f64::from(layout.bits) - from) / (to - from);
        Charge {
            bytes: narrow.bytes + share * (wide.bytes - narrow.bytes),
            round_trips: narrow.round_trips + share * (wide.round_trips - narrow.round_trips),
        }
    }
}

/// The cost model builds every activation that it is asked about, so each setting is probed once.
fn remembered<K: Copy + Ord, T: Clone>(
    known: &Mutex<BTreeMap<K, T>>,
    setting: K,
    probe: impl FnOnce(K) -> T,
) -> T {
    let known = || known.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(tariff) = known().get(&setting) {
        return tariff.clone();
    }
    let tariff = probe(setting);
    known().insert(setting, tariff.clone());
    tariff
}

/// The tensors of a probe's plan. The feeder is a clamp that bears the cost of the input.
const BALLAST_INPUT: usize = 0;
const INPUT: usize = 1;
const FEEDER: usize = 3;

/// The clamp that is priced.
#[derive(Clone, Copy)]
struct Probe {
    shift: u32,
    bits: u32,
    top_bits: u32,
    /// Of the logit's sum.
    reader_bits: u32,
    groups: usize,
    has_second_input: bool,
    /// It follows the clamp, and is priced with it.
    table: Option<Table>,
}

impl Probe {
    fn clamp(self, input: usize, shape: Shape) -> Op {
        let term = |input| pointwise(input, shape.channels, self.groups.min(shape.channels));
        let mut terms = vec![term(input)];
        terms.extend(self.has_second_input.then(|| term(INPUT)));
        Op::Clamp(Clamp {
            sum: sum(shape, terms, self.shift + self.bits + self.top_bits),
            shift: self.shift,
            bits: self.bits,
        })
    }
}

fn sum(shape: Shape, terms: Vec<Term>, bits: u32) -> Sum {
    Sum {
        shape,
        terms,
        bits,
        norm_bits: USUAL.shift,
        public_terms: Vec::new(),
        products: Vec::new(),
    }
}

fn pointwise(input: usize, channels: usize, groups: usize) -> Term {
    Term {
        input,
        channels: 0..channels,
        pool: None,
        window: Window::dense(1, 1),
        groups,
        outputs: 0..channels,
        is_look_up: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_costs_at_every_size_and_only_circuit_pays_for_products() {
        for size_bits in SIZE_BITS[0]..=SIZE_BITS[1] {
            let [layered, circuit] = [Protocol::Layered, Protocol::Circuit]
                .map(|protocol| Tariff::of(Setting::new(protocol, false, 1 << size_bits)));
            for tariff in [layered, circuit] {
                assert!(tariff.sum_bit > 0.0 && tariff.sum_bit + tariff.value_bit > 0.0);
            }
            assert!(layered.stage > 0.0 && layered.input > 0.0);
            assert!(layered.input_bit > 0.0 && layered.product < 0.1);
            assert!(circuit.stage == 0.0 && circuit.product > 16.0 && circuit.product_bit > 0.0);
            assert!(circuit.activation > 10.0 * layered.activation);
        }
    }
}
