//! Serving, which is what the program does without a subcommand.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;
use onn_console::{CacheOption, describe_reveal, print, printable};
use onn_inference::{Protocol, Service};
use onn_model::{Model, Reveal};

use super::{compile_cache, embedded};
use crate::{Catalog, Entry, Server};

#[derive(clap::Args)]
pub(super) struct Serve {
    /// A compiled model, an .onnx file or an embedded model's name; repeat it for several, the
    /// default first [default: digits and chest-xray]
    #[arg(long = "model", value_name = "[NAME=]FILE")]
    models: Vec<PathBuf>,
    /// The loopback address to listen on
    #[arg(long, default_value = onn_proto::DEFAULT_ADDRESS, value_name = "HOST:PORT")]
    listen: String,
    /// The protocol; auto takes circuit, the stronger, unless a query would be too large
    #[arg(long, value_enum, default_value_t = ProtocolChoice::Auto)]
    protocol: ProtocolChoice,
    /// What a client learns: label, confidence, top:K or scores [default: label]
    #[arg(long, value_name = "FORM")]
    reveal: Option<Reveal>,
    /// Give the weights to every client, for much smaller circuits
    #[arg(long)]
    public_weights: bool,
    #[command(flatten)]
    cache: CacheOption,
    /// A folder of typical images, with which the model is compiled at start-up
    #[arg(long, value_name = "DIR", help_heading = COMPILING)]
    calibration: Option<PathBuf>,
    #[command(flatten, next_help_heading = COMPILING)]
    compiler: onn_compiler::Options,
}

const COMPILING: &str = "Options for an .onnx model";

#[derive(Clone, Copy, clap::ValueEnum)]
enum ProtocolChoice {
    Auto,
    Circuit,
    Layered,
}

impl Serve {
    pub(super) fn run(&self) -> Result<()> {
        // A bad address should not cost a compilation, and an open port should mean a ready server.
        drop(Server::bind(&self.listen)?);
        tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_target(false)
            .log_internal_errors(false)
            .init();
        let catalog = self.catalog()?;
        let server = Server::bind(&self.listen)?;
        // A server has no need of a reader.
        _ = catalog
            .entries()
            .iter()
            .try_for_each(|entry| print(describe(entry)));
        _ = print(format_args!("listening on {}", server.address()?));
        server.run(catalog)
    }

    fn catalog(&self) -> Result<Catalog> {
        let defaults = embedded::MODELS
            .each_ref()
            .map(|model| PathBuf::from(model.name));
        let arguments = if self.models.is_empty() {
            &defaults[..]
        } else {
            &self.models
        };
        let sources: Vec<_> = arguments
            .iter()
            .map(|argument| name_and_path(argument))
            .collect();
        let uncompiled = sources.iter().filter(|(_, path)| is_onnx(path)).count();
        ensure!(
            uncompiled <= 1,
            "only one .onnx model can be compiled at start-up; use `onn-server compile` for each"
        );
        ensure!(
            uncompiled == 1 || self.calibration.is_none(),
            "--calibration applies to an .onnx model, and no --model is one"
        );
        let mut catalog = Catalog::default();
        for (name, path) in sources {
            let embedded = embedded::named(path);
            let options = onn_inference::Options {
                protocol: match self.protocol {
                    ProtocolChoice::Auto => None,
                    ProtocolChoice::Circuit => Some(Protocol::Circuit),
                    ProtocolChoice::Layered => Some(Protocol::Layered),
                },
                reveal: self
                    .reveal
                    .or(embedded.map(|model| model.reveal))
                    .unwrap_or_default(),
                public_weights: self.public_weights,
            };
            let service =
                Service::new(self.model(path)?, options).with_context(|| printable(&name))?;
            catalog.add(&name, embedded.map_or("", |model| model.notice), service)?;
        }
        Ok(catalog)
    }

    fn model(&self, path: &Path) -> Result<Model> {
        match &self.calibration {
            _ if !is_onnx(path) => super::load(path),
            Some(calibration) => {
                compile_cache::compile(path, calibration, &self.compiler, self.cache.folder())
            }
            None => bail!(
                "{}: an .onnx model needs --calibration DIR, a folder of typical images",
                printable(path.display())
            ),
        }
    }
}

/// Splits `NAME=FILE`. Without a name, the file's stem is the name.
fn name_and_path(argument: &Path) -> (String, &Path) {
    let named = argument.to_str().and_then(|text| text.split_once('='));
    match named.filter(|_| !argument.exists()) {
        Some((name, path)) => (name.into(), Path::new(path)),
        None => (
            argument
                .file_stem()
                .unwrap_or_default()
                .display()
                .to_string(),
            argument,
        ),
    }
}

fn is_onnx(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

fn describe(Entry { info, service }: &Entry) -> String {
    let offer = service.offer();
    let reveal = describe_reveal(&offer.plan().output, offer.reveal());
    let mut lines = vec![
        format!(
            "{}: {}, {} classes, {reveal}",
            printable(&info.name),
            info.input,
            info.classes
        ),
        format!("{} protocol: {}", info.protocol, service.reason()),
    ];
    if let Some(digest) = offer.hint_digest() {
        lines.push(format!(
            "hint {:.16}: {}, once for each client",
            blake3::Hash::from(digest).to_hex(),
            DecimalBytes(info.hint_bytes)
        ));
    }
    if offer.public_weights() {
        lines.push("the weights are public: every client receives them".into());
    }
    if !info.notice.is_empty() {
        lines.push(info.notice.clone());
    }
    lines.join("\n  ")
}
