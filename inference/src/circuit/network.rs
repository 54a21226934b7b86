//! The whole model as one garbled circuit, written once for both parties.

use garble_core::{Accuracy, Basis, Bundle, Number, Party};
use onn_model::{Clamp, Max, Op, Parameters, Plan, Reveal, Sum, Tensor};

use super::linear::{Kernel, Totals};
use super::side::Side;
use super::{LANES, Setup, concat};
use crate::Error;
use crate::garbled::answer;
use crate::pipeline::part;

/// The circuit of one model.
#[derive(Clone, Copy)]
pub struct Network<'a> {
    pub plan: &'a Plan,
    pub reveal: Reveal,
    pub setup: &'a Setup,
    /// The garbler's weights. The evaluator has none.
    pub secrets: &'a [Parameters],
}

impl Network<'_> {
    /// The colours of the answer's wires.
    pub fn run(self, side: &mut impl Side, image: Number) -> Result<Vec<u8>, Error> {
        let (plan, tensors) = (self.plan, self.plan.tensors());
        let mut values = vec![image];
        for (stage, op) in plan.ops.iter().enumerate() {
            let size = tensors[stage + 1].shape.size();
            let result = match op {
                Op::Clamp(clamp) => {
                    self.linear(side, stage, &clamp.sum, &tensors, &values, |party, sums| {
                        activate(party, sums, clamp, plan.approximate)
                    })?
                }
                Op::Max(max) => maximum(side, max, tensors[max.input], &values[max.input])?,
                Op::Table(table) => {
                    let entries = self
                        .secrets
                        .get(stage)
                        .and_then(Parameters::entries)
                        .unwrap_or_default();
                    concat(side.run(size.div_ceil(LANES), |party, piece| {
                        values[table.input]
                            .gather(part(piece, LANES, size))
                            .look_up(party, entries, table.bits as usize + 1)
                    })?)
                }
            };
            values.push(result);
        }
        let sum = &plan.output.sum;
        let logits = self.linear(
            side,
            plan.ops.len(),
            sum,
            &tensors,
            &values,
            |party, sums| sums.to_number(party, sum.bits),
        )?;
        Ok(side
            .run(1, |party, _| {
                answer::colours(party, &logits, &plan.output, self.reveal)
            })?
            .concat())
    }

    fn linear<S: Side>(
        self,
        side: &mut S,
        stage: usize,
        sum: &Sum,
        tensors: &[Tensor],
        values: &[Number],
        finish: impl Fn(&mut S::Party<'_>, &Bundle) -> Number + Sync,
    ) -> Result<Number, Error> {
        let coefficients = self.secrets.get(stage).and_then(Parameters::coefficients);
        let totals = Totals::new(self.basis(stage), sum.shape);
        for (index, term) in sum.terms.iter().enumerate() {
            let kernel = match &self.setup.public_kernels {
                Some(kernels) => Kernel::Public(&kernels[stage][index]),
                None => Kernel::Private(
                    coefficients.map(|coefficients| coefficients.kernels[index].as_slice()),
                ),
            };
            totals.add_term(
                side,
                term,
                kernel,
                &values[term.input],
                tensors[term.input].shape,
            )?;
        }
        totals.finish(
            side,
            coefficients.map(|coefficients| coefficients.bias.as_slice()),
            finish,
        )
    }

    fn basis(self, stage: usize) -> Basis {
        self.setup
            .basis(stage)
            .expect("an offer has a basis for each sum")
    }
}

/// The clamp of one stage.
pub fn activate(party: &mut impl Party, sums: &Bundle, clamp: &Clamp, approximate: bool) -> Number {
    // No floor on accuracy leaves the fewest guard bits that keep a value within one.
    let accuracy = if approximate {
        Accuracy::AtLeast(0.0)
    } else {
        Accuracy::Exact
    };
    sums.relu(party, clamp.sum.bits, clamp.shift, clamp.bits, accuracy)
}

fn maximum(
    side: &mut impl Side,
    max: &Max,
    tensor: Tensor,
    input: &Number,
) -> Result<Number, Error> {
    let taps: Vec<Vec<usize>> = (0..max.axis.size)
        .map(|tap| max.sources(tensor.shape, tap))
        .collect();
    let size = taps[0].len();
    Ok(concat(side.run(size.div_ceil(LANES), |party, piece| {
        let tap =
            |sources: &Vec<usize>| input.gather(sources[part(piece, LANES, size)].iter().copied());
        taps[1..].iter().fold(tap(&taps[0]), |best, sources| {
            best.max(party, &tap(sources))
        })
    })?))
}
