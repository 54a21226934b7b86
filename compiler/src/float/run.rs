//! Runs the float network forwards, and its gradient backwards.

use onn_model::{Max, Shape};

use super::{Curve, Linear, Mask, Network, Step, add_scaled, product};

/// Everything that one image makes.
pub struct Trace {
    /// Each tensor.
    pub values: Vec<Vec<f32>>,
    /// For each layer that is a clamp, its linear stage.
    pub sums: Vec<Vec<f32>>,
}

impl Trace {
    pub fn logits(&self) -> &[f32] {
        &self.values[self.sums.len()]
    }
}

impl Linear {
    /// The result, of shape `output`, given a way to `read` each tensor.
    pub fn apply<V: AsRef<[f32]>>(
        &self,
        network: &Network,
        output: Shape,
        read: impl Fn(usize) -> V,
    ) -> Vec<f32> {
        let mut totals = self.bias.clone();
        for convolution in &self.convolutions {
            let input = convolution.term.input;
            convolution.add_to(
                network.shape(input),
                read(input).as_ref(),
                output,
                &mut totals,
            );
        }
        if let Some(own) = &self.product {
            let [left, right] = own.factors.each_ref().map(|factor| read(factor.input));
            let results = product::multiply(own, [left.as_ref(), right.as_ref()]);
            add_scaled(&mut totals, 1.0, &results);
        }
        totals
    }
}

impl Network {
    pub fn run<T: Copy + Into<f32>>(&self, sample: &[T]) -> Trace {
        let widen = |part: &[T]| part.iter().map(|&value| value.into()).collect();
        let mut values: Vec<Vec<f32>> = self.split_sample(sample).into_iter().map(widen).collect();
        let mut sums = vec![Vec::new(); self.layers.len()];
        for (index, (layer, sums)) in self.layers.iter().zip(&mut sums).enumerate() {
            values.push(match &layer.step {
                Step::Input(_) => continue,
                Step::Clamp(linear, bounds) => {
                    *sums = linear.apply(self, layer.shape, |tensor| &values[tensor]);
                    if self.repeats_tokens {
                        self.repeat_tokens(index, &values[Mask::INPUT], sums);
                    }
                    let mut clamped = sums.clone();
                    for (plane, bounds) in clamped.chunks_mut(layer.shape.area()).zip(bounds) {
                        plane
                            .iter_mut()
                            .for_each(|value| *value = bounds.clamp(*value));
                    }
                    if let Some(mask) = &linear.mask {
                        mask.apply(&values[Mask::INPUT], sums, &mut clamped);
                    }
                    clamped
                }
                Step::Max(max) => maximum(max, self.shape(max.input), &values[max.input]),
                Step::Table(input, curve) => curve.map(&values[*input]),
                Step::Gather(gather) => gather.view.apply(&values[gather.input]),
            });
        }
        Trace { values, sums }
    }

    /// Works out the gradient of `direction · logits` from the last layer back, and gives `visit` each
    /// layer's index and its part, with zeros for the values that are cut off.
    pub fn differentiate(
        &self,
        trace: &Trace,
        direction: Vec<f32>,
        mut visit: impl FnMut(usize, Vec<f32>),
    ) {
        let mut gradients: Vec<_> = trace.values[..self.layers.len()]
            .iter()
            .map(|values| vec![0.0; values.len()])
            .collect();
        gradients.push(direction);

        for (index, layer) in self.layers.iter().enumerate().rev() {
            let mut gradient = std::mem::take(&mut gradients[index + 1]);
            let area = layer.shape.area();
            match &layer.step {
                Step::Input(_) => {}
                Step::Clamp(linear, bounds) => {
                    for ((plane, sums), bounds) in gradient
                        .chunks_mut(area)
                        .zip(trace.sums[index].chunks(area))
                        .zip(bounds)
                    {
                        plane
                            .iter_mut()
                            .zip(sums)
                            .for_each(|(slope, &sum)| *slope *= f32::from(bounds.surrounds(sum)));
                    }
                    if let Some(mask) = &linear.mask {
                        mask.fill(&trace.values[Mask::INPUT], &mut gradient, 0.0);
                    }
                    for convolution in linear
                        .convolutions
                        .iter()
                        .filter(|own| own.term.input > 0 && !own.term.is_look_up)
                    {
                        let input = convolution.term.input;
                        convolution.propagate(
                            layer.shape,
                            &gradient,
                            self.shape(input),
                            &mut gradients[input],
                        );
                    }
                    if let Some(own) = &linear.product {
                        product::propagate(own, &trace.values, &gradient, &mut gradients);
                    }
                }
                Step::Gather(gather) => {
                    product::scatter(&gather.view, &gradient, &mut gradients[gather.input]);
                }
                Step::Max(max) => {
                    for (winner, slope) in
                        winners(max, self.shape(max.input), &trace.values[max.input])
                            .into_iter()
                            .zip(&gradient)
                    {
                        gradients[max.input][winner] += slope;
                    }
                }
                Step::Table(input, curve) => {
                    gradients[*input] =
                        slopes(curve, &trace.values[*input], &trace.values[index + 1]);
                    gradients[*input]
                        .iter_mut()
                        .zip(&gradient)
                        .for_each(|(inner, outer)| *inner *= outer);
                }
            }
            visit(index, gradient);
        }
    }
}

pub fn maximum<T: Copy + PartialOrd>(max: &Max, input: Shape, values: &[T]) -> Vec<T> {
    winners(max, input, values)
        .into_iter()
        .map(|winner| values[winner])
        .collect()
}

/// For each output, the index of its largest input.
fn winners<T: PartialOrd>(max: &Max, input: Shape, values: &[T]) -> Vec<usize> {
    let mut winners = max.sources(input, 0);
    for tap in 1..max.axis.size {
        for (winner, rival) in winners.iter_mut().zip(max.sources(input, tap)) {
            *winner = if values[rival] > values[*winner] {
                rival
            } else {
                *winner
            };
        }
    }
    winners
}

/// Difference quotients, over a step long enough to notice a jump.
fn slopes(curve: &Curve, arguments: &[f32], results: &[f32]) -> Vec<f32> {
    // One argument, or a few alike, must still move by more than its own rounding.
    let hull = super::Interval::around(arguments);
    let step = (hull.width() / 256.0)
        .max(hull.high.abs() / 4096.0)
        .max(1e-6);
    let ahead = curve.map(
        &arguments
            .iter()
            .map(|argument| argument + step)
            .collect::<Vec<_>>(),
    );
    let quotient = |(ahead, here): (&f32, &f32)| {
        Some((ahead - here) / step)
            .filter(|slope| slope.is_finite())
            .unwrap_or(0.0)
    };
    ahead.iter().zip(results).map(quotient).collect()
}
