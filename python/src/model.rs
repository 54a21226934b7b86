//! A compiled model.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use onn_compiler::Labels;
use onn_console::{CacheOption, name_of};
use onn_proof::Prover;
use onn_server::cli::{self, CompileOptions, Report};
use pyo3::prelude::*;

use crate::job::{self, Job};
use crate::samples::{GivenTable, Layout};

#[pyclass(frozen)]
pub struct Model(pub Arc<onn_model::Model>);

#[pymethods]
impl Model {
    #[staticmethod]
    fn compile(
        onnx: PathBuf,
        calibration: PathBuf,
        truth: Option<GivenTable>,
        labels: Option<Vec<String>>,
        words: Vec<OsString>,
        show: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let mut options = crate::parse::<CompileOptions>(words)?.get();
        options.labels = labels.map(Labels::Names).or(options.labels);
        job::run(show, move |job| {
            let truth = truth.as_ref().map(GivenTable::read).transpose()?;
            let progress = |step: &str, done, total| job.report_or_stop(step, done, total);
            let compiled = cli::compile(&onnx, &calibration, truth.as_ref(), &options, &progress)?;
            Ok(Self(compiled.model.into()))
        })
    }

    #[staticmethod]
    fn load(path: PathBuf, show: &Bound<'_, PyAny>) -> PyResult<Self> {
        job::run(show, move |job| {
            job.report("reading the model", 0, 0);
            Ok(Self(cli::load(&path)?.into()))
        })
    }

    /// The names of the options that `compile` takes as words.
    #[staticmethod]
    fn options() -> Vec<String> {
        let command = <CompileOptions as clap::Args>::augment_args(clap::Command::new("onn"));
        let names = command.get_arguments().filter_map(clap::Arg::get_long);
        names.map(Into::into).collect()
    }

    fn save(&self, path: PathBuf, show: &Bound<'_, PyAny>) -> PyResult<()> {
        let model = self.0.clone();
        job::run(show, move |job| {
            job.report("writing the model", 0, 0);
            model.save(&path).with_context(|| name_of(&path))
        })
    }

    fn layout(&self) -> Layout {
        Layout::of(self.0.plan())
    }

    /// Its whole text, and then its [parts](Report::parts).
    fn report(&self, py: Python<'_>) -> (String, String, Vec<Vec<String>>, String) {
        py.detach(|| {
            let report = Report(&self.0);
            let (above, rows, below) = report.parts();
            let rows = rows.into_iter().map(Vec::from).collect();
            (report.to_string(), above, rows, below)
        })
    }

    fn fingerprint(&self, show: &Bound<'_, PyAny>) -> PyResult<String> {
        let commit = self.commit()?;
        job::run(show, move |job| {
            Ok(commit(job)?.commitment().fingerprint().to_string())
        })
    }
}

type Committed = Result<Prover<Arc<onn_model::Model>>, onn_proof::Error>;

impl Model {
    /// What commits to it within a job, with the programs' own cache.
    pub fn commit(&self) -> PyResult<impl FnOnce(&Job) -> Committed + Send + use<>> {
        let model = self.0.clone();
        let cache = crate::parse::<CacheOption>(Vec::new())?;
        Ok(move |job: &Job| {
            job.report_or_stop("committing to the model", 0, 0);
            Prover::with_cache(model, cache.folder().as_deref())
        })
    }
}

/// A form of answer, such as "top:3".
pub fn reveal(form: Option<&str>) -> PyResult<Option<onn_model::Reveal>> {
    let unknown = |error| crate::errors::named("InputError", format!("reveal: {error}"));
    form.map(str::parse).transpose().map_err(unknown)
}
