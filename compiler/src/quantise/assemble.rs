//! Makes the integer model layer by layer, running calibration images through it on the way.

use onn_model::{
    Clamp, Coefficients, Map, Op, Parameters, Product, PublicTerm, Sum, Table, Tensor,
};
use rayon::prelude::*;

use super::Sample;
use super::held::{Held, ROUNDER};
use super::widths::{Choice, Chooser, Grid, MASK_SPAN_BITS, SLACK, zeros};
use crate::dither::Dither;
use crate::float::{Convolution, Interval, Linear, Mask, Step, add_scaled, maximum};
use crate::{Error, Progress};

/// In a network of up to so many stages, a bias also undoes the mean error of the stages before it.
/// In a deep one, a single sensitive image can make most of that mean, and all others would inherit
/// it. The limit lies between the networks that were seen to gain and to lose by it.
const SHALLOW: usize = 16;

/// The most bits that a sum gives up because rounding took it past the limits.
const MOST_SPARE_BITS: i32 = 4;

/// An integer model, with how it did.
pub struct Candidate {
    pub ops: Vec<Op>,
    pub stages: Vec<Parameters>,
    pub output: Sum,
    pub fraction_bits: i32,
    /// The logits of each image that is tried.
    pub logits: Vec<Vec<f32>>,
    /// For each layer, the share of values that were cut off.
    pub saturation: Vec<f64>,
    /// For each layer, the variance that it is expected to add to the closest margin.
    pub variances: Vec<f64>,
}

struct Assembly<'a> {
    chooser: Chooser<'a>,
    sample: Sample<'a>,
    grids: Vec<Grid>,
    tensors: Vec<Tensor>,
    /// By tensor and image. A tensor is dropped after its last reader.
    values: Vec<Vec<Held>>,
    /// By tensor, the mean of its real values, if it is a gather. Padding does not follow the grid.
    gathered_means: Vec<Option<Vec<f32>>>,
}

/// A linear stage in whole numbers, both as the plan has it and as the float kernels run it.
struct Rounded {
    choice: Choice,
    sum: Sum,
    coefficients: Coefficients,
    linear: Linear,
}

