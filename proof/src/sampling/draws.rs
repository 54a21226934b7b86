//! The constraints of sampling by inversion, after Sabater and others.
//!
//! The sampler pledges a uniform word `r` for each sample, and is then given a public word `c`. The
//! sample is the value whose interval holds `u = r + c − 2^64·wrap`. So the row
//! `(value, u − above, u + below)` is looked up, and `r`, `above`, `below` and `wrap` are ranged.

use std::ops::Range;

use onn_model::Distribution;
use rand::Rng;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use zeroize::Zeroizing;

use crate::Result;
use crate::argument::tags::{self, Tags, tag};
use crate::argument::vector::{generate, inverses, scaled};
use crate::argument::{Constraint, Field, Grid, Item, Matrix, Session, bits_for};
use crate::cheat::Cheat;

const WORD_BYTES: usize = 8;
/// The columns that follow the coin. Those of the value, less the least, come last, with 16 bits each.
const WRAP: usize = 0;
const ABOVE: Range<usize> = 1..1 + WORD_BYTES;
const BELOW: Range<usize> = ABOVE.end..ABOVE.end + WORD_BYTES;
/// Where the rows of each table start, among the counts.
const BYTE_ROWS: usize = 0;
const BIT_ROWS: usize = 1 << u8::BITS;
const INTERVAL_ROWS: usize = BIT_ROWS + 2;

/// The verifier's columns are all empty.
type Columns = Zeroizing<Vec<Vec<u16>>>;

/// Columns of bytes that are committed before the coin: those of `r`, and any others that must be ranged.
pub struct Pledge {
    grid: Grid,
    words: Zeroizing<Vec<u64>>,
    columns: Columns,
}

/// What follows from a pledge and a coin.
pub struct Drawn {
    /// The verifier has none.
    pub samples: Zeroizing<Vec<i64>>,
    coins: Vec<u64>,
    columns: Columns,
    counts: Zeroizing<Vec<u32>>,
}

/// Committed integers: each is the `least`, plus its cells by their factors.
pub struct Integers<'a> {
    pub least: i64,
    pub cells: Vec<(Field, Matrix<'a, u16>)>,
}

/// The public words, one for each sample.
pub fn coins(seed: [u8; 32]) -> impl Iterator<Item = u64> {
    let mut rng = ChaCha20Rng::from_seed(seed);
    std::iter::repeat_with(move || rng.next_u64())
}

/// So many columns with so many `bits` of each word, the lowest first.
pub fn columns_of(words: &[u64], count: usize, bits: u32) -> impl Iterator<Item = Vec<u16>> {
    debug_assert!(bits <= u16::BITS);
    let mask = (1 << bits) - 1;
    let digit = move |word: u64, column: u32| ((word >> (column * bits)) & mask) as u16;
    (0..count as u32).map(move |column| words.iter().map(|&word| digit(word, column)).collect())
}

/// The columns of so many `bits` that hold every word up to the `largest`.
pub fn columns_for(largest: u64, bits: u32) -> usize {
    (largest.max(1).ilog2() / bits + 1) as usize
}

/// The cells that make up a word, each with so many `bits`, times a `factor`.
pub fn word<'a>(
    columns: &[Matrix<'a, u16>],
    bits: u32,
    factor: Field,
) -> Vec<(Field, Matrix<'a, u16>)> {
    let factors = std::iter::successors(Some(factor), |factor| Some(factor.times(1 << bits)));
    factors.zip(columns.iter().copied()).collect()
}

impl Pledge {
    /// For `count` samples. The prover's words are fresh.
    pub fn new(count: usize, further: Vec<Vec<u16>>, is_prover: bool) -> Self {
        let words = std::iter::repeat_with(rand::random).take(if is_prover { count } else { 0 });
        let words = Zeroizing::new(Vec::from_iter(words));
        let columns = columns_of(&words, WORD_BYTES, u8::BITS)
            .chain(further)
            .collect();
        Self {
            grid: Grid::filled(count, row_width(WORD_BYTES * count)),
            columns: Zeroizing::new(columns),
            words,
        }
    }

    pub fn rows(&self) -> usize {
        self.columns.len() * self.grid.rows()
    }

    /// Its commitments, and their blinders.
    pub fn commit(&self) -> (Vec<Item>, Zeroizing<Vec<Field>>) {
        let blinders = Zeroizing::new(Field::random(self.rows()));
        (Matrix::commit(&self.matrices(0), &blinders), blinders)
    }

