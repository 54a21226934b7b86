//! The checks that make a plan and its weights safe to run. A plan may come from a hostile server,
//! so every size is bounded before it is multiplied.

use std::ops::Range;

use crate::{
    Axis, Coefficients, Head, Max, Op, Parameters, Plan, Shape, Sum, Tensor, Term, Weights, Window,
    limits,
};

/// The rule that a plan or its weights break.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stage {stage}: {rule}")]
pub struct Invalid {
    /// The index of the operation; the output comes last.
    pub stage: usize,
    /// What is wrong.
    pub rule: &'static str,
}

type Checked = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

fn charge(total: &mut usize, amount: usize, limit: usize, rule: &'static str) -> Checked {
    *total = total.saturating_add(amount);
    require(*total <= limit, rule)
}

fn at(stage: usize) -> impl Fn(&'static str) -> Invalid {
    move |rule| Invalid { stage, rule }
}

impl Plan {
    /// Checks that the plan is well formed and within the [`limits`].
    pub fn validate(&self) -> Result<(), Invalid> {
        self.check_input().map_err(at(0))?;
        let mut checker = Checker {
            tensors: vec![self.input.tensor()],
            values: 0,
            reads: 0,
            axis_taps: 0,
            weights: 0,
            products: 0,
        };
        checker.shape(self.input.shape).map_err(at(0))?;
        for (stage, op) in self.ops.iter().enumerate() {
            checker.op(op).map_err(at(stage))?;
        }
        checker
            .sum(&self.output.sum)
            .and_then(|()| self.check_output())
            .map_err(at(self.ops.len()))
    }

    fn check_input(&self) -> Checked {
        require(self.ops.len() <= limits::OPS, "too many operations")?;
        require(
            matches!(self.input.shape.channels, 1 | 3),
            "the input is neither grey nor RGB",
        )?;
        require(
            self.input.short_side.is_none_or(is_side),
            "the scaled size is out of range",
        )
    }

    fn check_output(&self) -> Checked {
        let output = &self.output;
        let logits = output.sum.shape.size();
        require(logits <= limits::CLASSES, "too many classes")?;
        require(
            output.head != Head::YesNo || logits == 1,
            "a yes/no model has one logit",
        )?;
        require(
            output.labels.len() == output.head.classes(logits),
            "labels and classes differ in number",
        )?;
        let printable = |label: &String| {
            label.len() <= limits::LABEL_BYTES && !label.contains(char::is_control)
        };
        require(
            output.labels.iter().all(printable),
            "a label is too long or holds a control character",
        )?;
        require(
            (-16..=40).contains(&output.fraction_bits),
            "the scale of the logits is out of range",
        )
    }
}

fn is_side(side: usize) -> bool {
    (1..=limits::SIDE).contains(&side)
}

fn check_axis(axis: Axis) -> Checked {
    let sides = [axis.size, axis.stride, axis.dilation];
    require(
        sides.into_iter().all(is_side) && axis.padding.unsigned_abs() <= limits::SIDE,
        "a window is out of range",
    )
}

fn check_window(window: Window) -> Checked {
    check_axis(window.rows).and(check_axis(window.columns))
}

/// Follows a plan's tensors, and totals the work that it asks for.
struct Checker {
    tensors: Vec<Tensor>,
    values: usize,
    reads: usize,
    axis_taps: usize,
    weights: usize,
    products: usize,
}

