//! GELU and its kin as a ReLU plus a small function of `|x|`, whose table needs half the runs.

use onn_model::limits;

use super::{Convolution, Curve, Interval, Layer, Linear, Network, Step};

/// A stage of so many values gains by folding at any precision.
const LARGE_STAGE: usize = 1 << 14;

impl Network {
    /// Whether the table at `index` has that form, and its argument and readers have room for the terms.
    pub fn can_fold(&self, index: usize) -> bool {
        let has_form = matches!(&self.layers[index].step, Step::Table(_, curve) if curve.relu_slope().is_some());
        let has_room = |layer: usize| match &self.layers[layer].step {
            Step::Clamp(linear, _) => 2 * linear.convolutions.len() <= limits::TERMS,
            _ => false,
        };
        has_form
            && has_room(self.layers[index].step.inputs()[0] - 1)
            && self.readers()[index + 1].iter().copied().all(has_room)
    }

    /// Whether a product reads the table at `index`, so that its two parts must be added in a stage of their own.
    pub fn is_factor(&self, index: usize) -> bool {
        let is_product = |&reader: &usize| self.layers[reader].product().is_some();
        self.readers()[index + 1].iter().any(is_product)
    }

    /// Folds each large table that can be, unless a product reads it.
    pub fn fold_large_tables(&mut self) {
        for index in (0..self.layers.len()).rev() {
            if self.layers[index].shape.size() >= LARGE_STAGE
                && self.can_fold(index)
                && !self.is_factor(index)
            {
                self.fold(index);
            }
        }
        self.prune();
    }

    /// Replaces the table at `index`, which [can be folded](Self::can_fold), by a ReLU, `|x|` as twice that
    /// less `x`, and a table of that. Its argument is left for [`Network::prune`].
    pub fn fold(&mut self, index: usize) {
        let table = self.layers[index].clone();
        let Step::Table(argument, curve) = &table.step else {
            return;
        };
        let (Step::Clamp(linear, _), Some(slope)) =
            (&self.layers[argument - 1].step, curve.relu_slope())
        else {
            return;
        };
        let channels = table.shape.channels;
        let clamp = |linear: Linear, bounds: Interval| Step::Clamp(linear, vec![bounds; channels]);
        let [relu, magnitude, correction] = [1, 2, 3].map(|offset| index + offset);

        let mut doubled_less = linear.clone();
        let weights = (doubled_less.convolutions.iter_mut()).flat_map(|own| &mut own.weights);
        (weights.chain(&mut doubled_less.bias)).for_each(|value| *value = -*value);
        (doubled_less.convolutions).push(Convolution::scaling(relu, channels, 2.0));
        let mut steps = vec![
            clamp(linear.clone(), Interval::new(0.0, f32::INFINITY)),
            clamp(doubled_less, Interval::ALL),
            Step::Table(magnitude, curve.of(&(Curve::argument().max(0.0) * -1.0))),
        ];
        let is_factor = self.is_factor(index);
        if is_factor {
            let parts = [(relu, slope), (correction, 1.0)];
            let parts = parts.map(|(part, weight)| Convolution::scaling(part, channels, weight));
            steps.push(clamp(
                Linear::new(parts.into(), vec![0.0; table.shape.size()]),
                Interval::ALL,
            ));
        }

        let added = steps.len() - 1;
        self.redirect(|tensor| {
            if tensor > index {
                tensor + added
            } else {
                tensor
            }
        });
        for reader in self.layers[index + 1..].iter_mut().filter(|_| !is_factor) {
            if let Step::Clamp(Linear { convolutions, .. }, _) = &mut reader.step {
                let mut copies = convolutions.clone();
                copies.retain(|copy| copy.term.input == correction);
                for copy in &mut copies {
                    copy.term.input = relu;
                    copy.weights.iter_mut().for_each(|weight| *weight *= slope);
                }
                convolutions.extend(copies);
            }
        }
        let layer = |step: Step| Layer {
            step,
            name: table.name.clone(),
            shape: table.shape,
        };
        self.layers
            .splice(index..=index, steps.into_iter().map(layer));
    }
}
