//! What a table, or the name of a folder, says that a sample's answer is.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use onn_console::{name_of, printable};
use onn_encoding::scan::Origin;
use onn_model::{Head, Task, Truth};

use super::table::{Row, Table, find_name};

const FILE_COLUMNS: [&str; 9] = [
    "image",
    "input",
    "file",
    "filename",
    "file name",
    "file_name",
    "path",
    "name",
    "id",
];
/// For either purpose, if the table has no column of that purpose's own.
const ANSWER_COLUMNS: [&str; 4] = ["label", "class", "findings", "value"];

/// What a table is read for. One table may hold both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Truth,
    Predictions,
}

impl Purpose {
    fn own_columns(self) -> [&'static str; 2] {
        match self {
            Self::Truth => ["truth", "target"],
            Self::Predictions => ["prediction", "predicted"],
        }
    }
}

/// What a table says of some samples.
pub(super) struct Found {
    /// The row of each sample, if it has one.
    pub(super) rows: Vec<Option<Expected>>,
    /// In words: the columns that were read, and the samples that were left out.
    pub(super) source: String,
}

/// Where a table has its answers.
enum Columns {
    ForEachLabel(Vec<usize>),
    One(usize),
}

/// One row of a table.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expected {
    pub(super) truth: Truth,
    /// A probability or a value for each label, if the row has them.
    pub(super) numbers: Option<Vec<f64>>,
}

/// The class of each file, if every one lies in a folder named after a label, or every one after an index.
pub(super) fn in_folders<'a>(
    task: &Task,
    files: impl Iterator<Item = &'a Path>,
) -> Option<Vec<Truth>> {
    if !matches!(task.head, Head::Classes | Head::YesNo(_)) {
        return None;
    }
    let folders: Option<Vec<&str>> = files
        .map(|file| file.parent()?.file_name()?.to_str())
        .collect();
    let classes = classes(task, &folders?, false).ok()?;
    Some(
        classes
            .into_iter()
            .map(|class| Truth::Classes(vec![class]))
            .collect(),
    )
}

pub(super) fn in_table(
    table: &Table,
    purpose: Purpose,
    task: &Task,
    samples: &[&Origin],
) -> Result<Found> {
    let is_named = |column: &usize| !table.header[*column].is_empty();
    // A data frame saves its index without a name, whether that holds the files or only counts the rows.
    let starts_with_counter = table.header.len() > 2
        && !is_named(&0)
        && table
            .rows
            .iter()
            .all(|row| row.cell(0).parse::<u64>().is_ok());
    let files = table
        .column(&FILE_COLUMNS)
        .unwrap_or(starts_with_counter.into());
    let frames = table.column(&["frame"]);
    let others: Vec<usize> = (0..table.header.len())
        .filter(|&column| is_named(&column) && column != files && Some(column) != frames)
        .collect();

    let mut rows_by_name: HashMap<String, Vec<&Row>> = HashMap::new();
    for row in &table.rows {
        let name = parts(row.cell(files)).next_back().unwrap_or_default();
        rows_by_name.entry(name).or_default().push(row);
    }
    let row_of = |sample: &&Origin| row_of(sample, table, files, frames, &rows_by_name);
    let rows: Vec<Option<&Row>> = samples.iter().map(row_of).collect::<Result<_>>()?;
    let found: Vec<&Row> = rows.iter().flatten().copied().collect();
    ensure!(
        !found.is_empty(),
        "{}: its column {:?} names none of the samples, such as {:?}",
        table.name,
        table.header[files],
        samples
            .first()
            .map_or(String::new(), |sample| name_of(&sample.file))
    );
    let columns = columns(table, purpose, task, &others)?;
    let mut answers = answers(table, purpose, task, &found, &columns)?.into_iter();
    let mut source = match columns {
        Columns::One(column) => {
            format!("{}: read the column {:?}", table.name, table.header[column])
        }
        Columns::ForEachLabel(_) => format!("{}: read a column for each label", table.name),
    };
    if found.len() < rows.len() {
        source += &format!(
            "; it has a row for only {} of {} samples",
            found.len(),
            rows.len()
        );
    }
    let rows = rows
        .iter()
        .map(|row| row.and_then(|_| answers.next()))
        .collect();
    Ok(Found { rows, source })
}

