//! The product of two tensors on CRT residues, beside the count of its cost.
//!
//! Each multiplication is two half gates for each prime, one keyed by each factor. A value of one
//! factor meets a *run* of the other: the same depth of each column, or of each row.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use garble_core::{Basis, Block, Bundle, Clear, Number, Party, Residue};
use onn_model::{Factor, Product, Shape, Sizes, Zeros};
use rayon::prelude::*;

use super::linear::BUNDLE_BYTES;
use super::network::Stage;
use super::side::Side;
use super::{LANES, PRODUCTS};
use crate::Error;
use crate::pipeline::{self, part};

/// The results of `product`, as `[group][row][column]`. Only the garbler has the `zeros`.
pub fn results(
    side: &mut impl Side,
    stage: &Stage,
    basis: Basis,
    product: &Product,
    zeros: Option<&Zeros>,
) -> Result<Bundle, Error> {
    let sizes = product.sizes;
    let mut factor = |index: usize| {
        let zeros = zeros.map(|zeros| zeros[index].as_slice());
        matrices(side, stage, basis, &product.factors[index], zeros)
    };
    let left = factor(0)?;
    if product.is_square() {
        return half(side, sizes, [&left; 2], |party, keys, _| keys.square(party));
    }
    let right = factor(1)?;
    let mut results = half(side, sizes, [&left, &right], |party, keys, runs| {
        keys.colours_times(party, runs)
    })?;
    let transposed = half(
        side,
        sizes.flipped(),
        [&right, &left],
        |party, keys, runs| keys.times_negated_masks(party, runs),
    )?;
    let Sizes { rows, columns, .. } = sizes;
    let lanes = Vec::from_iter((0..sizes.results()).map(|result| {
        let group = result / columns / rows;
        let row = result / columns % rows;
        let column = result % columns;
        (group * columns + column) * rows + row
    }));
    results
        .residues_mut()
        .par_iter_mut()
        .zip(transposed.residues())
        .for_each(|(results, transposed)| *results += &transposed.gather(&lanes));
    Ok(results)
}

/// The view comes first, so values that it leaves out cost nothing. Its padding has no zero taken off.
fn matrices(
    side: &mut impl Side,
    stage: &Stage,
    basis: Basis,
    factor: &Factor,
    zeros: Option<&[u32]>,
) -> Result<Bundle, Error> {
    let shape = stage.tensors[factor.input].shape;
    let sources = factor.view.sources(shape.size());
    let addend = |source: &Option<u32>| match (zeros, *source) {
        (Some(zeros), Some(source)) => -i64::from(zeros[source as usize / shape.area()]),
        _ => 0,
    };
    let pieces = side.run(sources.len().div_ceil(LANES), |party, piece| {
        let sources = &sources[part(piece, LANES, sources.len())];
        let values = stage.values[factor.input].gather_padded(sources);
        let mut bundle = values.to_bundle(party, basis);
        bundle.add_secret(party, &Vec::from_iter(sources.iter().map(addend)));
        bundle
    })?;
    let joined = (0..basis.primes().count())
        .map(|prime| Residue::concat(pieces.iter().map(|piece| &piece.residues()[prime])));
    Ok(Bundle::new(joined.collect()))
}

/// Applies `gate` to each of the `keys` and its run of `others`, and sums over the depth.
fn half<S: Side>(
    side: &mut S,
    sizes: Sizes,
    [keys, others]: [&Bundle; 2],
    gate: impl Fn(&mut S::Party<'_>, &Residue, &Residue) -> Residue + Sync,
) -> Result<Bundle, Error> {
    let Sizes {
        rows,
        columns,
        depth,
        ..
    } = sizes;
    let run_of = |key: usize| {
        let first = key / depth / rows * columns;
        (first..first + columns).map(move |column| column * depth + key % depth)
    };
    let totals: Vec<Mutex<Option<Residue>>> =
        keys.residues().iter().map(|_| Mutex::default()).collect();
    let count = sizes.factors()[0];
    let size = keys_per_piece(sizes);
    side.run(count.div_ceil(size), |party, piece| {
        let own = part(piece, size, count);
        let runs = Vec::from_iter(own.clone().flat_map(run_of));
        for ((keys, others), totals) in keys.residues().iter().zip(others.residues()).zip(&totals) {
            let products = gate(party, &keys.slice(own.clone()), &others.gather(&runs));
            let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
            let totals = totals.get_or_insert_with(|| party.zero(keys.prime(), sizes.results()));
            for (key, first) in own.clone().zip((0..).step_by(columns)) {
                totals.add_lanes(key / depth * columns, &products, first..first + columns);
            }
        }
    })?;
    let totals = totals
        .into_iter()
        .filter_map(|totals| totals.into_inner().unwrap_or_else(PoisonError::into_inner));
    Ok(Bundle::new(totals.collect()))
}

fn keys_per_piece(sizes: Sizes) -> usize {
    (PRODUCTS / sizes.columns).clamp(1, LANES)
}

/// The working memory of one `product` in a sum of that `shape`.
pub fn memory(product: &Product, shape: Shape) -> usize {
    let sizes = product.sizes;
    // A piece holds its tables, and a few copies of its products for one prime at a time.
    let pieces = |sizes: Sizes| {
        let keys = keys_per_piece(sizes) * pipeline::window();
        2 * keys.min(sizes.factors()[0]) * sizes.columns
    };
    // Factors are held twice while they are joined, and the view while it is added. Results have two
    // halves, one of which is then transposed.
    let held = 2 * (sizes.factors().iter().sum::<usize>() + shape.size()) + 3 * sizes.results();
    BUNDLE_BYTES * (held + pieces(sizes).max(pieces(sizes.flipped())))
}

/// The gates of a sum's products, by kind, so that pricing them takes no longer for many or large ones.
#[derive(Default)]
pub struct Gates {
    /// The values that become residues, by their width.
    values: BTreeMap<usize, usize>,
    /// The keys, by the length of their run up to [`Residue::LONG_RUN`].
    keys: BTreeMap<usize, usize>,
    /// The half gates beyond that length, each of which takes one ciphertext per prime.
    further: usize,
    /// All half gates, each of which hashes `p` pads per prime.
    pub halves: usize,
}

impl Gates {
    /// `lanes` has one lane of each tensor.
    pub fn of(products: &[Product], lanes: &[Number]) -> Self {
        let mut gates = Self::default();
        for product in products {
            let sides = product
                .factors
                .iter()
                .zip([product.sizes, product.sizes.flipped()]);
            for (factor, sizes) in sides.take(if product.is_square() { 1 } else { 2 }) {
                let keys = sizes.factors()[0];
                let run = sizes.columns.min(Residue::LONG_RUN);
                *gates.values.entry(lanes[factor.input].width()).or_default() += keys;
                *gates.keys.entry(run).or_default() += keys;
                gates.further += keys * (sizes.columns - run);
                gates.halves += sizes.products();
            }
        }
        gates
    }

    pub fn bytes(&self, basis: Basis) -> usize {
        let values = self.values.iter().map(|(&width, count)| {
            let mut clear = Clear::default();
            Number::secret(&clear, &[0], width).to_bundle(&mut clear, basis);
            clear.bytes() * count
        });
        let keys = self.keys.iter().map(|(&run, count)| {
            let mut clear = Clear::default();
            for prime in basis.primes() {
                let [key, others] = [1, run].map(|lanes| clear.zero(prime, lanes));
                key.colours_times(&mut clear, &others);
            }
            clear.bytes() * count
        });
        let further = self.further * basis.primes().count() * size_of::<Block>();
        values.chain(keys).sum::<usize>() + further
    }
}
