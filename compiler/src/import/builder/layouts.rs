//! Finds how the elements of an ONNX tensor lie in the planes of the network.

use super::{Builder, IRREGULAR, checked_shape};
use crate::error::Outcome;
use crate::import::cell::{Cells, Layout, selections};

/// Planes that are joined from no more pieces than this keep their shape.
const FEW_PIECES: usize = 8;

impl Builder {
    /// A layout that suits all `operands`, which have one shape.
    pub fn layout(&self, operands: &[&Cells]) -> Outcome<Layout> {
        let shape_of = |map: usize| self.maps[map].shape;
        let dims = operands[0].dims();
        let suits = |layout: &Layout, pieces| {
            operands.iter().all(|cells| {
                selections(&layout.arrange(cells), layout.shape, pieces, shape_of).is_some()
            })
        };
        let planar = |pieces| {
            let [ref outer @ .., a, b, c] = *dims else {
                return None;
            };
            let a = a * outer.iter().product::<usize>();
            let first = checked_shape(a, b, c).map(|shape| Layout::channels_first(shape, dims));
            first
                .ok()
                .filter(|layout| suits(layout, pieces))
                .or_else(|| {
                    let last = Layout::channels_last(checked_shape(c, a, b).ok()?, dims);
                    suits(&last, pieces).then_some(last)
                })
        };
        let flat = || {
            let flat =
                Layout::channels_first(checked_shape(operands[0].data().len(), 1, 1).ok()?, dims);
            suits(&flat, 1).then_some(flat)
        };
        operands
            .iter()
            .filter_map(|cells| Layout::inherited(cells, shape_of))
            .find(|layout| suits(layout, 1))
            .or_else(|| planar(1))
            .or_else(|| planar(FEW_PIECES))
            .or_else(flat)
            .ok_or_else(|| IRREGULAR.into())
    }

    /// Whether `cells` follow a column of their map, as when a 1-D layer steps through an image's rows.
    pub fn runs_down(&self, cells: &Cells) -> bool {
        let mut places = cells.data().iter().filter_map(|cell| cell.place());
        places
            .next()
            .zip(places.next())
            .is_some_and(|((map, first), (other, second))| {
                let shape = self.maps[map].shape;
                other == map
                    && first / shape.area() == second / shape.area()
                    && first % shape.width == second % shape.width
            })
    }
}
