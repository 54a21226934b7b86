//! The last stage: both shares of the logits enter a garbled adder, and then the answer circuit.
//! Everything that the client receives before this is padded.
//!
//! Where the best classes were chosen on shares, their indices take the place of the logits.

use bytes::Bytes;
use garble_core::chain::{Both, Keys};
use garble_core::{Block, Clear, Evaluator, Garbler, Number, Offsets, Party};
use onn_model::{Output, Reveal};

use super::conveyor::Conveyor;
use super::op::ranks_on_shares;
use crate::garbled::answer::{self, Outputs};
use crate::garbled::inputs;
use crate::{Error, pipeline, wire};

/// The client's side, from its shares of the `logits` of a batch.
pub fn ask(
    conveyor: &mut Conveyor,
    logits: &[u32],
    output: &Output,
    reveal: Reveal,
) -> Result<Vec<Outputs>, Error> {
    let logits = by_image(logits, output, reveal);
    let count = transfers(output, reveal);
    conveyor.settle(Both([logits.len() * count, 0]))?;
    let mut keys = Vec::new();
    for shares in &logits {
        let own = drawn(&mut conveyor.claim(count), count);
        wire::send(conveyor.channel, inputs::choose(shares, &own))?;
        keys.push(own);
    }
    let length = bytes(output, reveal);
    pipeline::collect(
        conveyor.channel,
        logits.len(),
        |channel, image| {
            let message = wire::receive_exact(channel, length, "answer")?;
            Ok((message, std::mem::take(&mut keys[image])))
        },
        |image, (message, keys)| evaluate(logits[image], keys, message, output, reveal),
    )
}

/// The server's side, from its shares of the `logits` of a batch.
pub fn answer(
    conveyor: &mut Conveyor,
    logits: &[u32],
    output: &Output,
    reveal: Reveal,
) -> Result<(), Error> {
    let logits = by_image(logits, output, reveal);
    let count = transfers(output, reveal);
    conveyor.settle(Both([logits.len() * count, 0]))?;
    pipeline::run(
        conveyor,
        logits.len(),
        |conveyor, _| {
            let length = inputs::chosen_length(count);
            let chosen = wire::receive_exact(conveyor.channel, length, "share of the logits")?;
            Ok((chosen, conveyor.claim(count)))
        },
        |image, (chosen, mut keys)| {
            let delta = keys.delta.expect("the server is the sender");
            let keys = drawn(&mut keys, count);
            Ok(garble(logits[image], &keys, delta, &chosen, output, reveal))
        },
        |conveyor, message| wire::send(conveyor.channel, message),
    )
}

fn by_image<'a>(logits: &'a [u32], output: &Output, reveal: Reveal) -> Vec<&'a [u32]> {
    logits.chunks_exact(shares(output, reveal)).collect()
}

fn drawn(keys: &mut Keys<impl FnMut(&mut [Block])>, count: usize) -> Vec<Block> {
    let mut drawn = vec![Block::ZERO; count];
    (keys.draw)(&mut drawn);
    drawn
}

/// Those that each party has for one image.
fn shares(output: &Output, reveal: Reveal) -> usize {
    ranks_on_shares(output, reveal).unwrap_or(output.sum.shape.size())
}

fn share_bits(output: &Output, reveal: Reveal) -> u32 {
    match ranks_on_shares(output, reveal) {
        Some(_) => answer::index_bits(output.sum.shape.size()),
        // There is a guard bit below the sum's own.
        None => output.sum.bits + 1,
    }
}

/// Transfers for one image.
pub fn transfers(output: &Output, reveal: Reveal) -> usize {
    shares(output, reveal) * share_bits(output, reveal) as usize
}

fn circuit(
    party: &mut impl Party,
    client: &Number,
    server: &[u32],
    output: &Output,
    reveal: Reveal,
) -> Vec<u8> {
    let server: Vec<i64> = server.iter().map(|&share| share.into()).collect();
    let sums = client.add(party, &Number::secret(party, &server, client.width()));
    match ranks_on_shares(output, reveal) {
        Some(_) => answer::colours_of_indices(party, &sums, output),
        None => answer::colours(party, &sums.rescale(1), output, reveal),
    }
}

/// The length of what [`garble`] gives.
pub fn bytes(output: &Output, reveal: Reveal) -> usize {
    let mut counter = Clear::default();
    let zeros = vec![0; shares(output, reveal)];
    let client = Number::new(vec![
        Clear::input_bit(zeros.iter().map(|_| 0));
        share_bits(output, reveal) as usize
    ]);
    let decoding = circuit(&mut counter, &client, &zeros, output, reveal).len();
    inputs::derived_length(transfers(output, reveal))
        + size_of::<Block>()
        + counter.bytes()
        + decoding
}

/// The labels and the adder, which every form of answer takes: a row and two for each bit.
pub fn least_bytes(output: &Output, reveal: Reveal) -> usize {
    3 * inputs::derived_length(transfers(output, reveal))
}

/// The input labels, the tables and the decoding of a fresh circuit for one image.
fn garble(
    shares: &[u32],
    keys: &[Block],
    delta: Block,
    chosen: &[u8],
    output: &Output,
    reveal: Reveal,
) -> Vec<u8> {
    let offsets = Offsets::random();
    let (wires, labels) = inputs::derive(&offsets, shares.len(), keys, delta, chosen);
    let mut garbler = Garbler::new(&offsets);
    let decoding = circuit(&mut garbler, &wires, shares, output, reveal);
    [labels, garbler.finish(), decoding].concat()
}

/// Evaluates a `message` whose length is [`bytes`].
fn evaluate(
    shares: &[u32],
    keys: Vec<Block>,
    mut message: Bytes,
    output: &Output,
    reveal: Reveal,
) -> Result<Outputs, Error> {
    let labels = message.split_to(inputs::derived_length(keys.len()));
    let mut evaluator = Evaluator::new(&message);
    let colours = circuit(
        &mut evaluator,
        &inputs::open_derived(shares, keys, &labels),
        shares,
        output,
        reveal,
    );
    Ok(Outputs {
        masks: message.slice_ref(evaluator.rest()?),
        colours,
    })
}
