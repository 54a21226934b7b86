//! Products of two tensors, and gathers, give the reference's bits at the counted cost.

use std::collections::HashSet;

use onn_inference::{Error, Options, Protocol, Service, cost};
use onn_model::{
    Clamp, Coefficients, Factor, Head, Input, Map, Model, Op, Output, Parameters, Plan, Product,
    PublicTerm, Reveal, Shape, Sizes, Sum, Task, Tensor, Term, View, Weights, random,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::agreement::costs_what_is_counted;
use crate::harness::{classify, connect, reference, service};

/// Makes each check a test under each protocol.
macro_rules! under_both_protocols {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            #[test]
            fn circuit() {
                super::$check(super::Protocol::Circuit);
            }

            #[test]
            fn layered() {
                super::$check(super::Protocol::Layered);
            }
        }
    )*};
}

under_both_protocols!(
    random_networks_agree,
    every_form_agrees,
    both_ends_of_the_widest_sums_agree,
    the_counted_cost_crosses_the_channel,
    no_block_is_sent_twice,
);

/// Elementwise, broadcast from either side, matrices small and large, and sums of squares.
fn forms() -> [Case; 9] {
    let case = |sides, is_square| Case {
        is_square,
        ..Case::new(sides, [8, 7], [Zero::Anywhere; 2])
    };
    [
        case([300, 1, 1, 1], false),
        case([3, 70, 1, 1], false),
        case([2, 1, 2100, 1], false),
        case([2, 3, 4, 5], false),
        case([2, 24, 24, 16], false),
        case([1, 5, 37, 130], false),
        case([3, 1, 1, 200], false),
        case([3, 1, 1, 200], true),
        case([140, 1, 1, 1], true),
    ]
}

#[derive(Clone, Copy)]
enum Zero {
    Least,
    Largest,
    Anywhere,
}

/// One product of two clamps, each of which spreads an input's bytes over its whole range.
#[derive(Clone, Copy)]
struct Case {
    sizes: Sizes,
    bits: [u32; 2],
    zeros: [Zero; 2],
    bias: i32,
    /// Whether the first clamp is both factors.
    is_square: bool,
    /// Whether the product goes through a clamp of its own.
    is_clamped: bool,
}

impl Case {
    fn new([groups, rows, columns, depth]: [usize; 4], bits: [u32; 2], zeros: [Zero; 2]) -> Self {
        Self {
            sizes: Sizes {
                groups,
                rows,
                columns,
                depth,
            },
            bits,
            zeros,
            bias: 0,
            is_square: false,
            is_clamped: false,
        }
    }

    fn model(self, rng: &mut StdRng) -> Model {
        let sizes = self.sizes;
        let mut ops = Vec::new();
        let mut stages = Vec::new();
        let mut tensors = Vec::from([sizes.rows, sizes.columns].map(|side| Tensor {
            shape: Shape::new(sizes.groups * side, 1, sizes.depth),
            largest: 255,
        }));
        let inputs = tensors.iter().copied().map(Input::Integers).collect();
        let mut clamp =
            |tensors: &mut Vec<Tensor>, (mut sum, own): (_, Coefficients), shift, bits| {
                own.fit(&mut sum, tensors, Some(shift + bits));
                let op = Op::Clamp(Clamp { sum, shift, bits });
                tensors.push(op.tensor(tensors));
                ops.push(op);
                stages.push(Parameters::Sum(own));
            };
        for (input, bits) in self.bits.into_iter().enumerate() {
            let spread = scaled(input, tensors[input].shape, (1 << bits) / 255 + 1);
            clamp(&mut tensors, spread, 0, bits);
        }
        let mut last = self.product(rng, &tensors);
        if self.is_clamped {
            clamp(&mut tensors, last, 3, 14);
            last = copied(tensors.len() - 1, sizes.results());
        }
        let (mut sum, coefficients) = last;
        coefficients.fit(&mut sum, &tensors, None);
        stages.push(Parameters::Sum(coefficients));
        let output = Output {
            task: Task::new(Head::Classes, vec![String::new(); sizes.results()]),
            sum,
            fraction_bits: 0,
        };
        let plan = Plan {
            inputs,
            ops,
            output,
            approximate: false,
        };
        let seed = rng.random();
        Model::new(plan, Weights { stages, seed }).unwrap()
    }

