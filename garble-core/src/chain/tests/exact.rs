//! Every way to build each function gives its definition, through real hashes of correlated keys.

use std::sync::Arc;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::chain::*;
use crate::{Block, Hash, simd};

fn tiles(activation: &Arc<Activation>, operands: &[&[i64]], rng: &mut StdRng) -> Both<Tile> {
    let lanes = operands[0].len().next_multiple_of(LANE_STEP);
    let mut shares = Both([(); 2].map(|()| vec![Vec::new(); operands.len()]));
    for (index, values) in operands.iter().enumerate() {
        for &value in *values {
            // Shares at the ends of their ring are where wrapping goes wrong.
            let share = [rng.random(), 0, u32::MAX, 1 << rng.random_range(0..32)]
                [rng.random_range(0..16usize).saturating_sub(12)];
            shares[Side::Client][index].push(share);
            shares[Side::Server][index].push((value as u32).wrapping_sub(share));
        }
    }
    let mut tiles = Both::from_fn(|side| {
        let operands: Vec<&[u32]> = shares[side].iter().map(Vec::as_slice).collect();
        Tile::new(activation.clone(), side, &operands)
    });
    for receiver in Side::BOTH {
        let hash = Block::random(rng);
        let delta = Block::random(rng).with_colour(1);
        let seed = rng.random();
        for side in Side::BOTH {
            let mut rng = StdRng::seed_from_u64(seed);
            let keys = Keys {
                hash: Hash::new(hash),
                spent: 77,
                delta: (side != receiver).then_some(delta),
                draw: |keys: &mut [Block]| {
                    keys.fill_with(|| {
                        let zero = Block::random(&mut rng);
                        let choice = rng.random::<u64>();
                        zero.with_colour(0) ^ delta.times(choice & u64::from(side == receiver))
                    })
                },
            };
            tiles[side].give(Pads::draw(activation, receiver, lanes, keys));
        }
    }
    tiles
}

/// Every message, and the sums of the shares of the results.
fn run(
    activation: &Arc<Activation>,
    operands: &[&[i64]],
    table: &[u32],
) -> (Vec<Vec<u8>>, Vec<u32>) {
    let mut tiles = tiles(activation, operands, &mut StdRng::seed_from_u64(9));
    let mut messages = vec![Vec::new()];
    for side in Side::BOTH.repeat(activation.round_trips() + 1) {
        let table = if side == Side::Server { table } else { &[] };
        messages.push(
            tiles[side]
                .take_turn(&messages[messages.len() - 1], table)
                .unwrap(),
        );
    }
    assert!(messages[messages.len() - 1].is_empty());
    let [client, server] = tiles.0.map(Tile::finish);
    let sums = client.iter().zip(server).map(|(a, b)| a.wrapping_add(b));
    (messages, sums.collect())
}

#[track_caller]
fn check(function: Function, ring: usize, operands: &[&[i64]], table: &[u32], expected: &[i64]) {
    for pieces in function.pieces().take(5) {
        let activation = Arc::new(Activation::new(function, pieces));
        let (messages, sums) = run(&activation, operands, table);
        let reduce = |value: i64| value.rem_euclid(1 << ring);
        let wrong = sums
            .iter()
            .zip(expected)
            .position(|(&a, &b)| reduce(a.into()) != reduce(b));
        assert_eq!(wrong, None, "{function:?} in {pieces} pieces");
        if pieces == 2 {
            assert!(messages == simd::portable(|| run(&activation, operands, table)).0);
        }
    }
}

fn check_clamp(clamp: Clamp, values: &[i64]) {
    let largest = (1 << clamp.value) - i64::from(clamp.is_exclusive);
    let expected = Vec::from_iter(values.iter().map(|y| (y >> clamp.low).clamp(0, largest)));
    check(
        Function::Clamp(clamp),
        clamp.ring,
        &[values],
        &[],
        &expected,
    );
}

#[test]
fn small_clamps_are_exact_on_every_value() {
    for (low, value, top) in [(0, 1, 2), (1, 1, 2), (2, 2, 3), (0, 3, 4), (3, 1, 3)] {
        let end = 1i64 << (low + value + top - 1);
        let values = Vec::from_iter(((1 << (low + value)) - end..end).cycle().take(LANES));
        for (ring, is_exclusive) in [
            (1, false),
            (value, true),
            (value + 1, false),
            (9, true),
            (9, false),
        ] {
            let clamp = Clamp {
                low,
                value,
                top,
                is_exclusive,
                ring,
            };
            check_clamp(clamp, &values);
        }
    }
}

