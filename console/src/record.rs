//! An answer as a line of JSON, or as text for people.

use std::borrow::Cow;
use std::fmt;
use std::time::SystemTime;

use onn_encoding::scan::{Identifiers, Inferred, Origin};
use onn_model::confidence::SIXTEENTHS;
use onn_model::{Answer, Head, Reveal};
use serde::Serialize;

use crate::output::place_of;
use crate::text::steers_a_terminal;
use crate::{Answerer, name_of, printable};

/// Classes whose probabilities are drawn.
const BARS: usize = 3;
const BAR_WIDTH: usize = 20;

/// What goes with an answer or a failure: which sample, which model, and when.
#[derive(Debug)]
pub struct About {
    /// The table's file, if the sample is a row.
    pub table: Option<String>,
    /// As [`Origin::text`].
    pub file: Option<String>,
    /// As [`Origin::row`].
    pub row: Option<u64>,
    /// As [`Origin::line`].
    pub line: Option<u64>,
    /// As [`Origin::id`].
    pub id: Option<String>,
    /// The frame's number, in a file that has several.
    pub frame: Option<u32>,
    /// The fields that are text, by name. Every sample has the same names.
    pub texts: [(&'static str, Option<String>); 8],
}

impl About {
    /// For the sample at `origin`.
    pub fn new(origin: &Origin, model: Answerer<'_>, time: SystemTime) -> Self {
        let Identifiers {
            study_uid,
            series_uid,
            instance_uid,
            accession_number,
            ..
        } = origin.dicom.clone();
        let time = humantime::format_rfc3339_seconds(time.max(SystemTime::UNIX_EPOCH));
        let is_served = !model.name.is_empty();
        Self {
            table: origin.table().map(name_of),
            file: origin.text().map(name_of),
            row: origin.row,
            line: origin.line,
            id: origin.id.clone(),
            frame: origin.frame,
            texts: [
                (
                    "inferred",
                    origin.inferred.as_ref().map(Inferred::to_string),
                ),
                ("model", is_served.then(|| model.name.into())),
                ("revision", is_served.then(|| model.revision_in_hex())),
                ("time", Some(time.to_string())),
                ("study_uid", study_uid),
                ("series_uid", series_uid),
                ("instance_uid", instance_uid),
                ("accession_number", accession_number),
            ],
        }
    }
}

/// Fields without a value are left out.
impl Serialize for About {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut fields = serializer.serialize_map(None)?;
        let frame = self.frame.map(u64::from);
        for (name, number) in [("row", self.row), ("line", self.line), ("frame", frame)] {
            if let Some(number) = number {
                fields.serialize_entry(name, &number)?;
            }
        }
        let texts = self.texts.iter().map(|(name, text)| (*name, text));
        for (name, text) in [
            ("id", &self.id),
            ("table", &self.table),
            ("file", &self.file),
        ]
        .into_iter()
        .chain(texts)
        {
            if let Some(text) = text {
                fields.serialize_entry(name, text)?;
            }
        }
        fields.end()
    }
}

/// The answer for one sample. It serialises as the JSON of `--json`, and displays as text.
#[derive(Debug, Serialize)]
pub struct Record<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    class: Option<usize>,
    label: Option<Cow<'a, str>>,
    #[serde(flatten)]
    generated: Option<Generated>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Class<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top: Option<Vec<Class<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidences: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scores: Option<&'a [f64]>,
    /// What the scores stand for, for each label.
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<Vec<f64>>,
    #[serde(flatten)]
    values: Option<Values<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    noise: Option<f64>,
    #[serde(flatten)]
    about: About,
    #[serde(skip)]
    origin: &'a Origin,
    #[serde(skip)]
    model: Answerer<'a>,
}

#[derive(Debug, Serialize)]
struct Generated {
    tokens: Vec<u32>,
    continuation: String,
}

#[derive(Debug, Serialize)]
struct Class<'a> {
    class: usize,
    label: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
}

#[derive(Debug, Serialize)]
struct Values<'a> {
    values: &'a [f64],
    names: &'a [String],
    units: Vec<&'a String>,
}

