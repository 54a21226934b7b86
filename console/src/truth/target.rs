//! The right answers that rows carry in their own `--target` columns.

use crate::{name_of, note, printable};
use anyhow::{Result, anyhow, ensure};
use onn_model::{Head, Task, Truth};

use super::answers::{self, Columns, find_name};
use super::expected::Purpose;
use super::table::{Names, Row};
use super::{Case, Cases};

/// Labels that a message shows.
const SHOWN_LABELS: usize = 5;

/// The truth of each of the samples, unless its target is missing.
pub(super) fn truths(task: &Task, cases: &Cases) -> Result<Vec<Option<Truth>>> {
    let targets = &cases.options.target;
    let columns = columns(task, targets)?;
    let mut truths = Vec::new();
    for samples in cases
        .samples
        .chunk_by(|one, next| one.origin.file == next.origin.file)
    {
        let names = Names {
            file: printable(name_of(&samples[0].origin.file)),
            columns: targets.clone(),
        };
        let rows: Vec<_> = samples.iter().map(|sample| row(task, sample)).collect();
        let known: Vec<_> = rows.iter().flatten().collect();
        if known.len() < rows.len() {
            note(format_args!(
                "{}: only {} of {} rows have a target",
                names.file,
                known.len(),
                rows.len()
            ));
        }
        let answers = answers::read(&names, Purpose::Truth, task, &known, &columns);
        let mut answers = answers
            .map_err(|error| advise(task, &columns, error))?
            .into_iter();
        let truth_of = |row: &Option<Row>| row.as_ref().and_then(|_| answers.next());
        truths.extend(rows.iter().map(truth_of).map(|found| Some(found?.truth)));
    }
    Ok(truths)
}

/// Several targets stand for the labels of their names, or else for the labels in order.
fn columns(task: &Task, targets: &[String]) -> Result<Columns> {
    let needs_each = matches!(&task.head, Head::Values(scales) if scales.len() > 1);
    let is_single_finding = task.labels.len() == 1;
    if targets.len() == 1 && !needs_each && !is_single_finding {
        return Ok(Columns::One(0));
    }
    ensure!(
        targets.len() == task.labels.len(),
        "the model gives {task}, so --target must name a column for each"
    );
    let named = task.labels.iter().map(|label| find_name(targets, label));
    let named: Option<_> = named.collect();
    Ok(Columns::ForEachLabel(
        named.unwrap_or_else(|| (0..targets.len()).collect()),
    ))
}

fn row(task: &Task, sample: &Case) -> Option<Row> {
    // "None" can be a label, and an empty list of findings is a truth.
    let is_list = matches!(task.head, Head::Findings(_)) && sample.target.len() < task.labels.len();
    let is_label = |text| !task.is_next_token && find_name(&task.labels, text).is_some();
    let is_missing = sample
        .target
        .iter()
        .any(|cell| cell.number == Ok(None) && !is_label(&cell.text));
    let row = Row {
        line: sample.origin.line?,
        cells: sample.target.clone(),
    };
    (is_list || !is_missing).then_some(row)
}

fn advise(task: &Task, columns: &Columns, error: anyhow::Error) -> anyhow::Error {
    if task.is_next_token
        || matches!(task.head, Head::Values(_))
        || matches!(columns, Columns::ForEachLabel(_))
    {
        return error;
    }
    let shown = task.labels.iter().take(SHOWN_LABELS);
    let mut labels: Vec<_> = shown.map(|label| format!("{label:?}")).collect();
    if labels.len() < task.labels.len() {
        labels.push("…".into());
    }
    anyhow!(
        "{error}; the labels are {}, and compile can name them otherwise with --labels",
        labels.join(", ")
    )
}
