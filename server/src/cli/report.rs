//! The report that `compile` and `inspect` print.

use std::fmt;

use indicatif::DecimalBytes;
use onn_console::printable;
use onn_inference::{Cost, Protocol};
use onn_model::{Head, Image, Input, Model, Normalisation, Plan, Reveal, Row, Scores, Task, Text};

use super::evidence::Measures;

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
/// With fewer held-out samples, agreement says little: if none of `n` answers changes, that shows
/// only that fewer than 3 in `n` do, at 95% confidence.
const ENOUGH_HELD_OUT: usize = 30;
/// The compiler holds out one sample in so many.
const HELD_OUT_ONE_IN: usize = 5;
const NODE_WIDTH: usize = 40;
const PROTOCOLS: [Protocol; 2] = [Protocol::Circuit, Protocol::Layered];

/// A protocol's cost, or why it cannot run the model.
type Costed = Result<Cost, onn_inference::Error>;

/// Displays all that is known of a compiled model.
pub struct Report<'a>(pub &'a Model);

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let costs = self.costs();
        self.write_interface(f)?;
        writeln!(f)?;
        write_table(f, &self.rows(&costs))?;
        self.write_findings(f, &costs)
    }
}

impl Report<'_> {
    /// The text above the table of stages, that table's cells with its header first, and the text below.
    pub fn parts(&self) -> (String, Vec<[String; COLUMNS.len()]>, String) {
        let costs = self.costs();
        (
            fmt::from_fn(|f| self.write_interface(f)).to_string(),
            self.rows(&costs),
            fmt::from_fn(|f| self.write_findings(f, &costs)).to_string(),
        )
    }

    fn costs(&self) -> [Costed; 2] {
        PROTOCOLS.map(|protocol| onn_inference::cost(self.0.plan(), protocol, Reveal::Label, false))
    }

    fn write_interface(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.0.plan();
        writeln!(f, "input: {}", plan.inputs_in_words())?;
        for input in &plan.inputs {
            match input {
                Input::Image(image) => write_preprocessing(f, image)?,
                Input::Row(row) => write_columns(f, row)?,
                Input::Text(text) => write_tokenizer(f, text)?,
                Input::Integers(_) => {}
            }
        }
        if let Some(normalisation) = self
            .0
            .report()
            .and_then(|report| report.normalisation.as_ref())
        {
            write_normalisation(f, normalisation)?;
        }
        write_head(f, &plan.output.task)?;
        if plan.approximate {
            writeln!(f, "activations: approximate")?;
        }
        Ok(())
    }

    fn write_findings(&self, f: &mut fmt::Formatter<'_>, costs: &[Costed; 2]) -> fmt::Result {
        if let Some(report) = self.0.report() {
            write_evidence(f, report, self.0.plan())?;
        }
        for (protocol, cost) in PROTOCOLS.iter().zip(costs) {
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

fn write_preprocessing(f: &mut fmt::Formatter<'_>, image: &Image) -> fmt::Result {
    let filter = format!("{:?}", image.filter).to_lowercase();
    match image.short_side {
        Some(side) => writeln!(
            f,
            "resizing: {filter}, to a short side of {side}, and cropped"
        )?,
        None => writeln!(f, "resizing: {filter}, to the input's size")?,
    }
    writeln!(f, "deep scans: {}", image.display)?;
    match &image.modalities[..] {
        [] => writeln!(f, "modalities: any"),
        codes => writeln!(f, "modalities: {}", codes.join(", ")),
    }
}

fn write_tokenizer(f: &mut fmt::Formatter<'_>, text: &Text) -> fmt::Result {
    let side = format!("{:?}", text.padding).to_lowercase();
    writeln!(
        f,
        "tokenizer {:.16}: a vocabulary of {}, padded on the {side} with token {}",
        blake3::Hash::from(text.tokenizer_digest).to_hex(),
        text.vocabulary,
        text.pad_id
    )
}

fn write_columns(f: &mut fmt::Formatter<'_>, row: &Row) -> fmt::Result {
    for column in &row.columns {
        writeln!(f, "  {}: {}", printable(&column.name), column.kind)?;
    }
    Ok(())
}

fn write_normalisation(f: &mut fmt::Formatter<'_>, normalisation: &Normalisation) -> fmt::Result {
    let Normalisation { mean, std, bgr } = normalisation;
    let list = |values: &[f32], default: &str| match values {
        [] => default.into(),
        _ => values
            .iter()
            .map(f32::to_string)
            .collect::<Vec<_>>()
            .join(","),
    };
    let order = if *bgr { ", blue first" } else { "" };
    writeln!(
        f,
        "normalisation: mean {}, std {}{order}",
        list(mean, "0"),
        list(std, "1")
    )
}

fn write_head(f: &mut fmt::Formatter<'_>, task: &Task) -> fmt::Result {
    let kind = match task.head {
        _ if task.is_next_token => "next-token",
        Head::Classes | Head::YesNo(_) => "classes",
        Head::Findings(_) => "findings",
        Head::Values(_) => "values",
    };
    writeln!(f, "head: {kind} ({task})")?;
    if let Head::Values(scales) = &task.head {
        for (name, scale) in task.labels.iter().zip(scales) {
            let step = match task.scores {
                Scores::Logarithms => format!("{:.2}% of itself", 100.0 * scale.step.exp_m1()),
                _ => format!("{} {}", scale.step, scale.unit),
            };
            writeln!(
                f,
                "  {}: in steps of {}",
                printable(name),
                printable(step.trim_end())
            )?;
        }
    }
    let is_even = |thresholds: &&[f64]| task.interpret(thresholds).iter().all(|&one| one == 0.5);
    if let Some(thresholds) = task.head.thresholds().filter(|all| !is_even(all)) {
        // The one threshold of a yes-or-no model is that of its second class.
        let each = task.labels.iter().zip(task.interpret(thresholds));
        for (name, probability) in each.skip(task.labels.len() - thresholds.len()) {
            writeln!(
                f,
                "  {}: above a probability of {probability:.4}",
                printable(name)
            )?;
        }
    }
    Ok(())
}

fn write_evidence(
    f: &mut fmt::Formatter<'_>,
    report: &onn_model::Report,
    plan: &Plan,
) -> fmt::Result {
    let task = &plan.output.task;
    let samples = if plan.row().is_some() {
        "rows"
    } else if plan.text().is_some() {
        "texts"
    } else {
        "images"
    };
    let held_out = report.held_out_images;
    let has_values = matches!(task.head, Head::Values(_));
    let is_calibrated = report.calibration_images > 0;
    if is_calibrated {
        write_calibration(f, report, samples, plan.row().is_some())?;
    } else {
        write!(
            f,
            "\ncalibration: none, since every split is exact; {held_out} rows were held out"
        )?;
    }
    if !has_values {
        let agreed = report.held_out_agreed;
        write!(
            f,
            "\nagreement with the graph as written: {agreed} of {held_out} held-out {samples}"
        )?;
        if is_calibrated {
            write!(
                f,
                "; {:.2}% expected, for a target of {:.2}%",
                100.0 * report.expected_agreement,
                100.0 * report.target_agreement,
            )?;
        }
    }
    let places = if is_calibrated { 2 } else { 4 };
    match report.score_error {
        Some(error) if has_values => write!(
            f,
            "\nvalue error on held-out {samples}: {:.places$}% of the standard deviation on average, and {:.places$}% at most",
            100.0 * error.mean,
            100.0 * error.largest
        )?,
        Some(error) => write!(
            f,
            "\nscore error on held-out {samples}: a probability is off by {0:.2$} on average, and {1:.2$} at most",
            error.mean,
            error.largest,
            places + 2
        )?,
        None => {}
    }
    if let Some(quality) = &report.quality {
        let measures = Measures { task, quality }.to_string();
        write!(
            f,
            "\non the labelled calibration {samples}:\n  {}",
            measures.replace('\n', "\n  ")
        )?;
    }
    Ok(())
}

fn write_calibration(
    f: &mut fmt::Formatter<'_>,
    report: &onn_model::Report,
    samples: &str,
    has_row: bool,
) -> fmt::Result {
    let held_out = report.held_out_images;
    write!(
        f,
        "\ncalibration: {} {samples}, and {held_out} held out",
        report.calibration_images
    )?;
    if report.unused_images > 0 {
        let unusable = if has_row { "faulty" } else { "blank" };
        write!(
            f,
            "; {} not used, as copies, {unusable} or past the limit",
            report.unused_images
        )?;
    }
    match report.made_up_images {
        0 => {}
        count if has_row => write!(
            f,
            "; {count} outliers were made up, to try the columns' ranges"
        )?,
        count => write!(
            f,
            "\nwarning: {count} made-up {samples} were added, since those given are too few or too plain"
        )?,
    }
    if let Some(headroom) = report.headroom {
        write!(
            f,
            "\nactivations: they hold {} times the range of those samples, which a row that is extreme in many columns \
             may pass; a narrower --range rules such rows out",
            1.0 + headroom
        )?;
    }
    if held_out < ENOUGH_HELD_OUT {
        write!(
            f,
            "\nwarning: {held_out} held-out {samples} are too few to show anything; give {} {samples} or more",
            HELD_OUT_ONE_IN * ENOUGH_HELD_OUT
        )?;
    }
    Ok(())
}

impl Report<'_> {
    fn rows(&self, costs: &[Costed; 2]) -> Vec<[String; COLUMNS.len()]> {
        let plan = self.0.plan();
        let tensors = plan.tensors();
        let row = |stage: usize| {
            let op = plan.ops.get(stage);
            let kind = op.map_or("answer", |op| op.name());
            let sum = op.map_or(Some(&plan.output.sum), |op| op.sum());
            let sum_bits = sum.map(|sum| sum.bits);
            let result = tensors.get(plan.result_of(stage));
            let value_bits = result.map(|tensor| tensor.largest.next_power_of_two().ilog2());
            let shape = result.map_or(plan.output.sum.shape, |tensor| tensor.shape);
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
