//! Checking a proof against samples, and putting what it shows into words.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use onn_console::evidence::{Evidence, reading};
use onn_console::truth::RightAnswers;
use onn_console::{Answerer, Record, printable};
use onn_model::{Answer, Head, Task};
use onn_proof::{Fingerprint, Proof, Proven, Question, Tally, limits};
use serde_json::json;

use crate::sample::{self, Origin, Source};
use crate::{Error, Tokenizer};

/// What a verifier holds a proof to.
pub struct Expectations {
    /// The model that it must be about.
    pub fingerprint: Option<Fingerprint>,
    /// The deviation of the noise that its answers must have.
    pub noise: Option<f64>,
    /// Its samples.
    pub sources: Vec<Source>,
    /// How those are read.
    pub reading: sample::Options,
    /// Theirs, if it is a proof of accuracy.
    pub truth: RightAnswers,
}

/// What a proof that holds has shown.
pub struct Verified {
    /// The model that it is about.
    pub fingerprint: Fingerprint,
    /// For each answer or each class, a line of JSON or of text.
    pub lines: Vec<String>,
    /// What it does not show.
    pub caveats: Vec<String>,
}

/// The proof in a file.
///
/// # Errors
///
/// If the file cannot be read, is too large, or is not a proof that this release reads.
pub fn read_proof(path: &Path) -> Result<Proof> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limits::FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(Proof::from_bytes(&bytes)?)
}

/// Checks a `proof`.
///
/// # Errors
///
/// If a sample cannot be read, or the proof does not hold or is not the `expected` one.
pub fn verify(proof: &Proof, expected: Expectations, is_json: bool) -> Result<Verified> {
    let plan = proof.commitment().plan();
    let fingerprint = proof.commitment().fingerprint();
    ensure!(
        expected.fingerprint.is_none_or(|own| own == fingerprint),
        Error::ProofOfOther(fingerprint)
    );
    let tokenizer = proof.tokenizer().map(Tokenizer::new).transpose();
    let tokenizer = tokenizer.map_err(Error::Tokenizer)?.map(Arc::new);
    let options = reading(plan, tokenizer.clone(), expected.reading);
    let question = proof.question();
    let evidence = Evidence::read(plan, question, expected.sources, options, &expected.truth)?;

    let lines = match (
        proof.verify_noisy(&evidence.samples, expected.noise)?,
        question,
    ) {
        (Proven::Answers(answers), Question::Answers(reveal)) => {
            let model = Answerer {
                name: "",
                revision: &[],
                output: &plan.output,
                reveal,
                noise: expected.noise,
                tokenizer: tokenizer.as_deref(),
            };
            answer_lines(&evidence.origins, &answers, model, fingerprint, is_json)
        }
        (Proven::Accuracy(tallies), _) => {
            accuracy_lines(&plan.output.task, &tallies, fingerprint, is_json)
        }
        (Proven::Answers(_), Question::Accuracy) => unreachable!("a proof answers its question"),
    };
    Ok(Verified {
        fingerprint,
        lines,
        caveats: caveats(proof, expected.fingerprint.is_some()),
    })
}

fn caveats(proof: &Proof, is_expected: bool) -> Vec<String> {
    let mut caveats = Vec::new();
    if !is_expected {
        caveats.push(
            "anyone can prove things of some model; compare that fingerprint with the published one, or pass --expect".into(),
        );
    }
    if let Some(noise) = proof.noise() {
        caveats.push(format!(
            "its answers have noise of {}; only the client that asked for this proof knows that the server did not choose it",
            noise.deviation
        ));
    }
    if proof.commitment().plan().approximate {
        caveats.push(
            "this model is approximate: the proof is of its exact answers, from which private ones may differ".into(),
        );
    }
    caveats
}

pub(super) fn answer_lines(
    origins: &[Origin],
    answers: &[Answer],
    model: Answerer<'_>,
    fingerprint: Fingerprint,
    is_json: bool,
) -> Vec<String> {
    let extra = json!({ "fingerprint": fingerprint.to_string() });
    let line = |(origin, answer)| {
        let record = Record::new(origin, model, SystemTime::now(), answer);
        if is_json {
            record.to_json(&extra)
        } else {
            record.to_string()
        }
    };
    origins.iter().zip(answers).map(line).collect()
}

fn accuracy_lines(
    task: &Task,
    tallies: &[Tally],
    fingerprint: Fingerprint,
    is_json: bool,
) -> Vec<String> {
    let has_findings = matches!(task.head, Head::Findings(_));
    let label = |tally: &Tally| {
        if task.is_next_token {
            format!("token {}", tally.label)
        } else {
            printable(&task.labels[tally.label])
        }
    };
    let score = |right: usize, samples: usize| {
        format!(
            "{:.2}% ({right} of {samples})",
            100.0 * right as f64 / samples as f64
        )
    };
    let line = |tally: &Tally| {
        let Tally { samples, right, .. } = *tally;
        match (is_json, has_findings, tally.is_present) {
            (true, ..) => json!({
                "class": tally.label,
                "label": label(tally),
                "present": tally.is_present,
                "samples": samples,
                "right": right,
                "fingerprint": fingerprint.to_string(),
            })
            .to_string(),
            (_, false, _) => format!("{}: {}", label(tally), score(right, samples)),
            (_, _, true) => format!("{}, where present: {}", label(tally), score(right, samples)),
            (_, _, false) => format!("{}, where absent: {}", label(tally), score(right, samples)),
        }
    };
    let mut lines: Vec<_> = tallies.iter().map(line).collect();
    if !is_json && !has_findings {
        let total = |part: fn(&Tally) -> usize| tallies.iter().map(part).sum();
        let right = total(|one| one.right);
        let samples = total(|one| one.samples);
        lines.push(format!("accuracy: {}", score(right, samples)));
    }
    lines
}
