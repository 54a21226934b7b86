use std::collections::HashSet;

use onn_model::{Clamp, Model, Op, Parameters, Reveal, Shape, Term, limits, random};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::ring::{GREATEST_DEGREE, LEAST_DEGREE};
use super::*;
use crate::{Offer, offer, wire};

fn convolution(rng: &mut StdRng, side: usize, largest: i32, change: i32) -> Model {
    let model = random::convolution(rng, Shape::new(3, side, side), 5, 8, largest);
    let mut weights = model.weights().clone();
    if let Parameters::Sum(sum) = &mut weights.stages[0] {
        sum.kernels[0][0] += change;
    }
    Model::new(model.plan().clone(), weights).unwrap()
}

fn sums(model: &Model) -> Vec<(usize, Sum)> {
    let sums = model.plan().sums();
    sums.map(|(index, sum)| (index, sum.clone())).collect()
}

fn chosen(model: &Model) -> Stages {
    Stages::new(
        &sums(model),
        &model.plan().tensors(),
        Allowance::new(0, false),
    )
    .unwrap()
}

fn with_slot(model: &Model, slot: usize) -> Option<Stages> {
    let tensors = model.plan().tensors();
    let stage = |(index, sum): &(usize, Sum)| Stage::new(*index, sum, &tensors, slot);
    let stages = sums(model).iter().map(stage).collect::<Option<_>>()?;
    Stages::of(stages).ok()
}

/// Random inputs of a stage: its result, and each party's shares of each term's input.
fn shared_inputs(rng: &mut StdRng, model: &Model, stage: &Stage) -> (Vec<i32>, [Vec<Vec<u32>>; 2]) {
    let tensors = model.plan().tensors();
    let values: Vec<Vec<u32>> = tensors
        .iter()
        .map(|tensor| {
            (0..tensor.shape.size())
                .map(|_| rng.random_range(0..=tensor.largest))
                .collect()
        })
        .collect();
    let mut own = Vec::new();
    let mut other = Vec::new();
    for term in &stage.sum.terms {
        let source = term.source(tensors[term.input].shape, &values[term.input]);
        let mask: Vec<u32> = source.iter().map(|_| rng.random()).collect();
        other.push(
            source
                .iter()
                .zip(&mask)
                .map(|(value, mask)| value.wrapping_sub(*mask))
                .collect(),
        );
        own.push(mask);
    }
    let weights = model.weights().stages[stage.index].coefficients().unwrap();
    (weights.apply(&stage.sum, &tensors, &values), [own, other])
}

fn assert_exact(rng: &mut StdRng, model: &Model, stages: &Stages) {
    let (server, setup, hint) = Server::new(model, stages);
    let client = Client::new(stages, &setup, hint).unwrap();
    for stage in &stages.stages {
        let (expected, [own, other]) = shared_inputs(rng, model, stage);
        let (upload, secret) = client.upload(stages, stage.index, &own);
        assert_eq!(upload.len(), stages.upload_length(stage.index));
        let shares = client
            .share(stages, stage.index, &secret)
            .into_iter()
            .zip(server.share(stages, model, stage.index, &other, &upload));
        let unused = 31 - stage.sum.bits;
        let sums = shares
            .map(|(client, server)| (client.wrapping_add(server) << unused) as i32 >> unused >> 1);
        assert!(
            sums.eq(expected),
            "{:?} in slots of {}",
            stage.sum,
            stage.layout.slot
        );
        // The noise counts each weight of an output on a coefficient of its own.
        let taps = stage
            .layout
            .taps(|polynomial, place| polynomial * stage.degree + place)
            .concat();
        assert_eq!(taps.iter().collect::<HashSet<_>>().len(), taps.len());
    }
}

#[test]
fn shares_add_up_to_the_sum_for_every_geometry_packing_and_tiling() {
    for seed in 0..200 {
        let mut rng = StdRng::seed_from_u64(seed);
        let model = random::model(&mut rng);
        let slot = 8 << (seed % 12);
        let stages = with_slot(&model, slot).unwrap_or_else(|| chosen(&model));
        assert_exact(&mut rng, &model, &stages);
    }
}

