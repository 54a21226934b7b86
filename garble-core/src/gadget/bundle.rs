//! Integers as residues modulo several primes, and the way back to signs and bits.
//!
//! With `P` the product of the primes and `e_i` the CRT units, `y = Σ c_i·e_i − Σ r_i·e_i (mod P)`,
//! where the evaluator knows the colours `c_i` and the garbler the masks `r_i`. As in Ball, Carmer,
//! Malkin, Rosulek and Schimanski (2019), the sign is the top bit of the fraction `y/P`. Here the
//! evaluator's terms are free lookups on one-hot colours, and are added on known wires.

use super::modulus::Modulus;
use super::number::plane;
use super::{Number, OneHot, one_hot};
use crate::{Basis, Bit, Party, Residue};

/// An integer in each lane, modulo the product of a [`Basis`].
#[derive(Clone, Debug)]
pub struct Bundle(Vec<Residue>);

/// How often a sign must be right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    /// Always.
    Exact,
    /// For at least this share of all values; those nearest to 0 and to `±P/2` can be wrong.
    AtLeast(f64),
}

/// `min(max(value >> shift, 0), 2^bits)`: ReLU and rescaling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relu {
    /// The bits of a value, with its sign.
    pub width: u32,
    /// The low bits that are dropped.
    pub shift: u32,
    /// The largest result is two to this power.
    pub bits: u32,
}

/// A sum of masks is below `P` times the sum of the primes, which is 129, and so below `P` times this.
const MASK_MULTIPLE: i64 = 1 << 9;

impl Bundle {
    /// A bundle from residues of the same lanes, with distinct primes in ascending order.
    ///
    /// # Panics
    ///
    /// If there is none, or they are not so.
    pub fn new(residues: Vec<Residue>) -> Self {
        let follows = |pair: &[Residue]| {
            pair[0].prime() < pair[1].prime() && pair[0].lanes() == pair[1].lanes()
        };
        assert!(!residues.is_empty() && residues.windows(2).all(follows));
        Self(residues)
    }

    /// The constant 0. Free.
    pub fn zero(party: &impl Party, basis: Basis, lanes: usize) -> Self {
        Self(
            basis
                .primes()
                .map(|prime| party.zero(prime, lanes))
                .collect(),
        )
    }

    /// The residues, by ascending prime.
    pub fn residues(&self) -> &[Residue] {
        &self.0
    }

    /// The residues, by ascending prime.
    pub fn residues_mut(&mut self) -> &mut [Residue] {
        &mut self.0
    }

    /// The primes.
    pub fn basis(&self) -> Basis {
        Basis::of(self.0.iter().map(Residue::prime))
    }

    /// Adds the garbler's `values`. Free.
    pub fn add_secret(&mut self, party: &impl Party, values: &[i64]) {
        for residue in &mut self.0 {
            let reduced: Vec<u16> = values
                .iter()
                .copied()
                .map(residue.prime().reducer())
                .collect();
            party.add_secret(residue, &reduced);
        }
    }

    /// Whether the value, taken in `−P/2..P/2`, is negative.
    pub fn sign(&self, party: &mut impl Party, accuracy: Accuracy) -> Bit {
        self.expand(party).sign(party, accuracy)
    }

    /// The value, in `width` bits of two's complement. The basis must [hold](Basis::holds) them.
    ///
    /// # Panics
    ///
    /// If it does not.
    pub fn to_number(&self, party: &mut impl Party, width: u32) -> Number {
        self.expand(party).number(party, width, 0, width as usize)
    }

    /// About `value / 2^dropped`, in `width − dropped + 1` bits, without paying for the low ones.
    ///
    /// With `k` primes, it is within `k/2 + 1.5` of that quotient.
    pub fn to_rounded_number(&self, party: &mut impl Party, width: u32, dropped: u32) -> Number {
        self.expand(party)
            .number(party, width, dropped, (width - dropped + 1) as usize)
    }

    /// Applies `relu` to the signed value.
    ///
    /// An approximate one skips low bits. Its result can be off by one, for as many values as
    /// `accuracy` allows.
    pub fn relu(&self, party: &mut impl Party, relu: Relu, accuracy: Accuracy) -> Number {
        let Relu { width, shift, bits } = relu;
        // A result is wrong only if the rounding error, at most `k/2 + 1.5` units, crosses a multiple
        // of `2^shift`. Three guard bits keep that to one crossing.
        let guard_bits = accuracy.bits_beyond(self.0.len() as f64 / 2.0 + 1.5).max(3);
        let rescaled = match shift.saturating_sub(guard_bits) {
            0 | 1 => self.to_number(party, width).rescale(shift as usize),
            dropped => self
                .to_rounded_number(party, width, dropped)
                .rescale(guard_bits as usize),
        };
        rescaled.clamp(party, bits as usize)
    }

    fn expand(&self, party: &mut impl Party) -> Terms {
        let basis = self.basis();
        let units: Vec<i64> = basis.primes().map(|prime| basis.unit(prime)).collect();
        let mut masks = vec![0; self.0[0].lanes()];
        for (wire, unit) in self.0.iter().zip(&units) {
            for (total, mask) in masks.iter_mut().zip(party.masks(wire)) {
                *total += i64::from(mask) * unit;
            }
        }
        let colours = self
            .0
            .iter()
            .map(|wire| OneHot::new(party, wire))
            .zip(units)
            .collect();
        Terms {
            modulus: Modulus::new(basis.modulus()),
            colours,
            masks,
        }
    }
}