impl<'a> Record<'a> {
    /// Names the parts of an `answer` that `model` gave at `time`.
    pub fn new(
        origin: &'a Origin,
        model: Answerer<'a>,
        time: SystemTime,
        answer: &'a Answer,
    ) -> Self {
        let task = &model.output.task;
        let share = |&sixteenths: &u8| f64::from(sixteenths) / SIXTEENTHS as f64;
        let confidences: Option<Vec<f64>> = answer
            .finding_sixteenths
            .as_ref()
            .map(|each| each.iter().map(share).collect());
        let name = |&class: &usize| Class {
            class,
            label: model.label(class),
            confidence: confidences.as_ref().map(|each| each[class]),
        };
        let named = || answer.classes.iter().map(name).collect();
        let is_ranking = matches!(model.reveal, Reveal::Top(_));
        let is_set = matches!(task.head, Head::Findings(_)) && !is_ranking;
        let class = answer.classes.first().copied().filter(|_| !is_set);
        let record = Self {
            image: origin.scan().map(name_of),
            class,
            label: class.map(|class| model.label(class)),
            generated: None,
            truncated: origin.is_truncated,
            findings: is_set.then(named),
            top: is_ranking.then(named),
            confidence: answer.sixteenths.as_ref().map(share),
            confidences,
            scores: answer.scores.as_deref(),
            probabilities: answer.scores.as_ref().map(|scores| task.interpret(scores)),
            values: answer.values.as_deref().map(|values| Values {
                values,
                names: &task.labels,
                units: task.units().collect(),
            }),
            noise: model.noise,
            about: About::new(origin, model, time),
            origin,
            model,
        };
        record.followed_by(&[])
    }

    /// Adds the tokens that a next-token model gave after its first.
    #[must_use]
    pub fn followed_by(self, later: &[u32]) -> Self {
        let generated =
            self.model
                .next_token_tokenizer()
                .zip(self.class)
                .map(|(tokenizer, first)| {
                    let whole = tokenizer.continuation(&[&[first as u32], later].concat());
                    Generated {
                        tokens: whole.tokens,
                        continuation: whole.text,
                    }
                });
        Self { generated, ..self }
    }

    /// The tokens that a next-token model gave, and the text that they add.
    pub fn continuation(&self) -> Option<(&[u32], &str)> {
        let generated = self.generated.as_ref()?;
        Some((&generated.tokens, &generated.continuation))
    }

    /// The record as one line of JSON, followed by the fields of `extra`.
    ///
    /// # Panics
    ///
    /// If `extra` does not serialise as a struct, a map or `()`.
    pub fn to_json(&self, extra: impl Serialize) -> String {
        #[derive(Serialize)]
        struct Joined<A, B> {
            #[serde(flatten)]
            record: A,
            #[serde(flatten)]
            extra: B,
        }
        let record = self;
        let json =
            serde_json::to_string(&Joined { record, extra }).expect("both parts are structs");
        // JSON has to escape only some control characters, and a token may be any.
        let mut safe = String::with_capacity(json.len());
        for character in json.chars() {
            if steers_a_terminal(character) {
                safe += &format!("\\u{:04x}", character as u32);
            } else {
                safe.push(character);
            }
        }
        safe
    }

    /// The class, unless the answer is a set of findings or values.
    pub fn class(&self) -> Option<usize> {
        self.class
    }

    /// The confidence, the findings' confidences, the scores or the values: whichever it has.
    pub fn numbers(&self) -> &[f64] {
        let values = self.values.as_ref().map(|values| values.values);
        let several = self.confidences.as_deref().or(self.scores).or(values);
        several.unwrap_or(self.confidence.as_slice())
    }

    /// The answer in words, or else all that was generated.
    pub fn verdict(&self) -> String {
        match (self.continuation(), &self.top) {
            (Some(([_, _, ..], text)), _) => self.shown(text),
            (_, None) if self.label.is_some() => self.shown(&self.labels()),
            _ => self.labels(),
        }
    }

    /// The label, the ranking, the findings or the values, in words.
    pub fn labels(&self) -> String {
        if let Some(values) = &self.values {
            return values.to_string();
        }
        let list = |classes: &[Class]| {
            let labels: Vec<_> = classes
                .iter()
                .map(|class| self.shown(&class.label))
                .collect();
            labels.join(", ")
        };
        match (self.findings.as_deref(), self.top.as_deref()) {
            (Some([]), _) => "no finding".into(),
            // It must not read as a list of those that are present.
            (_, Some(top)) if matches!(self.model.output.task.head, Head::Findings(_)) => {
                format!("likeliest, present or not: {}", list(top))
            }
            (Some(classes), _) | (_, Some(classes)) => list(classes),
            (None, None) => self.label.clone().unwrap_or_default().into(),
        }
    }

    /// That of the answer's class, if the model reveals it in place of scores.
    pub fn confidence(&self) -> Option<f64> {
        self.confidence
    }

    /// The likeliest few labels with their probabilities, if the answer has one for each.
    pub fn likeliest(&self) -> Vec<(String, f64)> {
        let probabilities = self
            .probabilities
            .as_ref()
            .or(self.confidences.as_ref())
            .cloned();
        let mut likeliest =
            Vec::from_iter(probabilities.unwrap_or_default().into_iter().enumerate());
        likeliest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let name = |(class, probability)| (self.shown(&self.model.label(class)), probability);
        likeliest.into_iter().take(BARS).map(name).collect()
    }

