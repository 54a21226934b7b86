//! Makes the integer model layer by layer, running calibration images through it on the way.

use onn_model::{Clamp, Coefficients, Op, Parameters, Sum, Table, Tensor};
use rayon::prelude::*;

use super::Sample;
use super::widths::{Choice, Chooser, Grid, SLACK};
use crate::dither::Dither;
use crate::float::{Convolution, Interval, Linear, Step, maximum};
use crate::{Error, Progress};

/// In a network of up to so many stages, a bias also undoes the mean error of the stages before it.
/// In a deep one, a single sensitive image can make most of that mean, and all others would inherit
/// it. The limit lies between the networks that were seen to gain and to lose by it.
const SHALLOW: usize = 16;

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
    values: Vec<Vec<Vec<u16>>>,
}

/// A linear stage in whole numbers, both as the plan has it and as the float kernels run it.
struct Rounded {
    choice: Choice,
    sum: Sum,
    coefficients: Coefficients,
    linear: Linear,
}

pub fn assemble(chooser: Chooser, sample: Sample, progress: Progress) -> Result<Candidate, Error> {
    let (network, readers) = (chooser.network, chooser.network.readers());
    let inputs = network.inputs();
    let given = |input: usize| {
        let widen = |values: &Vec<u8>| {
            network.split_sample(values)[input]
                .iter()
                .map(|&value| value.into())
                .collect()
        };
        sample.images[..sample.tried].iter().map(widen).collect()
    };
    let mut assembly = Assembly {
        chooser,
        sample,
        grids: inputs.iter().copied().map(Grid::given).collect(),
        values: (0..inputs.len()).map(given).collect(),
        tensors: inputs.clone(),
    };
    let (mut ops, mut stages, mut saturation, mut variances) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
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
                            .sums(index, &rounded.linear, image)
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
                        let mut sums = assembly.sums(index, &rounded.linear, image);
                        if chooser.approximate {
                            let mut dither = Dither::new(image, index);
                            for sum in &mut sums {
                                *sum += dither.next(rounded.choice.shift as u32) as f32;
                            }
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
                let values = assembly.each_image(|image| {
                    maximum(
                        max,
                        network.shape(max.input),
                        &assembly.values[max.input][image],
                    )
                });
                (
                    Op::Max(*max),
                    Parameters::None,
                    chooser.choose(index, &assembly.grids, SLACK)?,
                    values,
                )
            }
            &Step::Table(input, ref curve) => {
                let choice = chooser.choose(index, &assembly.grids, SLACK)?;
                let fit = choice.fit.expect("a table's choice has one");
                let entries = chooser.survey.stages[input - 1]
                    .profile(curve)
                    .entries(&fit);
                let values = assembly.each_image(|image| {
                    assembly.values[input][image]
                        .iter()
                        .map(|&value| entries[usize::from(value)] as u16)
                        .collect()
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
            .filter(|&input| readers[input].last() == Some(&index))
        {
            assembly.values[input] = Vec::new();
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

    /// Single precision may miss a wide sum by a few units, which the shift all but always drops.
    fn sums(&self, index: usize, linear: &Linear, image: usize) -> Vec<f32> {
        let network = self.chooser.network;
        linear.apply(network, network.layers[index].shape, |tensor| {
            self.values[tensor][image]
                .iter()
                .map(|&value| f32::from(value))
                .collect::<Vec<_>>()
        })
    }

    fn mean(&self, tensor: usize) -> Vec<f32> {
        let mut totals = vec![0u32; self.tensors[tensor].shape.size()];
        for values in &self.values[tensor][..self.sample.fitted] {
            totals
                .iter_mut()
                .zip(values)
                .for_each(|(total, &value)| *total += u32::from(value));
        }
        totals
            .into_iter()
            .map(|total| total as f32 / self.sample.fitted as f32)
            .collect()
    }

    /// Rounds a stage, and again with more slack if its worst case then needs another bit.
    fn round(&self, index: usize, linear: &Linear) -> Result<Rounded, Error> {
        let mut rounded = self.round_with(index, linear, SLACK)?;
        for slack in [1.15, 1.4, 2.1] {
            if rounded.sum.bits > rounded.choice.sum_bits {
                rounded = self.round_with(index, linear, slack)?;
            }
        }
        Ok(rounded)
    }

    fn round_with(&self, index: usize, real: &Linear, slack: f32) -> Result<Rounded, Error> {
        let (network, stage) = (self.chooser.network, &self.chooser.survey.stages[index]);
        let (shape, choice) = (
            network.layers[index].shape,
            self.chooser.choose(index, &self.grids, slack)?,
        );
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
        let mut linear = Linear {
            convolutions: convolutions.collect(),
            bias: vec![0.0; shape.size()],
        };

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
        let wanted = if is_at_floor || network.layers.len() > SHALLOW {
            &real.apply(network, shape, |tensor| {
                self.grids[tensor].real_values(&steps(tensor))
            })
        } else {
            &stage.mean
        };
        let unbiased = linear.apply(network, shape, steps);
        for (at, bias) in linear.bias.iter_mut().enumerate() {
            let channel = at / shape.area();
            *bias = ((wanted[at] - choice.grid.ranges[channel].low) / units[channel] + rounding
                - unbiased[at])
                .round();
        }

        let whole = |values: &[f32]| values.iter().map(|&value| value as i32).collect::<Vec<_>>();
        let coefficients = Coefficients {
            kernels: linear
                .convolutions
                .iter()
                .map(|convolution| whole(&convolution.weights))
                .collect(),
            bias: whole(&linear.bias),
            zeros: Vec::new(),
        };
        let mut sum = Sum::new(
            shape,
            real.convolutions
                .iter()
                .map(|convolution| convolution.term.clone())
                .collect(),
        );
        coefficients.fit(&mut sum, &self.tensors, clamped_bits);
        Ok(Rounded {
            choice,
            sum,
            coefficients,
            linear,
        })
    }
}

/// The values of a clamp, and how many it cut off short of the float model's `bounds`.
fn clamped(sums: &[f32], choice: &Choice, bounds: &[Interval]) -> (Vec<u16>, usize) {
    let (largest, mut cut) = (choice.grid.largest as i32, 0);
    let mut values = Vec::with_capacity(sums.len());
    for ((plane, range), bounds) in sums
        .chunks(sums.len() / bounds.len())
        .zip(&choice.grid.ranges)
        .zip(bounds)
    {
        let steps = plane.iter().map(|&sum| sum as i32 >> choice.shift);
        cut += steps
            .clone()
            .filter(|&step| {
                (step < 0 && range.low > bounds.low) || (step > largest && range.high < bounds.high)
            })
            .count();
        values.extend(steps.map(|step| step.clamp(0, largest) as u16));
    }
    (values, cut)
}