/// The parts of a path from any system, in lower case.
fn parts(path: &str) -> impl DoubleEndedIterator<Item = String> {
    let parts = path
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."));
    parts.map(str::to_lowercase)
}

/// A row may leave out the extension and any folders, or have more of them. The longest match wins.
fn row_of<'a>(
    sample: &Origin,
    table: &Table,
    files: usize,
    frames: Option<usize>,
    rows_by_name: &HashMap<String, Vec<&'a Row>>,
) -> Result<Option<&'a Row>> {
    let path = name_of(&sample.file);
    let name = parts(&path).next_back().unwrap_or_default();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let rows = rows_by_name.get(&name).or(rows_by_name.get(stem));
    let mut matches = Vec::new();
    for &row in rows.into_iter().flatten() {
        let frame = frames.filter(|&column| !row.cell(column).is_empty());
        let frame = frame.map(|column| table.number(row, column)).transpose()?;
        let folders = parts(row.cell(files)).rev().zip(parts(&path).rev()).skip(1);
        let same: Vec<bool> = folders.map(|(own, other)| own == other).collect();
        // A row for another file of this name lies in another folder.
        let is_elsewhere = same.first() == Some(&false);
        if !is_elsewhere && frame.is_none_or(|frame| frame == f64::from(sample.frame.unwrap_or(1)))
        {
            matches.push((same.iter().take_while(|&&same| same).count(), row));
        }
    }
    matches.sort_by_key(|&(length, _)| length);
    match matches[..] {
        [.., (second, _), (best, row)] if second == best => {
            let fault = format!("is one of several rows for {}", printable(&path));
            Err(table.fault(row, files, &fault))
        }
        _ => Ok(matches.last().map(|&(_, row)| row)),
    }
}

/// `others` are the columns that could hold answers.
fn columns(table: &Table, purpose: Purpose, task: &Task, others: &[usize]) -> Result<Columns> {
    let column_of = |label: &String| {
        let names = [
            label.clone(),
            format!("score {label}"),
            format!("value {label}"),
        ];
        table
            .column(&names)
            .filter(|column| others.contains(column))
    };
    let each = task.labels.iter().map(column_of).collect::<Option<_>>();
    let each = each.map(Columns::ForEachLabel);
    let own = table.column(&purpose.own_columns()).map(Columns::One);
    let common = table.column(&ANSWER_COLUMNS).map(Columns::One);
    let only = (others.len() == 1).then(|| Columns::One(others[0]));
    // Beside a column of classes, those for each label are probabilities, and so predictions.
    let columns = match (&task.head, purpose) {
        (Head::Values(scales), _) if scales.len() > 1 => each,
        (Head::Values(_), _) => own.or(each).or(common).or(only),
        (_, Purpose::Truth) => own.or(common).or(each).or(only),
        (_, Purpose::Predictions) => each.or(own).or(common).or(only),
    };
    columns.with_context(|| {
        format!(
            "{}: it needs a column for each of the model's labels, such as {:?}, or for a single answer one named {:?}",
            table.name,
            task.labels[0],
            purpose.own_columns()[0]
        )
    })
}

fn answers(
    table: &Table,
    purpose: Purpose,
    task: &Task,
    rows: &[&Row],
    columns: &Columns,
) -> Result<Vec<Expected>> {
    match (columns, &task.head) {
        (Columns::ForEachLabel(columns), head) => by_label(table, purpose, head, rows, columns),
        (&Columns::One(column), head @ Head::Values(_)) => {
            by_label(table, purpose, head, rows, &[column])
        }
        (&Columns::One(column), Head::Findings(_)) => rows
            .iter()
            .map(|row| listed(table, task, row, column))
            .collect(),
        (&Columns::One(column), _) => chosen(table, purpose, task, rows, column),
    }
}

