//! What later nodes can do with a softmax, beyond reading its results.

use std::collections::HashMap;

use onn_model::{Factor, Shape};

use super::{Builder, maps_under};
use crate::error::Outcome;
use crate::float::{Step, add_scaled, coordinates, pool_gain, scatter};
use crate::import::affine::Affine;
use crate::import::cell::{Cell, Cells};

/// How far weights that should be equal may differ.
const TOLERANCE: f32 = 1e-4;

/// Values that are each a sum of results of softmaxes, with weights that are not negative.
pub struct Mixture {
    /// Of each value's weights.
    pub total: f32,
    /// Whether they take all of each softmax alike, and so add up to a constant.
    pub is_whole: bool,
}

impl Builder {
    /// Notes that `cells` are the result of a softmax.
    pub fn mark_softmax(&mut self, cells: &Cells) {
        for map in maps_under(cells.data()) {
            self.softmaxes.extend(self.maps[map].as_tensor());
        }
    }

    /// If `cells` are a multiple of a softmax: its exponentials times that, and the reciprocals of their sums.
    pub fn before_division(&mut self, cells: &Cells) -> Outcome<Option<[Cells; 2]>> {
        let [map] = maps_under(cells.data())[..] else {
            return Ok(None);
        };
        let product = (self.maps[map].as_tensor())
            .filter(|tensor| self.softmaxes.contains(tensor))
            .filter(|_| cells.data().iter().all(|cell| cell.offset == 0.0))
            .and_then(|tensor| self.layers[tensor - 1].product().cloned());
        let Some(product) = product else {
            return Ok(None);
        };
        let sizes = product.sizes;
        let results = product.result.sources(product.sizes.results());
        let mut factor = |side: usize| -> Outcome<Cells> {
            let Factor { input, view } = &product.factors[side];
            let shape = self.layers[input - 1].shape;
            let map = self.map(Affine::identity(*input, shape))?;
            let sources = view.sources(shape.size());
            Ok(cells.map(|cell| {
                let source = cell.place().and_then(|(_, place)| {
                    let at = coordinates(sizes, results[place]?);
                    sources[at[0] * [sizes.rows, sizes.columns][side] + at[1 + side]]
                });
                Cell::at(map, source).scaled([cell.scale, 1.0][side], 0.0)
            }))
        };
        Ok(Some([factor(0)?, factor(1)?]))
    }

    /// The mixture that `cells` are, if all have one total.
    pub fn mixture_of_softmaxes(&self, cells: &Cells) -> Option<Mixture> {
        let total = |cell: &Cell| {
            let (map, index) = cell.place()?;
            let map = &self.maps[map];
            let mut total = 0.0;
            for part in &map.parts {
                let weights = &part.kernel.rows[index / map.shape.area()].weights;
                let is_share = self.softmaxes.contains(&self.under_gathers(part.tensor))
                    && weights.iter().all(|&weight| weight >= 0.0);
                let pooled = part.pool.as_ref().map_or(1.0, pool_gain);
                total += is_share.then(|| pooled * weights.iter().sum::<f32>())?;
            }
            (cell.offset == 0.0 && map.bias[index] == 0.0).then_some(cell.scale * total)
        };
        let first = total(cells.data().first()?).filter(|&total| total > 0.0)?;
        let is_alike =
            |cell| total(cell).is_some_and(|total| (total / first - 1.0).abs() < TOLERANCE);
        let mixture = || Mixture {
            total: first,
            is_whole: self.takes_whole_rows(cells),
        };
        cells.data().iter().all(is_alike).then(mixture)
    }

    /// Whether the sum of `cells` has one weight for all of each row of the softmaxes that it reads.
    fn takes_whole_rows(&self, cells: &Cells) -> bool {
        let shape_of = |tensor: usize| -> Shape { self.layers[tensor - 1].shape };
        let mut of_softmaxes: HashMap<usize, Vec<f32>> = HashMap::new();
        for map in maps_under(cells.data()) {
            let affine = self.maps[map].clone();
            let shape = affine.shape;
            let mut of_map = vec![0.0; affine.shape.size()];
            for cell in cells.data() {
                if let Some((_, index)) = cell.place().filter(|&(from, _)| from == map) {
                    of_map[index] += cell.scale;
                }
            }
            for convolution in affine.into_linear().convolutions {
                let mut tensor = convolution.term.input;
                let mut weights = vec![0.0; shape_of(tensor).size()];
                convolution.propagate(shape, &of_map, shape_of(tensor), &mut weights);
                while let Step::Gather(gather) = &self.layers[tensor - 1].step {
                    tensor = gather.input;
                    let of_gather =
                        std::mem::replace(&mut weights, vec![0.0; shape_of(tensor).size()]);
                    scatter(&gather.view, &of_gather, &mut weights);
                }
                let totals = of_softmaxes
                    .entry(tensor)
                    .or_insert_with(|| vec![0.0; weights.len()]);
                add_scaled(totals, 1.0, &weights);
            }
        }
        let is_even = |row: &[f32]| {
            row.iter()
                .all(|weight| (weight - row[0]).abs() <= TOLERANCE * row[0])
        };
        of_softmaxes
            .iter()
            .all(|(&tensor, weights)| weights.chunks(shape_of(tensor).width).all(is_even))
    }

    fn under_gathers(&self, mut tensor: usize) -> usize {
        while let Some(layer) = tensor.checked_sub(1)
            && let Step::Gather(gather) = &self.layers[layer].step
        {
            tensor = gather.input;
        }
        tensor
    }
}
