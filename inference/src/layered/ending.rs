//! The last stage: both shares of the logits enter a garbled adder, and then the answer circuit.
//! Everything that the client receives before this is padded.

use bytes::Bytes;
use garble_core::{Block, Clear, Evaluator, Garbler, Number, Offsets, Party};
use onn_model::{Output, Reveal};

use crate::Error;
use crate::garbled::answer::{self, Outputs};
use crate::garbled::inputs;

/// A share has a guard bit below the sum's own.
fn share_bits(output: &Output) -> u32 {
    output.sum.bits + 1
}

/// Transfers for one image.
pub fn transfers(output: &Output) -> usize {
    output.sum.shape.size() * share_bits(output) as usize
}

fn circuit(
    party: &mut impl Party,
    client: &Number,
    server: &[u32],
    output: &Output,
    reveal: Reveal,
) -> Vec<u8> {
    let server: Vec<i64> = server.iter().map(|&share| share.into()).collect();
    let logits = client
        .add(party, &Number::secret(party, &server, client.width()))
        .rescale(1);
    answer::colours(party, &logits, output, reveal)
}

/// The length of what [`garble`] gives.
pub fn bytes(output: &Output, reveal: Reveal) -> usize {
    let (mut counter, zeros) = (Clear::default(), vec![0; output.sum.shape.size()]);
    let client = Number::new(vec![
        Clear::input_bit(zeros.iter().map(|_| 0));
        share_bits(output) as usize
    ]);
    let decoding = circuit(&mut counter, &client, &zeros, output, reveal).len();
    inputs::sealed_length(transfers(output)) + size_of::<Block>() + counter.bytes() + decoding
}

/// The input labels, the tables and the decoding of a fresh circuit for one image.
pub fn garble(
    shares: &[u32],
    keys: &[Block],
    delta: Block,
    chosen: &[u8],
    output: &Output,
    reveal: Reveal,
) -> Vec<u8> {
    let offsets = Offsets::random();
    let (wires, mut garbler) = (
        inputs::wires(&offsets, share_bits(output), shares.len()),
        Garbler::new(&offsets),
    );
    let decoding = circuit(&mut garbler, &wires, shares, output, reveal);
    [
        inputs::seal(&offsets, &wires, keys, delta, chosen),
        garbler.finish(),
        decoding,
    ]
    .concat()
}

/// Evaluates a `message` whose length is [`bytes`].
pub fn evaluate(
    shares: &[u32],
    keys: Vec<Block>,
    mut message: Bytes,
    output: &Output,
    reveal: Reveal,
) -> Result<Outputs, Error> {
    let sealed = message.split_to(inputs::sealed_length(keys.len()));
    let mut evaluator = Evaluator::new(&message);
    let colours = circuit(
        &mut evaluator,
        &inputs::open(shares, keys, &sealed),
        shares,
        output,
        reveal,
    );
    Ok(Outputs {
        masks: message.slice_ref(evaluator.rest()?),
        colours,
    })
}
