//! The `onn-server` command line.

mod compile;
mod compile_cache;
mod embedded;
mod evaluate;
mod report;
mod serve;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use onn_console::{print, printable};
use onn_model::Model;

/// Serves image classifiers without showing their weights or seeing the scans.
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
    /// Turn an ONNX classifier into a model that can be served
    Compile(compile::Compile),
    /// Run a compiled model in the clear, with the same results as a private query
    Evaluate(evaluate::Evaluate),
    /// Print a compiled model's report
    Inspect {
        /// The compiled model
        #[arg(value_name = "MODEL.onn")]
        model: PathBuf,
    },
}

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    onn_console::exit(run(Arguments::parse()))
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.command {
        None => arguments.serve.run()?,
        Some(Command::Compile(compile)) => compile.run()?,
        Some(Command::Evaluate(evaluate)) => return evaluate.run(),
        Some(Command::Inspect { model }) => print(report::Report(&load(&model)?))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A compiled model's file, or else the embedded model of that name.
fn load(path: &Path) -> Result<Model> {
    embedded::named(path)
        .map_or_else(|| Model::load(path), embedded::Embedded::model)
        .with_context(|| printable(path.display()))
}
