//! `onn-client verify` and `onn-client disclose`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use onn_console::evidence::{Evidence, read_all, reading};
use onn_console::truth::TruthOptions;
use onn_console::{Answerer, ProofFile, Record, name_of, note, print, printable};
use onn_model::{Answer, Head, Task};
use onn_proof::{Fingerprint, Proof, Proven, Question, Sample, Tally, limits};
use serde_json::json;

use super::arguments::Arguments;
use crate::controls::Spent;
use crate::results::{Format, answerer, notes};
use crate::sample::Origin;
use crate::{Error, Tokenizer};

#[derive(clap::Args)]
pub(super) struct Verify {
    /// The proof's file
    #[arg(value_name = "FILE")]
    proof: PathBuf,
    /// The samples that it is about, in the prover's order
    #[arg(long, visible_alias = "image", required = true, num_args = 1.., value_name = "PATH")]
    input: Vec<PathBuf>,
    /// Accept answers with this noise, which the prover may have chosen unless you asked for the proof
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f64>,
    #[command(flatten)]
    truth: TruthOptions,
}

#[derive(clap::Args)]
pub(super) struct Disclose {
    /// Scans, tables or texts that the server may see, or folders of them
    #[arg(long, visible_alias = "image", required = true, num_args = 1.., value_name = "PATH")]
    input: Vec<PathBuf>,
    /// The proof's file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Verify {
    pub(super) fn run(&self, arguments: &Arguments) -> Result<()> {
        let is_json = wants_json(arguments)?;
        let name = || printable(name_of(&self.proof));
        let proof = read_proof(&self.proof).with_context(name)?;
        let (plan, fingerprint) = (proof.commitment().plan(), proof.commitment().fingerprint());
        let expected = arguments.server.expect;
        ensure!(
            expected.is_none_or(|expected| expected == fingerprint),
            "{}: the proof is about the model {fingerprint}, and not the one that --expect names",
            name()
        );
        let tokenizer = proof
            .tokenizer()
            .map(Tokenizer::new)
            .transpose()
            .map_err(Error::Tokenizer)?
            .map(Arc::new);
        let options = reading(plan, tokenizer.clone(), arguments.reading());
        let evidence = Evidence::read(plan, proof.question(), &self.input, options, &self.truth)?;

        match (
            proof
                .verify_noisy(&evidence.samples, self.noise)
                .with_context(name)?,
            proof.question(),
        ) {
            (Proven::Answers(answers), Question::Answers(reveal)) => {
                let model = Answerer {
                    name: "",
                    revision: &[],
                    output: &plan.output,
                    reveal,
                    noise: proof.noise().map(|noise| noise.deviation),
                    tokenizer: tokenizer.as_deref(),
                };
                print_answers(&evidence.origins, &answers, model, fingerprint, is_json)?;
            }
            (Proven::Accuracy(tallies), _) => {
                print_accuracy(&plan.output.task, &tallies, fingerprint, is_json)?
            }
            (Proven::Answers(_), Question::Accuracy) => {
                unreachable!("a proof answers its question")
            }
        }
        note(format_args!("the proof holds for the model {fingerprint}"));
        if expected.is_none() {
            note(
                "anyone can prove things of some model; compare that fingerprint with the published one, or pass --expect",
            );
        }
        if let Some(noise) = proof.noise() {
            note(format_args!(
                "its answers have noise of {}; only the client that asked for this proof knows that the server did not choose it",
                noise.deviation
            ));
        }
        if plan.approximate {
            note(
                "this model is approximate: the proof is of its exact answers, from which private ones may differ",
            );
        }
        Ok(())
    }
}

impl Disclose {
    pub(super) fn run(&self, arguments: &Arguments) -> Result<()> {
        let is_json = wants_json(arguments)?;
        let file = ProofFile::create(&self.output)?;
        let client = arguments.server.client()?;
        let model = client.served_model(arguments.server.model.as_deref())?;
        if !is_json {
            notes::introduce(&model);
        }
        let all = read_all(
            model.plan(),
            &self.input,
            &model.reading(&arguments.reading()),
        )?;
        if all.len() > model.disclosure_limit() {
            return Err(Error::LargeDisclosure(model.disclosure_limit()).into());
        }
        Spent::new(&arguments.results.state())?.add(all.iter().map(|(_, content)| content))?;
        let (origins, samples): (Vec<_>, Vec<_>) = (all.into_iter())
            .map(|(case, content)| (case.origin, Sample::new(&content.values)))
            .unzip();

        let disclosure = client.disclose(&model, &samples)?;
        file.write(&disclosure.proof)?;
        let fingerprint = disclosure.proof.commitment().fingerprint();
        print_answers(
            &origins,
            &disclosure.answers,
            answerer(&model),
            fingerprint,
            is_json,
        )
    }
}

fn wants_json(arguments: &Arguments) -> Result<bool> {
    let format = arguments.results.format();
    ensure!(
        format != Format::Csv,
        "what a proof shows is printed as text or with --json, and not as CSV"
    );
    ensure!(
        arguments.reading().fitting.new_tokens <= 1,
        "a proof is of one next token, so leave out --generate"
    );
    Ok(format == Format::Json)
}

fn read_proof(path: &Path) -> Result<Proof> {
    let mut bytes = Vec::new();
    (File::open(path)?.take(limits::FILE_BYTES as u64 + 1)).read_to_end(&mut bytes)?;
    Ok(Proof::from_bytes(&bytes)?)
}

fn print_answers(
    origins: &[Origin],
    answers: &[Answer],
    model: Answerer<'_>,
    fingerprint: Fingerprint,
    is_json: bool,
) -> Result<()> {
    let extra = json!({ "fingerprint": fingerprint.to_string() });
    for (origin, answer) in origins.iter().zip(answers) {
        let record = Record::new(origin, model, SystemTime::now(), answer);
        print(if is_json {
            record.to_json(&extra)
        } else {
            record.to_string()
        })?;
    }
    Ok(())
}

fn print_accuracy(
    task: &Task,
    tallies: &[Tally],
    fingerprint: Fingerprint,
    is_json: bool,
) -> Result<()> {
    let has_findings = matches!(task.head, Head::Findings(_));
    let label = |tally: &Tally| match task.is_next_token {
        true => format!("token {}", tally.label),
        false => printable(&task.labels[tally.label]),
    };
    let score = |right: usize, samples: usize| {
        format!(
            "{:.2}% ({right} of {samples})",
            100.0 * right as f64 / samples as f64
        )
    };
    for tally in tallies {
        let Tally { samples, right, .. } = *tally;
        print(match (is_json, has_findings, tally.is_present) {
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
        })?;
    }
    if !is_json && !has_findings {
        let total = |part: fn(&Tally) -> usize| tallies.iter().map(part).sum();
        print(format_args!(
            "accuracy: {}",
            score(total(|one| one.right), total(|one| one.samples))
        ))?;
    }
    note(
        "a score means something only on samples that the owner first saw after publishing the fingerprint",
    );
    Ok(())
}
