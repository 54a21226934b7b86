//! What products and gathers ask of the grids of the tensors that they read.
//!
//! A product has no weights to make up for unlike units, so the channels that it adds together must
//! share one. A gather has none either, so the channels that it puts in one plane must share a range.

use onn_model::{Factor, Gather, Product, Shape, limits};

use crate::float::{Interval, Network, Step, factor_line};

/// A sum must hold its product's worst case, and beyond that half the span of its clamp.
const USUAL_SLACK: f32 = 2.1;
/// The span of a square overlaps its worst case, and that of a division is far smaller.
const LEAST_SLACK: f32 = 1.15;

/// The constraints on the grid of one tensor.
#[derive(Clone, Default)]
pub struct Ties {
    /// For each channel, the first of those that share its unit. It is a union-find forest.
    leaders: Vec<usize>,
    /// Whether they share their whole range.
    share_ranges: bool,
    /// If it is a factor, its grid must have a step at zero, and no more than so many to either side.
    pub most_steps: Option<f32>,
    /// For each channel of a gather or a product, a channel of each input whose grid it follows.
    pub origins: Vec<[usize; 2]>,
}

/// One for each tensor.
pub fn of(network: &Network) -> Vec<Ties> {
    let loose = |tensor: usize| Ties {
        leaders: (0..network.shape(tensor).channels).collect(),
        ..Ties::default()
    };
    let mut all: Vec<Ties> = (0..=network.layers.len()).map(loose).collect();
    for (index, layer) in network.layers.iter().enumerate().rev() {
        let (earlier, [own, ..]) = all.split_at_mut(index + 1) else {
            unreachable!("each layer has a tensor");
        };
        own.leaders = (0..own.leaders.len())
            .map(|channel| own.leader(channel))
            .collect();
        if let Some(product) = layer.product() {
            own.tie_factors(product, layer.shape, network, earlier);
        } else if let Step::Gather(gather) = &layer.step {
            own.tie_sources(
                gather,
                network.shape(gather.input),
                &mut earlier[gather.input],
            );
        } else if let Step::Max(max) = &layer.step {
            let input = &mut earlier[max.input];
            for (channel, &leader) in own.leaders.iter().enumerate() {
                input.tie(channel, leader);
            }
            input.inherit(own);
        }
    }
    all
}

/// How far from zero each factor of a product may go, for its sum to fit.
fn most_steps(product: &Product, network: &Network) -> [f32; 2] {
    let room = (1u32 << (limits::SUM_BITS - 1)) as f32 / product.sizes.depth as f32;
    let is_table = |factor: &Factor| {
        factor
            .input
            .checked_sub(1)
            .is_some_and(|layer| matches!(network.layers[layer].step, Step::Table(..)))
    };
    let are_tables = product.factors.each_ref().map(is_table);
    if product.is_square() {
        [(room / LEAST_SLACK).sqrt(); 2]
    } else if product.sizes.depth == 1 && are_tables.contains(&true) {
        // An attention's sums, before they are divided, need all that a table leaves.
        let of_table = (1u32 << limits::VALUE_BITS) as f32;
        are_tables.map(|is_table| {
            if is_table {
                of_table
            } else {
                room / LEAST_SLACK / of_table
            }
        })
    } else {
        [(room / USUAL_SLACK).sqrt(); 2]
    }
}

impl Ties {
    /// Makes a `range` for each channel suit them, for a grid of so many `steps`. It says whether that is possible.
    pub fn bind(&self, ranges: &mut [Interval], bounds: &[Interval], steps: u32) -> bool {
        self.share(ranges, bounds);
        if self.most_steps.is_none() {
            return true;
        }
        let wanted = ranges.to_vec();
        if self.settle_zeros(ranges, steps) {
            return true;
        }
        // With zero in the middle, a grid can have twice the steps.
        for ((range, wanted), bounds) in ranges.iter_mut().zip(wanted).zip(bounds) {
            *range = wanted.join(wanted * -1.0);
            if !bounds.holds(*range) {
                return false;
            }
        }
        self.share(ranges, bounds);
        self.settle_zeros(ranges, steps)
    }