/// From a column for each label: values, or else probabilities if all could be, or else logits.
/// The truth of classes or findings can only be marks.
fn by_label(
    table: &Table,
    purpose: Purpose,
    head: &Head,
    rows: &[&Row],
    columns: &[usize],
) -> Result<Vec<Expected>> {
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
        let logits = match head {
            Head::Values(_) => {
                return Expected {
                    truth: Truth::Values(numbers.clone()),
                    numbers: Some(numbers),
                };
            }
            Head::Classes if are_probabilities => numbers.iter().map(|share| share.ln()).collect(),
            Head::YesNo(_) if are_probabilities => vec![logit(numbers[1])],
            Head::YesNo(_) => vec![numbers[1] - numbers[0]],
            Head::Findings(_) if are_probabilities => numbers.into_iter().map(logit).collect(),
            _ => numbers,
        };
        Expected {
            truth: Truth::Classes(head.decide(&logits)),
            numbers: (!are_marks).then(|| head.interpret(&logits)),
        }
    };
    Ok(all.into_iter().map(expected).collect())
}

fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// From a column of classes or, for a yes-or-no model, of the probability of a yes.
fn chosen(
    table: &Table,
    purpose: Purpose,
    task: &Task,
    rows: &[&Row],
    column: usize,
) -> Result<Vec<Expected>> {
    let names: Vec<&str> = rows.iter().map(|row| row.cell(column)).collect();
    let prefers_index = table.header[column].eq_ignore_ascii_case("class");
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
        return by_label(table, purpose, &task.head, rows, &[column; 2]);
    }
    Err(table.fault(
        rows[unknown],
        column,
        "is not one of the model's labels, nor the index of one",
    ))
}

