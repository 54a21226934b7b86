//! Cuts each layer down to the rows and columns that the logits depend on. A vision transformer
//! reads one token of its last block.

use std::ops::Range;

use onn_model::{Axis, Dimension, Product, Shape, Sizes, Term, View, Window};

use super::{Mask, Network, Step, coordinates};

/// The same rectangle of each of a tensor's planes. It may be empty.
#[derive(Clone, PartialEq)]
struct Region {
    whole: Shape,
    /// Of the rows and of the columns.
    spans: [Range<usize>; 2],
}

/// The groups, rows and columns of a product that are needed, each in order.
struct Kept([Vec<usize>; 3]);

impl Network {
    pub(super) fn crop(&mut self) {
        let mut regions = self.needed_regions();
        for (index, layer) in self.layers.iter_mut().enumerate() {
            // A maximum cannot crop its other axes.
            if let Step::Max(max) = &layer.step {
                for side in (0..2).filter(|&side| Some(side) != side_of(max.along)) {
                    regions[index + 1].spans[side] = regions[max.input].spans[side].clone();
                }
            }
            let own = &regions[index + 1];
            let inputs = layer.step.inputs();
            if own.is_whole() && inputs.iter().all(|&input| regions[input].is_whole()) {
                continue;
            }
            layer.shape = own.shape();
            crop_step(&mut layer.step, own, &regions);
        }
    }

    /// One for each tensor.
    fn needed_regions(&self) -> Vec<Region> {
        let inputs = self.inputs().len();
        let last = self.layers.len();
        let start = |tensor: usize| {
            if tensor < inputs || tensor == last {
                Region::all(self.shape(tensor))
            } else {
                Region::none(self.shape(tensor))
            }
        };
        let mut regions: Vec<Region> = (0..=last).map(start).collect();
        for (index, layer) in self.layers.iter().enumerate().rev() {
            // A look-up has no window to crop by.
            if matches!(&layer.step, Step::Clamp(linear, _) if linear.is_look_up()) {
                regions[index + 1] = Region::all(layer.shape);
            }
            // A layer of which only the padding is read keeps one position.
            if regions[index + 1].spans.iter().any(Range::is_empty) {
                regions[index + 1].spans = [0..1, 0..1];
            }
            let own = regions[index + 1].clone();
            match &layer.step {
                Step::Input(_) => {}
                Step::Table(input, _) => regions[*input] = own,
                Step::Max(max) => {
                    let mut read = own.clone();
                    read.whole = regions[max.input].whole;
                    if let Some(side) = side_of(max.along) {
                        read.spans[side] = reach(max.axis, &own.spans[side], read.extent(side));
                    }
                    regions[max.input].join(&read);
                }
                Step::Gather(gather) => {
                    let input = &mut regions[gather.input];
                    input.take_in(own.of(&gather.view.sources(input.whole.size())));
                }
                Step::Clamp(linear, _) => {
                    for term in linear.convolutions.iter().map(|own| &own.term) {
                        let (_, read) = read_by(term, &own, regions[term.input].whole);
                        regions[term.input].join(&read);
                    }
                    if let Some(product) = &linear.product {
                        let kept = Kept::new(product, &own);
                        for (side, factor) in product.factors.iter().enumerate() {
                            let input = &mut regions[factor.input];
                            input.take_in(kept.sources(product, side, input.whole));
                        }
                    }
                }
            }
        }
        regions
    }
}

