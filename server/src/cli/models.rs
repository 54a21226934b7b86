//! The models that the command line names, loaded at start-up and again when their files change.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use onn_console::{CacheOption, printable};
use onn_inference::{Protocol, Service};
use onn_model::{Model, Reveal};

use super::compile_options::CompileOptions;
use super::{embedded, start_up};
use crate::access::State;
use crate::catalog::{Catalog, Entry};

#[derive(clap::Args)]
pub(super) struct Models {
    /// A compiled model, an .onnx file or an embedded model's name; repeat it or use commas for
    /// several, the default first [default: digits, chest-xray and breast-cancer]
    #[arg(long = "model", env = "ONN_MODELS", value_name = "[NAME=]FILE")]
    models: Vec<PathBuf>,
    /// The protocol; auto takes circuit, the stronger, unless a query would be too large
    #[arg(long, value_enum, default_value_t = ProtocolChoice::Auto)]
    protocol: ProtocolChoice,
    /// What a client learns: label, confidence, top:K or scores; with a NAME, of that model alone
    /// [default: label]
    #[arg(long, value_name = "[NAME=]FORM", value_delimiter = ',')]
    reveal: Vec<Choice<Reveal>>,
    /// Add Gaussian noise of this standard deviation to the scores, in their own units, before anything
    /// is revealed; with a NAME, to that model's alone; 0 adds none
    #[arg(
        long,
        value_name = "[NAME=]SIGMA",
        value_delimiter = ',',
        allow_negative_numbers = true,
        conflicts_with = "public_weights"
    )]
    noise: Vec<Choice<Deviation>>,
    /// Give the weights to every client, for much smaller circuits
    #[arg(long)]
    public_weights: bool,
    #[command(flatten)]
    cache: CacheOption,
    /// A folder of typical images or texts, or a table of typical rows, with which the model is compiled at start-up
    #[arg(long, value_name = "DIR|TABLE", help_heading = COMPILING)]
    calibration: Option<PathBuf>,
    #[command(flatten, next_help_heading = COMPILING)]
    compiler: CompileOptions,
}

const COMPILING: &str = "Options for an .onnx model";

#[derive(Clone, Copy, clap::ValueEnum)]
enum ProtocolChoice {
    Auto,
    Circuit,
    Layered,
}

/// The value of an option, for one model or for several.
#[derive(Clone)]
struct Choice<T> {
    /// None for every model that no other choice names.
    model: Option<String>,
    value: T,
}

/// Finite, and not negative.
#[derive(Clone, Copy)]
struct Deviation(f64);

impl FromStr for Deviation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text
            .parse()
            .ok()
            .filter(|one| (0.0..f64::MAX).contains(one));
        number
            .map(Self)
            .ok_or("expected a standard deviation such as 0.5")
    }
}

impl<T: FromStr> FromStr for Choice<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        let (model, value) = match text.rsplit_once('=') {
            Some((model, value)) => (Some(model.trim().into()), value),
            None => (None, text),
        };
        let value = value.trim().parse()?;
        Ok(Self { model, value })
    }
}

impl<T: Copy> Choice<T> {
    fn check(choices: &[Self], option: &str, sources: &[Source]) -> Result<()> {
        for (index, choice) in choices.iter().enumerate() {
            if let Some(name) = &choice.model {
                let is_served = sources.iter().any(|source| source.name == *name);
                ensure!(
                    is_served,
                    "{option} names {name:?}, and no --model has that name"
                );
            }
            let is_new = choices[..index]
                .iter()
                .all(|other| other.model != choice.model);
            ensure!(
                is_new,
                "{option} is given twice for the same models, since a comma parts its values"
            );
        }
        Ok(())
    }

    fn of_model(choices: &[Self], name: &str) -> Option<T> {
        let choice_for = |model| {
            choices
                .iter()
                .find(|choice| choice.model.as_deref() == model)
        };
        Some(choice_for(Some(name)).or(choice_for(None))?.value)
    }
}

/// One model's file, and how it looked when it was last read and last seen.
pub(super) struct Source {
    name: String,
    path: PathBuf,
    read: Option<Stamp>,
    seen: Option<Stamp>,
}

/// Times of creation and change, and a length.
type Stamp = (Option<SystemTime>, Option<SystemTime>, u64);

