//! `onn-client verify` and `onn-client disclose`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use onn_console::evidence::read_all;
use onn_console::truth::TruthOptions;
use onn_console::{ProofFile, name_of, note, print, printable};
use onn_proof::{Question, Sample};

use super::arguments::Arguments;
use super::verified::{Expectations, answer_lines, read_proof, verify};
use crate::Error;
use crate::controls::Spent;
use crate::results::{Format, answerer, notes};
use crate::sample::Source;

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
        let expected = Expectations {
            fingerprint: arguments.server.expect,
            noise: self.noise,
            sources: Source::files(&self.input),
            reading: arguments.reading(),
            truth: self.truth.read()?,
        };
        let verified = verify(&proof, expected, is_json).with_context(name)?;
        for line in &verified.lines {
            print(line)?;
        }
        if proof.question() == Question::Accuracy {
            note(
                "a score means something only on samples that the owner first saw after publishing the fingerprint",
            );
        }
        note(format_args!(
            "the proof holds for the model {}",
            verified.fingerprint
        ));
        for caveat in &verified.caveats {
            note(caveat);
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
            Source::files(&self.input),
            &model.reading(&arguments.reading()),
        )?;
        if all.len() > model.disclosure_limit() {
            return Err(Error::LargeDisclosure(model.disclosure_limit()).into());
        }
        Spent::new(&arguments.results.state())?.add(all.iter().map(|(_, content)| content))?;
        let (origins, samples): (Vec<_>, Vec<_>) = all
            .into_iter()
            .map(|(case, content)| (case.origin, Sample::new(&content.values)))
            .unzip();

        let disclosure = client.disclose(&model, &samples)?;
        file.write(&disclosure.proof)?;
        let fingerprint = disclosure.proof.commitment().fingerprint();
        let lines = answer_lines(
            &origins,
            &disclosure.answers,
            answerer(&model),
            fingerprint,
            is_json,
        );
        for line in &lines {
            print(line)?;
        }
        Ok(())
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
