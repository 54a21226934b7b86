//! Rounds among three parties, of which the second draws.

use super::*;
use crate::argument::Constraint;
use crate::cheat::Cheat;

const PARTIES: [&str; 3] = ["north", "south", "west"];

fn round(distribution: Distribution, count: usize) -> Round {
    Round::new("test", &PARTIES, 1, distribution, count).unwrap()
}

fn counts() -> Round {
    round(Distribution::gaussian(10.0).unwrap(), 2)
        .publishing(-5..=300)
        .unwrap()
}

/// A round in which every coin is opened.
struct Flipped<'a> {
    verifiers: [Verifier<'a>; 2],
    commitments: [Option<Coin>; 3],
    openings: [Option<Coin>; 3],
}

fn flip<'a>(round: &'a Round, pledge: &[u8]) -> Flipped<'a> {
    let [(north, first), (west, last)] =
        [0, 2].map(|party| Flipper::commit(round, party, Some(pledge)).unwrap());
    let commitments = [Some(first), None, Some(last)];
    let [(north, first), (west, last)] =
        [north, west].map(|party| party.open(&commitments).unwrap());
    Flipped {
        verifiers: [north, west],
        commitments,
        openings: [Some(first), None, Some(last)],
    }
}

fn blamed<T>(outcome: Result<T, Failure>) -> Option<(String, Fault)> {
    match outcome {
        Err(Failure::Cheated { party, fault }) => Some((party, fault)),
        _ => None,
    }
}

/// What the first party makes of a sampler that has pledged `values`, and then may `change` its mind.
fn verdict(
    round: &Round,
    values: &[i64],
    cheat: Cheat,
    change: fn(&mut Sampler, &Round),
) -> Result<Vec<i64>, Failure> {
    let (mut sampler, pledge) = Sampler::pledge_unchecked(round, values);
    let Flipped {
        verifiers: [north, _],
        commitments,
        openings,
    } = flip(round, &pledge);
    change(&mut sampler, round);
    let draw = sampler.draw_with(&commitments, &openings, cheat.clone())?;
    north.verify_with(
        &openings,
        Some(&draw.proof),
        Cheat {
            claims: None,
            ..cheat
        },
    )
}

/// Refused, and accepted once the `constraint` is taken out.
fn caught(values: &[i64], cheat: Cheat, constraint: Constraint) -> Vec<i64> {
    let refused = verdict(&counts(), values, cheat.clone(), |_, _| {});
    assert_eq!(blamed(refused), Some(("south".into(), Fault::FalseProof)));
    verdict(
        &counts(),
        values,
        Cheat {
            waived: vec![constraint],
            ..cheat
        },
        |_, _| {},
    )
    .unwrap()
}

#[test]
fn every_distribution_is_proved_and_added_to_the_values() {
    let far = [(-(1 << 61), 1.0), (7, 0.0), (1 << 61, 3.0)];
    for (distribution, count) in [
        (Distribution::gaussian(1000.0), 1),
        (Distribution::laplace(2.5), 300),
        (Distribution::uniform(-3..=3), 5000),
        (Distribution::uniform(4..=4), 1),
        (Distribution::table(&far), 20),
    ] {
        let plain = round(distribution.unwrap(), count);
        let values = Vec::from_iter((0..count as i64).map(|index| index * 13 % 70_001));
        for (round, values) in [
            (plain.clone(), &[][..]),
            (plain.publishing(0..=70_000).unwrap(), &values),
        ] {
            let (sampler, pledge) = Sampler::pledge(&round, values).unwrap();
            let flipped = flip(&round, &pledge);
            let draw = sampler
                .draw(&flipped.commitments, &flipped.openings)
                .unwrap();
            assert_eq!(draw.samples.len(), count);
            let sums = Vec::from_iter(
                values
                    .iter()
                    .zip(draw.samples.iter())
                    .map(|(value, sample)| value + sample),
            );
            for verifier in flipped.verifiers {
                assert_eq!(
                    verifier.verify(&flipped.openings, Some(&draw.proof)),
                    Ok(sums.clone())
                );
            }
        }
    }
}