impl Source {
    pub(super) fn is_embedded(&self) -> bool {
        embedded::named(&self.path).is_some()
    }

    /// True once a changed file has stayed the same between two calls, and so is probably whole.
    pub(super) fn has_changed(&mut self) -> bool {
        let now = self.stamp();
        let is_steady = self.seen == now;
        self.seen = now;
        is_steady && now.is_some() && now != self.read
    }

    fn stamp(&self) -> Option<Stamp> {
        let file = fs::metadata(&self.path).ok()?;
        Some((file.created().ok(), file.modified().ok(), file.len()))
    }
}

impl Models {
    pub(super) fn sources(&self) -> Result<Vec<Source>> {
        let mut arguments: Vec<_> = self.models.iter().flat_map(|list| split(list)).collect();
        if arguments.is_empty() {
            arguments.extend(embedded::MODELS.iter().map(|model| Path::new(model.name)));
        }
        let sources: Vec<_> = arguments
            .into_iter()
            .map(name_and_path)
            .map(|(name, path)| Source {
                name,
                path: path.into(),
                read: None,
                seen: None,
            })
            .collect();
        let uncompiled = sources
            .iter()
            .filter(|source| is_onnx(&source.path))
            .count();
        ensure!(
            uncompiled <= 1,
            "only one .onnx model can be compiled at start-up; use `onn-server compile` for each"
        );
        ensure!(
            uncompiled == 1 || self.calibration.is_none(),
            "--calibration applies to an .onnx model, and no --model is one"
        );
        Choice::check(&self.reveal, "--reveal", &sources)?;
        Choice::check(&self.noise, "--noise", &sources)?;
        Ok(sources)
    }

    pub(super) fn load(&self, source: &mut Source, state: &State) -> Result<Entry> {
        source.read = source.stamp();
        let embedded = embedded::named(&source.path);
        let options = onn_inference::Options {
            protocol: match self.protocol {
                ProtocolChoice::Auto => None,
                ProtocolChoice::Circuit => Some(Protocol::Circuit),
                ProtocolChoice::Layered => Some(Protocol::Layered),
            },
            reveal: Choice::of_model(&self.reveal, &source.name)
                .or(embedded.map(|model| model.reveal))
                .unwrap_or_default(),
            public_weights: self.public_weights,
            noise: Choice::of_model(&self.noise, &source.name)
                .map(|Deviation(deviation)| deviation)
                .filter(|&deviation| deviation > 0.0),
        };
        let model = self.model(&source.path, state)?;
        // Every client would refuse a tokenizer that does not load.
        super::tokenizer_of(&model).with_context(|| printable(&source.name))?;
        let tokenizer = model.tokenizer().cloned();
        let service = Service::new(model, options).with_context(|| printable(&source.name))?;
        let notice = embedded.map_or("", |model| model.notice);
        Ok(Entry::new(
            &source.name,
            notice,
            service,
            tokenizer,
            self.cache.folder(),
        ))
    }

    /// After a failure the model that is being served stays.
    pub(super) fn replace(&self, source: &mut Source, state: &State, catalog: &Catalog) {
        let outcome = self
            .load(source, state)
            .and_then(|entry| catalog.put(entry));
        let model = &source.name;
        match outcome {
            Ok(()) => tracing::info!(model, "replaced a model"),
            Err(error) => {
                tracing::error!(model, reason = format!("{error:#}"), "kept the old model")
            }
        }
    }

    fn model(&self, path: &Path, state: &State) -> Result<Model> {
        if !is_onnx(path) {
            return super::load(path);
        }
        match &self.calibration {
            Some(calibration) => {
                let state = state.folder().ok();
                let cache = self.cache.folder();
                start_up::compile(path, calibration, &self.compiler.get(), state, cache)
            }
            None => bail!(
                "{}: an .onnx model needs --calibration DIR, a folder of typical images or texts, or a table of typical rows",
                printable(path.display())
            ),
        }
    }
}

/// Splits at commas, unless they are part of a file's name.
fn split(list: &Path) -> Vec<&Path> {
    let (name, path) = name_and_path(list);
    let is_one_model = list.is_file() || (path.is_file() && !name.contains(','));
    match list.to_str().filter(|_| !is_one_model) {
        Some(text) => text.split(',').map(|item| Path::new(item.trim())).collect(),
        None => vec![list],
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
