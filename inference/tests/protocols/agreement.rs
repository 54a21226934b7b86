//! The reference, `circuit` and `layered` give the same bits.

use onn_inference::{CIRCUITS_AHEAD, Protocol};
use onn_model::{
    Axis, Clamp, Coefficients, Dimension, Head, Image, Input, Max, Model, Op, Output, Parameters,
    Plan, Reveal, Scale, Shape, Sum, Task, Term, Weights, Window, random,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::harness::{PROTOCOLS, classify, connect, reference, service, traffic};

/// All black, all white, black and white at random, and noise.
fn images(rng: &mut StdRng, model: &Model) -> Vec<Vec<u8>> {
    let size = model.plan().sample_size();
    let extremes = (0..size)
        .map(|_| if rng.random() { 255 } else { 0 })
        .collect();
    vec![
        vec![0; size],
        vec![255; size],
        extremes,
        (0..size).map(|_| rng.random()).collect(),
    ]
}

#[track_caller]
pub fn agree<T: Copy + Into<u32>>(model: &Model, images: &[Vec<T>], reveal: Reveal) {
    for (protocol, public) in [
        (Protocol::Circuit, false),
        (Protocol::Circuit, true),
        (Protocol::Layered, false),
    ] {
        let answers = classify(
            &mut connect(&service(model, protocol, reveal, public)),
            images,
        );
        assert_eq!(
            answers,
            reference(model, images, reveal),
            "{protocol}, {reveal}, public {public}: {model:?}"
        );
    }
}

#[test]
fn on_random_networks() {
    for seed in 0..60 {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = random::model(&mut rng);
        agree(&model, &images(&mut rng, &model), Reveal::Scores);
    }
}

#[test]
fn on_several_inputs_of_several_widths() {
    for seed in 0..20 {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = random::model_of_several_inputs(&mut rng);
        let plan = model.plan();
        let largest = plan
            .input_tensors()
            .flat_map(|input| vec![input.largest as u8; input.shape.size()]);
        let samples = [
            largest.collect(),
            vec![0; plan.sample_size()],
            random::sample(&mut rng, plan),
        ];
        agree(&model, &samples, Reveal::Scores);
    }
}

/// Every logit from -256 to 254 meets every threshold and every step of a confidence or a value.
#[test]
fn on_both_sides_of_every_cut() {
    let shape = Shape::new(1, 1, 1);
    let pixels: Vec<Vec<u8>> = (0..=255).map(|pixel| vec![pixel]).collect();
    let step = Scale {
        offset: 0.05,
        step: 0.1,
        unit: String::new(),
    };
    for head in [
        Head::YesNo(0.0),
        Head::YesNo(-1.25),
        Head::Findings(vec![-8.0, 1.3]),
        Head::Findings(vec![-8.1, 7.95]),
        Head::Values(vec![step; 2]),
    ] {
        let logits = if matches!(head, Head::YesNo(_)) { 1 } else { 2 };
        let (sum, weights) = dense(
            0,
            shape,
            logits,
            9,
            vec![2; logits],
            [-256, -255][..logits].into(),
        );
        let model = assemble(shape, Vec::new(), sum, vec![weights]);
        let mut plan = model.plan().clone();
        plan.output.fraction_bits = 5;
        plan.output.task = Task::new(head, vec![String::new(); 2]);
        let model = Model::new(plan, model.weights().clone()).unwrap();
        for reveal in [Reveal::Label, Reveal::Confidence] {
            if reveal.check(&model.plan().output).is_ok() {
                agree(&model, &pixels, reveal);
            }
        }
    }
}

#[test]
fn on_every_form_of_answer() {
    for seed in 100..140 {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = random::model(&mut rng);
        let everything = Reveal::Top(model.plan().output.task.labels.len() as u8);
        for reveal in [
            Reveal::Label,
            Reveal::Confidence,
            Reveal::Top(1),
            everything,
        ] {
            if reveal.check(&model.plan().output).is_ok() {
                agree(&model, &images(&mut rng, &model), reveal);
            }
        }
    }
}

pub fn dense(
    input: usize,
    shape: Shape,
    outputs: usize,
    bits: u32,
    kernel: Vec<i32>,
    bias: Vec<i32>,
) -> (Sum, Parameters) {
    let window = Window::dense(shape.height, shape.width);
    let term = Term {
        input,
        channels: 0..shape.channels,
        pool: None,
        window,
        groups: 1,
        outputs: 0..outputs,
        is_look_up: false,
    };
    let mut sum = Sum {
        shape: Shape::new(outputs, 1, 1),
        terms: vec![term],
        bits,
        norm_bits: 0,
        public_terms: Vec::new(),
        products: Vec::new(),
    };
    let coefficients = Coefficients {
        kernels: vec![kernel],
        bias,
        zeros: Vec::new(),
    };
    sum.norm_bits = coefficients.norm_bits(&sum);
    (sum, Parameters::Sum(coefficients))
}

pub fn assemble(shape: Shape, ops: Vec<Op>, sum: Sum, stages: Vec<Parameters>) -> Model {
    let output = Output {
        task: Task::new(Head::Classes, vec![String::new(); sum.shape.size()]),
        sum,
        fraction_bits: 0,
    };
    let plan = Plan {
        inputs: vec![Input::Image(Image::new(shape))],
        ops,
        output,
        approximate: false,
    };
    Model::new(
        plan,
        Weights {
            stages,
            seed: rand::random(),
        },
    )
    .unwrap()
}

/// The worst-case images drive one sum to the top of its range and another to the bottom.
#[test]
fn at_both_ends_of_every_sum() {
    let shape = Shape::new(1, 1, 2);
    for bits in [12, 17, 22, 26, 31] {
        let end = 1i64 << (bits - 1);
        let shift = bits - 8;
        let biases = |reach: i64, low: i64| vec![(end - 1 - reach) as i32, (low + reach) as i32];
        let (sum, first) = dense(
            0,
            shape,
            2,
            bits,
            vec![1, -2, -1, 2],
            biases(255, (1 << (shift + 4)) - end),
        );
        let (last, second) = dense(
            1,
            sum.shape,
            2,
            bits,
            vec![3, -1, -3, 1],
            biases(3 * 16, -end),
        );
        let model = assemble(
            shape,
            vec![Op::Clamp(Clamp {
                sum,
                shift,
                bits: 4,
            })],
            last,
            vec![first, second],
        );
        assert_eq!(model.evaluate(&[255u8, 0]), [(end - 1) as i32, -end as i32]);
        agree(&model, &vec![vec![255u8, 0]; 8], Reveal::Scores);
    }
}

#[test]
fn an_approximate_model_is_smaller_and_within_one() {
    const UNITS: usize = 40;
    let mut rng = StdRng::seed_from_u64(4);
    let shape = Shape::new(1, 1, 4);
    let kernel = (0..4 * UNITS)
        .map(|_| rng.random_range(-100..500))
        .collect();
    let (sum, first) = dense(0, shape, UNITS, 22, kernel, vec![0; UNITS]);
    let identity = (0..UNITS * UNITS)
        .map(|index| i32::from(index % (UNITS + 1) == 0))
        .collect();
    let (last, second) = dense(1, sum.shape, UNITS, 10, identity, vec![0; UNITS]);
    let exact = assemble(
        shape,
        vec![Op::Clamp(Clamp {
            sum,
            shift: 11,
            bits: 7,
        })],
        last,
        vec![first, second],
    );
    let plan = Plan {
        approximate: true,
        ..exact.plan().clone()
    };
    let rough = Model::new(plan, exact.weights().clone()).unwrap();
    let images = images(&mut rng, &exact);
    let run = |model, protocol| {
        let mut client = connect(&service(model, protocol, Reveal::Scores, false));
        (classify(&mut client, &images), traffic(&client))
    };

    for protocol in PROTOCOLS {
        let (expected, exact_bytes) = run(&exact, protocol);
        let (answers, bytes) = run(&rough, protocol);
        assert!(bytes < exact_bytes);
        for (answer, expected) in answers.into_iter().zip(expected) {
            let mut scores = answer
                .scores
                .unwrap()
                .into_iter()
                .zip(expected.scores.unwrap());
            assert!(scores.all(|(score, expected)| (score - expected).abs() <= 1.0));
        }
    }
}

/// Large enough for a narrow maximum, a ring above the least degree and the silent extension.
#[test]
fn on_a_large_image() {
    let mut rng = StdRng::seed_from_u64(1);
    let shape = Shape::new(1, 300, 301);
    let term = Term {
        input: 0,
        channels: 0..1,
        pool: None,
        window: Window::dense(2, 2),
        groups: 1,
        outputs: 0..1,
        is_look_up: false,
    };
    let sum = Sum {
        shape: Shape::new(1, 299, 300),
        terms: vec![term],
        bits: 14,
        norm_bits: 3,
        public_terms: Vec::new(),
        products: Vec::new(),
    };
    let first = Coefficients {
        kernels: vec![vec![3, -4, 2, 1]],
        bias: vec![5; sum.shape.size()],
        zeros: Vec::new(),
    };
    let max = Max {
        input: 1,
        along: Dimension::Rows,
        axis: Axis {
            size: 3,
            stride: 9,
            dilation: 1,
            padding: 1,
        },
        length: 34,
    };
    let pooled = max.shape(sum.shape);
    let (last, second) = dense(
        2,
        pooled,
        2,
        22,
        (0..2 * pooled.size())
            .map(|_| rng.random_range(-3..=3))
            .collect(),
        vec![0; 2],
    );
    let ops = vec![
        Op::Clamp(Clamp {
            sum,
            shift: 4,
            bits: 6,
        }),
        Op::Max(max),
    ];
    let model = assemble(
        shape,
        ops,
        last,
        vec![Parameters::Sum(first), Parameters::None, second],
    );
    let images = images(&mut rng, &model);
    let mut client = connect(&service(&model, Protocol::Layered, Reveal::Scores, false));
    for batch in [&images[..1], &images[1..]] {
        assert_eq!(
            classify(&mut client, batch),
            reference(&model, batch, Reveal::Scores)
        );
    }
}

#[track_caller]
pub fn costs_what_is_counted(model: &Model, protocol: Protocol, sample: Vec<u8>) {
    let service = service(model, protocol, Reveal::Label, false);
    let mut client = connect(&service);
    let samples = [sample];
    classify(&mut client, &samples);
    let mut query = || {
        let before = traffic(&client);
        classify(&mut client, &samples);
        traffic(&client) - before
    };
    let counted = service.offer().cost().bytes as f64;
    let measured = [query(), query(), query()].map(|bytes| bytes as f64);
    let least = measured.into_iter().fold(f64::MAX, f64::min);
    let mean = measured.into_iter().sum::<f64>() / 3.0;
    // Each direction makes transfers 128 at a time, and 128 more for its check.
    let slack = 0.02 * least + 1300.0;
    // A session may turn to silent transfers only after some queries.
    let is_the_first = (counted - measured[0]).abs() < slack;
    // Those are made in bursts, whose bytes the count spreads over the queries.
    let is_spread = (least - slack..mean.min(1.1 * least) + slack).contains(&counted);
    assert!(
        is_the_first || is_spread,
        "{protocol}: counted {counted}, measured {measured:?}"
    );
}

#[test]
fn the_counted_cost_is_what_crosses_the_channel() {
    for seed in 0..10 {
        let model = random::model(&mut StdRng::seed_from_u64(seed));
        for protocol in PROTOCOLS {
            costs_what_is_counted(&model, protocol, vec![9; model.plan().sample_size()]);
        }
    }
}

#[test]
fn circuits_fetched_ahead_answer_once_each() {
    let mut rng = StdRng::seed_from_u64(3);
    let model = random::model(&mut rng);
    let images = images(&mut rng, &model);
    let mut client = connect(&service(&model, Protocol::Circuit, Reveal::Scores, false));
    while client.fetch_ahead().unwrap() {}
    assert_eq!(client.circuits_ahead(), CIRCUITS_AHEAD);
    let fetched = traffic(&client);
    assert_eq!(
        classify(&mut client, &images[..1]),
        reference(&model, &images[..1], Reveal::Scores)
    );
    assert!(traffic(&client) - fetched < 4000 + 300 * images[0].len());
    assert_eq!(
        classify(&mut client, &images),
        reference(&model, &images, Reveal::Scores)
    );
    assert_eq!(client.circuits_ahead(), 0);
}
