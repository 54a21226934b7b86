//! Random models, for checking that back ends agree.

mod products;
mod text;

use onn_encoding::row::{Column, Entry, Kind, Precision};
use rand::{Rng, RngExt};

pub use self::products::model_with_products;
pub use self::text::{model_of_text, text, tokens};
use crate::{
    Axis, Clamp, Coefficients, Dimension, Head, Image, Input, Max, Model, Op, Output, Parameters,
    Plan, Pool, Row, Scale, Shape, Sum, Table, Task, Tensor, Term, Weights, Window,
};

/// A small model of one image, which mixes every operation, head and kind of geometry.
pub fn model(rng: &mut impl Rng) -> Model {
    let image = image(rng);
    model_of(rng, vec![image], operation, sum)
}

/// The same, of an image and one or two tensors of other widths.
pub fn model_of_several_inputs(rng: &mut impl Rng) -> Model {
    let inputs = several_inputs(rng);
    model_of(rng, inputs, operation, sum)
}

fn several_inputs(rng: &mut impl Rng) -> Vec<Input> {
    let mut inputs = vec![image(rng)];
    for _ in 0..rng.random_range(1..3) {
        let tensor = Tensor {
            shape: Shape::new(
                rng.random_range(1..5),
                rng.random_range(1..4),
                rng.random_range(1..4),
            ),
            largest: (1 << rng.random_range(1..9)) - 1,
        };
        inputs.insert(rng.random_range(0..=inputs.len()), Input::Integers(tensor));
    }
    inputs
}

/// A model of any `inputs`. One stage reads them all.
///
/// # Panics
///
/// If the `inputs` are not valid, or too large for one stage.
pub fn model_reading(rng: &mut impl Rng, inputs: Vec<Input>) -> Model {
    let tensors: Vec<Tensor> = inputs.iter().flat_map(Input::tensors).collect();
    let classes = 3;
    let whole = |(input, tensor): (usize, &Tensor)| {
        let window = Window::dense(tensor.shape.height, tensor.shape.width);
        Term {
            window,
            ..Term::dense(input, 0..tensor.shape.channels, classes)
        }
    };
    let terms: Vec<Term> = tensors.iter().enumerate().map(whole).collect();
    let coefficients = Coefficients::new(kernels(rng, &terms), vec![0; classes]);
    let mut sum = Sum::new(Shape::new(classes, 1, 1), terms);
    coefficients.fit(&mut sum, &tensors, None);
    let labels = (0..classes).map(|class| format!("class {class}")).collect();
    let output = Output {
        fraction_bits: sum.bits as i32 - 4,
        sum,
        task: Task::new(Head::Classes, labels),
    };
    assemble(
        rng,
        inputs,
        Vec::new(),
        output,
        vec![Parameters::Sum(coefficients)],
    )
}

/// An exact model of these parts, whose sums have been fitted, with a random seed.
fn assemble(
    rng: &mut impl Rng,
    inputs: Vec<Input>,
    ops: Vec<Op>,
    output: Output,
    stages: Vec<Parameters>,
) -> Model {
    let plan = Plan {
        inputs,
        ops,
        output,
        approximate: false,
    };
    let weights = Weights {
        stages,
        seed: rng.random(),
    };
    Model::new(plan, weights).expect("widths are fitted to the weights")
}

/// A few columns, of every kind.
pub fn row(rng: &mut impl Rng) -> Row {
    let column = |index: usize| Column {
        name: format!("column {index}"),
        kind: match rng.random_range(0..3) {
            0 => Kind::Exact { is_whole: false },
            1 => Kind::Bounded {
                low: -5.0,
                high: 5.0,
                is_whole: false,
                is_optional: rng.random(),
            },
            _ => Kind::Category(
                (0..rng.random_range(1..6))
                    .map(|code| code.to_string())
                    .collect(),
            ),
        },
    };
    Row {
        columns: (0..6).map(column).collect(),
        precision: if rng.random() {
            Precision::Single
        } else {
            Precision::Double
        },
    }
}

/// An entry for each column of `row`. Some are missing.
pub fn entries(rng: &mut impl Rng, row: &Row) -> Vec<Entry> {
    let entry = |column: &Column| match column.kind {
        Kind::Category(ref names) => Entry::Category(rng.random_range(0..names.len())),
        _ if rng.random_ratio(1, 4) => Entry::Missing,
        Kind::Bounded { low, high, .. } => Entry::Number(rng.random_range(low..=high)),
        Kind::Exact { .. } => Entry::Number(rng.random_range(-100.0..100.0)),
    };
    row.columns.iter().map(entry).collect()
}

