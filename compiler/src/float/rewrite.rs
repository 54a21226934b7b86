//! Changes to a network that make it cheaper to run privately.

use onn_model::{Gather, Max, Window, limits};

use super::{Convolution, Interval, Layer, Linear, Network, Polyline, Step};

impl Network {
    /// Removes needless layers, and builds piecewise-linear activations from clamps.
    pub fn simplify(&mut self) {
        self.prune();
        for index in 0..self.layers.len() - 1 {
            self.hoist(index);
        }
        self.prune();
        for index in 0..self.layers.len() {
            if let Step::Table(_, curve) = &self.layers[index].step
                && let Some(line) = curve.polyline()
                && self.can_split(index, line.ramps().len())
            {
                self.split(index, &line);
            }
        }
        self.prune();
        self.crop();
    }

    /// Drops the layers that the logits do not depend on.
    pub fn prune(&mut self) {
        let mut used = vec![false; self.layers.len() + 1];
        used[..self.inputs().len()].fill(true);
        used[self.layers.len()] = true;
        for (index, layer) in self.layers.iter().enumerate().rev() {
            if used[index + 1] {
                layer
                    .step
                    .inputs()
                    .into_iter()
                    .for_each(|input| used[input] = true);
            }
        }
        let mut keep = used[1..].iter();
        self.layers.retain(|_| keep.next() == Some(&true));
        self.redirect(|tensor| used[..tensor].iter().filter(|&&used| used).count());
    }

    pub(super) fn redirect(&mut self, to: impl Fn(usize) -> usize) {
        for layer in &mut self.layers {
            match &mut layer.step {
                Step::Clamp(linear, _) => {
                    let terms = linear
                        .convolutions
                        .iter_mut()
                        .map(|own| &mut own.term.input);
                    let factors = linear.product.iter_mut().flat_map(|own| &mut own.factors);
                    for input in terms.chain(factors.map(|factor| &mut factor.input)) {
                        *input = to(*input);
                    }
                }
                Step::Max(Max { input, .. })
                | Step::Table(input, _)
                | Step::Gather(Gather { input, .. }) => *input = to(*input),
                Step::Input(_) => {}
            }
        }
    }

    /// Moves a bare clamp that follows maxima into the unbounded clamp before them, as in
    /// convolution, max-pool, ReLU.
    fn hoist(&mut self, index: usize) {
        let Layer {
            step: Step::Clamp(linear, bounds),
            shape,
            ..
        } = &self.layers[index]
        else {
            return;
        };
        let [Convolution { term, weights }] = &linear.convolutions[..] else {
            return;
        };
        let input = term.input;
        let bound = bounds[0];
        let is_bare = *shape == self.shape(input)
            && (term.groups, term.window, &term.pool)
                == (shape.channels, Window::dense(1, 1), &None)
            && weights.iter().all(|&weight| weight == 1.0)
            && linear.bias.iter().all(|&bias| bias == 0.0);
        if !is_bare || bound == Interval::ALL || term.is_look_up {
            return;
        }
        let readers = self.readers();
        let mut tensor = input;
        while tensor > 0 && readers[tensor].len() == 1 {
            match &mut self.layers[tensor - 1].step {
                Step::Max(max) => tensor = max.input,
                Step::Clamp(linear, bounds)
                    if bounds[0] == Interval::ALL
                        && linear.product.is_none()
                        && linear.mask.is_none() =>
                {
                    bounds.fill(bound);
                    return self
                        .redirect(|tensor| if tensor == index + 1 { input } else { tensor });
                }
                _ => return,
            }
        }
    }

    /// Whether the table at `index` could be the sum of so many clamps.
    pub fn can_split(&self, index: usize, ramps: usize) -> bool {
        let has_room = |layer: usize| match &self.layers[layer].step {
            Step::Clamp(linear, _) => {
                linear.product.is_none()
                    && linear.mask.is_none()
                    && linear.convolutions.len() * ramps <= limits::TERMS
            }
            _ => false,
        };
        let argument = self.layers[index].step.inputs()[0] - 1;
        (1..=limits::SIDE).contains(&(self.layers[index].shape.channels * ramps))
            && has_room(argument)
            && self.readers()[index + 1].iter().copied().all(has_room)
    }

