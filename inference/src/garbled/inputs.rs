//! The labels of the client's input, by oblivious transfer.
//!
//! The client masks each bit with the random choice of a transfer. The server then sends both labels
//! of the wire, each padded by the hash of one key, and the client holds the key of its own bit only.
//! Wires that are made only then take half of that: one of the hashes is itself the label of 0.
//! Transfers lie bit by bit, then lane by lane.

use garble_core::{Bit, Block, Hash, Number, Offsets};

use crate::wire;

/// The garbler's side of new input wires.
pub fn wires(offsets: &Offsets, width: u32, lanes: usize) -> Number {
    Number::new((0..width).map(|_| offsets.input_bit(lanes)).collect())
}

/// The bytes that [`choose`] writes for so many transfers.
pub fn chosen_length(transfers: usize) -> usize {
    wire::packed_length(transfers, 1)
}

/// The bytes that [`seal`] writes for so many transfers.
pub fn sealed_length(transfers: usize) -> usize {
    (1 + 2 * transfers) * size_of::<Block>()
}

/// The bytes that [`derive`] writes for so many transfers.
pub fn derived_length(transfers: usize) -> usize {
    (1 + transfers) * size_of::<Block>()
}

fn bits(values: &[u32], transfers: usize) -> impl Iterator<Item = u64> {
    (0..transfers / values.len()).flat_map(move |place| {
        values
            .iter()
            .map(move |value| u64::from(value >> place & 1))
    })
}

/// The client's message for the low bits of `values`.
pub fn choose(values: &[u32], keys: &[Block]) -> Vec<u8> {
    let masked = bits(values, keys.len())
        .zip(keys)
        .map(|(bit, key)| bit ^ key.colour());
    let mut message = Vec::new();
    wire::pack(masked, 1, &mut message);
    message
}

/// The server's reply: a hash key, the padded labels of 0, and the padded labels of 1.
pub fn seal(
    offsets: &Offsets,
    wires: &Number,
    keys: &[Block],
    delta: Block,
    chosen: &[u8],
) -> Vec<u8> {
    let (mut message, pads) = pads(keys, delta, chosen);
    for (value, mut rows) in (0..).zip(pads) {
        for (rows, wire) in rows.chunks_exact_mut(wires.lanes()).zip(wires.bits()) {
            let labels = offsets.encode_bit(wire, std::iter::repeat(value));
            for (row, &label) in rows.iter_mut().zip(labels.labels()) {
                *row ^= label;
            }
        }
        message.extend_from_slice(bytemuck::cast_slice(&rows));
    }
    message
}

/// The garbler's side of new wires of so many `lanes`, and the server's reply: a hash key, and the
/// padded labels of 1. This is the correlated OT of Asharov, Lindell, Schneider and Zohner (2013).
pub fn derive(
    offsets: &Offsets,
    lanes: usize,
    keys: &[Block],
    delta: Block,
    chosen: &[u8],
) -> (Number, Vec<u8>) {
    let (mut message, [zeros, mut rows]) = pads(keys, delta, chosen);
    let wires = number(
        zeros.iter().map(|zero| zero.with_colour(0)).collect(),
        lanes,
    );
    for (rows, wire) in rows.chunks_exact_mut(lanes).zip(wires.bits()) {
        let ones = offsets.encode_bit(wire, std::iter::repeat(1));
        for (row, &label) in rows.iter_mut().zip(ones.labels()) {
            *row ^= label;
        }
    }
    message.extend_from_slice(bytemuck::cast_slice(&rows));
    (wires, message)
}

/// A fresh hash key, and under it the hashes of the keys that a client has for a bit of 0, and of 1.
fn pads(keys: &[Block], delta: Block, chosen: &[u8]) -> (Vec<u8>, [Vec<Block>; 2]) {
    let hash_key = Block::random(&mut rand::rng());
    let pads = [0, 1].map(|value| {
        let flips = keys.iter().zip(wire::unpack(chosen, 1));
        let mut pads = Vec::from_iter(flips.map(|(&key, flip)| key ^ delta.times(flip ^ value)));
        Hash::new(hash_key).apply(0, &mut pads);
        pads
    });
    (bytemuck::bytes_of(&hash_key).to_vec(), pads)
}

/// The evaluator's side of the wires, from a reply of [`derived_length`].
pub fn open_derived(values: &[u32], mut keys: Vec<Block>, reply: &[u8]) -> Number {
    let blocks: &[Block] = bytemuck::cast_slice(reply);
    Hash::new(blocks[0]).apply(0, &mut keys);
    let own = bits(values, keys.len());
    for (label, (&row, bit)) in keys.iter_mut().zip(blocks[1..].iter().zip(own)) {
        *label = (*label ^ row.times(bit)).with_colour(bit);
    }
    number(keys, values.len())
}

/// The evaluator's side of the wires, from a reply of [`sealed_length`].
pub fn open(values: &[u32], mut keys: Vec<Block>, sealed: &[u8]) -> Number {
    let blocks: &[Block] = bytemuck::cast_slice(sealed);
    let (zeros, ones) = blocks[1..].split_at(keys.len());
    Hash::new(blocks[0]).apply(0, &mut keys);
    let own = bits(values, keys.len());
    for (label, ((&zero, &one), bit)) in keys.iter_mut().zip(zeros.iter().zip(ones).zip(own)) {
        *label ^= zero ^ (zero ^ one).times(bit);
    }
    number(keys, values.len())
}

fn number(labels: Vec<Block>, lanes: usize) -> Number {
    let wire = |labels: &[Block]| Bit::from_input_labels(labels.to_vec());
    Number::new(labels.chunks_exact(lanes).map(wire).collect())
}
