//! Format version 1, which must open for ever. It is [postcard], where only the order of fields and
//! variants counts, so nothing here may be added, moved or removed.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use onn_encoding::Display;
use serde::{Deserialize, Serialize};

use crate as now;

#[derive(Serialize, Deserialize)]
struct Plan {
    input_shape: Shape,
    short_side: Option<usize>,
    filter: Filter,
    ops: Vec<Op>,
    sum: Sum,
    fraction_bits: i32,
    head: Head,
    labels: Vec<String>,
    approximate: bool,
}

/// Channels, height and width.
type Shape = [usize; 3];
/// Size, stride, dilation and padding.
type Axis = (usize, usize, usize, isize);
/// Rows and columns.
type Window = [Axis; 2];

#[derive(Serialize, Deserialize)]
enum Filter {
    Bilinear,
    Bicubic,
}

#[derive(Serialize, Deserialize)]
enum Op {
    Clamp {
        sum: Sum,
        shift: u32,
        bits: u32,
    },
    Max {
        input: usize,
        along: Dimension,
        axis: Axis,
        length: usize,
    },
    Table {
        input: usize,
        bits: u32,
    },
}

#[derive(Serialize, Deserialize)]
enum Dimension {
    Channels,
    Rows,
    Columns,
}

#[derive(Serialize, Deserialize)]
struct Sum {
    shape: Shape,
    terms: Vec<Term>,
    bits: u32,
    norm_bits: u32,
}

#[derive(Serialize, Deserialize)]
struct Term {
    input: usize,
    channels: Range<usize>,
    /// The window, and the factors of the rows and of the columns.
    pool: Option<(Window, Vec<u8>, Vec<u8>)>,
    window: Window,
    groups: usize,
    outputs: Range<usize>,
}

#[derive(Serialize, Deserialize)]
enum Head {
    Classes,
    YesNo,
    Findings,
}

#[derive(Serialize, Deserialize)]
enum Parameters<'a> {
    Sum {
        kernels: Cow<'a, [Vec<i32>]>,
        bias: Cow<'a, [i32]>,
    },
    Max,
    Table(Cow<'a, [u32]>),
}

#[derive(Deserialize)]
struct Report {
    /// Each stage's node and saturation.
    stages: Vec<(String, f64)>,
    calibration_images: usize,
    held_out_images: usize,
    held_out_agreed: usize,
    expected_agreement: f64,
    target_agreement: f64,
}

#[derive(Serialize)]
enum Reveal {
    Label,
    Confidence,
    Top(u8),
    Scores,
}

/// The plan and the form of answer as version 1 wrote them in an offer, if it could.
/// The keys of a version 1 journal depend on these bytes.
pub fn terms(plan: &now::Plan, reveal: now::Reveal) -> Option<Vec<u8>> {
    let reveal = match reveal {
        now::Reveal::Label => Reveal::Label,
        now::Reveal::Confidence => Reveal::Confidence,
        now::Reveal::Top(count) => Reveal::Top(count),
        now::Reveal::Scores => Reveal::Scores,
    };
    postcard::to_stdvec(&(Plan::of(plan)?, reveal)).ok()
}

/// Writes nothing, and returns false, if version 1 cannot hold the model.
pub(crate) fn write_identity(model: &now::Model, hasher: &mut impl Write) -> bool {
    let Some(plan) = Plan::of(model.plan()) else {
        return false;
    };
    let weights = model.weights();
    let stages: Vec<_> = weights.stages.iter().map(Parameters::of).collect();
    postcard::to_io(&(plan, stages, weights.seed), hasher).expect("a hasher takes any model");
    true
}

/// The contents of a file, between its header and its checksum.
pub(crate) fn read(body: &[u8]) -> Option<(now::Plan, now::Weights, Option<now::Report>)> {
    let (plan, stages, seed, report): (Plan, Vec<Parameters>, _, Option<Report>) =
        postcard::from_bytes(body).ok()?;
    let stages = stages.into_iter().map(Parameters::upgrade).collect();
    Some((
        plan.upgrade(),
        now::Weights { stages, seed },
        report.map(Report::upgrade),
    ))
}

impl Plan {
    fn of(plan: &now::Plan) -> Option<Self> {
        let image = plan.image().filter(|image| image.display == Display::Own)?;
        let output = &plan.output;
        let has_other_terms = plan.has_look_ups()
            || plan
                .sums()
                .any(|(_, sum)| !(sum.public_terms.is_empty() && sum.products.is_empty()));
        if has_other_terms || output.task.scores != now::Scores::Logits {
            return None;
        }
        let head = match &output.task.head {
            now::Head::Classes => Head::Classes,
            now::Head::YesNo(0.0) => Head::YesNo,
            now::Head::Findings(thresholds) if thresholds.iter().all(|&one| one == 0.0) => {
                Head::Findings
            }
            _ => return None,
        };
        Some(Self {
            input_shape: shape_of(image.shape),
            short_side: image.short_side,
            filter: match image.filter {
                now::Filter::Bilinear => Filter::Bilinear,
                now::Filter::Bicubic => Filter::Bicubic,
            },
            ops: plan.ops.iter().map(Op::of).collect::<Option<_>>()?,
            sum: Sum::of(&output.sum),
            fraction_bits: output.fraction_bits,
            head,
            labels: output.task.labels.clone(),
            approximate: plan.approximate,
        })
    }