/// From a cell that lists findings.
fn listed(table: &Table, task: &Task, row: &Row, column: usize) -> Result<Expected> {
    let cell = row.cell(column);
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
fn classes(task: &Task, names: &[&str], prefers_index: bool) -> Result<Vec<usize>, usize> {
    let at_index = |name: &str| {
        // Data frames and numpy write 7 as 7.0 or 7e+00.
        let number: f64 = name.parse().ok()?;
        (0..task.labels.len()).find(|&index| index as f64 == number)
    };
    let all = |class_of: &dyn Fn(&str) -> Option<usize>| -> Result<Vec<usize>, usize> {
        names
            .iter()
            .enumerate()
            .map(|(place, name)| class_of(name).ok_or(place))
            .collect()
    };
    match (all(&|name| find_name(&task.labels, name)), all(&at_index)) {
        (Ok(_), Ok(indices)) if prefers_index => Ok(indices),
        (Ok(classes), _) | (_, Ok(classes)) => Ok(classes),
        (Err(as_label), Err(as_index)) => Err(as_label.max(as_index)),
    }
}

#[cfg(test)]
mod tests {
    use onn_model::Scale;

    use super::*;

    fn read(head: Head, labels: &[&str], text: &str) -> Result<Vec<Option<Truth>>> {
        read_for(Purpose::Predictions, head, labels, text)
    }

    fn read_for(
        purpose: Purpose,
        head: Head,
        labels: &[&str],
        text: &str,
    ) -> Result<Vec<Option<Truth>>> {
        let labels = labels.iter().map(|&label| label.into()).collect();
        let origins = ["scans/a/1.png", "scans/b/1.png", "scans/b/2.dcm"].map(|file| Origin {
            file: file.into(),
            ..Origin::default()
        });
        let table = Table::parse("t.csv".into(), text)?;
        let rows = in_table(
            &table,
            purpose,
            &Task::new(head, labels),
            &origins.each_ref(),
        )?
        .rows;
        Ok(rows.into_iter().map(|row| Some(row?.truth)).collect())
    }

    fn class(class: usize) -> Option<Truth> {
        Some(Truth::Classes(vec![class]))
    }

    #[test]
    fn every_way_to_save_classes_gives_the_same() {
        for text in [
            "image,label\na/1.png,cat\nb/1.png,dog\n2.dcm,dog\n",
            "Predictions\r\n\r\nDiagnosis;File\r\nCAT;C:\\scans\\a\\1.PNG\r\n;\r\ndog ; b\\1.png\r\ndog;2\r\n",
            ",path,class,note\n0,/data/a/1.png,0,x\n1,/data/b/1.png,1.0,y\n2,/data/b/2.dcm,1.00e+00,z\n",
            "file\tdog\tcat\na/1.png\t0,2\t0,8\nb/1.png\t0,9\t0,1\n2.dcm\t1\t0\n",
            ",0\na/1.png,0\nb/1.png,1\n2.dcm,1\n",
            ",cat,dog\na/1.png,0.9,0.1\nb/1.png,0.4,0.6\n2.dcm,0,1\n",
            ",scan,answer\n2,a/1.png,cat\n1,b/1.png,dog\n7,2.dcm,dog\n",
            "file,score cat,score dog\na/1.png,3,-1\nb/1.png,-2,0.5\n2.dcm,7,9\n",
        ] {
            let truths = read(Head::Classes, &["cat", "dog"], text).unwrap();
            assert_eq!(truths, [class(0), class(1), class(1)], "{text}");
        }
    }

    #[test]
    fn findings_probabilities_and_values_are_read_by_the_head() {
        let findings = Head::Findings(vec![0.0, -2.0]);
        let both = Some(Truth::Classes(vec![0, 1]));
        let none = Some(Truth::Classes(Vec::new()));
        for text in [
            "image,label\na/1.png,b|a\nb/1.png,No Finding\n2.dcm,b\n",
            "image,a,b\na/1.png,1,1\nb/1.png,0,0\n2.dcm,FALSE,TRUE\n",
            "image,a,b\na/1.png,0.6,0.2\nb/1.png,0.4,0.1\n2.dcm,0,0.3\n",
        ] {
            let truths = read(findings.clone(), &["a", "b"], text).unwrap();
            assert_eq!(truths, [both.clone(), none.clone(), class(1)], "{text}");
        }
        let yes = read(Head::YesNo(0.0), &["no", "yes"], "id,p\na/1,0.2\n2,0.7\n").unwrap();
        assert_eq!((&yes[0], &yes[2]), (&class(0), &class(1)));
        let scale = Scale {
            offset: 0.0,
            step: 1.0,
            unit: String::new(),
        };
        let ages = read(Head::Values(vec![scale]), &["age"], "id;months\n2;12,5\n").unwrap();
        assert_eq!(ages, [None, None, Some(Truth::Values(vec![12.5]))]);
    }

    #[test]
    fn a_table_of_both_gives_each_purpose_its_own_column() {
        for text in [
            "file,prediction,target\n2.dcm,dog,cat\n",
            "file,label,prediction\n2.dcm,cat,dog\n",
            "file,truth,label\n2.dcm,cat,dog\n",
            "file,label,cat,dog\n2.dcm,cat,0.1,0.9\n",
        ] {
            let last = |purpose| {
                read_for(purpose, Head::Classes, &["cat", "dog"], text)
                    .unwrap()
                    .remove(2)
            };
            assert_eq!(
                [Purpose::Truth, Purpose::Predictions].map(last),
                [class(0), class(1)],
                "{text}"
            );
        }
    }

    #[test]
    fn an_uncertain_finding_is_no_truth() {
        let head = Head::Findings(vec![0.0; 2]);
        let error = read_for(Purpose::Truth, head, &["a", "b"], "file,a,b\n2.dcm,1,-1\n");
        assert!(
            error
                .unwrap_err()
                .to_string()
                .contains("\"-1\" is neither 0 nor 1")
        );
    }

    #[test]
    fn the_other_numbers_say_whether_a_mark_is_decimal() {
        let first = |cells: &str| {
            let table = Table::parse("t.csv".into(), &format!("a\tb\n{cells}")).unwrap();
            table.number(&table.rows[0], 0).ok()
        };
        for decimal in ["1,939\t0,5", "1.939\t0.5", "1.939\t7"] {
            assert_eq!(first(decimal), Some(1.939), "{decimal}");
        }
        for unclear in ["1,939\t0.5", "1,939\t7", "1.939\t0,5"] {
            assert_eq!(first(unclear), None, "{unclear}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_wrong_is_named() {
        for (text, words) in [
            (
                "image,label\n1.png,cat\n1.png,dog\n",
                "line 3, column \"image\": \"1.png\" is one of several",
            ),
            (
                "image,label\n2.dcm,bird\n",
                "line 2, column \"label\": \"bird\" is not one of",
            ),
            ("image,one,other\n2.dcm,cat,dog\n", "needs a column"),
            ("image,label\n3.png,cat\n", "names none of the samples"),
            ("cat\ndog\n", "needs a header"),
        ] {
            let error = read(Head::Classes, &["cat", "dog"], text)
                .unwrap_err()
                .to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