    fn product(self, rng: &mut StdRng, tensors: &[Tensor]) -> (Sum, Coefficients) {
        let inputs = [2, if self.is_square { 2 } else { 3 }];
        let mut zeros = [0, 1].map(|side| {
            let Tensor { shape, largest } = tensors[inputs[side]];
            Vec::from_iter((0..shape.channels).map(|_| match self.zeros[side] {
                Zero::Least => 0,
                Zero::Largest => largest,
                Zero::Anywhere => rng.random_range(0..=largest),
            }))
        });
        if self.is_square {
            zeros[1] = zeros[0].clone();
        }
        let results = self.sizes.results();
        let mut sum = Sum::new(Shape::new(results, 1, 1), Vec::new());
        sum.products.push(Product {
            factors: inputs.map(|input| Factor {
                input,
                view: View::identity(tensors[input].shape.size()),
            }),
            sizes: self.sizes,
            result: View::identity(results),
        });
        let mut coefficients = Coefficients::new(Vec::new(), vec![self.bias; results]);
        coefficients.zeros.push(zeros);
        (sum, coefficients)
    }
}

fn scaled(input: usize, shape: Shape, weight: i32) -> (Sum, Coefficients) {
    let term = Term {
        groups: shape.channels,
        ..Term::dense(input, 0..shape.channels, shape.channels)
    };
    let kernels = vec![vec![weight; shape.channels]];
    let coefficients = Coefficients::new(kernels, vec![0; shape.size()]);
    (Sum::new(shape, vec![term]), coefficients)
}

fn copied(input: usize, size: usize) -> (Sum, Coefficients) {
    let mut sum = Sum::new(Shape::new(size, 1, 1), Vec::new());
    let map = Map::Identity;
    sum.public_terms.push(PublicTerm { input, map });
    (sum, Coefficients::new(Vec::new(), vec![0; size]))
}

/// Noise, then each value at either end, then the inputs wholly at each pairing of ends.
fn samples(rng: &mut StdRng, plan: &Plan) -> Vec<Vec<u8>> {
    let ends = |is_largest: &mut dyn FnMut(usize) -> bool| {
        let mut sample = Vec::new();
        for (input, tensor) in plan.input_tensors().enumerate() {
            let value = |_| tensor.largest as u8 * u8::from(is_largest(input));
            sample.extend((0..tensor.shape.size()).map(value));
        }
        sample
    };
    let mut samples = vec![random::sample(rng, plan), ends(&mut |_| rng.random())];
    samples.extend((0..4).map(|pair| ends(&mut |input| pair >> (input % 2) & 1 == 1)));
    samples
}

/// One sample alone, and then the rest as a batch.
#[track_caller]
fn agree(model: &Model, samples: &[Vec<u8>], protocol: Protocol, public_weights: bool) {
    let mut client = connect(&service(model, protocol, Reveal::Scores, public_weights));
    for batch in [&samples[..1], &samples[1..]] {
        let expected = reference(model, batch, Reveal::Scores);
        assert_eq!(classify(&mut client, batch), expected, "{model:?}");
    }
}

fn random_networks_agree(protocol: Protocol) {
    for seed in 0..80 {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = random::model_with_products(&mut rng);
        let public_weights = protocol == Protocol::Circuit && seed % 3 == 0;
        agree(
            &model,
            &samples(&mut rng, model.plan()),
            protocol,
            public_weights,
        );
    }
}

fn every_form_agrees(protocol: Protocol) {
    let mut rng = StdRng::seed_from_u64(0);
    for (case, is_clamped) in forms()
        .into_iter()
        .flat_map(|case| [(case, false), (case, true)])
    {
        let model = Case { is_clamped, ..case }.model(&mut rng);
        agree(&model, &samples(&mut rng, model.plan()), protocol, false);
    }
}

