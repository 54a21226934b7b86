use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::function::Side;
use super::*;
use crate::simd;

/// Runs `activation` on fresh shares of `values`, and adds up the shares of the results.
fn run(activation: &Activation, values: &[i64], table: &[u32], rng: &mut StdRng) -> Vec<i64> {
    let client: Vec<u32> = values.iter().map(|_| rng.random()).collect();
    let server: Vec<u32> = values
        .iter()
        .zip(&client)
        .map(|(&value, &share)| (value as u32).wrapping_sub(share))
        .collect();
    let delta = Block::random(rng).with_colour(1);
    let keys: Vec<Block> = (0..values.len() * activation.transfers())
        .map(|_| Block::random(rng).with_colour(0))
        .collect();
    let chosen: Vec<Block> = keys
        .iter()
        .map(|&key| key ^ delta.times(rng.random()))
        .collect();

    let (rows, pending) = activation
        .garble(
            &server,
            &keys,
            delta,
            table,
            &activation.choose(&client, &chosen),
        )
        .unwrap();
    let (results, corrections) = activation.evaluate(&client, &chosen, &rows).unwrap();
    assert_eq!(
        (results.clone(), corrections.clone()),
        simd::portable(|| activation.evaluate(&client, &chosen, &rows)).unwrap()
    );
    let totals = pending
        .settle(&corrections)
        .unwrap()
        .into_iter()
        .zip(results);
    totals
        .map(|(server, client)| {
            i64::from(server.wrapping_add(client)) % (1 << activation.count.ring)
        })
        .collect()
}

#[test]
fn clamps_are_exact_up_to_both_ends_of_their_range() {
    let mut rng = StdRng::seed_from_u64(1);
    let random: Vec<_> = (0..60)
        .map(|_| {
            (
                rng.random_range(1..12),
                rng.random_range(1..12),
                rng.random_range(2..10),
            )
        })
        .collect();
    for (low, value, top) in [(1, 1, 2), (29, 1, 2), (1, 1, 30), (1, 14, 17), (12, 8, 7)]
        .into_iter()
        .chain(random)
    {
        let (ring, end, full) = (
            rng.random_range(1..32),
            1i64 << (low + value + top - 1),
            1i64 << (low + value),
        );
        let edges = [
            full - end,
            end - 1,
            -1,
            0,
            (1 << low) - 1,
            1 << low,
            full - 1,
            full,
            (full + (1 << low)).min(end - 1),
        ];
        let mut values = edges.repeat(12);
        values.extend(
            (0..41).flat_map(|_| [rng.random_range(full - end..end), rng.random_range(0..full)]),
        );
        let expected: Vec<i64> = values
            .iter()
            .map(|y| (y >> low).clamp(0, 1 << value) % (1 << ring))
            .collect();
        assert_eq!(
            run(
                &Activation::clamp(low, value, top, ring),
                &values,
                &[],
                &mut rng
            ),
            expected,
            "{low} {value} {top}"
        );
    }
}

#[test]
fn relu_and_tables_are_exact_on_every_value() {
    let mut rng = StdRng::seed_from_u64(2);
    for (bits, ring) in [(1, 2), (2, 31), (5, 6), (7, 22), (9, 4)] {
        let values: Vec<i64> = (-(1 << bits)..1 << bits).collect();
        let expected: Vec<i64> = values.iter().map(|&y| y.max(0) % (1 << ring)).collect();
        assert_eq!(
            run(&Activation::relu(bits, ring), &values, &[], &mut rng),
            expected
        );

        let table: Vec<u32> = (0..1 << bits)
            .map(|_| rng.random_range(0..1 << ring))
            .collect();
        let expected: Vec<i64> = table.iter().map(|&entry| entry.into()).collect();
        assert_eq!(
            run(
                &Activation::table(bits, ring),
                &values[1 << bits..],
                &table,
                &mut rng
            ),
            expected
        );
    }
}

#[test]
fn activations_cost_tens_of_bytes() {
    let costs = [(7, 6, 5, 17), (10, 8, 6, 23), (12, 8, 7, 26)].map(|(low, value, top, ring)| {
        let clamp = Activation::clamp(low, value, top, ring);
        (clamp.bytes(), clamp.transfers())
    });
    assert_eq!(costs, [(41, 22), (65, 28), (82, 31)]);
}

#[test]
fn messages_of_the_wrong_length_are_refused() {
    let relu = Activation::relu(3, 8);
    let keys = vec![Block::ZERO; relu.transfers()];
    let chosen = relu.choose(&[0], &keys);
    assert!(
        relu.garble(&[0], &keys, Block::ONE, &[], &chosen[1..])
            .is_err()
    );
    let (rows, pending) = relu.garble(&[0], &keys, Block::ONE, &[], &chosen).unwrap();
    assert!(relu.evaluate(&[0], &keys, &rows[1..]).is_err());
    assert!(pending.settle(&[]).is_err());
}

/// With ideal pads, the client's view of a chain is its own pads, the rows and the first label.
/// Over all masks and all the pads that it lacks, each view comes up equally often, whatever the shares.
#[test]
fn the_clients_view_of_a_chain_is_uniform() {
    for automaton in [
        Automaton::in_digits(&[1, 1, 1], 3),
        Automaton::in_digits(&[2, 1], 3),
        Automaton::in_digits(&[1, 1], 0),
    ] {
        let transfers = automaton.levels[0].first + automaton.levels[0].size;
        let mask_bits: u32 = 1 + automaton
            .levels
            .iter()
            .map(|level| level.width)
            .sum::<u32>();
        let mut pad_bits = vec![0; transfers as usize];
        for level in &automaton.levels {
            let bits = level.length << level.width << (level.size - 1);
            pad_bits[level.first as usize..][..level.size as usize].fill(bits);
        }
        let unknowns = 1u32 << (mask_bits + pad_bits.iter().sum::<u32>());
        for (client, server) in [(0, 0), (1, 3), (2, 2), (7, 1), (5, 6)] {
            let mut views: HashMap<u32, u32> = HashMap::new();
            for first in (0..unknowns).step_by(LANES) {
                let mut unknown = BitReader::EMPTY;
                let mut draw = |count| unknown.take(count, || Words::collect(first..));
                let own = Words::splat(0x5a5a_5a5a);
                let sides = pad_bits.iter().zip(0..).map(|(&count, place)| {
                    if client >> place & 1 == 0 {
                        [own, draw(count)]
                    } else {
                        [draw(count), own]
                    }
                });
                let (mut pads, masks, mut bytes) =
                    (Pads::ideal(sides.collect()), draw(mask_bits), Vec::new());
                let mut side = Garbler {
                    pads: &mut pads,
                    rows: BitWriter::new(&mut bytes, LANES),
                    random: || masks,
                    masks: BitReader::EMPTY,
                    ring: 1,
                    table: &[],
                    next_late: 0,
                    late_gains: &mut Vec::new(),
                };
                side.chain(&automaton, Words::splat(server));
                side.rows.finish();
                words::read_word(&mut &bytes[..], LANES)
                    .0
                    .into_iter()
                    .for_each(|view| *views.entry(view).or_default() += 1);
            }
            assert_eq!(views.len(), 1 << automaton.bits());
            assert!(
                views
                    .values()
                    .all(|&count| count == unknowns >> automaton.bits())
            );
        }
    }
}