    /// A token is in quotes, since it may be no more than a space or a comma.
    fn shown(&self, label: &str) -> String {
        if self.model.output.task.is_next_token {
            format!("\"{}\"", printable(label))
        } else {
            label.into()
        }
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
        let truncated = if self.truncated { " (truncated)" } else { "" };
        write!(
            f,
            "{}: {}",
            printable(place_of(self.origin)),
            printable(self.verdict())
        )?;
        match self.continuation() {
            Some(([token], _)) => write!(f, " (token {token})")?,
            // The confidence and the bars are those of the first token alone.
            Some((tokens, _)) => return write!(f, " ({} tokens){truncated}", tokens.len()),
            None => {}
        }
        if let Some(confidence) = self.confidence {
            write!(
                f,
                " (confidence {}/{SIXTEENTHS})",
                confidence * SIXTEENTHS as f64
            )?;
        }
        if let Some(inferred) = &self.origin.inferred {
            write!(f, " (inferred: {inferred})")?;
        }
        f.write_str(truncated)?;
        self.write_bars(f)
    }
}

/// Such as "age = 126.5 months, height = 141 cm".
impl fmt::Display for Values<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |((name, value), unit): ((&String, &f64), &&String)| {
            format!("{name} = {value} {unit}").trim_end().to_owned()
        };
        let each: Vec<_> = self
            .names
            .iter()
            .zip(self.values)
            .zip(&self.units)
            .map(describe)
            .collect();
        f.write_str(&each.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use onn_model::{Output, Scale, Shape, Sum, Task};

    use super::*;

    const ABOUT: &str = r#""model":"m","revision":"0aff","time":"1970-01-01T00:00:00Z"}"#;

    /// The text, and the JSON up to what it says about the model.
    fn printed(head: Head, sums: &[i32], reveal: Reveal) -> (String, String) {
        let sum = Sum {
            shape: Shape::new(sums.len(), 1, 1),
            terms: Vec::new(),
            bits: 8,
            norm_bits: 0,
            public_terms: Vec::new(),
            products: Vec::new(),
        };
        let labels = vec!["a".into(), "b".into()];
        let output = &Output {
            sum,
            fraction_bits: 1,
            task: Task::new(head, labels),
        };
        let origin = Origin {
            file: "x".into(),
            ..Origin::default()
        };
        let model = Answerer {
            name: "m",
            revision: &[10, 255],
            output,
            reveal,
            noise: None,
            tokenizer: None,
        };
        let answer = output.answer(sums, reveal);
        let record = Record::new(&origin, model, SystemTime::UNIX_EPOCH, &answer);
        (
            record.to_string(),
            record.to_json(()).strip_suffix(ABOUT).unwrap().into(),
        )
    }

    #[test]
    fn findings_are_a_set_with_no_single_class() {
        let (text, json) = printed(Head::Findings(vec![0.0; 2]), &[-1, 2], Reveal::Label);
        assert_eq!(text, "x: b");
        assert_eq!(
            json,
            r#"{"image":"x","class":null,"label":null,"findings":[{"class":1,"label":"b"}],"#
        );
        assert_eq!(
            printed(Head::Findings(vec![0.0; 2]), &[-1, -2], Reveal::Label).0,
            "x: no finding"
        );
        assert_eq!(
            printed(Head::Findings(vec![0.0; 2]), &[-1, -2], Reveal::Top(1)).0,
            "x: likeliest, present or not: a"
        );
    }

    #[test]
    fn each_finding_has_its_own_threshold_and_confidence() {
        // The logits are -1 and 2, whose sigmoids are 4.3 and 14.1 sixteenths.
        let (_, json) = printed(
            Head::Findings(vec![-1.5, 2.0]),
            &[-2, 4],
            Reveal::Confidence,
        );
        let expected =
            r#""findings":[{"class":0,"label":"a","confidence":0.25}],"confidences":[0.25,0.875],"#;
        assert!(json.ends_with(expected), "{json}");
    }

    #[test]
    fn one_logit_gives_two_bars() {
        let (text, _) = printed(Head::YesNo(0.0), &[2], Reveal::Scores);
        assert_eq!(
            text,
            "x: b\n  ███████████████·····  73.1%  b\n  █████···············  26.9%  a"
        );
    }

    #[test]
    fn values_come_in_steps_unless_scores_are_revealed() {
        let scale = |offset, step, unit: &str| Scale {
            offset,
            step,
            unit: unit.into(),
        };
        let head = Head::Values(vec![scale(119.75, 0.5, "months"), scale(0.05, 0.1, "")]);
        let (text, json) = printed(head.clone(), &[6, -1], Reveal::Label);
        assert_eq!(text, "x: a = 121.5 months, b = 0");
        assert!(json.ends_with(r#""values":[121.5,0.0],"names":["a","b"],"units":["months",""],"#));
        assert_eq!(
            printed(head, &[6, -2], Reveal::Scores).0,
            "x: a = 121.25 months, b = -0.05"
        );
    }
}