#[test]
fn clamps_are_exact_up_to_both_ends_of_their_range() {
    let mut rng = StdRng::seed_from_u64(1);
    let random: Vec<_> = (0..60)
        .map(|_| [0..12, 1..12, 2..10].map(|range| rng.random_range(range)))
        .collect();
    let extremes = [[29, 1, 2], [1, 1, 30], [1, 14, 17], [12, 8, 7]];
    for [low, value, top] in extremes.into_iter().chain(random) {
        let end = 1i64 << (low + value + top - 1);
        let full = 1i64 << (low + value);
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
        let mut values = edges.repeat(20);
        for _ in 0..41 {
            values.extend([rng.random_range(full - end..end), rng.random_range(0..full)]);
        }
        let clamp = Clamp {
            low,
            value,
            top,
            is_exclusive: rng.random(),
            ring: rng.random_range(1..=32),
        };
        check_clamp(clamp, &values);
    }
}

#[test]
fn maxima_are_exact() {
    let mut rng = StdRng::seed_from_u64(2);
    for (value, operand_ring, ring) in
        [(1, 2, 2), (2, 3, 31), (5, 22, 22), (9, 10, 4), (15, 16, 25)]
    {
        let largest = (1i64 << value) - 1;
        let mut draw = |_| [0, largest, rng.random_range(0..=largest)][rng.random_range(0..3usize)];
        let [first, second] = [(); 2].map(|()| Vec::from_iter((0..1000).map(&mut draw)));
        let expected = Vec::from_iter(first.iter().zip(&second).map(|(&x, &y)| x.max(y)));
        let max = Max {
            value,
            operand_ring,
            ring,
        };
        check(Function::Max(max), ring, &[&first, &second], &[], &expected);
    }
}

#[test]
fn tables_are_exact_on_every_index() {
    let mut rng = StdRng::seed_from_u64(3);
    for (index, straight, value, ring) in [
        (1, 0, 1, 2),
        (2, 0, 3, 31),
        (9, 0, 4, 4),
        (8, 4, 10, 24),
        (3, 3, 5, 6),
        (6, 1, 7, 2),
        (7, 5, 2, 20),
    ] {
        let run = 1i64 << straight;
        let largest = 1i64 << value;
        let mut entries = Vec::new();
        while entries.len() < 1 << index {
            let [first, last] =
                [(); 2].map(|()| rng.random_range(-1..=largest + 1).clamp(0, largest));
            entries.extend((0..run).map(|step| first + (last - first) / (run - 1).max(1) * step));
        }
        let indices = Vec::from_iter((0..1i64 << index).cycle().take(LANES));
        let expected = Vec::from_iter(indices.iter().map(|&index| entries[index as usize]));
        let entries = Vec::from_iter(entries.iter().map(|&entry| entry as u32));
        let table = Table {
            index,
            straight,
            value,
            ring,
        };
        check(
            Function::Table(table),
            ring,
            &[&indices],
            &entries,
            &expected,
        );
    }
}

#[test]
fn more_round_trips_buy_fewer_bytes() {
    let costs = |function: Function| {
        let cost = |pieces| {
            let activation = Activation::new(function, pieces);
            let bits: usize = Side::BOTH
                .map(|side| activation.bits_sent(side))
                .iter()
                .sum();
            (activation.round_trips(), bits.div_ceil(8))
        };
        Vec::from_iter(function.pieces().take(4).map(cost))
    };
    let clamp = Clamp {
        low: 10,
        value: 8,
        top: 6,
        is_exclusive: false,
        ring: 23,
    };
    let curve = Table {
        index: 8,
        straight: 4,
        value: 10,
        ring: 23,
    };
    assert_eq!(
        costs(Function::Clamp(clamp)),
        [(1, 58), (2, 29), (3, 24), (4, 22)]
    );
    assert_eq!(costs(Function::Table(curve)), [(2, 105), (3, 53)]);
}

#[test]
fn a_message_of_the_wrong_length_is_refused() {
    let max = Max {
        value: 3,
        operand_ring: 4,
        ring: 4,
    };
    let activation = Arc::new(Activation::new(Function::Max(max), 1));
    let mut tiles = tiles(&activation, &[&[1], &[2]], &mut StdRng::seed_from_u64(4));
    let mut message = Vec::new();
    for side in Side::BOTH.repeat(2) {
        assert!(
            tiles[side]
                .take_turn(&[&message[..], &[0]].concat(), &[])
                .is_err()
        );
        message = tiles[side].take_turn(&message, &[]).unwrap();
    }
}

#[test]
fn signs_are_exact_up_to_both_ends_of_their_range() {
    let mut rng = StdRng::seed_from_u64(4);
    for (operand_ring, ring) in [(2, 1), (3, 5), (6, 28), (18, 17), (32, 32)] {
        let end = 1i64 << (operand_ring - 1);
        let mut values = [-end, -1, 0, 1, end - 1].repeat(100);
        values.extend((0..500).map(|_| rng.random_range(-end..end)));
        let expected = Vec::from_iter(values.iter().map(|&value| i64::from(value >= 0)));
        check(
            Function::Sign(Sign { operand_ring, ring }),
            ring,
            &[&values],
            &[],
            &expected,
        );
    }
}
