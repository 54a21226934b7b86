//! Runs the float network on the calibration images, and keeps what quantising needs to know.

use std::borrow::Cow;

use onn_model::{Dimension, Max};
use rayon::prelude::*;

use super::histogram::{FineHistogram, Histogram, Moments, reaches};
use super::rounding::{Covariance, Rounder};
use super::tables::{Fit, Profile};
use super::ties::{self, Ties};
use super::{Sample, margins};
use crate::float::{Convolution, Curve, Interval, MASKED, Network, Step, Trace, add_scaled, dot};
use crate::{Error, Progress};

/// Images whose traces are held at once. It is fixed so that no result depends on the processor count.
const BATCH: usize = 4;

pub struct Survey {
    /// The float logits of each image.
    pub logits: Vec<Vec<f32>>,
    /// One for each layer.
    pub stages: Vec<Stage>,
}

/// What is known of one layer. All but `gains` and `ties` are empty unless it is a clamp.
#[derive(Default)]
pub struct Stage {
    /// For each channel, the variance that errors of variance 1 in it add to the closest margin.
    pub gains: Vec<f32>,
    pub ties: Ties,
    /// Whether a table reads it, which a product reads in turn.
    feeds_factor: bool,
    /// Whether it has a mask, under which a table that reads it must give exactly 0.
    is_masked: bool,
    /// The mean of each sum.
    pub mean: Vec<f32>,
    /// One for each channel, or for each band of channels that share a grid.
    pub histograms: Vec<Histogram>,
    /// For each histogram, the best range for each number of bits.
    pub ranges: Vec<Vec<Interval>>,
    /// One for each convolution.
    pub rounders: Vec<Rounder>,
    /// Only if a table reads it.
    pub fine_histogram: Option<Box<FineHistogram>>,
    /// If it feeds a factor, the same by squared gradients. A few tokens can matter most.
    emphases: Option<Box<FineHistogram>>,
    /// The tables that could.
    pub fits: Vec<Fit>,
}

