use std::collections::HashSet;

use onn_model::random;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::layered::linear::Stages;
use crate::layered::linear::ring::{Small, Wide};
use crate::layered::linear::sample::{ERROR_FLIPS, public_polynomial};
use crate::wire;

fn sizes([groups, rows, columns, depth]: [usize; 4]) -> Sizes {
    Sizes {
        groups,
        rows,
        columns,
        depth,
    }
}

fn parties(rng: &mut StdRng, term: &CrossTerm) -> (Client, Server) {
    let mut stages = Stages::default();
    stages.admit(term, 1).unwrap();
    let (server, setup, hint) = Server::new(&random::model(rng), &stages);
    (Client::new(&stages, &setup, hint).unwrap(), server)
}

#[test]
fn the_noise_of_the_largest_limbs_is_within_the_bound_and_not_far_below() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut limb_counts = HashSet::new();
    for (sides, bits) in [
        ([1, 64, 64, 16], 18),
        ([2, 40, 197, 64], 24),
        ([4, 32, 32, 768], 31),
        ([200, 1, 1, 768], 30),
    ] {
        let sizes = sizes(sides);
        let term = CrossTerm::cheapest(sizes, bits).unwrap();
        limb_counts.insert(term.limbs.len());
        let (client, server) = parties(&mut rng, &term);
        let halves: u32 = term.limbs.iter().map(|limb| 1 << (limb.end - 1)).sum();
        let [left, right] = sizes.factors();
        let left = vec![halves.wrapping_neg(); left];
        let right = Vec::from_iter((0..right).map(|_| rng.random::<u32>()));
        let noise = noise(&term.stage.sum, sizes, &term.limbs, term.stage.layout.slot).unwrap();
        let row = term
            .weights(&left[..sizes.depth])
            .into_iter()
            .map(f64::from);
        assert_eq!(
            row.map(|weight| weight * weight).sum::<f64>(),
            noise.squared_norm
        );

        let (upload, secret) = term.upload(&client, &right);
        let (hint, other) = term.answer(&server, &left, &upload);
        let own = term.share(hint.into(), &secret);
        let [left, right] =
            [left, right].map(|factor| Vec::from_iter(factor.into_iter().map(std::num::Wrapping)));
        let shares = own
            .into_iter()
            .zip(other)
            .zip(sizes.multiply(&left, &right));
        let errors = shares.map(|((own, other), result)| {
            let scaled = u64::from(result.0) << (64 - bits);
            (own.wrapping_add(other).wrapping_sub(scaled) as i64
                >> (64 - term.stage.modulus_bits()))
            .abs()
        });
        let worst = errors.max().unwrap() as f64;
        let bound = noise.bound(term.stage.precision);
        assert!(bound < power_of_two(term.stage.precision.scale_bits) / 8.0);
        assert!(
            bound / 16.0 < worst && worst < bound / 1.5,
            "{worst} against {bound}"
        );
    }
    assert!(limb_counts.len() >= 3);
}

/// A tile, a sample and a query each make their hints by a call of their own, as these do.
#[test]
fn no_two_polynomials_of_any_hints_share_a_secret_or_an_error() {
    let mut secrets = HashSet::new();
    let mut errors = HashSet::new();
    let mut polynomials = 0;
    let sizes = sizes([3, 70, 20, 9]);
    for sizes in [sizes, sizes.flipped(), sizes] {
        let mut term = CrossTerm::cheapest(sizes, 20).unwrap();
        // With no weights and no rounding, a polynomial is `v·a_0 + e`.
        term.stage.precision.hint_rounding = 0;
        let kernels = [term.weights(&vec![0; sizes.factors()[0]])];
        let (_, server) = parties(&mut StdRng::seed_from_u64(1), &term);
        let first = Wide::new(&public_polynomial(&server.public_seed, LEAST_DEGREE, 0));
        let bits = term.stage.hint_bits();
        for (hint, own) in [(); 2].map(|()| term.hint(&server, &kernels)) {
            let samples = hint.chunks(term.stage.hint_polynomial_length());
            for (sample, secret) in samples.zip(own.secrets.chunks(LEAST_DEGREE)) {
                let pairs = wire::unpack(sample, bits).zip(first.times(&Small::new(secret)));
                let signed = |error: u64| (error << (64 - bits)) as i64 >> (64 - bits);
                let error =
                    Vec::from_iter(pairs.map(|(sent, mask)| signed(sent.wrapping_sub(mask))));
                assert!(error.iter().all(|error| error.abs() <= ERROR_FLIPS.into()));
                secrets.insert(secret.to_vec());
                errors.insert(error);
                polynomials += 1;
            }
        }
    }
    assert!(polynomials > 12);
    assert_eq!((secrets.len(), errors.len()), (polynomials, polynomials));
}
