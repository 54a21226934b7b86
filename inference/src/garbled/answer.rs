//! The circuit that turns logits into the answer. Only its outputs are ever decoded, so they are all
//! that a client learns. It computes [`Output::answer`].

use std::iter::repeat_n;

use garble_core::{Bit, Number, Party};
use onn_model::confidence::{
    GAP_BITS, GAP_FRACTION_BITS, ODDS, ODDS_BITS, SIXTEENTHS, odds_thresholds,
};
use onn_model::{Answer, Head, Output, Reveal, Scores};

use crate::{Undecodable, wire};

/// The colours of the output wires for signed `logits`, packed. The garbler's XOR the evaluator's is
/// what [`Outputs::decode`] reads.
pub fn colours(
    party: &mut impl Party,
    logits: &Number,
    output: &Output,
    reveal: Reveal,
) -> Vec<u8> {
    packed(&outputs(party, logits, output, reveal))
}

/// The same, for the `indices` of the best classes. One that is no class's becomes 0, so that a
/// client that cheats has no more answers to choose from.
pub fn colours_of_indices(party: &mut impl Party, indices: &Number, output: &Output) -> Vec<u8> {
    let last = vec![output.sum.shape.size() as i64 - 1; indices.lanes()];
    let is_past = indices.greater_than(party, &Number::secret(party, &last, indices.width()));
    let is_class = party.not(&is_past);
    let classes = indices.bits().iter().map(|bit| party.and(&is_class, bit));
    let classes = Number::new(classes.collect());
    let wires = (0..classes.lanes()).flat_map(|rank| classes.gather([rank]).into_bits());
    packed(&Vec::from_iter(wires))
}

/// The bits of an index among so many `classes`.
pub fn index_bits(classes: usize) -> u32 {
    classes.next_power_of_two().ilog2().max(1)
}

fn packed(wires: &[Bit]) -> Vec<u8> {
    let mut packed = Vec::new();
    wire::pack(wires.iter().flat_map(Bit::colours), 1, &mut packed);
    packed
}

fn outputs(party: &mut impl Party, logits: &Number, output: &Output, reveal: Reveal) -> Vec<Bit> {
    let unsigned = logits.clone().flip_sign(party);
    match Form::of(output, reveal) {
        Form::HighBits { dropped } => logits.bits()[dropped as usize..].to_vec(),
        Form::Thresholds(thresholds) => {
            let cuts = thresholds.iter().map(|&threshold| output.cut(threshold));
            let mut wires = vec![exceed(party, &unsigned, cuts)];
            if reveal == Reveal::Confidence {
                wires.push(reached_sixteenths(party, &unsigned, output));
            }
            wires
        }
        Form::Ranking(count) => ranking(party, unsigned, count),
        Form::Best => {
            let (best, class) = unsigned.argmax(party);
            let mut wires = class.into_bits();
            if reveal == Reveal::Confidence {
                wires.push(match output.task.scores {
                    Scores::Probabilities => {
                        let reached = reached_sixteenths(party, &best, output);
                        party.not(&reached)
                    }
                    _ => sixteenths(party, &unsigned, &best, output.fraction_bits),
                });
            }
            wires
        }
    }
}

/// What the output wires hold.
enum Form<'a> {
    /// The sums, but for their low bits.
    HighBits { dropped: u32 },
    /// Whether each logit is above its threshold, and for a confidence above each sixteenth's too.
    Thresholds(&'a [f64]),
    /// The indices of so many of the largest logits.
    Ranking(u8),
    /// The index of the largest, and for a confidence the sixteenths that it falls short of.
    Best,
}

impl<'a> Form<'a> {
    fn of(output: &'a Output, reveal: Reveal) -> Self {
        let head = &output.task.head;
        match (reveal, head) {
            (Reveal::Scores, _) => Self::HighBits { dropped: 0 },
            (_, Head::Values(_)) => Self::HighBits {
                dropped: output.bits_below_a_step(),
            },
            (Reveal::Top(count), Head::Classes | Head::Findings(_)) => Self::Ranking(count),
            _ => head.thresholds().map_or(Self::Best, Self::Thresholds),
        }
    }
}

/// Whether each lane's sum is above its cut. `unsigned` holds the sums with their signs flipped.
fn exceed(party: &mut impl Party, unsigned: &Number, cuts: impl Iterator<Item = i64>) -> Bit {
    // The least sum that passes can be one above the largest, so it takes one more bit.
    let width = unsigned.width() + 1;
    let offset = 1 << (unsigned.width() - 1);
    let least: Vec<i64> = cuts.map(|cut| cut + 1 + offset).collect();
    let falls_short =
        Number::secret(party, &least, width).greater_than(party, &unsigned.clone().resize(width));
    party.not(&falls_short)
}

/// Sixteen lanes for each sum, each set where the sum's own probability reaches that sixteenth.
fn reached_sixteenths(party: &mut impl Party, unsigned: &Number, output: &Output) -> Bit {
    let lanes = unsigned.lanes();
    let copies = unsigned.gather((0..lanes).flat_map(|lane| repeat_n(lane, SIXTEENTHS)));
    exceed(
        party,
        &copies,
        repeat_n(output.sixteenth_cuts(), lanes).flatten(),
    )
}

