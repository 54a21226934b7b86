//! `onn-server commit` and `onn-server prove`.

use std::path::PathBuf;

use anyhow::Result;
use onn_console::evidence::{Evidence, reading};
use onn_console::truth::TruthOptions;
use onn_console::{CacheOption, ProofFile, SampleOptions, print, progress_bar};
use onn_encoding::sample::Source;
use onn_model::Reveal;
use onn_proof::{Prover, Question};

#[derive(clap::Args)]
pub(super) struct Commit {
    /// The compiled model, or an embedded model's name
    #[arg(value_name = "MODEL.onn")]
    model: PathBuf,
    #[command(flatten)]
    cache: CacheOption,
}

#[derive(clap::Args)]
pub(super) struct Prove {
    /// The compiled model, or an embedded model's name
    #[arg(value_name = "MODEL.onn")]
    model: PathBuf,
    /// Scans, tables or texts, or folders of them; the verifier needs the same, in the same order
    #[arg(long, visible_alias = "image", required = true, num_args = 1.., value_name = "PATH")]
    input: Vec<PathBuf>,
    /// The form of the answers that are proved: label, confidence, top:K or scores [default: label]
    #[arg(long, value_name = "FORM")]
    reveal: Option<Reveal>,
    /// Prove only how many samples of each true class are answered rightly; the truth is in --truth,
    /// --target or the names of folders
    #[arg(long, conflicts_with = "reveal")]
    accuracy: bool,
    /// The proof's file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    truth: TruthOptions,
    #[command(flatten)]
    samples: SampleOptions,
    #[command(flatten)]
    cache: CacheOption,
}

impl Commit {
    pub(super) fn run(&self) -> Result<()> {
        let prover = Prover::with_cache(super::load(&self.model)?, self.cache.folder().as_deref())?;
        print(prover.commitment().fingerprint())
    }
}

impl Prove {
    pub(super) fn run(&self) -> Result<()> {
        let question = if self.accuracy {
            Question::Accuracy
        } else {
            Question::Answers(self.reveal.unwrap_or_default())
        };
        let file = ProofFile::create(&self.output)?;
        let model = super::load(&self.model)?;
        let options = reading(
            model.plan(),
            super::tokenizer_of(&model)?,
            self.samples.get(),
        );
        let sources = Source::files(&self.input);
        let truth = self.truth.read()?;
        let evidence = Evidence::read(model.plan(), question, sources, options, &truth)?;
        let prover = Prover::with_cache(model, self.cache.folder().as_deref())?;
        let bar = progress_bar("{pos}/{len}").with_message("proving");
        bar.set_length(evidence.samples.len() as u64);
        let progress = |done| bar.set_position(done as u64);
        let proof = prover.prove_with_progress(question, &evidence.samples, &progress)?;
        bar.finish_and_clear();
        file.write(&proof)
    }
}