impl Accuracy {
    /// The bits of a range in which `errors` wrong values are few enough.
    fn bits_beyond(self, errors: f64) -> u32 {
        match self {
            Accuracy::Exact => u32::MAX,
            Accuracy::AtLeast(share) => (errors / (1.0 - share).max(0.0)).log2().ceil() as u32,
        }
    }
}

/// A bundle's value as the sum of what each party knows.
struct Terms {
    modulus: Modulus,
    /// Each colour, with its CRT unit.
    colours: Vec<(OneHot, i64)>,
    /// The garbler's `Σ r_i·e_i`, below 2^42.
    masks: Vec<i64>,
}

impl Terms {
    /// `Σ entry(c_i·e_i mod P)` modulo `2^width`, on known wires.
    fn known_sum(
        &self,
        party: &mut impl Party,
        width: usize,
        entry: impl Fn(i64) -> i64,
    ) -> Number {
        let terms = self
            .colours
            .iter()
            .map(|(hot, unit)| hot.look_up(width, |c| entry(self.modulus.reduce(c * unit))));
        terms
            .reduce(|sum, term| sum.add(party, &term))
            .expect("a basis has a prime")
    }

    /// The garbler's term for `value + offset`, in `0..P`.
    fn garbler_terms(&self, offset: i64) -> Vec<i64> {
        // A multiple of `P` keeps the difference from being negative.
        let minuend = offset + MASK_MULTIPLE * self.modulus.get();
        self.masks
            .iter()
            .map(|mask| self.modulus.reduce(minuend - mask))
            .collect()
    }

    fn sign(&self, party: &mut impl Party, accuracy: Accuracy) -> Bit {
        // The k + 1 roundings err by (k + 1)/2 units at most, and (y + 1/2)/P is 1/2P from a change
        // of sign. For odd P it can be 1/2 exactly, so there the offset is 1/4 and a bit is added.
        let terms = self.colours.len() as i64 + 1;
        let modulus = self.modulus;
        let odd = (modulus.get() & 1) as u32;
        let exact_bits = (modulus.get() * terms).ilog2() + 1 + odd;
        let bits = exact_bits.min(accuracy.bits_beyond(terms as f64).max(2));
        let known = self.known_sum(party, bits as usize, |term| modulus.fraction(term, bits));
        let centred = |term| modulus.fraction(4 * term + 2 - i64::from(odd), bits - 2);
        let secret: Vec<i64> = self.garbler_terms(0).into_iter().map(centred).collect();
        let fraction = known.add(party, &Number::secret(party, &secret, bits as usize));
        fraction.into_bits().pop().expect("a number has a bit")
    }

    /// The terms add up to `y + P/2 + t·P`, where short fractions give `t` exactly, since `y + P/2`
    /// keeps clear of 0 and P. Most of `t` follows from the evaluator's terms, and so is known; the
    /// garbler's term adds one secret bit.
    fn number(
        &self,
        party: &mut impl Party,
        width: u32,
        dropped: u32,
        result_width: usize,
    ) -> Number {
        let primes = self.colours.len();
        let modulus = self.modulus.get();
        let clearance = (modulus - (1 << width)) / 2;
        assert!(clearance > 0, "the basis is too small for {width} bits");
        let bits = (modulus * (primes as i64 + 1) / (2 * clearance)).ilog2() + 1;
        let fraction = |term| self.modulus.fraction(term, bits);
        let half_step = (1 << dropped) / 2;
        let round = |value: i64| (value + half_step) >> dropped;
        let bits = bits as usize;
        let secret = self.garbler_terms(modulus / 2);

        let fractions = self.known_sum(party, bits + primes.ilog2() as usize + 1, fraction);
        let known_wraps = one_hot::expand(party, &fractions.bits()[bits..], primes + 1);
        let secret_fraction = Number::secret(
            party,
            &secret.iter().copied().map(fraction).collect::<Vec<_>>(),
            bits + 1,
        );
        let total = fractions
            .resize(bits)
            .resize(bits + 1)
            .add(party, &secret_fraction);
        let secret_wrap = &total.bits()[bits];

        let unwound = one_hot::look_up(&known_wraps, result_width, |wraps| round(-wraps * modulus));
        let known = self
            .known_sum(party, result_width, round)
            .add(party, &unwound);
        let addend = |term: i64, wraps| {
            round(term - modulus / 2 - wraps * modulus - ((1 << dropped) - 1) / 2)
        };
        let (unwrapped, changes): (Vec<i64>, Vec<i64>) = secret
            .iter()
            .map(|&term| (addend(term, 0), addend(term, 0) ^ addend(term, 1)))
            .unzip();
        let chosen = |place| {
            party.and_secret(secret_wrap, &plane(&changes, place))
                ^ &party.secret(&plane(&unwrapped, place))
        };
        let addend = Number::new((0..result_width).map(chosen).collect());
        known.add(party, &addend)
    }
}
