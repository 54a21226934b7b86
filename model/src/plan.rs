//! The public half of a model: its inputs, graph, shapes and bit widths.

use minicbor::{Decode, Encode};

use crate::validate::{Checker, Invalid, Quantity, Rule, at, require, within};
use crate::{Image, Input, Op, Output, Row, Sum, Tensor, Text, limits};

/// Everything about a model that a client learns.
///
/// The first tensors are the inputs, and each operation makes one more. All hold unsigned values.
/// A *stage* is an operation, or last of all the output.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Plan {
    /// What the model is fed.
    #[n(0)]
    pub inputs: Vec<Input>,
    /// The operations, each reading earlier tensors only.
    #[n(1)]
    pub ops: Vec<Op>,
    /// The logits, and what they mean.
    #[n(2)]
    pub output: Output,
    /// Whether a protocol may leave out a clamp's lowest carries, so that a value can be off by one.
    #[n(3)]
    pub approximate: bool,
}

impl Plan {
    /// The input, if it is one image and nothing else.
    pub fn image(&self) -> Option<&Image> {
        match &self.inputs[..] {
            [Input::Image(image)] => Some(image),
            _ => None,
        }
    }

    /// The first input that is a row of a table.
    pub fn row(&self) -> Option<&Row> {
        self.inputs.iter().find_map(|input| match input {
            Input::Row(row) => Some(row),
            _ => None,
        })
    }

    /// The input, if it is one text and nothing else.
    pub fn text(&self) -> Option<&Text> {
        match &self.inputs[..] {
            [Input::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Such as "28x28 grey" or "12 columns".
    pub fn inputs_in_words(&self) -> String {
        let each: Vec<_> = self.inputs.iter().map(ToString::to_string).collect();
        each.join(" and ")
    }

    /// The values in one sample.
    pub fn sample_size(&self) -> usize {
        self.input_tensors().map(|tensor| tensor.shape.size()).sum()
    }

    /// The first tensors.
    pub fn input_tensors(&self) -> impl Iterator<Item = Tensor> {
        self.inputs.iter().flat_map(Input::tensors)
    }

    /// Each input tensor's part of a sample.
    ///
    /// # Panics
    ///
    /// If `sample` is not of [`Plan::sample_size`].
    pub fn split<'a, T>(&self, mut sample: &'a [T]) -> Vec<&'a [T]> {
        assert_eq!(
            sample.len(),
            self.sample_size(),
            "the sample has the wrong size"
        );
        let parts = self
            .input_tensors()
            .filter_map(|tensor| sample.split_off(..tensor.shape.size()));
        parts.collect()
    }

    /// Every tensor, the inputs first.
    pub fn tensors(&self) -> Vec<Tensor> {
        let mut tensors: Vec<_> = self.input_tensors().collect();
        for op in &self.ops {
            tensors.push(op.tensor(&tensors));
        }
        tensors
    }

    /// The index of the tensor that operation `stage` makes.
    pub fn result_of(&self, stage: usize) -> usize {
        self.input_tensors().count() + stage
    }

    /// Every linear stage, with its index.
    pub fn sums(&self) -> impl Iterator<Item = (usize, &Sum)> {
        let inner = self
            .ops
            .iter()
            .enumerate()
            .filter_map(|(stage, op)| Some((stage, op.sum()?)));
        inner.chain([(self.ops.len(), &self.output.sum)])
    }

    /// Whether any term is a look-up.
    pub fn has_look_ups(&self) -> bool {
        self.sums()
            .flat_map(|(_, sum)| &sum.terms)
            .any(|term| term.is_look_up)
    }

    /// For each tensor, the last stage that reads it.
    pub fn last_readers(&self) -> Vec<usize> {
        let mut last = vec![0; self.result_of(self.ops.len())];
        let stages = self
            .ops
            .iter()
            .map(Op::inputs)
            .chain([self.output.sum.inputs()]);
        for (stage, inputs) in stages.enumerate() {
            for input in inputs {
                last[input] = stage;
            }
        }
        last
    }

    /// Checks that the plan is well formed and within the [`limits`].
    ///
    /// # Errors
    ///
    /// With the first rule that it breaks.
    pub fn validate(&self) -> Result<(), Invalid> {
        let mut checker = Checker::default();
        self.check_inputs(&mut checker).map_err(at(0))?;
        for (stage, op) in self.ops.iter().enumerate() {
            op.check(&mut checker).map_err(at(stage))?;
            checker.tensors.push(op.tensor(&checker.tensors));
        }
        let follows_text = !self.output.task.is_next_token || self.text().is_some();
        let last = self.ops.len();
        self.output.check(&mut checker).map_err(at(last))?;
        require(follows_text, Rule::NextToken).map_err(at(last))
    }

    fn check_inputs(&self, checker: &mut Checker) -> Result<(), Rule> {
        within(Quantity::Operations, self.ops.len())?;
        within(Quantity::Inputs, self.inputs.len())?;
        for input in &self.inputs {
            match input {
                Input::Image(image) => image.validate()?,
                Input::Row(row) => row.validate()?,
                Input::Text(text) => text.validate()?,
                Input::Integers(_) => {}
            }
        }
        for tensor in self.input_tensors() {
            // A client that cheats can set any bits, so all that the width allows must be valid.
            let fills_its_width = tensor.largest.count_ones() == tensor.width();
            require(
                fills_its_width && (1..=limits::INPUT_BITS).contains(&tensor.width()),
                Rule::InputRange,
            )?;
            checker.shape(tensor.shape)?;
            checker.tensors.push(tensor);
            checker.inputs += 1;
        }
        Ok(())
    }
}