    /// Gives the channels that are tied one width or one range, and takes zero into those of a factor.
    pub fn share(&self, ranges: &mut [Interval], bounds: &[Interval]) {
        if self.most_steps.is_some() {
            for range in ranges.iter_mut() {
                *range = range.join(Interval::point(0.0));
            }
        }
        let mut widest = ranges.to_vec();
        for (&range, &leader) in ranges.iter().zip(&self.leaders) {
            if self.share_ranges {
                widest[leader] = widest[leader].join(range);
            } else if range.width() > widest[leader].width() {
                widest[leader] = range;
            }
        }
        for ((range, &leader), &bounds) in ranges.iter_mut().zip(&self.leaders).zip(bounds) {
            *range = if self.share_ranges {
                widest[leader]
            } else {
                range.widened(widest[leader].width(), bounds)
            };
        }
    }

    /// Moves each range so that one of its `steps` is zero. It says whether a product can then read them.
    pub fn settle_zeros(&self, ranges: &mut [Interval], steps: u32) -> bool {
        for range in ranges.iter_mut() {
            *range = range.with_step_at_zero(steps);
        }
        ranges.iter().all(|range| self.allows(*range, steps))
    }

    /// Whether no value of a grid is too far from its zero.
    pub fn allows(&self, range: Interval, steps: u32) -> bool {
        let zero = range.zero(steps);
        self.most_steps
            .is_none_or(|most| zero.max(steps - zero) as f32 <= most)
    }

    fn leader(&self, mut channel: usize) -> usize {
        while self.leaders[channel] != channel {
            channel = self.leaders[channel];
        }
        channel
    }

    fn tie(&mut self, one: usize, other: usize) {
        let leaders = [self.leader(one), self.leader(other)];
        for channel in [one, other, leaders[0], leaders[1]] {
            self.leaders[channel] = leaders[0].min(leaders[1]);
        }
    }

    fn limit(&mut self, most_steps: f32) {
        self.most_steps = Some(
            self.most_steps
                .map_or(most_steps, |own| own.min(most_steps)),
        );
    }

    /// Takes on what is asked of a `later` tensor that has its grid.
    fn inherit(&mut self, later: &Self) {
        self.share_ranges |= later.share_ranges;
        if let Some(most_steps) = later.most_steps {
            self.limit(most_steps);
        }
    }

    fn tie_sources(&mut self, gather: &Gather, shape: Shape, input: &mut Self) {
        input.inherit(self);
        let mut of_leaders = vec![None; self.leaders.len()];
        let sources = gather.view.sources(shape.size());
        for (plane, &leader) in sources.chunks(gather.shape.area()).zip(&self.leaders) {
            let channels = plane
                .iter()
                .flatten()
                .map(|&source| source as usize / shape.area());
            let first = channels.clone().next().unwrap_or(0);
            for channel in channels.filter(|&channel| channel != first) {
                input.share_ranges = true;
                input.tie(first, channel);
            }
            input.tie(*of_leaders[leader].get_or_insert(first), first);
            self.origins.push([first; 2]);
        }
    }

    fn tie_factors(
        &mut self,
        product: &Product,
        shape: Shape,
        network: &Network,
        earlier: &mut [Self],
    ) {
        let sizes = product.sizes;
        let results = product.result.sources(sizes.results());
        let most_steps = most_steps(product, network);
        self.origins = vec![[0; 2]; shape.channels];
        for (side, factor) in product.factors.iter().enumerate() {
            let input = &mut earlier[factor.input];
            let input_shape = network.shape(factor.input);
            input.limit(most_steps[side]);
            let tie_line = |line: &[Option<u32>]| {
                let mut channels = line
                    .iter()
                    .flatten()
                    .map(|&source| source as usize / input_shape.area());
                let first = channels.next()?;
                for channel in channels {
                    input.tie(first, channel);
                }
                Some(first)
            };
            let sources = factor.view.sources(input_shape.size());
            let of_lines: Vec<_> = sources.chunks(sizes.depth).map(tie_line).collect();
            let mut of_leaders = vec![None; shape.channels];
            for (place, result) in results.iter().enumerate() {
                let line = result.map(|result| factor_line(sizes, result, side));
                if let Some(channel) = line.and_then(|line| of_lines[line]) {
                    let first = &mut of_leaders[self.leaders[place / shape.area()]];
                    input.tie(*first.get_or_insert(channel), channel);
                }
            }
            for (origin, &leader) in self.origins.iter_mut().zip(&self.leaders) {
                origin[side] = of_leaders[leader].unwrap_or(0);
            }
        }
    }
}
