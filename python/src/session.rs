//! The lab's side: a session that opens when it is first needed.

use std::ffi::OsString;

use onn_client::cli::{KeptSession, ServerOptions, model_to_json};
use onn_client::{CancellationToken, Client, Error, Event};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::job::{self, Interrupted, Job};
use crate::samples::{GivenSource, Layout, Reading, sources};
use crate::{errors, lines};

/// `onn.Client` lets one thread use it at a time.
#[pyclass]
pub struct Session {
    client: Client,
    model: Option<String>,
    /// A job has it while it runs, and keeps it if it is cancelled.
    open: std::sync::Mutex<Option<Open>>,
}

struct Open {
    session: KeptSession,
    cancellation: CancellationToken,
}

#[pymethods]
impl Session {
    #[new]
    fn new(words: Vec<OsString>) -> PyResult<Self> {
        let options: ServerOptions = crate::parse(words)?;
        Ok(Self {
            client: options.client().map_err(errors::of)?,
            model: options.model,
            open: None.into(),
        })
    }

    #[getter]
    fn address(&self) -> &str {
        self.client.address()
    }

    #[getter]
    fn is_open(&mut self) -> bool {
        self.slot().is_some()
    }

    /// As JSON.
    fn models(&self, show: &Bound<'_, PyAny>) -> PyResult<String> {
        let client = self.client.clone();
        job::run(show, move |job| {
            job.report("asking the server", 0, 0);
            let models = client
                .with_cancellation(job.cancellation.clone())
                .models()?;
            Ok(serde_json::Value::from_iter(models.iter().map(model_to_json)).to_string())
        })
    }

    fn open(&mut self, show: &Bound<'_, PyAny>) -> PyResult<Layout> {
        let client = self.client.clone();
        let model = self.model.clone();
        let open = job::run(show, move |job| {
            job.report("connecting", 0, 0);
            let observer = job.clone();
            let cancellation = job.cancellation.clone();
            let client = client.with_observer(move |event| observe(event, &observer));
            let client = client.with_cancellation(cancellation.clone());
            Ok(Open {
                session: KeptSession::open(client, model.as_deref())?,
                cancellation,
            })
        })?;
        Ok(Layout::of(self.slot().insert(open).session.model().plan()))
    }

    /// The answers as JSON, and the exception if the run ended early.
    fn ask(
        &mut self,
        given: Vec<GivenSource>,
        reading: Reading,
        new_tokens: usize,
        show: &Bound<'_, PyAny>,
    ) -> PyResult<(String, Option<Py<PyBaseException>>)> {
        job::refuse_fork()?;
        let sources = sources(given);
        let options = reading.options(new_tokens)?;
        let mut open = self
            .slot()
            .take()
            .ok_or_else(|| errors::named("Error", "it is closed"))?;
        let outcome = Job::new(open.cancellation.clone()).run(show, move |job| {
            let progress = |done, total| job.report("asking", done as u64, total as u64);
            match open.session.ask(sources, &options, &progress) {
                Ok(mut asked) => (open, asked.error.take(), lines::to_json(asked.lines())),
                Err(error) => (open, Some(error), lines::to_json([])),
            }
        });
        let (json, error) = match outcome {
            Ok((open, error, json)) => {
                if !matches!(error, Some(Error::ModelChanged)) {
                    *self.slot() = Some(open);
                }
                (json, error.map(errors::of))
            }
            Err(Interrupted(error, late)) => {
                let json = late.map_or_else(|| lines::to_json([]), |(_, _, json)| json);
                (json, Some(error))
            }
        };
        Ok((json, error.map(|error| error.into_value(show.py()))))
    }

    fn close(&mut self) {
        // Closing waits for a thread that a forked process does not have.
        if let Some(open) = self.slot().take()
            && job::refuse_fork().is_err()
        {
            std::mem::forget(open);
        }
    }
}

impl Session {
    /// The mutex only makes the class `Sync`, as Python's objects must be.
    fn slot(&mut self) -> &mut Option<Open> {
        self.open.get_mut().expect("it is never locked")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}

fn observe(event: Event<'_>, job: &Job) {
    match event {
        Event::HintProgress { received, size } => job.report("fetching the hint", received, size),
        Event::HintNotCached(error) | Event::TokenizerNotCached(error) => {
            onn_console::note(format_args!("warning: a download was not cached: {error}"));
        }
        _ => {}
    }
}