/// The index of each of the `count` largest in turn. A top bit marks those not yet taken.
fn ranking(party: &mut impl Party, rivals: Number, count: u8) -> Vec<Bit> {
    let lanes = rivals.lanes();
    let mut outputs = Vec::new();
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
    // In two's complement, `best − rival` is `!(!best + rival)`.
    let gaps = best
        .gather(repeat_n(0, lanes))
        .not(party)
        .add(party, rivals)
        .not(party);
    // The table is indexed by half units, and does the rounding.
    let index_bits = GAP_BITS as usize + 1;
    let excess_bits = fraction_bits - GAP_FRACTION_BITS - 1;
    let low_zeros = vec![Bit::zero(lanes); (-excess_bits).max(0) as usize];
    let gaps = Number::new([low_zeros, gaps.into_bits()].concat());
    let shift = excess_bits.max(0) as usize;
    let signed_width = gaps.width().max(shift + index_bits) + 1;
    let halves = gaps
        .resize(signed_width)
        .rescale(shift)
        .clamp(party, index_bits);
    let table: Vec<u32> = (0..=1usize << index_bits)
        .map(|halves| ODDS[halves.div_ceil(2).min(ODDS.len() - 1)])
        .collect();

    let thresholds = odds_thresholds().map(i64::from);
    let largest_total = (lanes as i64) << ODDS_BITS;
    let width = largest_total.max(thresholds[0]).ilog2() as usize + 1;
    let odds = halves.look_up(party, &table, ODDS_BITS as usize + 1);
    let total = add_lanes(party, odds.resize(width));
    let thresholds = Number::secret(party, &thresholds, width);
    total
        .gather(repeat_n(0, thresholds.lanes()))
        .greater_than(party, &thresholds)
}

/// One lane with the sum of all lanes, at the same width.
fn add_lanes(party: &mut impl Party, mut addends: Number) -> Number {
    while addends.lanes() > 1 {
        let half = addends.lanes() / 2;
        let mut sums = addends
            .gather(0..half)
            .add(party, &addends.gather(half..2 * half));
        sums.append(&addends.gather(2 * half..addends.lanes()));
        addends = sums;
    }
    addends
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
        let mut bits = wire::unpack(&plain, 1).map(|bit| bit == 1);
        let logits = output.sum.shape.size();
        let mut answer = Answer::default();
        match Form::of(output, reveal) {
            Form::HighBits { dropped } => {
                return Ok(output.answer(&read_sums(&mut bits, output, dropped), reveal));
            }
            Form::Thresholds(_) => {
                let head = &output.task.head;
                let passed: Vec<bool> = bits.by_ref().take(logits).collect();
                answer.classes = match head {
                    Head::YesNo(_) => vec![passed[0].into()],
                    _ => (0..logits).filter(|&finding| passed[finding]).collect(),
                };
                match reveal {
                    Reveal::Top(count) => answer.rank_yes_or_no(count),
                    Reveal::Confidence => {
                        let sigmoids = (0..logits).map(|_| count_sixteenths(&mut bits));
                        answer.set_sigmoids(head, sigmoids.collect());
                    }
                    _ => {}
                }
            }
            Form::Ranking(count) => {
                let classes = (0..count).map(|_| read_class(&mut bits, logits));
                answer.classes = classes.collect::<Result<_, _>>()?;
            }
            Form::Best => {
                answer.classes.push(read_class(&mut bits, logits)?);
                if reveal == Reveal::Confidence {
                    answer.sixteenths = Some(SIXTEENTHS as u8 - count_sixteenths(&mut bits));
                }
            }
        }
        Ok(answer)
    }
}

/// The bits lie by place, and then by logit. Those that were `dropped` read as zeros.
fn read_sums(bits: &mut impl Iterator<Item = bool>, output: &Output, dropped: u32) -> Vec<i32> {
    let mut sums = vec![0; output.sum.shape.size()];
    let unused = i32::BITS - output.sum.bits;
    for place in unused + dropped..i32::BITS {
        for (sum, bit) in sums.iter_mut().zip(&mut *bits) {
            *sum |= i32::from(bit) << place;
        }
    }
    // Shifting down extends the sign.
    sums.into_iter().map(|sum| sum >> unused).collect()
}

fn read_class(bits: &mut impl Iterator<Item = bool>, classes: usize) -> Result<usize, Undecodable> {
    let class = (0..index_bits(classes))
        .zip(bits)
        .map(|(place, bit)| usize::from(bit) << place)
        .sum();
    if class < classes {
        Ok(class)
    } else {
        Err(Undecodable)
    }
}

/// How many of the next sixteen are set.
fn count_sixteenths(bits: &mut impl Iterator<Item = bool>) -> u8 {
    bits.take(SIXTEENTHS).filter(|&bit| bit).count() as u8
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