    /// Takes `line` out of the table at `index`, and into clamps of a new layer. The table's readers
    /// sum both. As after [`Network::split`], a layer is left for [`Network::prune`].
    pub fn split_off(&mut self, index: usize, line: &Polyline) {
        let Step::Table(argument, curve) = self.layers[index].step.clone() else {
            return;
        };
        // A twin of the argument and of the table follow it, and that twin is split.
        let table = index + 1;
        let twin = table + 2;
        self.redirect(|tensor| if tensor > table { tensor + 2 } else { tensor });
        let twins = [
            self.layers[argument - 1].clone(),
            Layer {
                step: Step::Table(twin - 1, curve.clone()),
                ..self.layers[index].clone()
            },
        ];
        self.layers.splice(table..table, twins);
        self.layers[index].step = Step::Table(argument, curve.less(line));
        for reader in &mut self.layers[twin..] {
            if let Step::Clamp(Linear { convolutions, .. }, _) = &mut reader.step {
                let mut copies = convolutions.clone();
                copies.retain(|copy| copy.term.input == table);
                copies.iter_mut().for_each(|copy| copy.term.input = twin);
                convolutions.extend(copies);
            }
        }
        self.split(twin - 1, line);
    }

    /// Replaces the table at `index` by `line`: its argument's stage gets one block of channels for
    /// each ramp, and its readers sum the blocks. The table is left for [`Network::prune`].
    pub fn split(&mut self, index: usize, line: &Polyline) {
        let shape = self.layers[index].shape;
        let ramps = line.ramps();
        let argument = self.layers[index].step.inputs()[0];
        let moved = |range: &std::ops::Range<usize>, block| {
            range.start + block * shape.channels..range.end + block * shape.channels
        };
        let stage = &mut self.layers[argument - 1];
        stage.shape.channels *= ramps.len();
        if let Step::Clamp(linear, bounds) = &mut stage.step {
            *bounds = ramps
                .iter()
                .flat_map(|ramp| vec![ramp.bounds; shape.channels])
                .collect();
            linear.bias = linear.bias.repeat(ramps.len());
            let originals = std::mem::take(&mut linear.convolutions);
            for block in 0..ramps.len() {
                linear
                    .convolutions
                    .extend(originals.iter().cloned().map(|mut copy| {
                        copy.term.outputs = moved(&copy.term.outputs, block);
                        copy
                    }));
            }
        }
        let offsets = vec![line.offset(); shape.size()];
        for reader in &mut self.layers[index + 1..] {
            let Step::Clamp(
                Linear {
                    convolutions, bias, ..
                },
                _,
            ) = &mut reader.step
            else {
                continue;
            };
            let originals: Vec<_> = convolutions
                .extract_if(.., |convolution| convolution.term.input == index + 1)
                .collect();
            for original in originals {
                original.add_to(shape, &offsets, reader.shape, bias);
                for (block, ramp) in ramps.iter().enumerate() {
                    let mut copy = original.clone();
                    (copy.term.input, copy.term.channels) =
                        (argument, moved(&copy.term.channels, block));
                    copy.weights
                        .iter_mut()
                        .for_each(|weight| *weight *= ramp.slope);
                    convolutions.push(copy);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use onn_model::{Head, Shape, Term};

    use super::*;
    use crate::float::Curve;

    const SHAPE: Shape = Shape::new(2, 1, 1);

    fn mix(inputs: &[usize]) -> Step {
        let convolution = |&input: &usize| Convolution {
            term: Term {
                input,
                channels: 0..2,
                pool: None,
                window: Window::dense(1, 1),
                groups: 1,
                outputs: 0..2,
                is_look_up: false,
            },
            weights: vec![0.5, -0.3, 0.2 * input as f32, -0.7],
        };
        let linear = Linear::new(inputs.iter().map(convolution).collect(), vec![0.4, -0.1]);
        Step::Clamp(linear, vec![Interval::ALL; 2])
    }

    #[test]
    fn splitting_ramps_off_tables_changes_no_logit() {
        let table = |input| Step::Table(input, Curve::argument().then(|x| x * x.tanh()));
        let steps = [mix(&[0]), table(1), mix(&[2]), table(3), mix(&[2, 4])];
        let layer = |step| Layer {
            name: String::new(),
            shape: SHAPE,
            step,
        };
        let network = Network {
            input: onn_model::Tensor {
                shape: SHAPE,
                largest: 255,
            },
            layers: steps.map(layer).into(),
            head: Head::Classes,
            repeats_tokens: false,
        };
        let mut split = network.clone();
        split.split_off(3, &Polyline::bent((0.5, 2.0), [-1.0, 1.0]));
        split.split_off(1, &Polyline::bent((-1.0, 0.0), [0.0, 0.8]));
        split.prune();
        assert_eq!(split.layers.len(), 7);
        for pixels in [[0, 0], [9, 1], [2, 7]] {
            let [before, after] = [&network, &split].map(|network| network.run::<u8>(&pixels));
            let mut pairs = before.logits().iter().zip(after.logits());
            assert!(pairs.all(|(one, other)| (one - other).abs() < 1e-4));
        }
    }
}
