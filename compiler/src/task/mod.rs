//! Settles what a model's outputs mean. Nothing is guessed: without evidence, the owner is asked.

mod folders;
mod rivalry;
mod steps;

use onn_model::{Head, Scale, Task, limits};

pub use folders::show_classes;
pub use rivalry::{are_classes, moments, seen};
pub use steps::{count_in_steps, round_step, scales};

use crate::import::{self, Shown};
use crate::onnx::Onnx;
use crate::options::one_each;
use crate::{Error, HeadError, HeadKind, Labels, OptionError, Options, labels};

/// What a model's outputs mean, as far as its graph and its owner say.
pub struct Meaning {
    pub task: Task,
    /// If not, the task has a head of classes, which the calibration samples must bear out.
    pub is_settled: bool,
}

/// For a graph with so many `logits`.
pub fn meaning(
    onnx: &Onnx,
    shown: &Shown,
    logits: usize,
    options: &Options,
) -> Result<Meaning, Error> {
    if options.head == Some(HeadKind::NextToken) {
        let head = head(HeadKind::NextToken, shown, logits, options)?;
        let task = Task {
            is_next_token: true,
            ..Task::new(head, vec![String::new(); logits])
        };
        let is_settled = true;
        return Ok(Meaning { task, is_settled });
    }
    let names = options.labels.as_ref().map(Labels::read).transpose()?;
    let kind = kind(shown, logits, names.as_ref().map(Vec::len), options)?;
    let head = head(kind.unwrap_or(HeadKind::Classes), shown, logits, options)?;
    let needed = head.labels(logits);
    let labels = match options.labels.as_ref().zip(names) {
        // One name for one output is a finding's or a value's, so the head is asked for later.
        Some((_, names)) if kind.is_none() && logits == 1 && names.len() == 1 => names,
        Some((source, names)) => {
            labels::check(&names, needed)
                .and_then(|()| labels::check_order(&names, import::class_names(onnx)))
                .map_err(|reason| source.refused(reason))?;
            names
        }
        None => {
            // A column of the truth names a finding or a value. It holds classes, and names none.
            let names_targets = matches!(head, Head::Findings(_) | Head::Values(_));
            let targets = names_targets.then(|| options.table.target.clone());
            targets
                .into_iter()
                .chain(import::class_names(onnx))
                .find(|names| labels::check(names, needed).is_ok())
                .unwrap_or_else(|| (0..needed).map(|class| class.to_string()).collect())
        }
    };
    Ok(Meaning {
        task: Task::new(head, labels),
        is_settled: kind.is_some(),
    })
}

/// The kind of head, if the options, the graph or the number of `labels` settle it.
fn kind(
    shown: &Shown,
    logits: usize,
    labels: Option<usize>,
    options: &Options,
) -> Result<Option<HeadKind>, HeadError> {
    use HeadKind::{Classes, Findings, Values};

    let asked = options.asked_head();
    let each_by_itself = if logits > 1 || labels == Some(1) {
        Findings
    } else {
        Classes
    };
    let implied = match shown {
        Shown::Choice => Some(Classes),
        Shown::Probabilities | Shown::Thresholds(_) => Some(each_by_itself),
        Shown::Regression => Some(Values),
        Shown::NeverNegative if asked != Some(Values) => return Err(HeadError::NeverNegative),
        _ if !options.thresholds.is_empty() => Some(each_by_itself),
        _ => (logits == 1 && labels == Some(2)).then_some(Classes),
    };
    let (Some(asked), Some(implied)) = (asked, implied) else {
        return Ok(asked.or(implied));
    };
    let is_contradicted = match shown {
        // One logit is a yes or a no, whether as two classes or as one finding.
        Shown::Choice | Shown::Thresholds(_) if logits == 1 => asked == Values,
        Shown::Choice | Shown::Thresholds(_) | Shown::Regression => asked != implied,
        _ => false,
    };
    if is_contradicted {
        let shown = implied;
        return Err(HeadError::Contradicted { asked, shown });
    }
    Ok(Some(asked))
}

/// The head of that `kind`. Values have steps of 1 until [`scales`] has chosen theirs.
fn head(kind: HeadKind, shown: &Shown, logits: usize, options: &Options) -> Result<Head, Error> {
    let head = match kind {
        HeadKind::NextToken => Head::Classes,
        HeadKind::Classes if logits > 1 => Head::Classes,
        HeadKind::Classes => Head::YesNo(thresholds(shown, logits, options)?[0]),
        HeadKind::Findings => Head::Findings(thresholds(shown, logits, options)?),
        HeadKind::Values => Head::Values(unscaled(logits, options)?),
    };
    if head.thresholds().is_none() && !options.thresholds.is_empty() {
        return Err(OptionError::NeedlessThreshold.into());
    }
    if kind != HeadKind::Values && !options.units.is_empty() {
        return Err(OptionError::NeedlessUnit.into());
    }
    Ok(head)
}

fn thresholds(shown: &Shown, logits: usize, options: &Options) -> Result<Vec<f64>, OptionError> {
    if let (Shown::Thresholds(own), []) = (shown, &options.thresholds[..]) {
        return Ok(own.clone());
    }
    let probabilities = one_each("--threshold", &options.thresholds, 0.5, logits, "outputs")?;
    let logits = probabilities.into_iter().map(crate::import::logit);
    logits.collect::<Option<_>>().ok_or(OptionError::Threshold)
}

fn unscaled(logits: usize, options: &Options) -> Result<Vec<Scale>, OptionError> {
    let is_printable =
        |unit: &String| unit.len() <= limits::LABEL_BYTES && !unit.contains(char::is_control);
    if !options.units.iter().all(is_printable) {
        return Err(OptionError::Unit);
    }
    let units = one_each("--unit", &options.units, String::new(), logits, "outputs")?;
    let scale = |unit| Scale {
        offset: 0.0,
        step: 1.0,
        unit,
    };
    Ok(units.into_iter().map(scale).collect())
}