#[test]
fn a_sampler_cannot_pick_its_own_value() {
    let greatest = *counts().distribution().range().end();
    let picked = caught(
        &[0, 7],
        Cheat {
            word: Some(u64::MAX),
            ..Cheat::default()
        },
        Constraint::Rows,
    );
    assert_eq!(picked, [greatest, greatest + 7]);
    caught(
        &[0, 7],
        Cheat {
            claims: Some(|sums| sums[1] += 1),
            ..Cheat::default()
        },
        Constraint::Claims,
    );
}

#[test]
fn a_sampler_cannot_draw_again_once_it_has_seen_the_coin() {
    let again = |sampler: &mut Sampler, round: &Round| sampler.pledge = round.pledge(Some(&[0, 7]));
    let refused = verdict(&counts(), &[0, 7], Cheat::default(), again);
    assert_eq!(blamed(refused), Some(("south".into(), Fault::FalseProof)));
}

#[test]
fn a_value_out_of_its_bounds_is_refused() {
    assert!(matches!(
        Sampler::pledge(&counts(), &[0, 301]),
        Err(Failure::Invalid(_))
    ));
    caught(&[0, 301], Cheat::default(), Constraint::Digits);
}

#[test]
fn a_party_that_copies_or_withholds_its_coin_is_named() {
    let round = counts();
    let west = |fault| Some(("west".to_owned(), fault));
    for (is_copy, fault) in [(true, Fault::FalseOpening), (false, Fault::Withheld)] {
        let (sampler, pledge) = Sampler::pledge(&round, &[0, 7]).unwrap();
        let (north, own) = Flipper::commit(&round, 0, Some(&pledge)).unwrap();
        let commitments = [Some(own), None, Some(own)];
        let (north, own) = north.open(&commitments).unwrap();
        let openings = [Some(own), None, is_copy.then_some(own)];
        assert_eq!(blamed(sampler.draw(&commitments, &openings)), west(fault));
        assert_eq!(blamed(north.verify(&openings, None)), west(fault));
    }
    let (_, pledge) = Sampler::pledge(&round, &[0, 7]).unwrap();
    let (north, own) = Flipper::commit(&round, 0, Some(&pledge)).unwrap();
    assert_eq!(
        blamed(north.open(&[Some(own), None, None])),
        west(Fault::Withheld)
    );
}

#[test]
fn a_proof_that_is_replayed_cut_or_withheld_fails() {
    let round = counts();
    let (sampler, pledge) = Sampler::pledge(&round, &[0, 7]).unwrap();
    let first = flip(&round, &pledge);
    let proof = sampler
        .draw(&first.commitments, &first.openings)
        .unwrap()
        .proof;
    let south = |fault| Some(("south".to_owned(), fault));
    for verifier in first.verifiers {
        assert_eq!(
            blamed(verifier.verify(&first.openings, Some(&proof[..9]))),
            south(Fault::FalseProof)
        );
    }
    let Flipped {
        verifiers: [north, west],
        openings,
        ..
    } = flip(&round, &pledge);
    assert_eq!(
        blamed(north.verify(&openings, Some(&proof))),
        south(Fault::FalseProof)
    );
    assert_eq!(blamed(west.verify(&openings, None)), south(Fault::Withheld));
}

#[test]
fn no_guarantee_is_given_for_terms_that_have_none() {
    for (sensitivity, delta) in [
        (1.0, 0.0),
        (1.0, 1.0),
        (1.0, f64::NAN),
        (f64::INFINITY, 1e-9),
        (-1.0, 1e-9),
    ] {
        assert!(privacy::of_gaussian(5.0, 1, sensitivity, delta).is_err());
    }
}
