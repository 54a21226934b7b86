//! The circuit that turns logits into the answer. Only its outputs are ever decoded, so they are all
//! that a client learns. It computes [`Output::answer`].

use std::iter::repeat_n;

use garble_core::{Bit, Number, Party};
use onn_model::answer::{GAP_BITS, GAP_FRACTION_BITS, ODDS_BITS, odds_table, odds_thresholds};
use onn_model::{Answer, Head, Output, Reveal};

use crate::{Undecodable, wire};

/// The colours of the output wires for signed `logits`, packed. The garbler's XOR the evaluator's is
/// what [`decode`] reads.
pub fn colours(
    party: &mut impl Party,
    logits: &Number,
    output: &Output,
    reveal: Reveal,
) -> Vec<u8> {
    let mut packed = Vec::new();
    wire::pack(
        outputs(party, logits, output, reveal)
            .iter()
            .flat_map(Bit::colours),
        1,
        &mut packed,
    );
    packed
}

fn outputs(party: &mut impl Party, logits: &Number, output: &Output, reveal: Reveal) -> Vec<Bit> {
    let zeros = |lanes| Number::new(vec![Bit::zero(lanes); logits.width()]);
    let mut rivals = zeros(usize::from(output.head == Head::YesNo));
    rivals.append(logits);
    let rivals = rivals.flip_sign(party);
    match reveal {
        Reveal::Scores => logits.bits().to_vec(),
        Reveal::Label if output.head == Head::Findings => {
            let zeros = zeros(rivals.lanes()).flip_sign(party);
            vec![rivals.greater_than(party, &zeros)]
        }
        Reveal::Label => rivals.argmax(party).1.into_bits(),
        Reveal::Top(count) => ranking(party, rivals, count),
        Reveal::Confidence => {
            let (best, class) = rivals.argmax(party);
            [
                class.into_bits(),
                vec![sixteenths(party, &rivals, &best, output.fraction_bits)],
            ]
            .concat()
        }
    }
}

/// The index of each of the `count` largest in turn. A top bit marks those not yet taken.
fn ranking(party: &mut impl Party, rivals: Number, count: u8) -> Vec<Bit> {
    let (lanes, mut outputs) = (rivals.lanes(), Vec::new());
    let mut left = party.one(lanes);
    for taken in 1..=count {
        let (_, index) =
            Number::new([rivals.bits(), std::slice::from_ref(&left)].concat()).argmax(party);
        if taken < count {
            let inverted: Vec<i64> = (0..lanes as i64).map(|lane| !lane).collect();
            let inverted = Number::secret(party, &inverted, index.width());
            let matches = index
                .bits()
                .iter()
                .zip(inverted.bits())
                .map(|(bit, own)| bit.gather(repeat_n(0, lanes)) ^ own);
            left ^= &Number::new(matches.collect()).all_ones(party);
        }
        outputs.extend(index.into_bits());
    }
    outputs
}

/// A lane for each sixteenth, set where the probability of the best class falls short of it.
fn sixteenths(party: &mut impl Party, rivals: &Number, best: &Number, fraction_bits: i32) -> Bit {
    let lanes = rivals.lanes();
    let gaps = best
        .gather(repeat_n(0, lanes))
        .not(party)
        .add(party, rivals)
        .not(party);
    // The table is indexed by half units, and does the rounding.
    let (shift, index_bits) = (fraction_bits - GAP_FRACTION_BITS - 1, GAP_BITS as usize + 1);
    let gaps = Number::new(
        [
            vec![Bit::zero(lanes); (-shift).max(0) as usize],
            gaps.into_bits(),
        ]
        .concat(),
    );
    let shift = shift.max(0) as usize;
    let signed_width = gaps.width().max(shift + index_bits) + 1;
    let halves = gaps
        .resize(signed_width)
        .rescale(shift)
        .clamp(party, index_bits);
    let odds = odds_table();
    let table: Vec<u32> = (0..=1usize << index_bits)
        .map(|halves| odds[halves.div_ceil(2).min(odds.len() - 1)])
        .collect();

    let thresholds = odds_thresholds().map(i64::from);
    let width = (thresholds[0].max((lanes as i64) << ODDS_BITS).ilog2() + 1) as usize;
    let mut total = halves
        .look_up(party, &table, ODDS_BITS as usize + 1)
        .resize(width);
    while total.lanes() > 1 {
        let half = total.lanes() / 2;
        let mut sums = total
            .gather(0..half)
            .add(party, &total.gather(half..2 * half));
        sums.append(&total.gather(2 * half..total.lanes()));
        total = sums;
    }
    let thresholds = Number::secret(party, &thresholds, width);
    total
        .gather(repeat_n(0, thresholds.lanes()))
        .greater_than(party, &thresholds)
}

/// The output wires of one query as the client holds them: its own colours, and the garbler's.
pub struct Outputs {
    pub colours: Vec<u8>,
    pub masks: bytes::Bytes,
}

impl Outputs {
    /// Reads the answer. This is the first code to branch on anything decrypted, so it runs only
    /// after the last message of a batch.
    pub fn decode(&self, output: &Output, reveal: Reveal) -> Result<Answer, Undecodable> {
        let plain: Vec<u8> = self
            .colours
            .iter()
            .zip(&self.masks)
            .map(|(colour, mask)| colour ^ mask)
            .collect();
        let (mut bits, classes) = (wire::unpack(&plain, 1), output.labels.len());
        let index_bits = classes.next_power_of_two().ilog2().max(1);
        let mut class = || {
            Some(
                (0..index_bits)
                    .zip(&mut bits)
                    .map(|(place, bit)| (bit as usize) << place)
                    .sum(),
            )
            .filter(|&class| class < classes)
        };
        let mut answer = Answer {
            classes: Vec::new(),
            sixteenths: None,
            scores: None,
        };
        match reveal {
            Reveal::Scores => {
                let (mut logits, unused) = (vec![0; output.sum.shape.size()], 32 - output.sum.bits);
                for place in unused..32 {
                    logits
                        .iter_mut()
                        .zip(&mut bits)
                        .for_each(|(logit, bit)| *logit |= (bit as i32) << place);
                }
                logits.iter_mut().for_each(|logit| *logit >>= unused);
                answer = output.answer(&logits, reveal);
            }
            Reveal::Label if output.head == Head::Findings => {
                answer.classes = (0..classes)
                    .zip(bits)
                    .filter(|&(_, bit)| bit == 1)
                    .map(|(class, _)| class)
                    .collect();
            }
            Reveal::Label => answer.classes.push(class().ok_or(Undecodable)?),
            Reveal::Top(count) => {
                answer.classes = (0..count)
                    .map(|_| class())
                    .collect::<Option<_>>()
                    .ok_or(Undecodable)?
            }
            Reveal::Confidence => {
                answer.classes.push(class().ok_or(Undecodable)?);
                answer.sixteenths = Some(bits.take(16).filter(|&short| short == 0).count() as u8);
            }
        }
        Ok(answer)
    }
}

/// The bytes of the tables and the decoding for [`colours`].
pub fn bytes(output: &Output, reveal: Reveal) -> usize {
    let mut counter = garble_core::Clear::default();
    let logits = Number::secret(
        &counter,
        &vec![0; output.sum.shape.size()],
        output.sum.bits as usize,
    );
    colours(&mut counter, &logits, output, reveal).len() + counter.bytes()
}