pub fn assemble(chooser: Chooser, sample: Sample, progress: Progress) -> Result<Candidate, Error> {
    let network = chooser.network;
    let readers = chooser.network.readers();
    let inputs = network.inputs();
    let given = |input: usize| {
        let widen = |values: &Vec<u8>| {
            let own = network.split_sample(values)[input].iter();
            Held::Narrow(own.map(|&value| value.into()).collect())
        };
        sample.images[..sample.tried].iter().map(widen).collect()
    };
    let mut assembly = Assembly {
        chooser,
        sample,
        grids: inputs.iter().copied().map(Grid::given).collect(),
        values: (0..inputs.len()).map(given).collect(),
        tensors: inputs.clone(),
        gathered_means: vec![None; network.layers.len() + 1],
    };
    let mut ops = Vec::new();
    let mut stages = Vec::new();
    let mut saturation = Vec::new();
    let mut variances = Vec::new();
    for (index, layer) in network.layers.iter().enumerate() {
        let mut cut = 0;
        let (op, parameters, choice, values) = match &layer.step {
            Step::Input(_) => continue,
            Step::Clamp(linear, bounds) => {
                let rounded = assembly.round(index, linear)?;
                if index + 1 == network.layers.len() {
                    let unit = (-rounded.choice.shift as f32).exp2();
                    let logits = assembly.each_image(|image| {
                        assembly
                            .sums(index, &rounded, image)
                            .iter()
                            .map(|sum| sum * unit)
                            .collect()
                    });
                    stages.push(Parameters::Sum(rounded.coefficients));
                    saturation.push(0.0);
                    variances.push(rounded.choice.variance);
                    progress("choosing widths", 1, 1);
                    return Ok(Candidate {
                        ops,
                        stages,
                        output: rounded.sum,
                        fraction_bits: rounded.choice.shift,
                        logits,
                        saturation,
                        variances,
                    });
                }
                let (values, counts): (Vec<_>, Vec<_>) = assembly
                    .each_image(|image| {
                        let mut sums = assembly.sums(index, &rounded, image);
                        if chooser.approximate {
                            let mut dither = Dither::new(image, index);
                            for sum in &mut sums {
                                *sum += dither.next(rounded.choice.shift as u32) as f32;
                            }
                        }
                        let flags = || assembly.values[Mask::INPUT][image].values();
                        if network.repeats_tokens {
                            network.repeat_tokens(index, &flags(), &mut sums);
                        }
                        if let Some(mask) = &linear.mask {
                            mask.fill(&flags(), &mut sums, 0.0);
                        }
                        clamped(&sums, &rounded.choice, bounds)
                    })
                    .into_iter()
                    .unzip();
                cut = counts.iter().sum();
                let clamp = Clamp {
                    sum: rounded.sum,
                    shift: rounded.choice.shift as u32,
                    bits: rounded.choice.grid.largest.ilog2(),
                };
                (
                    Op::Clamp(clamp),
                    Parameters::Sum(rounded.coefficients),
                    rounded.choice,
                    values,
                )
            }
            Step::Max(max) => {
                let shape = network.shape(max.input);
                let values = assembly.mapped(max.input, |values| maximum(max, shape, &values));
                (
                    Op::Max(*max),
                    Parameters::None,
                    chooser.choose(index, &assembly.grids, SLACK)?,
                    values,
                )
            }
            Step::Gather(gather) => {
                let mean = assembly.real_mean(gather.input);
                assembly.gathered_means[index + 1] = Some(gather.view.apply(&mean));
                (
                    Op::Gather(gather.clone()),
                    Parameters::None,
                    chooser.choose(index, &assembly.grids, SLACK)?,
                    assembly.mapped(gather.input, |values| gather.view.apply(&values)),
                )
            }
            &Step::Table(input, ref curve) => {
                let choice = chooser.choose(index, &assembly.grids, SLACK)?;
                let fit = choice.fit.expect("a table's choice has one");
                let entries = chooser.survey.stages[input - 1]
                    .profile(curve)
                    .entries(&fit);
                let values = assembly.mapped(input, |values| {
                    let entry = |value: f32| entries[value as usize] as f32;
                    values.into_iter().map(entry).collect()
                });
                (
                    Op::Table(Table {
                        input,
                        bits: fit.layout.bits,
                        straight_bits: Some(fit.layout.straight_bits),
                    }),
                    Parameters::Table(entries),
                    choice,
                    values,
                )
            }
        };
        assembly.tensors.push(op.tensor(&assembly.tensors));
        assembly.grids.push(choice.grid);
        assembly.values.push(values);
        for input in layer
            .step
            .inputs()
            .into_iter()
            .filter(|&input| input >= inputs.len() && readers[input].last() == Some(&index))
        {
            assembly.values[input] = Vec::new();
            assembly.gathered_means[input] = None;
        }
        ops.push(op);
        stages.push(parameters);
        saturation.push(cut as f64 / (layer.shape.size() * sample.tried) as f64);
        variances.push(choice.variance);
        progress(
            "choosing widths",
            index as u64 + 1,
            network.layers.len() as u64,
        );
    }
    unreachable!("the last layer is a clamp")
}