    /// The columns after those of `r`, if its rows start at `first_row` of a session.
    pub fn further(&self, first_row: usize) -> Vec<Matrix<'_, u16>> {
        self.matrices(first_row).split_off(WORD_BYTES)
    }

    fn matrices(&self, first_row: usize) -> Vec<Matrix<'_, u16>> {
        let rows = (first_row..).step_by(self.grid.rows());
        rows.zip(self.columns.iter())
            .map(|(first_row, values)| Matrix {
                first_row,
                grid: self.grid,
                bits: u8::BITS,
                values,
            })
            .collect()
    }

    pub fn draw(
        &self,
        distribution: &Distribution,
        coins: impl Iterator<Item = u64>,
        cheat: &Cheat,
    ) -> Drawn {
        let coins: Vec<_> = coins.take(self.grid.length).collect();
        let (least, most) = distribution.range().into_inner();
        let mut counts = Vec::new();
        // The verifier has no words, and so no counts.
        if !self.words.is_empty() {
            counts.resize(INTERVAL_ROWS + distribution.intervals().len(), 0);
        }
        let mut samples = Vec::new();
        let mut words: Zeroizing<[Vec<u64>; 4]> = Zeroizing::default();
        for (&own, &coin) in self.words.iter().zip(&coins) {
            let (word, wraps) = own.overflowing_add(coin);
            let place = distribution.place_of(cheat.word(word));
            let interval = distribution.intervals()[place];
            samples.push(interval.value);
            counts[INTERVAL_ROWS + place] += 1;
            counts[BIT_ROWS + usize::from(wraps)] += 1;
            let parts = [
                wraps.into(),
                word.wrapping_sub(interval.first),
                interval.last.wrapping_sub(word),
                interval.value.abs_diff(least),
            ];
            for (words, part) in words.iter_mut().zip(parts) {
                words.push(part);
            }
        }
        let [wraps, above, below, values] = &*words;
        let value_columns = columns_for(most.abs_diff(least), u16::BITS);
        let columns: Vec<_> = columns_of(wraps, 1, 1)
            .chain(columns_of(above, WORD_BYTES, u8::BITS))
            .chain(columns_of(below, WORD_BYTES, u8::BITS))
            .chain(columns_of(values, value_columns, u16::BITS))
            .collect();
        let ranged = self.columns.iter().chain(&columns[ABOVE.start..BELOW.end]);
        for &byte in ranged.flatten() {
            counts[BYTE_ROWS + usize::from(byte)] += 1;
        }
        Drawn {
            samples: samples.into(),
            coins,
            columns: columns.into(),
            counts: counts.into(),
        }
    }

    /// Holds the prover to the samples that this pledge and the coins give. Its rows start at `first_row`.
    pub fn check<'a>(
        &'a self,
        session: &mut Session,
        first_row: usize,
        distribution: &Distribution,
        drawn: &'a Drawn,
    ) -> Result<Integers<'a>> {
        let pledged = self.matrices(first_row);
        let bits = |column| {
            if column < BELOW.end {
                u8::BITS
            } else {
                u16::BITS
            }
        };
        let columns = drawn
            .columns
            .iter()
            .enumerate()
            .map(|(column, values)| (&values[..], bits(column)));
        let columns = session.commit(self.grid, columns)?;
        let rows = INTERVAL_ROWS + distribution.intervals().len();
        let most_count = (pledged.len() + columns.len()) * self.grid.length;
        let count_bits = bits_for(most_count + 1) as u32;
        let counts = session.commit(
            Grid::filled(rows, row_width(rows)),
            [(&drawn.counts[..], count_bits)],
        )?[0];

        let [padding, table, of_value, of_first, of_last] = [(); 5].map(|()| session.challenge());
        let [of_bytes, of_bits, of_intervals] =
            [1, 2, 3].map(|number| padding + table.times(number));
        let of_word = of_first + of_last;
        let ranged = |constant, matrix| Tags {
            constant,
            cells: vec![(of_value, matrix)],
            public: Vec::new(),
        };
        let bytes = pledged.iter().chain(&columns[ABOVE.start..BELOW.end]);
        let mut all: Vec<_> = bytes.map(|&matrix| ranged(of_bytes, matrix)).collect();
        all.push(ranged(of_bits, columns[WRAP]));
        let of_wrap = -of_word.times(1 << 32).times(1 << 32);
        let cells = [
            word(&columns[BELOW.end..], u16::BITS, of_value),
            word(&pledged[..WORD_BYTES], u8::BITS, of_word),
            vec![(of_wrap, columns[WRAP])],
            word(&columns[ABOVE], u8::BITS, -of_first),
            word(&columns[BELOW], u8::BITS, of_last),
        ];
        let [of_value, of_first, of_last, of_word] =
            [of_value, of_first, of_last, of_word].map(Halves::new);
        let public = generate(drawn.coins.len(), |place| {
            tag(Field::ZERO, of_word.of(drawn.coins[place]))
        });
        all.push(Tags {
            constant: of_intervals,
            cells: cells.concat(),
            public,
        });
        let total = tags::sum_of_inverses(session, all, padding)?;

        let least = *distribution.range().start();
        let tags_of_rows = generate(rows, |row| match row {
            ..BIT_ROWS => tag(of_bytes, of_value.of((row - BYTE_ROWS) as u64)),
            BIT_ROWS..INTERVAL_ROWS => tag(of_bits, of_value.of((row - BIT_ROWS) as u64)),
            _ => {
                let own = distribution.intervals()[row - INTERVAL_ROWS];
                let cells = [
                    of_value.of(own.value.abs_diff(least)),
                    of_first.of(own.first),
                    of_last.of(own.last),
                ];
                tag(of_intervals, cells.into_iter().flatten())
            }
        });
        let weight = session.equate(Constraint::Rows, total);
        session.add_each(counts, &scaled(&inverses(&tags_of_rows), weight))?;
        Ok(Integers {
            least,
            cells: word(&columns[BELOW.end..], u16::BITS, Field::ONE),
        })
    }
}

/// The weight of a word, as those of its two halves.
struct Halves([Field; 2]);

impl Halves {
    fn new(weight: Field) -> Self {
        Self([weight, weight.times(1 << u32::BITS)])
    }

    fn of(&self, word: u64) -> [(Field, u32); 2] {
        [
            (self.0[0], word as u32),
            (self.0[1], (word >> u32::BITS) as u32),
        ]
    }
}

/// A proof takes time for the width of its rows, and bytes for their number.
fn row_width(values: usize) -> usize {
    if values < 1 << 15 {
        256
    } else if values < 1 << 18 {
        1024
    } else {
        4096
    }
}