#[test]
fn large_planes_large_windows_and_many_channels_are_exact() {
    let mut rng = StdRng::seed_from_u64(1);
    for (input, window, channels, largest) in [
        (Shape::new(1, 170, 150), 3, 1, 100),
        (Shape::new(1, 70, 60), 50, 4, 20),
        (Shape::new(1, 150, 150), 150, 3, 10),
        (Shape::new(3, 9, 9), 9, 333, 1000),
        (Shape::new(1, 4, 4), 2, 70, 30_000),
    ] {
        let model = random::convolution(&mut rng, input, window, channels, largest);
        assert_exact(&mut rng, &model, &chosen(&model));
        for stages in [256, LEAST_DEGREE].map(|slot| with_slot(&model, slot)) {
            assert_exact(&mut rng, &model, &stages.unwrap());
        }
    }
}

#[test]
fn measured_noise_is_within_the_bound_and_not_far_below() {
    let mut rng = StdRng::seed_from_u64(1);
    for (side, largest, slot) in [
        (32, 7, 2048),
        (32, 127, 2048),
        (60, 4000, 4096),
        (16, 4000, 256),
    ] {
        let model = convolution(&mut rng, side, largest, 0);
        let stages = with_slot(&model, slot).unwrap();
        let stage = &stages.stages[0];
        let (server, setup, hint) = Server::new(&model, &stages);
        let client = Client::new(&stages, &setup, hint).unwrap();
        let (sums, [own, other]) = shared_inputs(&mut rng, &model, stage);
        let (upload, secret) = client.upload(&stages, 0, &own);
        let shares = client
            .tile_share(&stages, 0, 0, &secret)
            .into_iter()
            .zip(server.tile_share(&stages, &model, 0, 0, &other, &upload));
        let bias = &model.weights().stages[0].coefficients().unwrap().bias;
        let unused = 64 - stage.modulus_bits();
        let noise = shares
            .zip(sums)
            .zip(bias)
            .map(|(((client, server), sum), bias)| {
                let scaled = ((sum - bias) as u64) << stage.precision.scale_bits;
                ((client.wrapping_add(server).wrapping_sub(scaled) << unused) as i64 >> unused)
                    .abs()
            });
        let worst = noise.max().unwrap() as f64;
        let bound = stage::noise(&stage.sum, slot).bound(stage.precision);
        assert!(bound < f64::from(stage.precision.scale_bits - 2).exp2());
        assert!(
            bound / 16.0 < worst && worst < bound / 1.5,
            "{worst} against {bound}"
        );
    }
}

#[test]
fn every_valid_sum_fits_every_ring_and_keeps_the_hint_narrow() {
    let mut sum = sums(&convolution(&mut StdRng::seed_from_u64(1), 5, 1, 0))
        .remove(0)
        .1;
    for bits in 2..=limits::SUM_BITS {
        for norm_bits in 0..=limits::NOISE_BITS - bits {
            (sum.bits, sum.norm_bits) = (bits, norm_bits);
            assert!(fits(&sum));
            for slot in (64usize.ilog2()..=GREATEST_DEGREE.ilog2()).map(|bits| 1 << bits) {
                let precision = stage::noise(&sum, slot).precision(1000).unwrap();
                assert!(bits + precision.scale_bits <= ring::MODULUS_BITS);
                // The estimate of what a cheating client is left with rests on these two.
                if slot <= LEAST_DEGREE {
                    assert!(bits + precision.scale_bits - precision.hint_rounding <= 43);
                    assert!(precision.hint_rounding >= ring::secret_bits(LEAST_DEGREE));
                }
            }
        }
    }
}

#[test]
fn a_wide_dense_layer_is_packed_only_as_far_as_its_hint_needs() {
    let model = random::convolution(
        &mut StdRng::seed_from_u64(1),
        Shape::new(1, 32, 32),
        32,
        2048,
        100,
    );
    let stages = |other_bytes| {
        Stages::new(
            &sums(&model),
            &model.plan().tensors(),
            Allowance::new(other_bytes, false),
        )
        .unwrap()
    };
    for other_bytes in [0, 1_000_000, 100_000_000] {
        let stages = stages(other_bytes);
        let query = other_bytes as usize + stages.upload_length(0);
        assert!(stages.hint_length() <= (5 * query).max(3_000_000));
    }
    assert!(stages(100_000_000).upload_length(0) < stages(0).upload_length(0));
}