impl Survey {
    pub fn new(network: &Network, sample: Sample, progress: Progress) -> Result<Self, Error> {
        let layers = &network.layers;
        let readers = network.readers();
        let reader = |index: usize| {
            readers[index + 1]
                .first()
                .map(|&reader| &layers[reader].step)
        };
        let curve = |index| {
            if let Some(Step::Table(_, curve)) = reader(index) {
                curve.clone()
            } else {
                Curve::argument()
            }
        };
        // A class's score is high only on images of that class, which calibration may well lack.
        // So the classes share one range, or one for each piece of an activation.
        let class_tensors = network.class_tensors();
        let class_band = |index: usize| match &layers[index].step {
            Step::Clamp(_, bounds) if class_tensors[index + 1] && index + 1 < layers.len() => {
                let pieces = bounds.chunk_by(|one, other| one == other).count();
                Some(layers[index].shape.size() / pieces)
            }
            _ => None,
        };
        let band_size = |index: usize| match reader(index) {
            Some(
                Step::Table(..)
                | Step::Max(Max {
                    along: Dimension::Channels,
                    ..
                }),
            ) => layers[index].shape.size(),
            _ => class_band(index).unwrap_or(layers[index].shape.area()),
        };
        let ties = ties::of(network);
        let is_factor_table = |&layer: &usize| {
            matches!(layers[layer].step, Step::Table(..)) && ties[layer + 1].most_steps.is_some()
        };
        let stage = |index: usize| Stage {
            gains: vec![0.0; layers[index].shape.channels],
            ties: ties[index + 1].clone(),
            feeds_factor: readers[index + 1].iter().any(is_factor_table),
            is_masked: layers[index].mask().is_some(),
            ..Stage::default()
        };
        let mut stages: Vec<Stage> = (0..layers.len()).map(stage).collect();
        let mut moments = vec![Vec::new(); layers.len()];
        let mut means: Vec<_> = (0..=layers.len())
            .map(|tensor| vec![0.0; network.shape(tensor).size()])
            .collect();
        let mut logits = Vec::new();
        let total = sample.images.len();
        let share = |number: usize| {
            if number < sample.fitted {
                1.0 / sample.fitted as f32
            } else {
                0.0
            }
        };

        for (first, batch) in (0..).step_by(BATCH).zip(sample.images.chunks(BATCH)) {
            let traces: Vec<Trace> = batch.par_iter().map(|pixels| network.run(pixels)).collect();
            for (number, trace) in (first..).zip(&traces) {
                means
                    .iter_mut()
                    .zip(&trace.values)
                    .for_each(|(mean, values)| add_scaled(mean, share(number), values));
                logits.push(trace.logits().to_vec());
            }
            (&mut stages, &mut moments)
                .into_par_iter()
                .enumerate()
                .for_each(|(index, (stage, moments))| {
                    for (number, sums) in
                        (first..).zip(traces.iter().map(|trace| &trace.sums[index]))
                    {
                        stage.mean.resize(sums.len(), 0.0);
                        add_scaled(&mut stage.mean, share(number), sums);
                        moments.resize(sums.len() / band_size(index), Moments::NONE);
                        moments
                            .iter_mut()
                            .zip(sums.chunks(band_size(index)))
                            .for_each(|(all, band)| all.add(&stage.open(band)));
                    }
                });
            progress(
                "measuring ranges",
                (first + batch.len()) as u64,
                total as u64,
            );
        }

        for (index, (stage, moments)) in stages.iter_mut().zip(moments).enumerate() {
            if !moments.iter().all(|moments| moments.are_finite()) {
                let node = layers[index].name.clone();
                return Err(Error::Overflow { node });
            }
            if let Step::Clamp(_, bounds) = &layers[index].step {
                stage.histograms =
                    reaches(&moments, &of_bands(bounds, moments.len()), &curve(index))
                        .into_iter()
                        .map(Histogram::new)
                        .collect();
                stage.fine_histogram = matches!(reader(index), Some(Step::Table(..)))
                    .then(|| Box::new(Histogram::new(stage.histograms[0].reach)));
                stage.emphases = stage.fine_histogram.clone().filter(|_| stage.feeds_factor);
            }
        }

        let mut covariances: Vec<Vec<Covariance>> = layers
            .iter()
            .map(|layer| {
                convolutions(&layer.step)
                    .iter()
                    .map(Covariance::new)
                    .collect()
            })
            .collect();
        for (first, batch) in (0..).step_by(BATCH).zip(sample.images.chunks(BATCH)) {
            let examine = |(offset, pixels): (usize, &Vec<u8>)| {
                let number = first + offset;
                let mut trace = network.run(pixels);
                let gains = (number < sample.tried).then(|| {
                    let direction = margins::direction(&network.head, trace.logits(), number);
                    Sensitivity::new(network, &trace, direction, &is_factor_table)
                });
                if number < sample.fitted {
                    for (values, mean) in trace.values.iter_mut().zip(&means) {
                        add_scaled(values, -1.0, mean);
                    }
                }
                (trace, gains)
            };
            let results: Vec<_> = batch.par_iter().enumerate().map(examine).collect();
            (&mut stages, &mut covariances)
                .into_par_iter()
                .enumerate()
                .for_each(|(index, (stage, covariances))| {
                    for (number, (centred, gains)) in (first..).zip(&results) {
                        if let Some(Sensitivity { gains, of_tables }) = gains {
                            add_scaled(&mut stage.gains, 1.0 / sample.tried as f32, &gains[index]);
                            if let Some(emphases) = &mut stage.emphases {
                                let weights = of_tables[readers[index + 1][0]]
                                    .iter()
                                    .map(|slope| f64::from(slope * slope));
                                emphases
                                    .add_weighted(centred.sums[index].iter().copied().zip(weights));
                            }
                        }
                        stage
                            .histograms
                            .iter_mut()
                            .zip(centred.sums[index].chunks(band_size(index)))
                            .for_each(|(histogram, band)| histogram.add(band));
                        if let Some(histogram) = &mut stage.fine_histogram {
                            histogram.add(&centred.sums[index]);
                        }
                        for (covariance, convolution) in covariances
                            .iter_mut()
                            .zip(convolutions(&layers[index].step))
                            .filter(|_| number < sample.fitted)
                        {
                            let input = convolution.term.input;
                            covariance.add(
                                convolution,
                                network.shape(input),
                                &centred.values[input],
                                layers[index].shape,
                                number,
                            );
                        }
                    }
                });
            progress(
                "measuring sensitivity",
                (first + batch.len()) as u64,
                total as u64,
            );
        }

        let widths = widths(network, &stages);
        (&mut stages, covariances)
            .into_par_iter()
            .enumerate()
            .for_each(|(index, (stage, covariances))| {
                if let Step::Clamp(linear, bounds) = &layers[index].step {
                    let curve = curve(index);
                    stage.ranges = stage
                        .histograms
                        .iter()
                        .zip(of_bands(bounds, stage.histograms.len()))
                        .map(|(histogram, bounds)| histogram.ranges(bounds, &curve))
                        .collect();
                    if let Some(histogram) = &mut stage.fine_histogram {
                        if let Some(emphases) = stage.emphases.take() {
                            histogram.emphasise(&emphases);
                        }
                        stage.fits = stage.profile(&curve).fits();
                    }
                    let factor = |(covariance, convolution): (Covariance, &Convolution)| {
                        covariance.factor(convolution, &widths[convolution.term.input])
                    };
                    stage.rounders = covariances
                        .into_iter()
                        .zip(&linear.convolutions)
                        .map(factor)
                        .collect();
                }
            });
        Ok(Self { logits, stages })
    }
}