/// Makes a step give its `own` region, from the `regions` of its inputs.
fn crop_step(step: &mut Step, own: &Region, regions: &[Region]) {
    match step {
        Step::Input(_) | Step::Table(..) => {}
        Step::Max(max) => {
            if let Some(side) = side_of(max.along) {
                let input = &regions[max.input].spans[side];
                max.axis = moved(max.axis, &own.spans[side], input);
                max.length = own.spans[side].len();
            }
        }
        Step::Gather(gather) => {
            let input = &regions[gather.input];
            gather.view = input.view(own.of(&gather.view.sources(input.whole.size())));
            gather.shape = own.shape();
        }
        Step::Clamp(linear, _) => {
            linear.bias = own.of(&linear.bias);
            if let Some(Mask(view)) = &mut linear.mask {
                *view = View::of(&own.of(&view.sources(regions[Mask::INPUT].whole.size())));
            }
            for term in linear.convolutions.iter_mut().map(|own| &mut own.term) {
                let input = &regions[term.input];
                let (pooled, _) = read_by(term, own, input.whole);
                let Some(pool) = &mut term.pool else {
                    term.window = moved_window(term.window, own, input);
                    continue;
                };
                term.window = moved_window(term.window, own, &pooled);
                pool.window = moved_window(pool.window, &pooled, input);
                pool.row_factors = pool.row_factors[pooled.spans[0].clone()].to_vec();
                pool.column_factors = pool.column_factors[pooled.spans[1].clone()].to_vec();
            }
            if let Some(product) = &mut linear.product {
                *product = Kept::new(product, own).product(product, own, regions);
            }
        }
    }
}

impl Region {
    fn all(whole: Shape) -> Self {
        let spans = [0..whole.height, 0..whole.width];
        Self { whole, spans }
    }

    fn none(whole: Shape) -> Self {
        let spans = [0..0, 0..0];
        Self { whole, spans }
    }

    fn is_whole(&self) -> bool {
        self.shape() == self.whole
    }

    fn extent(&self, side: usize) -> usize {
        [self.whole.height, self.whole.width][side]
    }

    fn shape(&self) -> Shape {
        let [rows, columns] = &self.spans;
        Shape::new(self.whole.channels, rows.len(), columns.len())
    }

    fn join(&mut self, other: &Self) {
        for (span, other) in self.spans.iter_mut().zip(&other.spans) {
            *span = if Range::is_empty(span) {
                other.clone()
            } else {
                span.start.min(other.start)..span.end.max(other.end)
            };
        }
    }

    /// Grows to hold the values at these `indices`.
    fn take_in(&mut self, indices: Vec<Option<u32>>) {
        let whole = self.whole;
        for index in indices.into_iter().flatten() {
            let spans = self.place(index).map(|at| at..at + 1);
            self.join(&Self { whole, spans });
        }
    }

    /// The row and column of an `index` in the whole.
    fn place(&self, index: u32) -> [usize; 2] {
        let position = index as usize % self.whole.area();
        [position / self.whole.width, position % self.whole.width]
    }

    /// Its part of the whole's `values`.
    fn of<T: Copy>(&self, values: &[T]) -> Vec<T> {
        let [rows, columns] = &self.spans;
        let width = self.whole.width;
        let planes = values.chunks(self.whole.area());
        let lines =
            planes.flat_map(|plane| plane[rows.start * width..rows.end * width].chunks(width));
        lines
            .flat_map(|line| &line[columns.clone()])
            .copied()
            .collect()
    }

    /// The view of the cropped tensor that reads these `indices` in the whole.
    fn view(&self, indices: Vec<Option<u32>>) -> View {
        let [rows, columns] = &self.spans;
        let shape = self.shape();
        let cropped = |index: u32| {
            let channel = index as usize / self.whole.area();
            let [row, column] = self.place(index);
            let line = channel * shape.height + row - rows.start;
            (line * shape.width + column - columns.start) as u32
        };
        View::of(&Vec::from_iter(
            indices.into_iter().map(|index| index.map(cropped)),
        ))
    }

    /// What a `window` reads for this region, of an input that is `whole`.
    fn through(&self, window: Window, whole: Shape) -> Self {
        let [rows, columns] = &self.spans;
        let spans = [
            reach(window.rows, rows, whole.height),
            reach(window.columns, columns, whole.width),
        ];
        Self { whole, spans }
    }
}