impl Checker {
    fn tensor(&self, index: usize) -> Result<Tensor, &'static str> {
        self.tensors
            .get(index)
            .copied()
            .ok_or("reads a tensor that does not exist yet")
    }

    fn shape(&mut self, shape: Shape) -> Checked {
        require(
            [shape.channels, shape.height, shape.width]
                .into_iter()
                .all(is_side),
            "a shape is out of range",
        )?;
        charge(
            &mut self.values,
            shape.size(),
            limits::VALUES,
            "too many activations",
        )
    }

    fn op(&mut self, op: &Op) -> Checked {
        let is_value_width = |bits| (1..=limits::VALUE_BITS).contains(&bits);
        match op {
            Op::Clamp(clamp) => {
                self.sum(&clamp.sum)?;
                require(
                    is_value_width(clamp.bits),
                    "an activation's width is out of range",
                )?;
                require(
                    clamp.shift.saturating_add(clamp.bits + 2) <= clamp.sum.bits,
                    "the sum is too narrow for its clamp",
                )?;
            }
            Op::Max(max) => self.max(max)?,
            Op::Table(table) => {
                let input = self.tensor(table.input)?;
                self.shape(input.shape)?;
                require(
                    is_value_width(table.bits),
                    "an activation's width is out of range",
                )?;
                require(
                    input.largest <= 1 << limits::TABLE_BITS,
                    "a table has too many entries",
                )?;
            }
        }
        self.tensors.push(op.tensor(&self.tensors));
        Ok(())
    }

    fn max(&mut self, max: &Max) -> Checked {
        let input = self.tensor(max.input)?.shape;
        check_axis(max.axis)?;
        require(
            max.axis.size <= limits::MAX_TAPS,
            "a maximum has too many taps",
        )?;
        (0..max.axis.size).try_for_each(|_| self.shape(max.shape(input)))?;
        let (extent, _) = max.extent_and_step(input);
        let reads =
            |output| (0..max.axis.size).any(|tap| max.axis.source(output, tap, extent).is_some());
        require((0..max.length).all(reads), "a maximum reads padding alone")
    }

    fn sum(&mut self, sum: &Sum) -> Checked {
        self.shape(sum.shape)?;
        require(
            (2..=limits::SUM_BITS).contains(&sum.bits),
            "a sum is too wide",
        )?;
        require(
            sum.norm_bits.max(10).saturating_add(sum.bits) <= limits::NOISE_BITS,
            "a sum's weights are too large",
        )?;
        require(
            (1..=limits::TERMS).contains(&sum.terms.len()),
            "a sum has no terms or too many",
        )?;
        sum.terms
            .iter()
            .try_for_each(|term| self.term(term, sum.shape))
    }

    fn term(&mut self, term: &Term, output: Shape) -> Checked {
        let input = self.tensor(term.input)?.shape;
        let splits = |channels: &Range<usize>, extent| {
            !channels.is_empty()
                && channels.end <= extent
                && channels.len().is_multiple_of(term.groups)
        };
        require(
            splits(&term.channels, input.channels) && splits(&term.outputs, output.channels),
            "a term's channels do not fit",
        )?;
        check_window(term.window)?;
        let Window { rows, columns } = term.window;
        let axis_taps = rows.size * output.height + columns.size * output.width;
        charge(
            &mut self.axis_taps,
            axis_taps,
            limits::AXIS_TAPS,
            "the windows are too large",
        )?;
        let mut reads = term.channels.len() * input.area();
        if let Some(pool) = &term.pool {
            check_window(pool.window)?;
            // With no gain, the range of the sum would put no bound on the weights.
            require(pool.gain() > 0, "a pool multiplies every value by zero")?;
            require(
                pool.gain() <= limits::POOL_GAIN,
                "a pooling window is too large",
            )?;
            self.shape(term.source_shape(input))?;
            reads += pool.window.taps() * term.source_shape(input).size();
        }
        charge(
            &mut self.reads,
            reads,
            limits::READS,
            "too many values are read",
        )?;
        let weights = term.fan_in().saturating_mul(term.outputs.len());
        charge(
            &mut self.weights,
            weights,
            limits::WEIGHTS,
            "too many weights",
        )?;
        charge(
            &mut self.products,
            weights * output.area(),
            limits::PRODUCTS,
            "too many multiplications",
        )
    }
}

impl Weights {
    /// Checks these weights against a valid plan.
    pub(crate) fn validate(&self, plan: &Plan) -> Result<(), Invalid> {
        const MISMATCH: &str = "the weights do not match the plan";
        require(self.stages.len() == plan.ops.len() + 1, MISMATCH).map_err(at(0))?;
        let tensors = plan.tensors();
        for (stage, parameters) in self.stages.iter().enumerate() {
            match (plan.ops.get(stage), parameters) {
                (Some(Op::Clamp(clamp)), Parameters::Sum(sum)) => {
                    sum.check(&clamp.sum, clamp.sum_range(), &tensors)
                }
                (None, Parameters::Sum(sum)) => {
                    sum.check(&plan.output.sum, plan.output.sum.range(), &tensors)
                }
                (Some(Op::Max(_)), Parameters::Max) => Ok(()),
                (Some(Op::Table(table)), Parameters::Table(entries)) => require(
                    entries.len() == tensors[table.input].largest as usize + 1
                        && entries.iter().all(|&entry| entry <= 1 << table.bits),
                    "a table's entries do not fit",
                ),
                _ => Err(MISMATCH),
            }
            .map_err(at(stage))?;
        }
        Ok(())
    }
}

impl Coefficients {
    fn check(&self, sum: &Sum, allowed: Range<i64>, tensors: &[Tensor]) -> Checked {
        let kernels_fit = self
            .kernels
            .iter()
            .map(Vec::len)
            .eq(sum.terms.iter().map(Term::weights));
        require(
            kernels_fit && self.bias.len() == sum.shape.size(),
            "the weights do not match their shape",
        )?;
        let (least, most) = self.bounds(sum, tensors).into_inner();
        require(
            least >= allowed.start.into() && most < allowed.end.into(),
            "a sum could overflow",
        )?;
        require(
            self.norm_bits(sum) <= sum.norm_bits,
            "the weights exceed their stated norm",
        )
    }
}
