//! `onn-client models`: what a server offers, and the columns that each model reads.

use anyhow::Result;
use indicatif::DecimalBytes;
use onn_console::{note, print, printable};
use serde_json::json;

use crate::results::{Format, schema};
use crate::{Client, ModelInfo, Table};

/// Lists every model, or else the one with that `name`, in full.
pub(super) fn list(client: &Client, name: Option<&str>, format: Format) -> Result<()> {
    let models = match name {
        Some(name) => vec![client.describe(name)?],
        None => client.models()?,
    };
    for model in &models {
        match format {
            Format::Json => print(to_json(model))?,
            Format::Text | Format::Csv => print_text(model)?,
        }
    }
    if let Some(left) = models.first().and_then(|model| model.queries_left) {
        note(format_args!("queries left: {left}"));
    }
    Ok(())
}

fn print_text(model: &ModelInfo) -> Result<()> {
    print(format_args!(
        "{}: {}, {}, {} protocol, reveals {}, {} a query",
        model.name,
        model.input,
        model.task,
        model.protocol,
        model.reveal,
        DecimalBytes(model.bytes_per_query)
    ))?;
    if let Some(deviation) = model.noise {
        print(format_args!(
            "  with Gaussian noise of {deviation} on its scores"
        ))?;
    }
    if !model.notice.is_empty() {
        print(format_args!("  {}", model.notice))?;
    }
    if let Some(table) = &model.table {
        print_columns(&model.name, table)?;
    }
    Ok(())
}

fn print_columns(model: &str, table: &Table) -> Result<()> {
    for column in &table.columns {
        print(printable(format_args!("  {}: {column}", column.name)))?;
    }
    if table.names_scans {
        print("  and a column with the file name of each row's scan")?;
    }
    if table.is_cut() {
        print(format_args!(
            "  the list is cut short; for all of it, give `onn-client models` the name {model}"
        ))?;
    }
    Ok(())
}

/// A model as `onn-client models --json` lists it.
pub fn to_json(model: &ModelInfo) -> serde_json::Value {
    json!({
        "name": model.name,
        "notice": model.notice,
        "input": model.input,
        "task": model.task,
        "classes": model.classes,
        "protocol": model.protocol,
        "reveal": model.reveal,
        "noise": model.noise,
        "bytes_per_query": model.bytes_per_query,
        "queries_left": model.queries_left,
        "tokenizer_bytes": (model.tokenizer_bytes > 0).then_some(model.tokenizer_bytes),
        "table": model.table.as_ref().map(schema::to_json),
    })
}
