//! `layered` on stages that take several round trips, many waves, and silent transfers both ways.

use onn_inference::{Error, Protocol};
use onn_model::{
    Axis, Clamp, Coefficients, Dimension, Max, Model, Op, Parameters, Plan, Reveal, Shape, Sum,
    Table, Term, Window,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::agreement::{assemble, dense};
use crate::harness::{classify, connect, reference, service, traffic};

const SHIFT: u32 = 9;
const BITS: u32 = 6;

/// Each pixel times `weight`, plus `bias`, is clamped and perhaps curved. The logits are the sum of
/// the results, and a random mix of them.
fn model(side: usize, weight: i32, bias: i32, is_curved: bool) -> Model {
    let mut rng = StdRng::seed_from_u64(1);
    let shape = Shape::new(1, side, side);
    let term = Term {
        input: 0,
        channels: 0..1,
        pool: None,
        window: Window::dense(1, 1),
        groups: 1,
        outputs: 0..1,
        is_look_up: false,
    };
    let sum = Sum {
        shape,
        terms: vec![term],
        bits: 21,
        norm_bits: weight.ilog2() + 1,
        public_terms: Vec::new(),
        products: Vec::new(),
    };
    let shift = SHIFT;
    let bits = BITS;
    let mut ops = vec![Op::Clamp(Clamp { sum, shift, bits })];
    let mut stages = vec![Parameters::Sum(Coefficients {
        kernels: vec![vec![weight]],
        bias: vec![bias; shape.size()],
        zeros: Vec::new(),
    })];
    if is_curved {
        ops.push(Op::Table(Table {
            input: 1,
            bits: 8,
            straight_bits: Some(3),
        }));
        let entry = |index: u32| 128 + index / 8 * 9 + index % 8 * (index / 8) - index % 8 * 4;
        stages.push(Parameters::Table(
            (0..=64).map(|index| entry(index.min(63))).collect(),
        ));
    }
    let mix = (0..shape.size()).map(|_| rng.random_range(-3..=3));
    let kernel = std::iter::repeat_n(1, shape.size()).chain(mix).collect();
    let (last, weights) = dense(ops.len(), shape, 2, 29, kernel, vec![0; 2]);
    stages.push(weights);
    assemble(shape, ops, last, stages)
}

fn noise(model: &Model, count: usize) -> Vec<Vec<u8>> {
    let mut rng = StdRng::seed_from_u64(2);
    let mut image = |_| Vec::from_iter((0..model.plan().sample_size()).map(|_| rng.random()));
    (0..count).map(&mut image).collect()
}

#[test]
fn batches_of_any_size_agree_whether_or_not_their_pads_were_drawn_ahead() {
    for (side, is_curved) in [(9, true), (250, false), (200, true)] {
        let model = model(side, 201, -9000, is_curved);
        let service = service(&model, Protocol::Layered, Reveal::Scores, false);
        let images = noise(&model, 12);
        let mut client = connect(&service);
        // Pads wait for a batch of one.
        for (fetches, size, left) in [
            (true, 1, 0),
            (false, 1, 0),
            (true, 12, 1),
            (false, 1, 0),
            (true, 1, 0),
        ] {
            if fetches {
                assert!(client.fetch_ahead().unwrap() && !client.fetch_ahead().unwrap());
            }
            let batch = &images[12 - size..];
            assert_eq!(
                classify(&mut client, batch),
                reference(&model, batch, Reveal::Scores)
            );
            assert_eq!(client.circuits_ahead(), left);
        }
    }
}

/// Sums over nearly their whole range, in pools of `size` by `size` that start `stride` apart.
fn pooled(size: usize, stride: usize) -> Model {
    let model = model(24, 7700, (1 << (SHIFT + BITS)) - (1 << 20), false);
    let mut ops = model.plan().ops.clone();
    let mut stages = model.weights().stages.clone();
    let axis = Axis {
        stride,
        ..Axis::dense(size)
    };
    let length = 24 / stride;
    stages.pop();
    for (input, along) in [(1, Dimension::Rows), (2, Dimension::Columns)] {
        ops.push(Op::Max(Max {
            input,
            along,
            axis,
            length,
        }));
        stages.push(Parameters::None);
    }
    let kernel = (0..2 * length * length)
        .map(|index| index as i32 % 7)
        .collect();
    let (last, weights) = dense(3, Shape::new(1, length, length), 2, 22, kernel, vec![0; 2]);
    stages.push(weights);
    assemble(Shape::new(1, 24, 24), ops, last, stages)
}

#[test]
fn a_pool_comes_before_its_clamp_only_where_that_is_cheaper() {
    for (size, stride, is_pool_first) in [(2, 2, true), (4, 1, false)] {
        let model = pooled(size, stride);
        let service = service(&model, Protocol::Layered, Reveal::Scores, false);
        let stage_bytes = &service.offer().cost().stage_bytes;
        assert_eq!(
            stage_bytes[0] < 24 * 24 * 50,
            is_pool_first,
            "{stage_bytes:?}"
        );
        // Dark pixels with a few that are grey or white, so that many results are not saturated.
        let mut images = noise(&model, 3);
        for pixel in images.iter_mut().flatten() {
            *pixel = [0, 0, 0, 131, 132, 133, 134, 135, 255][usize::from(*pixel / 30)];
        }
        let answers = classify(&mut connect(&service), &images);
        assert_eq!(answers, reference(&model, &images, Reveal::Scores));
    }
}

#[test]
fn a_long_session_of_small_queries_goes_over_to_silent_transfers() {
    let model = model(45, 201, -9000, false);
    let service = service(&model, Protocol::Layered, Reveal::Scores, false);
    let images = noise(&model, 12);
    let mut client = connect(&service);
    let mut bytes = Vec::new();
    for image in images.chunks(1) {
        let before = traffic(&client);
        assert_eq!(
            classify(&mut client, image),
            reference(&model, image, Reveal::Scores)
        );
        bytes.push(traffic(&client) - before);
    }
    assert!(4 * bytes[11] < 3 * bytes[1], "{bytes:?}");
}

#[test]
fn a_large_stage_takes_more_round_trips_for_fewer_bytes() {
    let [small, large] = [120, 400].map(|side| {
        let service = service(
            &model(side, 201, 0, false),
            Protocol::Layered,
            Reveal::Label,
            false,
        );
        let cost = service.offer().cost();
        (
            cost.round_trips,
            cost.stage_bytes[0] as usize / (side * side),
        )
    });
    assert!(
        small.0 == 2 && large.0 > 2 && 3 * large.1 < 2 * small.1,
        "{small:?} {large:?}"
    );
}

#[test]
fn a_flipped_bit_in_a_silent_transfer_is_caught_before_any_activation() {
    let model = model(250, 201, 0, false);
    let service = service(&model, Protocol::Layered, Reveal::Label, false);
    let images = noise(&model, 1);
    let mut honest = connect(&service);
    classify(&mut honest, &images);
    // The server's trees and its response, and its seeds, its first batches and its challenge.
    let mut caught = 0;
    for target in 0.. {
        let mut client = connect(&service);
        let mut index = 0..;
        client.channel_mut().alter = Box::new(move |message| {
            if index.next() == Some(target) {
                for byte in message.iter_mut() {
                    *byte ^= 2;
                }
            }
        });
        match client.classify(&[&images[0]]) {
            Ok(_) => break,
            Err(Error::Transfer(onn_ot::Error::CheckFailed) | Error::Closed(_)) => caught += 1,
            Err(error) => panic!("{error}"),
        }
        assert!(matches!(
            client.classify(&[&images[0]]),
            Err(Error::Aborted)
        ));
    }
    assert!(caught >= 5, "{caught}");
}

/// The first logit, and the bytes that it took, for an image of one `pixel`.
fn total(model: &Model, approximate: bool, pixel: u8) -> (f64, usize) {
    let plan = Plan {
        approximate,
        ..model.plan().clone()
    };
    let model = Model::new(plan, model.weights().clone()).unwrap();
    let mut client = connect(&service(&model, Protocol::Layered, Reveal::Scores, false));
    let answer = classify(&mut client, &[vec![pixel; model.plan().sample_size()]]).remove(0);
    (answer.scores.unwrap()[0], traffic(&client))
}

#[test]
fn approximate_rounding_has_no_bias_and_saves_a_fifth() {
    // The bias holds half a step, as the compiler's does.
    let model = model(80, 100, 1 << (SHIFT - 1), false);
    for pixel in [52, 54, 55] {
        let [(_, exact_bytes), (total, bytes)] =
            [false, true].map(|rough| total(&model, rough, pixel));
        let wanted = f64::from(pixel) * 100.0 / f64::from(1 << SHIFT);
        // Eight standard deviations.
        assert!(
            (total / 6400.0 - wanted).abs() < 0.05,
            "{total} for {wanted}"
        );
        assert!(5 * bytes < 4 * exact_bytes);
    }
}

#[test]
fn approximate_rounding_does_not_wrap_at_either_end_of_a_sum() {
    let end = 1 << 20;
    let full = 1 << (SHIFT + BITS);
    assert_eq!(
        total(&model(20, 1, end - 256, false), true, 255).0,
        400.0 * 64.0
    );
    assert_eq!(total(&model(20, 1, full - end, false), true, 0).0, 0.0);
}
