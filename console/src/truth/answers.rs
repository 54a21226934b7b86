//! The answers that cells hold: labels, indices, lists of findings, probabilities, logits or values.

use anyhow::Result;
use onn_model::{Head, Scores, Task, Truth};

use super::expected::Purpose;
use super::table::{Names, Row};

/// Where a table has its answers.
pub(super) enum Columns {
    ForEachLabel(Vec<usize>),
    One(usize),
}

/// One row of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Expected {
    /// Its answer.
    pub truth: Truth,
    /// A probability or a value for each label, if the row has them.
    pub numbers: Option<Vec<f64>>,
}

/// What each of the `rows` says.
pub(super) fn read(
    table: &Names,
    purpose: Purpose,
    task: &Task,
    rows: &[&Row],
    columns: &Columns,
) -> Result<Vec<Expected>> {
    match (columns, &task.head) {
        (Columns::ForEachLabel(columns), _) => by_label(table, purpose, task, rows, columns),
        (&Columns::One(column), Head::Values(_)) => by_label(table, purpose, task, rows, &[column]),
        (&Columns::One(column), Head::Findings(_)) => rows
            .iter()
            .map(|row| from_list(table, task, row, column))
            .collect(),
        (&Columns::One(column), _) => from_classes(table, purpose, task, rows, column),
    }
}

/// From a column for each label: values, or else probabilities if all could be, or else logits.
/// The truth of classes or findings can only be marks.
fn by_label(
    table: &Names,
    purpose: Purpose,
    task: &Task,
    rows: &[&Row],
    columns: &[usize],
) -> Result<Vec<Expected>> {
    let head = &task.head;
    let is_mark = |number: f64| number == 0.0 || number == 1.0;
    let needs_marks = purpose == Purpose::Truth && !matches!(head, Head::Values(_));
    let number = |row: &Row, column: usize| match table.number(row, column)? {
        number if needs_marks && !is_mark(number) => Err(table.fault(
            row,
            column,
            "is neither 0 nor 1; settle it, or remove the row",
        )),
        number => Ok(number),
    };
    let read = |row: &&Row| columns.iter().map(|&column| number(row, column)).collect();
    let all: Vec<Vec<f64>> = rows.iter().map(read).collect::<Result<_>>()?;
    let are_probabilities = all
        .iter()
        .flatten()
        .all(|number| (0.0..=1.0).contains(number));
    let are_marks = all.iter().flatten().all(|&number| is_mark(number));
    let expected = |numbers: Vec<f64>| {
        if matches!(head, Head::Values(_)) {
            return Expected {
                truth: Truth::Values(numbers.clone()),
                numbers: Some(numbers),
            };
        }
        let scores = scores(task, numbers, are_probabilities);
        Expected {
            truth: Truth::Classes(head.decide(&scores)),
            numbers: (!are_marks).then(|| task.interpret(&scores)),
        }
    };
    Ok(all.into_iter().map(expected).collect())
}

/// From a probability or a logit for each label, to the scale of the model's own sums and thresholds.
fn scores(task: &Task, numbers: Vec<f64>, are_probabilities: bool) -> Vec<f64> {
    match (task.scores, &task.head, are_probabilities) {
        (Scores::Probabilities, Head::YesNo(_), true) => vec![numbers[1]],
        (Scores::Probabilities, _, true) => numbers,
        (Scores::Probabilities, head, false) => {
            scores(task, head.interpret(&logits(head, numbers)), true)
        }
        (_, Head::Classes, true) => numbers.into_iter().map(f64::ln).collect(),
        (_, Head::YesNo(_), true) => vec![logit(numbers[1])],
        (_, _, true) => numbers.into_iter().map(logit).collect(),
        (_, head, false) => logits(head, numbers),
    }
}

/// From a logit for each label. A yes-or-no model has one for both.
fn logits(head: &Head, each: Vec<f64>) -> Vec<f64> {
    match head {
        Head::YesNo(_) => vec![each[1] - each[0]],
        _ => each,
    }
}

fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// From a column of classes or, for a yes-or-no model, of the probability of a yes.
fn from_classes(
    table: &Names,
    purpose: Purpose,
    task: &Task,
    rows: &[&Row],
    column: usize,
) -> Result<Vec<Expected>> {
    let names: Vec<&str> = rows.iter().map(|row| row.text(column)).collect();
    let prefers_index = table.columns[column].eq_ignore_ascii_case("class");
    let unknown = match classes(task, &names, prefers_index) {
        Ok(classes) => {
            return Ok(classes
                .into_iter()
                .map(|class| present(vec![class]))
                .collect());
        }
        Err(unknown) => unknown,
    };
    let is_probability = |row: &&Row| {
        table
            .number(row, column)
            .is_ok_and(|number| (0.0..=1.0).contains(&number))
    };
    if matches!(task.head, Head::YesNo(_)) && rows.iter().all(is_probability) {
        return by_label(table, purpose, task, rows, &[column; 2]);
    }
    let fault = if task.is_next_token {
        "is not the number of a token"
    } else {
        "is not one of the model's labels, nor the index of one"
    };
    Err(table.fault(rows[unknown], column, fault))
}

/// From a cell that lists findings.
fn from_list(table: &Names, task: &Task, row: &Row, column: usize) -> Result<Expected> {
    let cell = row.text(column);
    let mut findings = Vec::new();
    if let Some(finding) = find_name(&task.labels, cell) {
        findings.push(finding);
    } else if !cell.is_empty() && !cell.eq_ignore_ascii_case("no finding") {
        for name in cell.split(['|', ',', ';']) {
            let unknown = || {
                table.fault(
                    row,
                    column,
                    "lists something that is not one of the model's labels",
                )
            };
            findings.push(find_name(&task.labels, name.trim()).ok_or_else(unknown)?);
        }
    }
    findings.sort_unstable();
    findings.dedup();
    Ok(present(findings))
}

fn present(classes: Vec<usize>) -> Expected {
    Expected {
        truth: Truth::Classes(classes),
        numbers: None,
    }
}

/// All as labels, or else all as indices, unless the other order is preferred. It fails with the place
/// of a name that is at fault.
pub(super) fn classes(
    task: &Task,
    names: &[&str],
    prefers_index: bool,
) -> Result<Vec<usize>, usize> {
    // Data frames and numpy write 7 as 7.0 or 7e+00, and 1 as True.
    let number = |name: &str| {
        let truth = || name.to_lowercase().parse::<bool>().map(f64::from);
        name.replace(',', ".").parse().or_else(|_| truth()).ok()
    };
    let as_label = |name: &str| {
        find_name(&task.labels, name).or_else(|| {
            let wanted = Some(number(name)?);
            task.labels.iter().position(|label| number(label) == wanted)
        })
    };
    let at_index = |name: &str| {
        let wanted: f64 = number(name)?;
        let index = wanted as usize;
        (index as f64 == wanted && index < task.labels.len()).then_some(index)
    };
    let all = |class_of: &dyn Fn(&str) -> Option<usize>| -> Result<Vec<usize>, usize> {
        names
            .iter()
            .enumerate()
            .map(|(place, name)| class_of(name).ok_or(place))
            .collect()
    };
    if task.is_next_token {
        return all(&at_index);
    }
    match (all(&as_label), all(&at_index)) {
        (Ok(_), Ok(indices)) if prefers_index => Ok(indices),
        (Ok(classes), _) | (_, Ok(classes)) => Ok(classes),
        (Err(as_label), Err(as_index)) => Err(as_label.max(as_index)),
    }
}

/// The place of `name` among `names`: as it is written, or else in another letter case.
pub(super) fn find_name(names: &[String], name: &str) -> Option<usize> {
    names.iter().position(|own| own == name).or_else(|| {
        let name = name.to_lowercase();
        names.iter().position(|own| own.to_lowercase() == name)
    })
}
