//! Adds dense layers to the network, whatever the arrangement of their inputs.

use onn_model::{Axis, Window, limits};

use super::{Builder, checked_shape, maps_under};
use crate::error::{Outcome, require};
use crate::float::dot;
use crate::import::affine::{Affine, Kernel, Row};
use crate::import::cell::Cell;
use crate::tensor::volume;

impl Builder {
    /// A dense layer on `cells` in any arrangement, with a row of `weights` for each output.
    pub fn dense(&mut self, cells: &[Cell], weights: &[f32]) -> Outcome<Affine> {
        require(!cells.is_empty(), "its input is empty")?;
        let shape = checked_shape(weights.len() / cells.len(), 1, 1)?;
        let offsets: Vec<f32> = cells.iter().map(|cell| cell.offset).collect();
        let mut sum = Affine {
            shape,
            parts: Vec::new(),
            bias: weights
                .chunks(cells.len())
                .map(|row| dot(row, &offsets))
                .collect(),
        };
        // The kernel covers only the rows and columns that are read, such as one token's.
        let windows: Vec<(usize, Window)> = (maps_under(cells).into_iter())
            .map(|map| (map, self.window_over(cells, map)))
            .collect();
        let fan_in =
            |&(map, window): &(usize, Window)| self.maps[map].shape.channels * window.taps();
        volume(
            &[shape.channels, windows.iter().map(fan_in).sum()],
            limits::WEIGHTS,
        )?;
        for (map, window) in windows {
            let source = self.maps[map].shape;
            let tap = |cell: &Cell| {
                let (_, index) = cell.place().filter(|&(from, _)| from == map)?;
                let row = (index % source.area() / source.width)
                    .checked_add_signed(window.rows.padding)?;
                let column = (index % source.width).checked_add_signed(window.columns.padding)?;
                Some(
                    (index / source.area() * window.rows.size + row) * window.columns.size + column,
                )
            };
            let taps: Vec<Option<usize>> = cells.iter().map(tap).collect();
            let scatter = |row: &[f32]| {
                let mut weights = vec![0.0; source.channels * window.taps()];
                for ((tap, cell), weight) in taps.iter().zip(cells).zip(row) {
                    if let Some(tap) = *tap {
                        weights[tap] += weight * cell.scale;
                    }
                }
                Row { first: 0, weights }
            };
            let kernel = Kernel {
                window,
                rows: weights.chunks(cells.len()).map(scatter).collect(),
            };
            sum.add(self.read(map, &kernel, shape)?);
        }
        Ok(sum)
    }

    /// The least window that holds those of `cells` that are of this `map`.
    fn window_over(&self, cells: &[Cell], map: usize) -> Window {
        let shape = self.maps[map].shape;
        let places = cells.iter().filter_map(|cell| cell.place());
        let indices = places.filter_map(|(from, index)| (from == map).then_some(index));
        let axis = |step: usize, extent: usize| {
            let positions = indices.clone().map(|index| index / step % extent);
            let first = positions.clone().min().unwrap_or(0);
            Axis {
                padding: -(first as isize),
                ..Axis::dense(positions.max().unwrap_or(0) + 1 - first)
            }
        };
        Window {
            rows: axis(shape.width, shape.height),
            columns: axis(1, shape.width),
        }
    }
}