/// How much one image's closest margin depends on each layer.
struct Sensitivity {
    /// For each channel, the sum of the squared gradient. Independent errors of variance 1 there add that much variance.
    gains: Vec<Vec<f32>>,
    /// The gradient itself, for the layers that ask for it.
    of_tables: Vec<Vec<f32>>,
}

impl Sensitivity {
    fn new(
        network: &Network,
        trace: &Trace,
        direction: Vec<f32>,
        is_kept: &impl Fn(&usize) -> bool,
    ) -> Self {
        let [mut gains, mut of_tables] = [(); 2].map(|()| vec![Vec::new(); network.layers.len()]);
        network.differentiate(trace, direction, |index, gradient| {
            let planes = gradient.chunks(network.layers[index].shape.area());
            gains[index] = planes.map(|plane| dot(plane, plane)).collect();
            if is_kept(&index) {
                of_tables[index] = gradient;
            }
        });
        Self { gains, of_tables }
    }
}

impl Stage {
    /// The values of a layer that a table reads.
    pub fn arguments(&self) -> &FineHistogram {
        self.fine_histogram
            .as_ref()
            .expect("a table reads this layer")
    }

    /// That of the table of `curve` that reads this layer.
    pub fn profile(&self, curve: &Curve) -> Profile {
        let profile = Profile::new(self.arguments(), curve, self.feeds_factor);
        match self.is_masked {
            true => profile.starting_at_zero(),
            false => profile,
        }
    }

    /// Those of its `sums` that are not masked. Histograms leave the others out by their reach.
    fn open<'a>(&self, sums: &'a [f32]) -> Cow<'a, [f32]> {
        match self.is_masked {
            true => sums.iter().copied().filter(|&sum| sum != MASKED).collect(),
            false => sums.into(),
        }
    }
}

/// From the `bounds` of each channel, those of each of so many equal bands.
pub fn of_bands(bounds: &[Interval], bands: usize) -> Vec<Interval> {
    bounds
        .iter()
        .step_by(bounds.len() / bands)
        .copied()
        .collect()
}

fn convolutions(step: &Step) -> &[Convolution] {
    if let Step::Clamp(linear, _) = step {
        &linear.convolutions
    } else {
        &[]
    }
}

/// For each tensor and channel, the width of the range that its values can reach.
fn widths(network: &Network, stages: &[Stage]) -> Vec<Vec<f32>> {
    let mut widths = vec![vec![
        network.input.largest as f32;
        network.input.shape.channels
    ]];
    for (layer, stage) in network.layers.iter().zip(stages) {
        let distinct: Vec<f32> = match &layer.step {
            Step::Clamp(..) => stage
                .histograms
                .iter()
                .map(|histogram| histogram.reach.width())
                .collect(),
            Step::Input(largest) => vec![*largest as f32],
            Step::Max(max) => widths[max.input].clone(),
            Step::Gather(gather) => stage
                .ties
                .origins
                .iter()
                .map(|origin| widths[gather.input][origin[0]])
                .collect(),
            Step::Table(input, curve) => {
                let histogram = &stages[input - 1].histograms[0];
                let edges: Vec<f32> = (0..=histogram.counts.len())
                    .map(|edge| histogram.at(edge as f32))
                    .collect();
                vec![Interval::around(&curve.map(&edges)).width()]
            }
        };
        let band = layer.shape.channels.div_ceil(distinct.len());
        widths.push(
            (0..layer.shape.channels)
                .map(|channel| distinct[channel / band])
                .collect(),
        );
    }
    widths
}
