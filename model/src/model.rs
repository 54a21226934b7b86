//! A plan with its weights, and the back end that runs it in the clear.

use std::fmt;

use bytes::Bytes;

use crate::validate::{Rule, at, require};
use crate::{Invalid, Op, Parameters, Plan, Report, Tensor, Text, Weights};

/// A plan with weights that fit it, so that no sum can overflow on any sample.
#[derive(Clone)]
pub struct Model {
    plan: Plan,
    weights: Weights,
    report: Option<Report>,
    tokenizer: Option<Bytes>,
}

impl Model {
    /// Joins a plan and its weights.
    ///
    /// # Errors
    ///
    /// If the plan is not valid, or the weights do not fit it.
    pub fn new(plan: Plan, weights: Weights) -> Result<Self, Invalid> {
        plan.validate()?;
        let last = plan.ops.len();
        require(weights.stages.len() == last + 1, Rule::WeightsShape).map_err(at(0))?;
        let tensors = plan.tensors();
        for (stage, op) in plan.ops.iter().enumerate() {
            op.check_parameters(&weights.stages[stage], &tensors)
                .map_err(at(stage))?;
        }
        let sum = &plan.output.sum;
        let coefficients = weights.stages[last]
            .coefficients()
            .ok_or(Rule::WeightsShape)
            .map_err(at(last))?;
        coefficients
            .check(sum, sum.range(), &tensors)
            .map_err(at(last))?;
        Ok(Self {
            plan,
            weights,
            report: None,
            tokenizer: None,
        })
    }

    /// The same model, with last sums of so many `bits`.
    ///
    /// # Errors
    ///
    /// If they are past the limits, or do not hold what the weights can give.
    pub fn with_output_bits(self, bits: u32) -> Result<Self, Invalid> {
        let Self {
            mut plan,
            weights,
            report,
            tokenizer,
        } = self;
        plan.output.sum.bits = bits;
        Ok(Self {
            report,
            tokenizer,
            ..Self::new(plan, weights)?
        })
    }

    /// Attaches the file of the tokenizer, which a server passes on to its clients.
    ///
    /// # Errors
    ///
    /// If the plan does not name that file.
    pub fn with_tokenizer(self, file: Bytes) -> Result<Self, Invalid> {
        let is_named = |text: &Text| blake3::hash(&file) == text.tokenizer_digest;
        require(self.plan.text().is_some_and(is_named), Rule::Tokenizer).map_err(at(0))?;
        Ok(Self {
            tokenizer: Some(file),
            ..self
        })
    }

    /// The file of its tokenizer, which is public.
    pub fn tokenizer(&self) -> Option<&Bytes> {
        self.tokenizer.as_ref()
    }

    /// Attaches the compiler's report.
    ///
    /// # Errors
    ///
    /// If it is of a plan with other stages.
    pub fn with_report(self, report: Report) -> Result<Self, Invalid> {
        require(
            report.stages.len() == self.weights.stages.len(),
            Rule::Report,
        )
        .map_err(at(0))?;
        Ok(Self {
            report: Some(report),
            ..self
        })
    }

    /// The compiler's report, unless the model was put together some other way.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_ref()
    }

    /// The public half.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The secret half.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The fixed-point logits for a sample; [`Output::answer`](crate::Output::answer) reads them.
    ///
    /// # Panics
    ///
    /// If `sample` is not of [`Plan::sample_size`], or has a value above its input's largest.
    pub fn evaluate<T: Copy + Into<u32>>(&self, sample: &[T]) -> Vec<i32> {
        self.evaluate_by(sample, |op, parameters, tensors, values| {
            op.evaluate(parameters, tensors, values)
        })
    }

    /// As [`Model::evaluate`], but each clamp first adds `dither(shift)` to each of its sums. This
    /// simulates an [approximate](Plan::approximate) model.
    ///
    /// # Panics
    ///
    /// As [`Model::evaluate`] does.
    pub fn evaluate_dithered(&self, sample: &[u8], mut dither: impl FnMut(u32) -> i64) -> Vec<i32> {
        self.evaluate_by(sample, |op, parameters, tensors, values| match op {
            Op::Clamp(clamp) => clamp.evaluate_dithered(parameters, tensors, values, &mut dither),
            _ => op.evaluate(parameters, tensors, values),
        })
    }

    fn evaluate_by<T: Copy + Into<u32>>(
        &self,
        sample: &[T],
        mut evaluate: impl FnMut(&Op, &Parameters, &[Tensor], &[Vec<u32>]) -> Vec<u32>,
    ) -> Vec<i32> {
        let widen = |part: &[T]| part.iter().map(|&value| value.into()).collect();
        let mut values: Vec<Vec<u32>> = self.plan.split(sample).into_iter().map(widen).collect();
        let tensors = self.plan.tensors();
        for (input, tensor) in values.iter().zip(&tensors) {
            assert!(
                input.iter().all(|&value| value <= tensor.largest),
                "a value is out of range"
            );
        }
        let (last, inner) = self
            .weights
            .stages
            .split_last()
            .expect("there is an output");
        for (op, parameters) in self.plan.ops.iter().zip(inner) {
            values.push(evaluate(op, parameters, &tensors, &values));
        }
        let coefficients = last.coefficients().expect("the output is a sum");
        coefficients.apply(&self.plan.output.sum, &tensors, &values)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}