impl Assembly<'_> {
    fn each_image<T: Send>(&self, work: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
        (0..self.sample.tried).into_par_iter().map(work).collect()
    }

    /// `change` of each image's values of a `tensor`. It gives none beyond those of that tensor or of a table.
    fn mapped(&self, tensor: usize, change: impl Fn(Vec<f32>) -> Vec<f32> + Sync) -> Vec<Held> {
        let largest = self.tensors[tensor].largest;
        self.each_image(|image| Held::new(change(self.values[tensor][image].values()), largest))
    }

    /// Single precision may miss a wide sum by a few units, which the shift all but always drops.
    fn sums(&self, index: usize, rounded: &Rounded, image: usize) -> Vec<f32> {
        let network = self.chooser.network;
        let read = |tensor: usize| {
            let mut values = self.values[tensor][image].values();
            // A factor counts from its zeros.
            if rounded.linear.product.is_some() {
                let Grid { ranges, largest } = &self.grids[tensor];
                for (plane, range) in values.chunks_mut(network.shape(tensor).area()).zip(ranges) {
                    let zero = range.zero(*largest) as f32;
                    plane.iter_mut().for_each(|value| *value -= zero);
                }
            }
            values
        };
        rounded
            .linear
            .apply(network, network.layers[index].shape, read)
    }

    /// In steps.
    fn mean(&self, tensor: usize) -> Vec<f32> {
        let mut totals = vec![0.0; self.tensors[tensor].shape.size()];
        for held in &self.values[tensor][..self.sample.fitted] {
            add_scaled(&mut totals, 1.0, &held.values());
        }
        (totals
            .into_iter()
            .map(|total| total / self.sample.fitted as f32))
        .collect()
    }

    fn real_mean(&self, tensor: usize) -> Vec<f32> {
        (self.gathered_means[tensor].clone())
            .unwrap_or_else(|| self.grids[tensor].real_values(&self.mean(tensor)))
    }

    fn round_product(
        &self,
        index: usize,
        real: &Linear,
        product: &Product,
    ) -> Result<Rounded, Error> {
        let shape = self.chooser.network.layers[index].shape;
        let choice = self.chooser.choose(index, &self.grids, SLACK)?;
        let units = self.chooser.product_units(index, product, &self.grids);
        // The square of a rounded value is too large by the variance of its rounding.
        let excess = match product.is_square() {
            true => product.sizes.depth as f32 * self.chooser.rounding() as f32,
            false => 0.0,
        };
        let offset = ((choice.shift as f32).exp2() - 1.0) / 2.0 - excess;
        let bias = real.bias.iter().enumerate().map(|(at, bias)| {
            let channel = at / shape.area();
            ((bias - choice.grid.ranges[channel].low) / units[channel] + offset).round()
        });
        let linear = Linear {
            bias: bias.collect(),
            ..real.clone()
        };
        let mut coefficients = Coefficients {
            kernels: Vec::new(),
            bias: linear.bias.iter().map(|&bias| bias as i32).collect(),
            zeros: vec![zeros(product, &self.grids)],
        };
        let mut sum = Sum {
            products: vec![product.clone()],
            ..Sum::new(shape, Vec::new())
        };
        let clamped_bits = choice.shift as u32 + choice.grid.largest.ilog2();
        add_mask(real, clamped_bits, &mut sum, &mut coefficients);
        coefficients.fit(&mut sum, &self.tensors, Some(clamped_bits));
        Ok(Rounded {
            choice,
            sum,
            coefficients,
            linear,
        })
    }

    /// Rounds a stage, and again with more slack if its worst case then needs another bit. If it is
    /// still beyond the limits of a plan, it gives up bits of its weights.
    fn round(&self, index: usize, linear: &Linear) -> Result<Rounded, Error> {
        if let Some(product) = &linear.product {
            return self.round_product(index, linear, product);
        }
        let mut rounded = self.round_with(self.chooser, index, linear, SLACK)?;
        for slack in [1.15, 1.4, 2.1] {
            if rounded.sum.bits > rounded.choice.sum_bits {
                rounded = self.round_with(self.chooser, index, linear, slack)?;
            }
        }
        for spare_bits in 1..=MOST_SPARE_BITS {
            if !rounded.sum.is_within_limits() {
                let chooser = Chooser {
                    spare_bits,
                    ..self.chooser
                };
                rounded = self.round_with(chooser, index, linear, SLACK)?;
            }
        }
        Ok(rounded)
    }

    fn round_with(
        &self,
        chooser: Chooser,
        index: usize,
        real: &Linear,
        slack: f32,
    ) -> Result<Rounded, Error> {
        let network = self.chooser.network;
        let stage = &self.chooser.survey.stages[index];
        let shape = network.layers[index].shape;
        let choice = chooser.choose(index, &self.grids, slack)?;
        let step = (choice.shift as f32).exp2();
        let units: Vec<f32> = choice.grid.units().iter().map(|unit| unit / step).collect();
        let convolutions =
            real.convolutions
                .iter()
                .zip(&stage.rounders)
                .map(|(convolution, rounder)| Convolution {
                    term: convolution.term.clone(),
                    weights: rounder.round(
                        convolution,
                        &self.grids[convolution.term.input].units(),
                        &units,
                    ),
                });
        let mut linear = Linear::new(convolutions.collect(), vec![0.0; shape.size()]);

        // The bias makes each sum right on average, which takes in the grids' offsets, padding, and
        // the mean error of the weights.
        let clamped_bits = (index + 1 < network.layers.len())
            .then(|| choice.shift as u32 + choice.grid.largest.ilog2());
        let rounding = if clamped_bits.is_some() {
            (step - 1.0) / 2.0
        } else {
            0.0
        };
        // Logits that only repeat an activation can tie exactly, so they are matched at its floor.
        let repeats = |convolution: &Convolution| {
            convolution.term.pool.is_none()
                && self.gathered_means[convolution.term.input].is_none()
                && convolution.rows().all(|(.., weights)| {
                    weights.iter().filter(|&&weight| weight != 0.0).count() <= 1
                })
        };
        let is_at_floor = clamped_bits.is_none() && real.convolutions.iter().all(repeats);
        let steps = |tensor: usize| {
            if is_at_floor {
                vec![0.0; network.shape(tensor).size()]
            } else {
                self.mean(tensor)
            }
        };
        // A look-up's weights are rounded to the nearest, and its inputs have no mean.
        let wanted = if real.is_look_up() {
            &real.bias
        } else if is_at_floor {
            &real.apply(network, shape, |tensor| {
                self.grids[tensor].real_values(&steps(tensor))
            })
        } else if network.layers.len() > SHALLOW || real.mask.is_some() {
            &real.apply(network, shape, |tensor| self.real_mean(tensor))
        } else {
            &stage.mean
        };
        let unbiased = match real.is_look_up() {
            true => linear.bias.clone(),
            false => linear.apply(network, shape, steps),
        };
        for (at, bias) in linear.bias.iter_mut().enumerate() {
            let channel = at / shape.area();
            *bias = ((wanted[at] - choice.grid.ranges[channel].low) / units[channel] + rounding
                - unbiased[at])
                .round();
        }

        let whole = |values: &[f32]| values.iter().map(|&value| value as i32).collect::<Vec<_>>();
        let kernels = linear.convolutions.iter().map(|own| whole(&own.weights));
        let mut coefficients = Coefficients::new(kernels.collect(), whole(&linear.bias));
        let mut sum = Sum::new(
            shape,
            real.convolutions
                .iter()
                .map(|convolution| convolution.term.clone())
                .collect(),
        );
        if let Some(clamped_bits) = clamped_bits {
            add_mask(real, clamped_bits, &mut sum, &mut coefficients);
        }
        coefficients.fit(&mut sum, &self.tensors, clamped_bits);
        Ok(Rounded {
            choice,
            sum,
            coefficients,
            linear,
        })
    }
}