fn both_ends_of_the_widest_sums_agree(protocol: Protocol) {
    for (sides, bits, is_square) in [
        ([5, 1, 1, 1], [20, 10], false),
        ([2, 1, 6, 1], [10, 20], false),
        ([2, 24, 24, 16], [13, 13], false),
        ([1, 9, 9, 16], [6, 20], false),
        ([2, 1, 1, 256], [11, 11], true),
        ([5, 1, 1, 1], [15, 15], true),
    ] {
        agree_at_both_ends(sides, bits, is_square, protocol);
    }
}

/// Squares take the ring only in numbers that would make a circuit slow to test.
#[test]
fn many_sums_of_squares_agree_under_layered() {
    agree_at_both_ends([128, 1, 1, 256], [11, 11], true, Protocol::Layered);
    let mut rng = StdRng::seed_from_u64(5);
    let case = Case {
        is_square: true,
        is_clamped: true,
        ..Case::new([197, 1, 1, 200], [9, 9], [Zero::Anywhere; 2])
    };
    let model = case.model(&mut rng);
    agree(
        &model,
        &samples(&mut rng, model.plan()),
        Protocol::Layered,
        false,
    );
}

/// For a product that can reach 2^30, with its zeros at each pairing of ends.
fn agree_at_both_ends(sides: [usize; 4], bits: [u32; 2], is_square: bool, protocol: Protocol) {
    use Zero::{Largest, Least};
    const END: i32 = 1 << 30;
    let mut rng = StdRng::seed_from_u64(1);
    let pairings = [
        ([Least, Least], -1, END - 1),
        ([Largest, Largest], -1, END - 1),
        ([Least, Largest], 0, -END),
        ([Largest, Least], 0, -END),
    ];
    for (zeros, bias, end) in pairings.into_iter().take(if is_square { 2 } else { 4 }) {
        let case = Case {
            bias,
            is_square,
            ..Case::new(sides, bits, zeros)
        };
        let model = case.model(&mut rng);
        let samples = samples(&mut rng, model.plan());
        assert!(
            samples
                .iter()
                .any(|sample| model.evaluate(sample)[0] == end)
        );
        agree(&model, &samples, protocol, false);
    }
}

fn the_counted_cost_crosses_the_channel(protocol: Protocol) {
    let mut rng = StdRng::seed_from_u64(2);
    let mut models = Vec::from(forms().map(|case| case.model(&mut rng)));
    models.extend((0..10).map(|_| random::model_with_products(&mut rng)));
    for model in models {
        costs_what_is_counted(&model, protocol, random::sample(&mut rng, model.plan()));
    }
}

#[test]
fn a_circuit_of_too_many_products_is_counted_and_refused_without_making_it() {
    let case = Case::new([1, 128, 128, 2048], [8, 8], [Zero::Least; 2]);
    let model = case.model(&mut StdRng::seed_from_u64(4));
    let counted = cost(model.plan(), Protocol::Circuit, Reveal::Label, true).unwrap();
    assert!(counted.bytes > 2 * 16 * 9 * case.sizes.products() as u64);
    let options = Options {
        protocol: Some(Protocol::Circuit),
        reveal: Reveal::Label,
        public_weights: false,
        noise: None,
    };
    let refusal = Service::new(model, options).map(drop);
    assert!(matches!(refusal, Err(Error::CircuitTooLarge { .. })));
}

/// A pad or a hint that served twice would show where values repeat, within a query or between two.
fn no_block_is_sent_twice(protocol: Protocol) {
    let mut rng = StdRng::seed_from_u64(3);
    for case in forms() {
        let model = case.model(&mut rng);
        let mut client = connect(&service(&model, protocol, Reveal::Label, false));
        classify(&mut client, &vec![vec![0u8; model.plan().sample_size()]; 2]);
        let received = client.channel().received.iter();
        let blocks = Vec::from_iter(received.flat_map(|message| message.chunks_exact(16)));
        assert_eq!(blocks.iter().collect::<HashSet<_>>().len(), blocks.len());
    }
}
