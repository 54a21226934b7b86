//! What a protocol charges for the product of two tensors.

use std::collections::BTreeMap;
use std::sync::Mutex;

use onn_inference::Protocol;
use onn_model::{
    Factor, Head, Input, Map, Output, Plan, Product, PublicTerm, Reveal, Shape, Sizes, Sum, Task,
    Tensor, View,
};

use super::{SLOPE_BITS, USUAL_SUM_BITS, remembered, sum};

/// Bytes a query, for one product of two tensors, apart from its clamp.
#[derive(Clone, Copy)]
pub struct ProductTariff {
    /// At the usual width.
    pub whole: f64,
    /// One more bit of its sum.
    pub sum_bit: f64,
}

impl ProductTariff {
    pub fn of(protocol: Protocol, product: &Product) -> Self {
        /// Whether the protocol is `layered`, the sizes, and whether it is a square.
        type Key = (bool, [usize; 4], bool);
        static KNOWN: Mutex<BTreeMap<Key, ProductTariff>> = Mutex::new(BTreeMap::new());
        let Sizes {
            groups,
            rows,
            columns,
            depth,
        } = product.sizes;
        let is_square = product.is_square();
        let key = (
            protocol == Protocol::Layered,
            [groups, rows, columns, depth],
            is_square,
        );
        remembered(&KNOWN, key, |_| {
            let bytes = |bits| product_bytes(protocol, product.sizes, is_square, bits);
            let usual = bytes(USUAL_SUM_BITS);
            let wider = bytes(USUAL_SUM_BITS + SLOPE_BITS);
            Self {
                whole: usual,
                sum_bit: (wider - usual).max(0.0) / f64::from(SLOPE_BITS),
            }
        })
    }
}

/// What a product adds to a last sum of one value. A protocol that refuses it charges nothing.
fn product_bytes(protocol: Protocol, sizes: Sizes, is_square: bool, bits: u32) -> f64 {
    // Views read zeros past the end of their tensor, at the same cost.
    let one = Shape::new(1, 1, 1);
    let factor = |side: usize| Factor {
        input: if is_square { 0 } else { side },
        view: View::identity(sizes.factors()[side]),
    };
    let product = Product {
        factors: [0, 1].map(factor),
        sizes,
        result: View::identity(1),
    };
    let bytes = |products: Vec<Product>| {
        let plain = PublicTerm {
            input: 0,
            map: Map::Identity,
        };
        let plan = Plan {
            inputs: vec![
                Input::Integers(Tensor {
                    shape: one,
                    largest: 255
                });
                2
            ],
            ops: Vec::new(),
            output: Output {
                sum: Sum {
                    products,
                    public_terms: vec![plain],
                    ..sum(one, Vec::new(), bits)
                },
                fraction_bits: 0,
                task: Task::new(Head::Findings(vec![0.0]), vec![String::new()]),
            },
            approximate: false,
        };
        onn_inference::cost(&plan, protocol, Reveal::Label, false).map_or(0, |cost| cost.bytes)
    };
    bytes(vec![product]).saturating_sub(bytes(Vec::new())) as f64
}
