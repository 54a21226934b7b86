//! A linear stage on CRT residues. Sums are free, and so are public weights; a private weight costs
//! one ciphertext per prime.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use garble_core::{Basis, Bundle, Number, OneHot, Party, Prime, Residue};
use onn_model::{Map, Shape, Term, View};
use rayon::prelude::*;

use super::fan_out::{self, FanOut};
use super::side::Side;
use super::{LANES, PRODUCTS};
use crate::Error;
use crate::pipeline::part;

/// Above the bytes of one value's labels modulo all ten primes: 494 digits of two bytes.
pub const BUNDLE_BYTES: usize = 1 << 10;

/// A known input of up to so many bits is cheaper to expand whole than prime by prime.
const EXPANDED_BITS: usize = 8;
/// A public weight takes no gate, so a piece has so many times [`PRODUCTS`] of them.
const PUBLIC_PIECE_FACTOR: usize = 8;
/// Threads share partial sums once a set for each would pass this size.
const PARTS_BYTES: usize = 512 << 20;

/// The weights of a term, as one party has them.
#[derive(Clone, Copy)]
pub enum Kernel<'a> {
    /// Only the garbler has them.
    Private(Option<&'a [i32]>),
    Public(&'a [i32]),
}

/// A run of inputs, in the form that their weights need: one entry per prime.
pub enum Factors {
    OneHot(Vec<OneHot>),
    Residues(Bundle),
}

impl Factors {
    pub fn from_number(
        party: &mut impl Party,
        number: &Number,
        basis: Basis,
        public: bool,
    ) -> Self {
        if number.is_known() && number.width() <= EXPANDED_BITS && !public {
            Self::OneHot(OneHot::of_known(party, number, basis))
        } else {
            let bundle = number.to_bundle(party, basis);
            Self::from_bundle(party, bundle, public)
        }
    }

    pub fn from_bundle(party: &mut impl Party, bundle: Bundle, public: bool) -> Self {
        if public {
            Self::Residues(bundle)
        } else {
            Self::OneHot(
                bundle
                    .residues()
                    .iter()
                    .map(|residue| OneHot::new(party, residue))
                    .collect(),
            )
        }
    }

    fn times(&self, party: &mut impl Party, prime: usize, lane: usize, weights: &[u16]) -> Residue {
        match self {
            Self::OneHot(wires) => party.times_secrets(&wires[prime], lane, weights),
            Self::Residues(bundle) => bundle.residues()[prime].times_public(lane, weights),
        }
    }
}

/// The sums of one stage so far, by position and then channel. Each thread adds to one of the parts.
pub struct Totals {
    basis: Basis,
    shape: Shape,
    parts: Vec<Mutex<Option<Bundle>>>,
}

impl Totals {
    pub fn new(basis: Basis, shape: Shape) -> Self {
        Self {
            basis,
            shape,
            parts: (0..Self::parts(shape)).map(|_| Mutex::default()).collect(),
        }
    }

    /// How many sets of partial sums a stage of this `shape` keeps.
    pub fn parts(shape: Shape) -> usize {
        let affordable = PARTS_BYTES / (shape.size() * BUNDLE_BYTES);
        affordable.max(2).min(rayon::current_num_threads())
    }

    /// Adds the convolution of one term with its `input` tensor, whose shape is `shape`.
    pub fn add_term(
        &self,
        side: &mut impl Side,
        term: &Term,
        kernel: Kernel,
        input: &Number,
        shape: Shape,
    ) -> Result<(), Error> {
        let (public, kernel) = match kernel {
            Kernel::Private(kernel) => (false, kernel),
            Kernel::Public(kernel) => (true, Some(kernel)),
        };
        let factors = self.factors(side, term, input, shape, public)?;
        let source = term.source_shape(shape);
        let fan_out = FanOut::new(term, source, self.shape);
        let products = fan_out::products(term, source, self.shape).max(1);
        let piece_products = if public {
            PUBLIC_PIECE_FACTOR * PRODUCTS
        } else {
            PRODUCTS
        };
        let size = (piece_products * source.size() / products).max(1);
        side.run(source.size().div_ceil(size), |party, piece| {
            let own = rayon::current_thread_index().unwrap_or(0) % self.parts.len();
            let mut own = self.parts[own]
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            let totals =
                own.get_or_insert_with(|| Bundle::zero(party, self.basis, self.shape.size()));
            let inputs: Vec<_> = part(piece, size, source.size())
                .map(|input| (input, fan_out.of(input, kernel)))
                .collect();
            for (prime, totals) in totals.residues_mut().iter_mut().enumerate() {
                let reduce = totals.prime().reducer();
                for (input, (runs, weights)) in &inputs {
                    let weights: Vec<u16> = weights
                        .iter()
                        .map(|&weight| reduce(weight.into()))
                        .collect();
                    let products =
                        factors[input / LANES].times(party, prime, input % LANES, &weights);
                    let mut first = 0;
                    for run in runs {
                        totals.add_lanes(run.start, &products, first..first + run.len());
                        first += run.len();
                    }
                }
            }
        })?;
        Ok(())
    }

    /// Adds a public `map` of its `input` tensor.
    pub fn add_public(&self, side: &mut impl Side, map: &Map, input: &Number) -> Result<(), Error> {
        let size = self.shape.size();
        let mapped = self.mapped(side, input, 0..input.lanes(), size, |digits, prime| {
            let totals = map.apply(digits);
            let reduced = |lane| {
                let total = i64::from(totals[self.index_of(lane)].cast_signed());
                (total << map.shift()).rem_euclid(prime.into()) as u32
            };
            (0..size).map(reduced).collect()
        })?;
        self.add(mapped);
        Ok(())
    }

    /// Adds a `view` of some `values`.
    pub fn add_view(&self, view: &View, values: &Bundle) {
        let sources = view.sources(values.residues()[0].lanes());
        let sources = Vec::from_iter((0..sources.len()).map(|lane| sources[self.index_of(lane)]));
        let read = |digits: &[u32]| {
            let digit = |source: &Option<u32>| source.map_or(0, |source| digits[source as usize]);
            sources.iter().map(digit).collect()
        };
        let viewed = values
            .residues()
            .par_iter()
            .map(|own| own.map_lanes(sources.len(), read));
        self.add(Bundle::new(viewed.collect()));
    }

    fn add(&self, addend: Bundle) {
        let mut first = self.parts[0].lock().unwrap_or_else(PoisonError::into_inner);
        *first = Some(match first.take() {
            Some(earlier) => sum_of_lanes(&[earlier, addend], 0..self.shape.size()),
            None => addend,
        });
    }

    /// The residues of some `lanes` of `input`, after a linear `map` to so many `outputs`. It is
    /// given each digit of the labels in turn, with their prime.
    fn mapped(
        &self,
        side: &mut impl Side,
        input: &Number,
        lanes: Range<usize>,
        outputs: usize,
        map: impl Fn(&[u32], u16) -> Vec<u32> + Sync,
    ) -> Result<Bundle, Error> {
        let bundles = side.run(lanes.len().div_ceil(LANES), |party, piece| {
            let own = part(piece, LANES, lanes.len()).map(|lane| lanes.start + lane);
            input.gather(own).to_bundle(party, self.basis)
        })?;
        let residue = |(index, prime): (usize, Prime)| {
            Residue::concat(bundles.iter().map(|bundle| &bundle.residues()[index]))
                .map_lanes(outputs, |digits| map(digits, prime.get()))
        };
        Ok(Bundle::new(
            self.basis.primes().enumerate().map(residue).collect(),
        ))
    }

    /// The index in the sum's tensor of one lane of the totals.
    fn index_of(&self, lane: usize) -> usize {
        lane % self.shape.channels * self.shape.area() + lane / self.shape.channels
    }

    /// The inverse of [`Totals::index_of`].
    fn lane_of(&self, index: usize) -> usize {
        index % self.shape.area() * self.shape.channels + index / self.shape.area()
    }

    /// The inputs of a term, [`LANES`] at a time.
    fn factors(
        &self,
        side: &mut impl Side,
        term: &Term,
        input: &Number,
        shape: Shape,
        public: bool,
    ) -> Result<Vec<Factors>, Error> {
        let first = term.channels.start * shape.area();
        let count = term.channels.len() * shape.area();
        let lanes = |piece| input.gather(part(piece, LANES, count).map(|lane| first + lane));
        let Some(pool) = &term.pool else {
            return side.run(count.div_ceil(LANES), |party, piece| {
                Factors::from_number(party, &lanes(piece), self.basis, public)
            });
        };
        let pooled_count = term.source_shape(shape).size();
        let pool = |digits: &[u32], _| pool.apply(shape, digits);
        let pooled = [self.mapped(side, input, first..first + count, pooled_count, pool)?];
        side.run(pooled_count.div_ceil(LANES), |party, piece| {
            Factors::from_bundle(
                party,
                sum_of_lanes(&pooled, part(piece, LANES, pooled_count)),
                public,
            )
        })
    }

    /// Adds the bias, and applies `finish` to every sum. The result lies channel by channel.
    pub fn finish<S: Side>(
        mut self,
        side: &mut S,
        bias: Option<&[i32]>,
        finish: impl Fn(&mut S::Party<'_>, &Bundle) -> Number + Sync,
    ) -> Result<Number, Error> {
        let shape = self.shape;
        let parts: Vec<Bundle> = std::mem::take(&mut self.parts)
            .into_iter()
            .filter_map(|part| part.into_inner().unwrap_or_else(PoisonError::into_inner))
            .collect();
        let results = side.run(shape.size().div_ceil(LANES), |party, piece| {
            let lanes = part(piece, LANES, shape.size());
            let bias_at = |lane| bias.map_or(0, |bias| bias[self.index_of(lane)].into());
            let mut sums = sum_of_lanes(&parts, lanes.clone());
            sums.add_secret(party, &lanes.map(bias_at).collect::<Vec<_>>());
            finish(party, &sums)
        })?;
        Ok(super::concat(results).gather((0..shape.size()).map(|index| self.lane_of(index))))
    }
}

fn sum_of_lanes(bundles: &[Bundle], lanes: Range<usize>) -> Bundle {
    let mut sum = Bundle::new(
        bundles[0]
            .residues()
            .iter()
            .map(|residue| residue.slice(lanes.clone()))
            .collect(),
    );
    for bundle in &bundles[1..] {
        for (sum, residue) in sum.residues_mut().iter_mut().zip(bundle.residues()) {
            sum.add_lanes(0, residue, lanes.clone());
        }
    }
    sum
}