/// If the `real` stage has a mask, lowers the sums that it closes to below their clamp.
fn add_mask(real: &Linear, clamped_bits: u32, sum: &mut Sum, coefficients: &mut Coefficients) {
    let Some(Mask(view)) = real.mask.clone() else {
        return;
    };
    let shift = clamped_bits + MASK_SPAN_BITS;
    sum.public_terms.push(PublicTerm {
        input: Mask::INPUT,
        map: Map::Spread { view, shift },
    });
    for bias in &mut coefficients.bias {
        *bias = bias.saturating_sub(1 << shift);
    }
}

/// The values of a clamp, and how many it cut off short of the float model's `bounds`.
fn clamped(sums: &[f32], choice: &Choice, bounds: &[Interval]) -> (Held, usize) {
    let largest = choice.grid.largest as f32;
    let mut cut = 0;
    let step = (choice.shift as f32).exp2();
    let mut values = Vec::with_capacity(sums.len());
    for ((plane, range), bounds) in sums
        .chunks(sums.len() / bounds.len())
        .zip(&choice.grid.ranges)
        .zip(bounds)
    {
        // A whole number's quotient, rounded down, is the nearest to this.
        let steps = plane.iter().map(|sum| (sum - (step - 1.0) / 2.0) / step);
        if range.low > bounds.low {
            cut += steps.clone().filter(|&steps| steps < -0.5).count();
        }
        if range.high < bounds.high {
            cut += steps.clone().filter(|&steps| steps > largest + 0.5).count();
        }
        values.extend(steps.map(|steps| steps.max(0.0).min(largest) + ROUNDER - ROUNDER));
    }
    (Held::new(values, choice.grid.largest), cut)
}
