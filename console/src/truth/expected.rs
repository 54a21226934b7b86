//! What a table, or the name of a folder, says that a sample's answer is.

use std::path::Path;

use anyhow::{Context, Result};
use onn_model::{Head, Task, Truth};

use super::Cases;
use super::answers::{self, Columns, Expected, classes};
use super::matching::{self, Matched};
use super::table::{Row, Table};

/// For either purpose, if the table has no column of that purpose's own.
const ANSWER_COLUMNS: [&str; 4] = ["label", "class", "findings", "value"];

/// What a table is read for. One table may hold both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The right answers.
    Truth,
    /// Those of another program.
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
pub struct Found {
    /// The row of each sample, if it has one.
    pub rows: Vec<Option<Expected>>,
    /// In words: the columns that were read, and the samples that were left out. None for a table that
    /// a program [made](Table::made), unless any were.
    pub source: Option<String>,
}

/// The class of each file, if every one lies in a folder named after a label, or every one after an index.
pub fn in_folders<'a>(task: &Task, files: impl Iterator<Item = &'a Path>) -> Option<Vec<Truth>> {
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

/// What a `table` says of each of the `cases`.
///
/// # Errors
///
/// If its rows cannot be matched to the samples, it has no column of answers, or a cell is no
/// answer of the `task`.
pub fn in_table(table: &Table, purpose: Purpose, task: &Task, cases: &Cases) -> Result<Found> {
    let Matched { rows, keys } = matching::rows(table, cases)?;
    let names = &table.names;
    let others: Vec<usize> = (0..names.columns.len())
        .filter(|column| !names.columns[*column].is_empty() && !keys.contains(column))
        .collect();
    let found: Vec<&Row> = rows.iter().flatten().copied().collect();
    let columns = columns(table, purpose, task, &others)?;
    let mut answers = answers::read(names, purpose, task, &found, &columns)?.into_iter();
    let mut source = match columns {
        Columns::One(column) => format!(
            "{}: read the column {:?}",
            names.file, names.columns[column]
        ),
        Columns::ForEachLabel(_) => format!("{}: read a column for each label", names.file),
    };
    if keys.is_empty() {
        source += ", and matched the rows by their order";
    }
    if found.len() < rows.len() {
        source += &format!(
            "; it has a row for only {} of {} samples",
            found.len(),
            rows.len()
        );
    }
    let source = (!table.is_made || found.len() < rows.len()).then_some(source);
    let rows = rows
        .iter()
        .map(|row| row.and_then(|_| answers.next()))
        .collect();
    Ok(Found { rows, source })
}

/// `others` are the columns that could hold answers.
fn columns(table: &Table, purpose: Purpose, task: &Task, others: &[usize]) -> Result<Columns> {
    let column_of = |label: &String| {
        let names = [
            label.clone(),
            format!("score {label}"),
            format!("value {label}"),
            format!("probability {label}"),
        ];
        Ok(table
            .column(&names)?
            .filter(|column| others.contains(column)))
    };
    let own = table.column(&purpose.own_columns())?.map(Columns::One);
    let common = table.column(&ANSWER_COLUMNS)?.map(Columns::One);
    let only = (others.len() == 1).then(|| Columns::One(others[0]));
    if task.is_next_token {
        // The client's own table has the token's text as its label.
        let class = table.column(&["class"])?.map(Columns::One);
        return own.or(class).or(common).or(only).with_context(|| {
            let file = &table.names.file;
            let name = purpose.own_columns()[0];
            format!("{file}: it needs a column of tokens' numbers, named {name:?} or \"class\"")
        });
    }
    let each: Result<Option<_>> = task.labels.iter().map(column_of).collect();
    let each = each?.map(Columns::ForEachLabel);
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
            table.names.file,
            task.labels[0],
            purpose.own_columns()[0]
        )
    })
}

#[cfg(test)]
mod tests {
    use onn_encoding::sample::{self, Origin};
    use onn_encoding::table;
    use onn_model::{Scale, Scores};

    use super::super::Case;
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
        truths(purpose, &Task::new(head, labels), origins, text)
    }

    /// For the first and the last of three rows, whose ids are in the column "patient".
    fn read_for_rows(task: &Task, text: &str) -> Result<Vec<Option<Truth>>> {
        let origins = [1, 3].map(|row| Origin {
            row: Some(row),
            id: Some(format!("P{row}")),
            ..Origin::default()
        });
        truths(Purpose::Predictions, task, origins, text)
    }

    fn truths(
        purpose: Purpose,
        task: &Task,
        origins: impl IntoIterator<Item = Origin>,
        text: &str,
    ) -> Result<Vec<Option<Truth>>> {
        let options = sample::Options {
            id: Some("patient".into()),
            ..sample::Options::default()
        };
        let mut cases = Cases::new(&options);
        for origin in origins {
            cases.rows = origin.row.unwrap_or(0);
            cases.samples.push(Case {
                origin,
                target: Vec::new(),
            });
        }
        let table = Table::load(table::Table::read("t.csv".as_ref(), text)?)?;
        let rows = in_table(&table, purpose, task, &cases)?.rows;
        Ok(rows.into_iter().map(|row| Some(row?.truth)).collect())
    }

    #[test]
    fn rows_are_matched_by_id_or_number_or_order() {
        let task = Task::new(Head::Classes, vec!["1".into(), "2".into()]);
        for text in [
            "Patient,label\nP3,2\nP1,1\n",
            "row,id,label\n1,P3,2\n2,P1,1\n",
            "row,label\n3,2\n1,1\n",
            "label\n1.0\n1.0\n2.0\n",
            ",0\n7,1\n5,1\n6,2\n",
        ] {
            assert_eq!(
                read_for_rows(&task, text).unwrap(),
                [class(0), class(1)],
                "{text}"
            );
        }
        for (text, words) in [
            ("label\n1\n2\n", "it has 2 rows and the input has 3"),
            ("patient,label\nP1,1\nP1,2\n", "\"P1\" names several rows"),
            ("patient,label\nP9,1\n", "names none of the samples"),
        ] {
            let error = read_for_rows(&task, text).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_forests_threshold_is_a_probability() {
        let task = Task {
            scores: Scores::Probabilities,
            ..Task::new(Head::YesNo(0.5), vec!["no".into(), "yes".into()])
        };
        for text in ["row,p\n1,0.5\n3,0.55\n", "row,no,yes\n1,2,1.9\n3,2,2.1\n"] {
            assert_eq!(
                read_for_rows(&task, text).unwrap(),
                [class(0), class(1)],
                "{text}"
            );
        }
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
