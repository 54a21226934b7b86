//! The report that `compile` and `inspect` print.

use std::fmt;

use indicatif::DecimalBytes;
use onn_console::{describe_input, printable};
use onn_inference::{Cost, Protocol};
use onn_model::{Model, Op, Reveal};

const COLUMNS: [&str; 9] = [
    "stage",
    "node",
    "kind",
    "shape",
    "sum bits",
    "value bits",
    "saturated",
    "circuit",
    "layered",
];
/// The first columns hold names, and are aligned to the left.
const NAME_COLUMNS: usize = 4;
const NODE_WIDTH: usize = 40;
const PROTOCOLS: [Protocol; 2] = [Protocol::Circuit, Protocol::Layered];

/// A protocol's cost, or why it cannot run the model.
type Costed = Result<Cost, onn_inference::Error>;

pub(super) struct Report<'a>(pub(super) &'a Model);

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.0.plan();
        write!(f, "input: {}", describe_input(&plan.input))?;
        if let Some(side) = plan.input.short_side {
            write!(f, ", cropped from a short side of {side}")?;
        }
        writeln!(f, "\nclasses: {}", plan.output.labels.len())?;
        if plan.approximate {
            writeln!(f, "activations: approximate under circuit")?;
        }

        let costs =
            PROTOCOLS.map(|protocol| onn_inference::cost(plan, protocol, Reveal::Label, false));
        writeln!(f)?;
        write_table(f, &self.rows(&costs))?;
        if let Some(report) = self.0.report() {
            write!(
                f,
                "\nagreement with the float model: {} of {} held-out images; {:.2}% expected, for a target of {:.2}%\ncalibration: {} further images",
                report.held_out_agreed,
                report.held_out_images,
                100.0 * report.expected_agreement,
                100.0 * report.target_agreement,
                report.calibration_images
            )?;
        }
        for (protocol, cost) in PROTOCOLS.iter().zip(&costs) {
            let cost = match cost {
                Ok(cost) => cost,
                Err(error) => {
                    write!(f, "\n{protocol}: {error}")?;
                    continue;
                }
            };
            write!(
                f,
                "\n{protocol}: {} a query, round trips: {}",
                DecimalBytes(cost.bytes),
                cost.round_trips
            )?;
            if cost.hint_bytes > 0 {
                write!(f, ", and a hint of {} once", DecimalBytes(cost.hint_bytes))?;
            }
        }
        Ok(())
    }
}

impl Report<'_> {
    fn rows(&self, costs: &[Costed; 2]) -> Vec<[String; COLUMNS.len()]> {
        let plan = self.0.plan();
        let tensors = plan.tensors();
        let row = |stage: usize| {
            let (kind, sum_bits, value_bits) = match plan.ops.get(stage) {
                Some(Op::Clamp(clamp)) => ("clamp", Some(clamp.sum.bits), Some(clamp.bits)),
                Some(Op::Max(_)) => ("max", None, None),
                Some(Op::Table(table)) => ("table", None, Some(table.bits)),
                None => ("answer", Some(plan.output.sum.bits), None),
            };
            let shape = tensors
                .get(stage + 1)
                .map_or(plan.output.sum.shape, |tensor| tensor.shape);
            let measured = self.0.report().map(|report| &report.stages[stage]);
            let bits = |bits: Option<u32>| bits.map_or("-".into(), |bits| bits.to_string());
            let bytes = |cost: &Costed| {
                cost.as_ref().map_or("-".into(), |cost| {
                    DecimalBytes(cost.stage_bytes[stage]).to_string()
                })
            };
            [
                stage.to_string(),
                measured.map_or("-".into(), |measured| shortened(&measured.node)),
                kind.into(),
                format!("{}x{}x{}", shape.channels, shape.height, shape.width),
                bits(sum_bits),
                bits(value_bits),
                measured.map_or("-".into(), |measured| {
                    format!("{:.3}%", 100.0 * measured.saturation)
                }),
                bytes(&costs[0]),
                bytes(&costs[1]),
            ]
        };
        std::iter::once(COLUMNS.map(String::from))
            .chain((0..=plan.ops.len()).map(row))
            .collect()
    }
}

/// Keeps the end of a long name, where exporters put what tells nodes apart.
fn shortened(node: &str) -> String {
    let node = printable(node);
    match node.chars().count().saturating_sub(NODE_WIDTH) {
        0 => node,
        excess => "…".chars().chain(node.chars().skip(excess + 1)).collect(),
    }
}

fn write_table(f: &mut fmt::Formatter<'_>, rows: &[[String; COLUMNS.len()]]) -> fmt::Result {
    let widths: [usize; COLUMNS.len()] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    for row in rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            if column < NAME_COLUMNS {
                write!(f, "{cell:<width$}  ")?
            } else {
                write!(f, "  {cell:>width$}")?
            }
        }
        writeln!(f)?;
    }
    Ok(())
}
