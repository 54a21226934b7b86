//! Making, keeping and checking a proof.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use onn_client::cli::{Expectations, read_proof, verify};
use onn_console::evidence::{Evidence, reading};
use onn_console::{ProofFile, name_of};
use onn_proof::Question;
use onn_server::cli::tokenizer_of;
use pyo3::prelude::*;

use crate::model::{self, Model};
use crate::samples::{GivenSource, GivenTruth, Layout, Reading, sources};
use crate::{errors, job};

#[pyclass(frozen)]
pub struct Proof(Arc<onn_proof::Proof>);

#[pymethods]
impl Proof {
    /// Of answers in the form `reveal`, or without one of accuracy.
    #[staticmethod]
    fn make(
        model: &Model,
        given: Vec<GivenSource>,
        options: Reading,
        truth: GivenTruth,
        reveal: Option<&str>,
        show: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let question = model::reveal(reveal)?.map_or(Question::Accuracy, Question::Answers);
        let commit = model.commit()?;
        let model = model.0.clone();
        let options = options.options(0)?;
        job::run(show, move |job| {
            job.report("reading the samples", 0, 0);
            let plan = model.plan();
            let truth = truth.read()?;
            let options = reading(plan, tokenizer_of(&model)?, options);
            let samples = Evidence::read(plan, question, sources(given), options, &truth)?.samples;
            let prover = commit(job)?;
            let progress = |done| job.report_or_stop("proving", done as u64, samples.len() as u64);
            progress(0);
            let proof = prover.prove_with_progress(question, &samples, &progress)?;
            Ok(Self(proof.into()))
        })
    }

    #[staticmethod]
    fn load(path: PathBuf, show: &Bound<'_, PyAny>) -> PyResult<Self> {
        job::run(show, move |job| {
            job.report("reading the proof", 0, 0);
            let proof = read_proof(&path).with_context(|| name_of(&path))?;
            Ok(Self(proof.into()))
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        let proof = py.detach(|| onn_proof::Proof::from_bytes(bytes));
        Ok(Self(proof.map_err(errors::of)?.into()))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let saved = py.detach(|| ProofFile::create(&path)?.save(&self.0));
        saved.map(drop).map_err(errors::of)
    }

    fn layout(&self) -> Layout {
        Layout::of(self.0.commitment().plan())
    }

    #[getter]
    fn fingerprint(&self) -> String {
        self.0.commitment().fingerprint().to_string()
    }

    #[getter]
    fn is_of_accuracy(&self) -> bool {
        self.0.question() == Question::Accuracy
    }

    /// A line of JSON for each answer or class, and what the proof does not show.
    fn verify(
        &self,
        given: Vec<GivenSource>,
        options: Reading,
        truth: GivenTruth,
        expect: Option<&str>,
        noise: Option<f64>,
        show: &Bound<'_, PyAny>,
    ) -> PyResult<(Vec<String>, Vec<String>)> {
        let unfit = |error| errors::named("InputError", format!("expect: {error}"));
        let fingerprint = expect.map(str::parse).transpose().map_err(unfit)?;
        let proof = self.0.clone();
        let reading = options.options(0)?;
        job::run(show, move |job| {
            job.report("verifying", 0, 0);
            let expected = Expectations {
                fingerprint,
                noise,
                sources: sources(given),
                reading,
                truth: truth.read()?,
            };
            let verified = verify(&proof, expected, true)?;
            Ok((verified.lines, verified.caveats))
        })
    }
}
