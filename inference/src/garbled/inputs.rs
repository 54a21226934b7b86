//! The labels of the client's input, by oblivious transfer.
//!
//! The client masks each bit with the random choice of a transfer. The server then sends both labels
//! of the wire, each padded by the hash of one key, and the client holds the key of its own bit only.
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

fn bits(values: &[u32], transfers: usize) -> impl Iterator<Item = u64> {
    (0..transfers / values.len()).flat_map(move |place| {
        values
            .iter()
            .map(move |value| u64::from(value >> place & 1))
    })
}

/// The client's message for the low bits of `values`.
pub fn choose(values: &[u32], keys: &[Block]) -> Vec<u8> {
    let mut message = Vec::new();
    wire::pack(
        bits(values, keys.len())
            .zip(keys)
            .map(|(bit, key)| bit ^ key.colour()),
        1,
        &mut message,
    );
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
    let hash_key = Block::random(&mut rand::rng());
    let (hash, mut message) = (Hash::new(hash_key), bytemuck::bytes_of(&hash_key).to_vec());
    for value in [0, 1] {
        let mut rows: Vec<Block> = keys
            .iter()
            .zip(wire::unpack(chosen, 1))
            .map(|(&key, flip)| key ^ delta.times(flip ^ value))
            .collect();
        hash.apply(0, &mut rows);
        for (rows, wire) in rows.chunks_exact_mut(wires.lanes()).zip(wires.bits()) {
            let labels = offsets.encode_bit(wire, std::iter::repeat(value));
            rows.iter_mut()
                .zip(labels.labels())
                .for_each(|(row, &label)| *row ^= label);
        }
        message.extend_from_slice(bytemuck::cast_slice(&rows));
    }
    message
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
    Number::new(
        keys.chunks_exact(values.len())
            .map(|labels| Bit::from_input_labels(labels.to_vec()))
            .collect(),
    )
}
