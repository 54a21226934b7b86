//! Arrangements that no convolution can express: windows, transposes, reflections and broadcasts.

use onn_model::{Gather, Shape, View, Window};

use super::Builder;
use crate::error::Outcome;
use crate::float::Step;
use crate::import::affine::{Affine, Kernel, Part, Row};
use crate::import::cell::Cell;

/// The cells of some planes that come from one map, with one scale in each plane. Scales are trained,
/// so a gather's view must not follow them.
struct Piece {
    map: usize,
    sources: Vec<Option<u32>>,
    /// For each channel, unless it has none of these cells.
    scales: Vec<Option<f32>>,
}

impl Piece {
    /// That of `planes` whose cells are all of this `map`, or constant.
    fn new(map: usize, planes: &[Cell], shape: Shape) -> Option<Self> {
        let scale = |plane: &[Cell]| {
            let mut scales = plane
                .iter()
                .filter_map(|cell| cell.source.map(|_| cell.scale));
            let first = scales.next();
            scales.all(|scale| Some(scale) == first).then_some(first)
        };
        Some(Self {
            map,
            scales: planes
                .chunks(shape.area())
                .map(scale)
                .collect::<Option<_>>()?,
            sources: (planes
                .iter()
                .map(|cell| cell.source.map(|(_, index)| index)))
            .collect(),
        })
    }
    /// If every plane takes the same positions of one plane of its `source`: those, and each one's channel.
    fn by_position(&self, source: Shape, shape: Shape) -> Option<(Vec<Option<u32>>, Vec<usize>)> {
        let area = source.area() as u32;
        let mut positions: Option<Vec<Option<u32>>> = None;
        let mut channels = vec![0; shape.channels];
        for (plane, channel) in self.sources.chunks(shape.area()).zip(&mut channels) {
            let Some(first) = plane.iter().flatten().next() else {
                continue;
            };
            let start = first - first % area;
            let own = plane
                .iter()
                .map(|index| index.map(|index| index.wrapping_sub(start)));
            let positions = positions.get_or_insert_with(|| own.clone().collect());
            let is_in_one_plane = positions.iter().flatten().all(|&position| position < area);
            if !(is_in_one_plane && own.eq(positions.iter().copied())) {
                return None;
            }
            *channel = (first / area) as usize;
        }
        Some((positions?, channels))
    }

    /// Scales one of the `channels` for each of its own.
    fn kernel(&self, channels: impl IntoIterator<Item = usize>) -> Kernel {
        let row = |(first, scale): (usize, &Option<f32>)| Row {
            first,
            weights: Vec::from_iter(*scale),
        };
        Kernel {
            window: Window::dense(1, 1),
            rows: channels.into_iter().zip(&self.scales).map(row).collect(),
        }
    }
}

impl Builder {
    /// What one `map` adds to some `planes`.
    pub(super) fn gathered(
        &mut self,
        map: usize,
        planes: &[Cell],
        shape: Shape,
    ) -> Outcome<Affine> {
        let own = |cell: &Cell| match cell.place() {
            Some((from, _)) if from == map => Cell {
                offset: 0.0,
                ..*cell
            },
            _ => Cell::default(),
        };
        let planes: Vec<Cell> = planes.iter().map(own).collect();
        if let Some(piece) = Piece::new(map, &planes, shape) {
            return self.moved(&piece, shape);
        }
        let Some(scaled) = self.own_planes(&planes) else {
            let scaled = self.scaled_by_position(&planes, shape)?;
            return self.lower(scaled.data(), shape);
        };
        let input = self.holding(&scaled.cells, scaled.shape)?;
        let tensor = self.gather(input, &scaled.sources, shape)?;
        Ok(Affine::identity(tensor, shape))
    }

    fn moved(&mut self, piece: &Piece, shape: Shape) -> Outcome<Affine> {
        let map = &self.maps[piece.map];
        // Moving the positions of a map's inputs spares it a clamp, unless that repeats real work.
        let can_move_inputs =
            map.is_pointwise() && (map.mixing_parts() == 0 || shape.area() <= 2 * map.shape.area());
        let (inner, kernel) = match piece.by_position(map.shape, shape) {
            Some((positions, channels)) if can_move_inputs => {
                let moved = self.with_positions(map.clone(), &positions, shape)?;
                (moved, piece.kernel(channels))
            }
            _ => {
                let input = self.tensor_of(piece.map)?;
                let tensor = self.gather(input, &piece.sources, shape)?;
                (Affine::identity(tensor, shape), piece.kernel(0..))
            }
        };
        inner.then(&kernel, shape).ok_or_else(super::too_large)
    }

    /// A pointwise `map` at these `positions`, which make planes like those of `shape`.
    fn with_positions(
        &mut self,
        map: Affine,
        positions: &[Option<u32>],
        shape: Shape,
    ) -> Outcome<Affine> {
        let area = map.shape.area() as u32;
        let sources = |channels: usize| {
            let plane = |channel| {
                positions
                    .iter()
                    .map(move |at| at.map(|at| channel * area + at))
            };
            Vec::from_iter((0..channels as u32).flat_map(plane))
        };
        let mut parts = Vec::new();
        for part in map.parts {
            let channels = part.source.channels;
            let source = super::checked_shape(channels, shape.height, shape.width)?;
            let tensor = self.gather(part.tensor, &sources(channels), source)?;
            parts.push(Part {
                tensor,
                source,
                ..part
            });
        }
        let channels = map.shape.channels;
        Ok(Affine {
            shape: super::checked_shape(channels, shape.height, shape.width)?,
            parts,
            bias: View::of(&sources(channels)).apply(&map.bias),
        })
    }

    pub(super) fn gather(
        &mut self,
        input: usize,
        sources: &[Option<u32>],
        shape: Shape,
    ) -> Outcome<usize> {
        self.count_values(sources.len())?;
        let view = View::of(sources);
        let tensor = self.layer(shape, Step::Gather(Gather { input, view, shape }))?;
        if sources.contains(&None) || self.is_padded(input) {
            self.padded.insert(tensor);
        }
        Ok(tensor)
    }

    /// Whether a tensor has a gather's padding, which only a convolution may read.
    pub(super) fn is_padded(&self, tensor: usize) -> bool {
        self.padded.contains(&tensor)
    }
}
