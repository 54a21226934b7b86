//! Finds how the elements of an ONNX tensor lie in the planes of the network.

use std::collections::HashMap;

use super::{Builder, FEW_PIECES, checked_shape};
use crate::error::Outcome;
use crate::import::cell::{Cell, Cells, Layout, selections};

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
        // A channel for each value is the last resort: it suits any tensor, and costs a term for each position.
        let are_planes = |layout: &Layout, pieces| layout.shape.area() > 1 && suits(layout, pieces);
        let planar = |pieces| {
            let [ref outer @ .., a, b, c] = *dims else {
                return None;
            };
            let a = a * outer.iter().product::<usize>();
            let first = checked_shape(a, b, c).map(|shape| Layout::channels_first(shape, dims));
            first
                .ok()
                .filter(|layout| are_planes(layout, pieces))
                .or_else(|| {
                    let last = Layout::channels_last(checked_shape(c, a, b).ok()?, dims);
                    are_planes(&last, pieces).then_some(last)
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
            .or_else(|| {
                Layout::of_whole_planes(operands[0], shape_of)
                    .filter(|layout| are_planes(layout, 1))
            })
            .or_else(|| planar(FEW_PIECES))
            .or_else(|| {
                operands
                    .iter()
                    .find_map(|cells| Layout::inherited(cells, shape_of))
                    .filter(|layout| layout.shape.area() > 1)
            })
            .or_else(|| self.by_channel(operands[0]))
            .or_else(flat)
            .map_or_else(|| in_rows(dims), Ok)
    }

    /// The layout, with the channels first or last, in which each plane is gathered from one plane.
    fn by_channel(&self, cells: &Cells) -> Option<Layout> {
        let [ref outer @ .., a, b, c] = *cells.dims() else {
            return None;
        };
        let a = a * outer.iter().product::<usize>();
        let first = checked_shape(a, b, c).map(|shape| Layout::channels_first(shape, cells.dims()));
        let last = checked_shape(c, a, b).map(|shape| Layout::channels_last(shape, cells.dims()));
        let is_of_one_plane = |plane: &[Cell]| {
            let mut channels = HashMap::new();
            (plane.iter().filter_map(|cell| cell.place())).all(|(map, index)| {
                let channel = index / self.maps[map].shape.area();
                *channels.entry(map).or_insert(channel) == channel
            })
        };
        let keeps_channels = |layout: &Layout| {
            let area = layout.shape.area();
            area > 1 && layout.arrange(cells).chunks(area).all(is_of_one_plane)
        };
        first.into_iter().chain(last).find(keeps_channels)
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

/// The elements as they come, with the last two axes as planes.
pub fn in_rows(dims: &[usize]) -> Outcome<Layout> {
    let extent = |back: usize| dims.iter().rev().nth(back).copied().unwrap_or(1);
    let channels = dims.iter().rev().skip(2).product();
    let shape = checked_shape(channels, extent(1), extent(0))?;
    Ok(Layout::channels_first(shape, dims))
}
