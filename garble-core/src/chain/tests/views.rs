//! With ideal pads, all that a party receives is uniform, whatever the shares and whatever it sends.
//!
//! Each lane tries one value of all that the viewer lacks: the other party's choices, and the strings
//! that the viewer did not choose. Every view must then come up equally often.

use std::sync::Arc;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::chain::plane::Plane;
use crate::chain::*;

/// The most bits that are enumerated.
const MOST_UNKNOWNS: usize = 22;

/// Bit `place` of each lane's number, where lanes count on from `first` in the order of a message.
fn counter_plane(first: usize, place: usize) -> Plane {
    let word = |word: usize| {
        (0..32).fold(0, |bits, bit| {
            bits | ((first + 32 * word + bit) >> place & 1) << bit
        })
    };
    Plane(std::array::from_fn(|index| word(index) as u32))
}

/// One tile of the enumeration. All that comes from `rng` is the same in every lane.
fn tiles(activation: &Arc<Activation>, viewer: Side, first: usize, rng: &mut StdRng) -> Both<Tile> {
    let mut tiles = Both::from_fn(|side| {
        let shares = [(); 2].map(|()| vec![rng.random(); LANES]);
        Tile::new(activation.clone(), side, &[&shares[0], &shares[1]])
    });
    let mut unknowns = (0..).map(|place| counter_plane(first, place));
    let mut known = || Plane::splat(rng.random());
    for receiver in Side::BOTH {
        let mut at_receiver = Vec::new();
        let mut at_sender = Vec::new();
        for &bits in &activation.pad_bits[receiver] {
            let is_viewer = receiver == viewer;
            let choice = if is_viewer {
                known()
            } else {
                unknowns.next().unwrap()
            };
            let mut zeros = Vec::new();
            let mut ones = Vec::new();
            at_receiver.push(choice);
            for _ in 0..bits {
                let first = known();
                let second = known();
                let (zero, one) = if is_viewer {
                    let difference = first ^ unknowns.next().unwrap();
                    let zero = first ^ (choice & difference);
                    (zero, zero ^ difference)
                } else {
                    (first, second)
                };
                at_receiver.push(zero ^ (choice & (zero ^ one)));
                zeros.push(zero);
                ones.push(one);
            }
            at_sender.extend(zeros.into_iter().chain(ones));
        }
        for (side, planes) in [(receiver, at_receiver), (receiver.other(), at_sender)] {
            tiles[side].give(Pads {
                activation: activation.clone(),
                receiver,
                lanes: LANES,
                planes,
            });
        }
    }
    tiles
}

/// All that the `viewer` receives in one tile. One that cheats inverts some bits of what it sends.
fn view(activation: &Arc<Activation>, viewer: Side, first: usize, seed: u64) -> Vec<u8> {
    let mut rng = StdRng::seed_from_u64(seed);
    let cheats = seed % 2 == 1;
    let mut tiles = tiles(activation, viewer, first, &mut rng);
    let table: [u32; 8] = rng.random();
    let mut message = Vec::new();
    let mut view = Vec::new();
    for side in Side::BOTH.repeat(activation.round_trips() + 1) {
        message = tiles[side].take_turn(&message, &table).unwrap();
        if side != viewer {
            view.extend_from_slice(&message);
            continue;
        }
        for plane in message.chunks_mut(LANES / 8) {
            if cheats && rng.random() {
                plane.iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
    }
    view
}

#[track_caller]
fn assert_uniform(function: Function, pieces: usize) {
    let activation = Arc::new(Activation::new(function, pieces));
    for (viewer, seed) in Side::BOTH
        .repeat(4)
        .into_iter()
        .zip([0, 0, 1, 1, 2, 2, 3, 3])
    {
        let bits = activation.bits_sent(viewer.other());
        let unknowns = activation.transfers(viewer.other())
            + activation.pad_bits[viewer].iter().sum::<usize>();
        assert!(unknowns <= MOST_UNKNOWNS, "{function:?} has {unknowns}");
        let mut counts = vec![0u16; 1 << bits];
        for first in (0..1 << unknowns).step_by(LANES) {
            let view = view(&activation, viewer, first, seed);
            for lane in 0..LANES.min(1 << unknowns) {
                let bit = |plane: &[u8]| usize::from(plane[lane / 8] >> (lane % 8) & 1);
                counts[view
                    .chunks(LANES / 8)
                    .fold(0, |bits, plane| bits << 1 | bit(plane))] += 1;
            }
        }
        assert!(
            counts.iter().all(|&count| count == 1 << (unknowns - bits)),
            "{viewer:?} of {function:?} in {pieces} pieces"
        );
    }
}

#[test]
fn both_views_of_a_clamp_are_uniform() {
    for (low, value, top, is_exclusive, ring, pieces) in [
        (1, 1, 2, false, 2, 1),
        (0, 1, 3, false, 2, 1),
        (0, 2, 2, true, 2, 1),
        (2, 1, 2, false, 4, 2),
        (1, 2, 2, true, 4, 2),
        (4, 1, 2, false, 2, 3),
    ] {
        let clamp = Clamp {
            low,
            value,
            top,
            is_exclusive,
            ring,
        };
        assert_uniform(Function::Clamp(clamp), pieces);
    }
}

#[test]
fn both_views_of_a_maximum_are_uniform() {
    for (value, ring, pieces) in [(3, 4, 1), (4, 7, 2), (5, 6, 3)] {
        let max = Max {
            value,
            operand_ring: value + 1,
            ring,
        };
        assert_uniform(Function::Max(max), pieces);
    }
}

#[test]
fn both_views_of_a_table_are_uniform() {
    for (index, straight, value, ring, pieces) in
        [(2, 0, 2, 6, 1), (2, 1, 2, 3, 1), (2, 1, 2, 5, 2)]
    {
        let table = Table {
            index,
            straight,
            value,
            ring,
        };
        assert_uniform(Function::Table(table), pieces);
    }
}

#[test]
fn both_views_of_a_sign_are_uniform() {
    for (operand_ring, ring, pieces) in [(4, 3, 1), (6, 5, 3)] {
        assert_uniform(Function::Sign(Sign { operand_ring, ring }), pieces);
    }
}