    fn upgrade(self) -> now::Plan {
        let image = now::Image {
            short_side: self.short_side,
            filter: match self.filter {
                Filter::Bilinear => now::Filter::Bilinear,
                Filter::Bicubic => now::Filter::Bicubic,
            },
            ..now::Image::new(upgrade_shape(self.input_shape))
        };
        let head = match self.head {
            Head::Classes => now::Head::Classes,
            Head::YesNo => now::Head::YesNo(0.0),
            Head::Findings => now::Head::Findings(vec![0.0; self.labels.len()]),
        };
        now::Plan {
            inputs: vec![now::Input::Image(image)],
            ops: self.ops.into_iter().map(Op::upgrade).collect(),
            output: now::Output {
                sum: self.sum.upgrade(),
                fraction_bits: self.fraction_bits,
                task: now::Task::new(head, self.labels),
            },
            approximate: self.approximate,
        }
    }
}

impl Op {
    fn of(op: &now::Op) -> Option<Self> {
        Some(match *op {
            now::Op::Clamp(now::Clamp {
                ref sum,
                shift,
                bits,
            }) => Self::Clamp {
                sum: Sum::of(sum),
                shift,
                bits,
            },
            now::Op::Max(max) => Self::Max {
                input: max.input,
                along: match max.along {
                    now::Dimension::Channels => Dimension::Channels,
                    now::Dimension::Rows => Dimension::Rows,
                    now::Dimension::Columns => Dimension::Columns,
                },
                axis: axis_of(max.axis),
                length: max.length,
            },
            now::Op::Table(now::Table {
                input,
                bits,
                straight_bits: None,
            }) => Self::Table { input, bits },
            now::Op::Table(_) | now::Op::Gather(_) => return None,
        })
    }

    fn upgrade(self) -> now::Op {
        match self {
            Self::Clamp { sum, shift, bits } => now::Op::Clamp(now::Clamp {
                sum: sum.upgrade(),
                shift,
                bits,
            }),
            Self::Max {
                input,
                along,
                axis,
                length,
            } => now::Op::Max(now::Max {
                input,
                along: match along {
                    Dimension::Channels => now::Dimension::Channels,
                    Dimension::Rows => now::Dimension::Rows,
                    Dimension::Columns => now::Dimension::Columns,
                },
                axis: upgrade_axis(axis),
                length,
            }),
            Self::Table { input, bits } => now::Op::Table(now::Table {
                input,
                bits,
                straight_bits: None,
            }),
        }
    }
}

impl Sum {
    fn of(sum: &now::Sum) -> Self {
        let pool = |pool: now::Pool| {
            (
                window_of(pool.window),
                pool.row_factors,
                pool.column_factors,
            )
        };
        let term = |term: &now::Term| Term {
            input: term.input,
            channels: term.channels.clone(),
            pool: term.pool.clone().map(pool),
            window: window_of(term.window),
            groups: term.groups,
            outputs: term.outputs.clone(),
        };
        Self {
            shape: shape_of(sum.shape),
            terms: sum.terms.iter().map(term).collect(),
            bits: sum.bits,
            norm_bits: sum.norm_bits,
        }
    }

    fn upgrade(self) -> now::Sum {
        let pool = |(window, row_factors, column_factors)| now::Pool {
            window: upgrade_window(window),
            row_factors,
            column_factors,
        };
        let term = |term: Term| now::Term {
            input: term.input,
            channels: term.channels,
            pool: term.pool.map(pool),
            window: upgrade_window(term.window),
            groups: term.groups,
            outputs: term.outputs,
            is_look_up: false,
        };
        now::Sum {
            shape: upgrade_shape(self.shape),
            terms: self.terms.into_iter().map(term).collect(),
            bits: self.bits,
            norm_bits: self.norm_bits,
            public_terms: Vec::new(),
            products: Vec::new(),
        }
    }
}

impl<'a> Parameters<'a> {
    fn of(parameters: &'a now::Parameters) -> Self {
        match parameters {
            now::Parameters::Sum(sum) => Self::Sum {
                kernels: Cow::Borrowed(&sum.kernels),
                bias: Cow::Borrowed(&sum.bias),
            },
            now::Parameters::None => Self::Max,
            now::Parameters::Table(entries) => Self::Table(Cow::Borrowed(entries)),
        }
    }

    fn upgrade(self) -> now::Parameters {
        match self {
            Self::Sum { kernels, bias } => now::Parameters::Sum(now::Coefficients::new(
                kernels.into_owned(),
                bias.into_owned(),
            )),
            Self::Max => now::Parameters::None,
            Self::Table(entries) => now::Parameters::Table(entries.into_owned()),
        }
    }
}

impl Report {
    fn upgrade(self) -> now::Report {
        let stage = |(node, saturation)| now::StageReport { node, saturation };
        now::Report {
            stages: self.stages.into_iter().map(stage).collect(),
            calibration_images: self.calibration_images,
            held_out_images: self.held_out_images,
            held_out_agreed: self.held_out_agreed,
            expected_agreement: self.expected_agreement,
            target_agreement: self.target_agreement,
            ..now::Report::default()
        }
    }
}

fn shape_of(shape: now::Shape) -> Shape {
    [shape.channels, shape.height, shape.width]
}

fn upgrade_shape([channels, height, width]: Shape) -> now::Shape {
    now::Shape::new(channels, height, width)
}

fn axis_of(axis: now::Axis) -> Axis {
    (axis.size, axis.stride, axis.dilation, axis.padding)
}

fn upgrade_axis((size, stride, dilation, padding): Axis) -> now::Axis {
    now::Axis {
        size,
        stride,
        dilation,
        padding,
    }
}

fn window_of(window: now::Window) -> Window {
    [axis_of(window.rows), axis_of(window.columns)]
}

fn upgrade_window([rows, columns]: Window) -> now::Window {
    now::Window {
        rows: upgrade_axis(rows),
        columns: upgrade_axis(columns),
    }
}