#[test]
fn a_hint_of_very_many_channels_is_packed_until_a_client_can_hold_it() {
    let mut rng = StdRng::seed_from_u64(1);
    let model = random::convolution(&mut rng, Shape::new(3, 14, 14), 14, 8, 100);
    let mut plan = model.plan().clone();
    let mut inputs = 3;
    for (stage, outputs) in [[3072, 768]; 40].concat().into_iter().enumerate() {
        let terms = vec![Term::dense(stage, 0..inputs, outputs)];
        let sum = Sum {
            bits: 24,
            norm_bits: 11,
            ..Sum::new(Shape::new(outputs, 14, 14), terms)
        };
        plan.ops.push(Op::Clamp(Clamp {
            sum,
            shift: 10,
            bits: 8,
        }));
        inputs = outputs;
    }
    plan.output.sum.terms[0].input = plan.ops.len();
    let setup = offer::Setup::Layered(Setup {
        public_seed: [0; 32],
        hint_digest: [0; 32],
    });
    let offer = Offer::from_bytes(&Offer::encode(plan, Reveal::Label, None, setup)).unwrap();
    let cost = offer.cost();
    assert!((500_000_000..=1_000_000_000).contains(&cost.hint_bytes));
    assert!(cost.client_memory < cost.hint_bytes + 200_000_000);
}

#[test]
fn the_hint_repeats_and_any_change_of_a_weight_or_parameter_changes_all_of_it() {
    let hint = |change, more_bits, slot| {
        let model = convolution(&mut StdRng::seed_from_u64(2), 12, 100, change);
        let mut sum = sums(&model).remove(0).1;
        sum.bits += more_bits;
        let stage = Stage::new(0, &sum, &model.plan().tensors(), slot).unwrap();
        let bits = stage.hint_bits();
        let (_, setup, hint) = Server::new(&model, &Stages::of(vec![stage]).unwrap());
        let words = wire::unpack_many(&hint[HINT_HEADER.len()..], bits, 4 * LEAST_DEGREE);
        (setup.public_seed, words)
    };
    let before = hint(0, 0, 2048);
    assert!(before == hint(0, 0, 2048));
    for after in [hint(1, 0, 2048), hint(0, 1, 2048), hint(0, 0, 1024)] {
        assert!(before.0 != after.0);
        // Reused secrets would leave the other channels equal, or within an error of each other.
        let pairs = before.1.iter().zip(&after.1);
        assert!(
            pairs
                .filter(|(before, after)| before.abs_diff(**after) < 64)
                .count()
                < 2
        );
    }
}

/// If these change, raise `HINT_VERSION`: another hint under the same secrets gives the weights away.
#[test]
fn a_model_gives_the_hints_that_this_version_has_always_given() {
    let model = convolution(&mut StdRng::seed_from_u64(4), 60, 100, 0);
    let digests = [256, 2048, 4096].map(|slot| {
        let (_, setup, _) = Server::new(&model, &with_slot(&model, slot).unwrap());
        blake3::Hash::from(setup.hint_digest).to_hex()[..16].to_owned()
    });
    assert_eq!(
        (HINT_VERSION, digests),
        (
            2,
            ["b361ffc6c633c8ed", "20300bcd71e22bce", "5ae25011bf46e033"].map(String::from)
        )
    );
}

#[test]
fn no_two_tiles_or_polynomials_of_an_upload_share_a_mask() {
    let model = convolution(&mut StdRng::seed_from_u64(3), 60, 100, 0);
    let stages = with_slot(&model, LEAST_DEGREE).unwrap();
    let stage = &stages.stages[0];
    assert!(stage.layout.tiles() > 1 && stage.layout.polynomials > 1);
    let (_, setup, hint) = Server::new(&model, &stages);
    let client = Client::new(&stages, &setup, hint).unwrap();
    let (upload, _) = client.upload(&stages, 0, &[vec![0; 3 * 60 * 60]]);
    // Under one mask, zeros would differ only by their errors, which rounding mostly removes.
    let words: Vec<u64> = upload
        .chunks(stage.tile_length())
        .flat_map(|tile| {
            wire::unpack_many(
                &tile[stage.first_length()..],
                stage.input_bits(),
                stage.layout.used,
            )
        })
        .collect();
    assert!(words.iter().collect::<HashSet<_>>().len() > words.len() - 10);
}