impl Kept {
    fn new(product: &Product, region: &Region) -> Self {
        let sizes = product.sizes;
        let mut needs = [sizes.groups, sizes.rows, sizes.columns].map(|side| vec![false; side]);
        let results = region.of(&product.result.sources(sizes.results()));
        for result in results.into_iter().flatten() {
            for (needs, at) in needs.iter_mut().zip(coordinates(sizes, result)) {
                needs[at] = true;
            }
        }
        Self(needs.map(|mut needs| {
            // No side of a product may be empty.
            if !needs.contains(&true) {
                needs[0] = true;
            }
            (0..needs.len()).filter(|&at| needs[at]).collect()
        }))
    }

    /// Where the kept part of one factor lies in its tensor, which is `whole`.
    fn sources(&self, product: &Product, side: usize, whole: Shape) -> Vec<Option<u32>> {
        let sizes = product.sizes;
        let all = product.factors[side].view.sources(whole.size());
        let lines = [sizes.rows, sizes.columns][side];
        let [groups, rows, columns] = &self.0;
        let mut sources = Vec::new();
        for group in groups {
            for line in [rows, columns][side] {
                sources.extend(&all[(group * lines + line) * sizes.depth..][..sizes.depth]);
            }
        }
        sources
    }

    /// The smaller product that gives its `own` region, from the `regions` of its inputs.
    fn product(&self, product: &Product, own: &Region, regions: &[Region]) -> Product {
        let [groups, rows, columns] = self.0.each_ref().map(Vec::len);
        let mut cropped = product.clone();
        for (side, factor) in cropped.factors.iter_mut().enumerate() {
            let input = &regions[factor.input];
            factor.view = input.view(self.sources(product, side, input.whole));
        }
        let renumbered = |result: u32| {
            let places = self.0.iter().zip(coordinates(product.sizes, result));
            places.fold(0, |index, (kept, at)| {
                index * kept.len() + kept.partition_point(|&other| other < at)
            }) as u32
        };
        let results = own.of(&product.result.sources(product.sizes.results()));
        let results: Vec<_> = results.iter().map(|one| one.map(renumbered)).collect();
        cropped.result = View::of(&results);
        cropped.sizes = Sizes {
            groups,
            rows,
            columns,
            ..product.sizes
        };
        cropped
    }
}

/// What a `term` reads for an `output` region: of its source once pooled, and of its `input`.
fn read_by(term: &Term, output: &Region, input: Shape) -> (Region, Region) {
    match &term.pool {
        None => (Region::none(input), output.through(term.window, input)),
        Some(pool) => {
            let pooled = output.through(term.window, pool.shape(input));
            let read = pooled.through(pool.window, input);
            (pooled, read)
        }
    }
}

/// The positions, within the `extent`, that these `outputs` read. There is always one.
fn reach(axis: Axis, outputs: &Range<usize>, extent: usize) -> Range<usize> {
    let within = |position: usize| {
        position
            .saturating_add_signed(-axis.padding)
            .min(extent - 1)
    };
    let last = (outputs.end - 1) * axis.stride + (axis.size - 1) * axis.dilation;
    within(outputs.start * axis.stride)..within(last) + 1
}

fn moved(axis: Axis, outputs: &Range<usize>, inputs: &Range<usize>) -> Axis {
    Axis {
        padding: axis.padding + inputs.start as isize - (outputs.start * axis.stride) as isize,
        ..axis
    }
}

fn moved_window(window: Window, output: &Region, input: &Region) -> Window {
    Window {
        rows: moved(window.rows, &output.spans[0], &input.spans[0]),
        columns: moved(window.columns, &output.spans[1], &input.spans[1]),
    }
}

fn side_of(dimension: Dimension) -> Option<usize> {
    match dimension {
        Dimension::Channels => None,
        Dimension::Rows => Some(0),
        Dimension::Columns => Some(1),
    }
}