/// Uniform values for every input of `plan`, none of which is a row.
pub fn sample(rng: &mut impl Rng, plan: &Plan) -> Vec<u8> {
    let mut sample = Vec::new();
    for tensor in plan.input_tensors() {
        sample.extend((0..tensor.shape.size()).map(|_| rng.random_range(0..=tensor.largest) as u8));
    }
    sample
}

fn image(rng: &mut impl Rng) -> Input {
    let channels = if rng.random() { 1 } else { 3 };
    Input::Image(Image::new(Shape::new(
        channels,
        rng.random_range(3..9),
        rng.random_range(3..9),
    )))
}

fn model_of<R: Rng>(
    rng: &mut R,
    inputs: Vec<Input>,
    operation: impl Fn(&mut R, &[Tensor]) -> (Op, Parameters),
    sum: impl Fn(&mut R, &[Tensor], Shape) -> (Sum, Coefficients),
) -> Model {
    let mut tensors: Vec<Tensor> = inputs.iter().flat_map(Input::tensors).collect();
    let mut ops = Vec::new();
    let mut stages = Vec::new();
    for _ in 0..rng.random_range(0..5) {
        let (op, parameters) = operation(rng, &tensors);
        tensors.push(op.tensor(&tensors));
        ops.push(op);
        stages.push(parameters);
    }
    let (head, logits) = head(rng);
    let (mut sum, coefficients) = sum(rng, &tensors, Shape::new(logits, 1, 1));
    coefficients.fit(&mut sum, &tensors, None);
    stages.push(Parameters::Sum(coefficients));
    let labels = (0..head.labels(logits))
        .map(|class| format!("class {class}"))
        .collect();
    let output = Output {
        fraction_bits: sum.bits as i32 - rng.random_range(2..9),
        sum,
        task: Task::new(head, labels),
    };
    assemble(rng, inputs, ops, output, stages)
}

/// One unpadded convolution of `side` by `side` taps, with weights up to `largest`, whose results are the logits.
///
/// # Panics
///
/// If the window is larger than the `shape`, or the model would be past the
/// [limits](crate::limits).
pub fn convolution(
    rng: &mut impl Rng,
    shape: Shape,
    side: usize,
    outputs: usize,
    largest: i32,
) -> Model {
    let input = Input::Image(Image::new(shape));
    let term = Term {
        window: Window::dense(side, side),
        ..Term::dense(0, 0..shape.channels, outputs)
    };
    let kernel = (0..term.weights())
        .map(|_| rng.random_range(-largest..=largest))
        .collect();
    let shape = Shape::new(outputs, shape.height + 1 - side, shape.width + 1 - side);
    let mut sum = Sum::new(shape, vec![term]);
    let coefficients = Coefficients::new(vec![kernel], vec![-7; shape.size()]);
    coefficients.fit(&mut sum, &input.tensors(), None);
    let output = Output {
        task: Task::new(Head::Classes, vec![String::new(); shape.size()]),
        sum,
        fraction_bits: 0,
    };
    assemble(
        rng,
        vec![input],
        Vec::new(),
        output,
        vec![Parameters::Sum(coefficients)],
    )
}

/// A head, and its number of logits.
fn head(rng: &mut impl Rng) -> (Head, usize) {
    let logits = rng.random_range(2..8);
    let kind = rng.random_range(0..5);
    let mut threshold =
        || [0.0, rng.random_range(-3.0..3.0), 1e9, -1e9][rng.random_range(0..10) / 3];
    match kind {
        0 => (Head::YesNo(threshold()), 1),
        1 => (
            Head::Findings((0..logits).map(|_| threshold()).collect()),
            logits,
        ),
        2 => {
            let scale = |index| Scale {
                offset: 10.05 * index as f64,
                step: 0.1,
                unit: "mm".into(),
            };
            (Head::Values((1..logits).map(scale).collect()), logits - 1)
        }
        _ => (Head::Classes, logits),
    }
}

fn operation(rng: &mut impl Rng, tensors: &[Tensor]) -> (Op, Parameters) {
    match rng.random_range(0..5) {
        0 => (Op::Max(max(rng, tensors)), Parameters::None),
        1 => table(rng, tensors),
        _ => clamp(rng, tensors),
    }
}

fn shape(rng: &mut impl Rng) -> Shape {
    let [channels, height, width] = [(); 3].map(|()| rng.random_range(1..7));
    Shape::new(channels, height, width)
}

fn clamp(rng: &mut impl Rng, tensors: &[Tensor]) -> (Op, Parameters) {
    let shape = shape(rng);
    let (mut sum, coefficients) = sum(rng, tensors, shape);
    coefficients.fit(&mut sum, tensors, None);
    let bits = rng.random_range(1..9);
    let shift = sum.bits.saturating_sub(bits + rng.random_range(1..5));
    coefficients.fit(&mut sum, tensors, Some(shift + bits));
    (
        Op::Clamp(Clamp { sum, shift, bits }),
        Parameters::Sum(coefficients),
    )
}

