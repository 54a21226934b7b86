//! The `onn-server` command line.

mod banner;
mod clients;
mod compile;
mod compile_options;
mod embedded;
mod evidence;
mod health;
mod invite;
mod logs;
mod models;
mod prove;
mod report;
mod serve;
mod start_up;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use onn_console::{print, printable};
use onn_model::Model;
use onn_tokenizer::Tokenizer;

pub use self::compile::compile;
pub use self::compile_options::CompileOptions;
pub use self::evidence::{Comparison, Evaluation, Measures, Summary};
pub use self::report::Report;

/// Serves models without showing their weights or seeing the scans.
#[derive(Parser)]
#[command(name = "onn-server", version, args_conflicts_with_subcommands = true)]
#[command(mut_group("compile-options", |group| group.requires("calibration")))]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Serve,
}

#[derive(Subcommand)]
enum Command {
    /// Turn an ONNX file into a model that can be served
    Compile(Box<compile::Compile>),
    /// Run a compiled model in the clear, with the same results as a private query unless it is approximate
    Evaluate(evidence::Evaluate),
    /// Print a compiled model's report
    Inspect {
        /// The compiled model
        #[arg(value_name = "MODEL.onn")]
        model: PathBuf,
    },
    /// Print the fingerprint that names a model in its proofs, and shows nothing of its weights
    Commit(prove::Commit),
    /// Prove a model's answers or its accuracy on some samples, without showing its weights
    Prove(prove::Prove),
    /// Give a client a budget, and write the one file that it needs
    Invite(invite::Invite),
    /// Shut a client out, at once and for good
    Revoke(clients::Revoke),
    /// Change how many queries a client may make in all
    Budget(clients::Budget),
    /// List the clients and what they have used
    Clients(clients::List),
    /// Make the server's key, which replicas must share
    Init(invite::Init),
    /// Exit with status 0 if a running server takes queries
    Health(health::Health),
}

/// Runs the program on these `words`, of which the first is its name.
pub fn main(words: Vec<OsString>) -> ExitCode {
    let matches = Arguments::command()
        .mut_args(with_environment)
        .get_matches_from(words);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    onn_console::exit(run(arguments))
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.command {
        None => arguments.serve.run()?,
        Some(Command::Compile(compile)) => compile.run()?,
        Some(Command::Evaluate(evaluate)) => return evaluate.run(),
        Some(Command::Inspect { model }) => print(Report(&load(&model)?))?,
        Some(Command::Commit(commit)) => commit.run()?,
        Some(Command::Prove(prove)) => prove.run()?,
        Some(Command::Invite(invite)) => invite.run()?,
        Some(Command::Revoke(revoke)) => revoke.run()?,
        Some(Command::Budget(budget)) => budget.run()?,
        Some(Command::Clients(list)) => list.run()?,
        Some(Command::Init(init)) => init.run()?,
        Some(Command::Health(health)) => health.run()?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Lets `--some-option` come from `ONN_SOME_OPTION`.
fn with_environment(option: Arg) -> Arg {
    let Some(long) = option.get_long().filter(|_| option.get_env().is_none()) else {
        return option;
    };
    let variable = format!("ONN_{}", long.replace('-', "_").to_uppercase());
    match option.get_action() {
        ArgAction::SetTrue => option.env(variable).value_parser(BoolishValueParser::new()),
        _ => option.env(variable),
    }
}

/// A compiled model's file, or else the embedded model of that name.
///
/// # Errors
///
/// If the file cannot be read as a model, or a model of text lacks its tokenizer.
pub fn load(path: &Path) -> Result<Model> {
    let name = || printable(path.display());
    let model = match embedded::named(path) {
        Some(embedded) => embedded.model(),
        None => Model::load(path),
    };
    let model = model.with_context(name)?;
    anyhow::ensure!(
        model.plan().text().is_none() || model.tokenizer().is_some(),
        "{}: the model reads text, and the file lacks its tokenizer; compile it again with --tokenizer",
        name()
    );
    Ok(model)
}

/// The tokenizer of a model that reads text.
///
/// # Errors
///
/// If the model's tokenizer is refused.
pub fn tokenizer_of(model: &Model) -> Result<Option<Arc<Tokenizer>>> {
    let tokenizer = model.tokenizer().map(Tokenizer::new).transpose();
    Ok(tokenizer.context("its tokenizer")?.map(Arc::new))
}
