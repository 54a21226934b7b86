//! The whole model as one garbled circuit, written once for both parties.

use garble_core::{Bundle, Number};
use onn_model::{Parameters, Plan, Reveal, Sum, Tensor};
use zeroize::Zeroizing;

use super::linear::{Kernel, Totals};
use super::side::Side;
use super::{Setup, look_up, op, product, valid};
use crate::Error;
use crate::garbled::answer;

/// The circuit of one model.
#[derive(Clone, Copy)]
pub struct Network<'a> {
    pub plan: &'a Plan,
    pub reveal: Reveal,
    pub setup: &'a Setup,
    /// The garbler's weights. The evaluator has none.
    pub secrets: &'a [Parameters],
    /// What the garbler adds to the last sums, if anything.
    pub noise: &'a [i32],
}

/// One stage of a circuit, and the labels of the tensors before it.
pub struct Stage<'a> {
    pub network: Network<'a>,
    pub index: usize,
    pub tensors: &'a [Tensor],
    pub values: &'a [Number],
}

impl Network<'_> {
    /// The colours of the answer's wires, given the labels of the inputs.
    pub fn run(self, side: &mut impl Side, mut values: Vec<Number>) -> Result<Vec<u8>, Error> {
        valid::make(side, self.plan, &mut values)?;
        let tensors = self.plan.tensors();
        for (index, op) in self.plan.ops.iter().enumerate() {
            let result = op::run(op, side, &self.stage(index, &tensors, &values))?;
            values.push(result);
        }
        let output = &self.plan.output;
        let last = self.stage(self.plan.ops.len(), &tensors, &values);
        let logits = last.linear(side, &output.sum, |party, sums| {
            sums.to_number(party, output.sum.bits)
        })?;
        let colours = side.run(1, |party, _| {
            answer::colours(party, &logits, output, self.reveal)
        })?;
        Ok(colours.concat())
    }

    fn stage<'a>(&'a self, index: usize, tensors: &'a [Tensor], values: &'a [Number]) -> Stage<'a> {
        Stage {
            network: *self,
            index,
            tensors,
            values,
        }
    }
}

impl Stage<'_> {
    /// This stage's weights, for the garbler.
    pub fn secrets(&self) -> Option<&Parameters> {
        self.network.secrets.get(self.index)
    }

    /// `finish` of each value of this stage's `sum`.
    pub fn linear<S: Side>(
        &self,
        side: &mut S,
        sum: &Sum,
        finish: impl Fn(&mut S::Party<'_>, &Bundle) -> Number + Sync,
    ) -> Result<Number, Error> {
        let setup = self.network.setup;
        let coefficients = self.secrets().and_then(Parameters::coefficients);
        let basis = setup
            .basis(self.index)
            .expect("an offer has a basis for each sum");
        let totals = Totals::new(basis, sum.shape);
        for (index, term) in sum.terms.iter().enumerate() {
            let kernel = match &setup.public_kernels {
                Some(kernels) => Kernel::Public(&kernels[self.index][index]),
                None => Kernel::Private(coefficients.map(|own| own.kernels[index].as_slice())),
            };
            let shape = self.tensors[term.input].shape;
            let input = &self.values[term.input];
            if term.is_look_up {
                let rows = look_up::rows(side, term, input, shape)?;
                totals.add_term(side, term, kernel, &rows, term.source_shape(shape))?;
            } else {
                totals.add_term(side, term, kernel, input, shape)?;
            }
        }
        for term in &sum.public_terms {
            totals.add_public(side, &term.map, &self.values[term.input])?;
        }
        for (index, product) in sum.products.iter().enumerate() {
            let zeros = coefficients.map(|own| &own.zeros[index]);
            let results = product::results(side, self, basis, product, zeros)?;
            totals.add_view(&product.result, &results);
        }
        let mut bias = coefficients.map(|own| Zeroizing::new(own.bias.clone()));
        if let Some(bias) = &mut bias
            && self.index == self.network.plan.ops.len()
        {
            for (bias, noise) in bias.iter_mut().zip(self.network.noise) {
                *bias += noise;
            }
        }
        totals.finish(side, bias.as_deref().map(Vec::as_slice), finish)
    }
}
