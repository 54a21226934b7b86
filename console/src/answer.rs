//! An answer as a line of JSON, or as text for people.

use std::fmt;
use std::path::Path;

use onn_model::scan::Inferred;
use onn_model::{Answer, Head, Output, Reveal};
use serde::Serialize;

use crate::{name_of, printable};

/// Classes whose probabilities are drawn.
const BARS: usize = 3;
const BAR_WIDTH: usize = 20;

/// The answer for one image. It serialises as the JSON of `--json`, and displays as text.
#[derive(Debug, Serialize)]
pub struct Record<'a> {
    image: String,
    class: Option<usize>,
    label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Class<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top: Option<Vec<Class<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scores: Option<&'a [f64]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inferred: Option<String>,
    #[serde(skip)]
    output: &'a Output,
}

#[derive(Debug, Serialize)]
struct Class<'a> {
    class: usize,
    label: &'a str,
}

impl<'a> Record<'a> {
    /// Names the classes of an `answer` that has the form `reveal`.
    pub fn new(
        image: &Path,
        inferred: Option<&Inferred>,
        answer: &'a Answer,
        output: &'a Output,
        reveal: Reveal,
    ) -> Self {
        let named = || {
            answer
                .classes
                .iter()
                .map(|&class| Class {
                    class,
                    label: &output.labels[class],
                })
                .collect()
        };
        let is_ranking = matches!(reveal, Reveal::Top(_));
        let is_set = output.head == Head::Findings && !is_ranking;
        let class = answer.classes.first().copied().filter(|_| !is_set);
        Self {
            image: name_of(image),
            inferred: inferred.map(Inferred::to_string),
            class,
            label: class.map(|class| output.labels[class].as_str()),
            findings: is_set.then(named),
            top: is_ranking.then(named),
            confidence: answer
                .sixteenths
                .map(|sixteenths| f64::from(sixteenths) / 16.0),
            scores: answer.scores.as_deref(),
            output,
        }
    }

    /// The record as one line of JSON, followed by the fields of `extra`.
    pub fn to_json(&self, extra: impl Serialize) -> String {
        #[derive(Serialize)]
        struct Joined<A, B> {
            #[serde(flatten)]
            record: A,
            #[serde(flatten)]
            extra: B,
        }
        serde_json::to_string(&Joined {
            record: self,
            extra,
        })
        .expect("both parts are structs")
    }

    /// The class, unless the answer is a set of findings.
    pub fn class(&self) -> Option<usize> {
        self.class
    }

    /// The class's probability, where that is what the model reveals.
    pub fn confidence(&self) -> Option<f64> {
        self.confidence
    }

    /// What had to be worked out from the scan's pixels.
    pub fn inferred(&self) -> Option<&str> {
        self.inferred.as_deref()
    }

    /// The label, the ranking or the findings, in words.
    pub fn verdict(&self) -> String {
        match self.findings.as_deref().or(self.top.as_deref()) {
            Some([]) => "no finding".into(),
            Some(classes) => classes
                .iter()
                .map(|class| class.label)
                .collect::<Vec<_>>()
                .join(", "),
            None => self.label.unwrap_or_default().into(),
        }
    }

    /// The likeliest few labels with their probabilities, or none if there are no scores.
    pub fn likeliest(&self) -> Vec<(&'a str, f64)> {
        let odds = self.scores.map(|all| probabilities(self.output.head, all));
        let labels = self.output.labels.iter().map(String::as_str);
        let mut likeliest: Vec<_> = labels.zip(odds.unwrap_or_default()).collect();
        likeliest.sort_by(|a, b| b.1.total_cmp(&a.1));
        likeliest.truncate(BARS);
        likeliest
    }

    fn write_bars(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, probability) in self.likeliest() {
            let bar = "█".repeat((probability * BAR_WIDTH as f64).round() as usize);
            write!(
                f,
                "\n  {bar:·<BAR_WIDTH$} {:5.1}%  {}",
                100.0 * probability,
                printable(label)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}",
            printable(&self.image),
            printable(self.verdict())
        )?;
        if let Some(confidence) = self.confidence {
            write!(f, " (confidence {}/16)", confidence * 16.0)?;
        }
        if let Some(inferred) = &self.inferred {
            write!(f, " (inferred: {inferred})")?;
        }
        self.write_bars(f)
    }
}

/// One for each class.
fn probabilities(head: Head, logits: &[f64]) -> Vec<f64> {
    let sigmoid = |logit: f64| (1.0 + (-logit).exp()).recip();
    match head {
        Head::Findings => logits.iter().copied().map(sigmoid).collect(),
        Head::YesNo => vec![sigmoid(-logits[0]), sigmoid(logits[0])],
        Head::Classes => {
            let best = logits.iter().copied().fold(f64::MIN, f64::max);
            let odds = logits.iter().map(|logit| (logit - best).exp());
            let total: f64 = odds.clone().sum();
            odds.map(|odds| odds / total).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use onn_model::{Shape, Sum};

    use super::*;

    fn printed(head: Head, logits: &[i32], reveal: Reveal) -> (String, String) {
        let sum = Sum {
            shape: Shape::new(logits.len(), 1, 1),
            terms: Vec::new(),
            bits: 8,
            norm_bits: 0,
        };
        let output = Output {
            sum,
            fraction_bits: 0,
            head,
            labels: vec!["a".into(), "b".into()],
        };
        let answer = output.answer(logits, reveal);
        let record = Record::new(Path::new("x"), None, &answer, &output, reveal);
        (record.to_string(), record.to_json(()))
    }

    #[test]
    fn findings_are_a_set_with_no_single_class() {
        let (text, json) = printed(Head::Findings, &[-1, 2], Reveal::Label);
        assert_eq!(text, "x: b");
        assert_eq!(
            json,
            r#"{"image":"x","class":null,"label":null,"findings":[{"class":1,"label":"b"}]}"#
        );
        assert_eq!(
            printed(Head::Findings, &[-1, -2], Reveal::Label).0,
            "x: no finding"
        );
    }

    #[test]
    fn one_logit_gives_two_bars() {
        let (text, _) = printed(Head::YesNo, &[1], Reveal::Scores);
        assert_eq!(
            text,
            "x: b\n  ███████████████·····  73.1%  b\n  █████···············  26.9%  a"
        );
    }
}