fn table(rng: &mut impl Rng, tensors: &[Tensor]) -> (Op, Parameters) {
    let input = tensors.len() - 1;
    let largest = tensors[input].largest;
    let bits = rng.random_range(1..9);
    let mut entries: Vec<u32> = (0..=largest)
        .map(|_| rng.random_range(0..=1 << bits))
        .collect();
    // The entries serve as the dice, since tests pick models by seed and one more draw would change them.
    let dice: u32 = entries.iter().sum();
    let straight_bits = (largest > 1 && largest.is_power_of_two() && !dice.is_multiple_of(5))
        .then(|| dice / 5 % (largest.ilog2() + 1));
    if let Some(straight_bits) = straight_bits {
        straighten(&mut entries, 1 << straight_bits);
    }
    let table = Table {
        input,
        bits,
        straight_bits,
    };
    (Op::Table(table), Parameters::Table(entries))
}

/// Makes each run a line from its first entry towards its last, and repeats the very last.
fn straighten(entries: &mut [u32], length: usize) {
    for run in entries.chunks_exact_mut(length) {
        let base = run[0] as i32;
        let slope = (run[length - 1] as i32 - base) / (length as i32 - 1).max(1);
        for (index, entry) in (0..).zip(run) {
            *entry = (base + slope * index) as u32;
        }
    }
    entries[entries.len() - 1] = entries[entries.len() - 2];
}

fn max(rng: &mut impl Rng, tensors: &[Tensor]) -> Max {
    let along = [Dimension::Channels, Dimension::Rows, Dimension::Columns][rng.random_range(0..3)];
    let size = rng.random_range(1..5);
    let axis = Axis {
        size,
        stride: rng.random_range(1..3),
        dilation: 1,
        padding: rng.random_range(0..size) as isize,
    };
    let mut max = Max {
        input: tensors.len() - 1,
        along,
        axis,
        length: 0,
    };
    let (extent, _) = max.extent_and_step(tensors[max.input].shape);
    max.length = extent.div_ceil(axis.stride);
    max
}

fn sum(rng: &mut impl Rng, tensors: &[Tensor], shape: Shape) -> (Sum, Coefficients) {
    let mut terms = vec![term(rng, tensors, tensors.len() - 1, shape.channels, 0)];
    for _ in 0..rng.random_range(0..3) {
        let input = rng.random_range(0..tensors.len());
        let first_output = rng.random_range(0..shape.channels);
        terms.push(term(rng, tensors, input, shape.channels, first_output));
    }
    let kernels = kernels(rng, &terms);
    let bias = (0..shape.size())
        .map(|_| rng.random_range(-100..=100))
        .collect();
    (Sum::new(shape, terms), Coefficients::new(kernels, bias))
}

fn kernels(rng: &mut impl Rng, terms: &[Term]) -> Vec<Vec<i32>> {
    let kernel = |term: &Term| {
        (0..term.weights())
            .map(|_| rng.random_range(-31..=31))
            .collect()
    };
    terms.iter().map(kernel).collect()
}

fn term(
    rng: &mut impl Rng,
    tensors: &[Tensor],
    input: usize,
    channels: usize,
    first_output: usize,
) -> Term {
    let outputs = first_output..channels;
    let available = tensors[input].shape.channels;
    let first_input = if rng.random() {
        0
    } else {
        rng.random_range(0..available)
    };
    let channels = first_input..available;
    let divides = |groups: &usize| {
        channels.len().is_multiple_of(*groups) && outputs.len().is_multiple_of(*groups)
    };
    let groups = (1..=rng.random_range(1..7))
        .rev()
        .find(divides)
        .unwrap_or(1);
    let pool = rng.random_ratio(1, 4).then(|| Pool {
        window: window(rng),
        row_factors: (0..rng.random_range(1..5))
            .map(|_| rng.random_range(1..3))
            .collect(),
        column_factors: (0..rng.random_range(1..5))
            .map(|_| rng.random_range(1..3))
            .collect(),
    });
    Term {
        input,
        channels,
        pool,
        window: window(rng),
        groups,
        outputs,
        is_look_up: false,
    }
}

fn window(rng: &mut impl Rng) -> Window {
    let mut axis = || {
        let size = rng.random_range(1..4);
        let padding = rng.random_range(-1..size as i32) as isize;
        Axis {
            size,
            stride: rng.random_range(1..4),
            dilation: rng.random_range(1..3),
            padding,
        }
    };
    Window {
        rows: axis(),
        columns: axis(),
    }
}
