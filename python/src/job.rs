//! Work on another thread, while Python's own waits without the GIL, shows progress and heeds Ctrl-C.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use onn_client::CancellationToken;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::errors;

/// How often signals are checked and progress is shown.
const TICK: Duration = Duration::from_millis(50);
/// How long work that is cancelled gets to hand in what it has.
const GRACE: Duration = Duration::from_millis(500);
/// That of a program's main thread.
const STACK_BYTES: usize = 8 << 20;

/// Its threads outlive a job, since starting one would show in the time of a small query.
static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread()
        .thread_stack_size(STACK_BYTES)
        .build();
    runtime.expect("it needs nothing of the system")
});

/// The process that has started threads.
static OWNER: OnceLock<u32> = OnceLock::new();

/// What a job and its caller share. Clones are of the same job.
#[derive(Clone, Default)]
pub struct Job {
    /// The step, how much of it is done, and its size, which is 0 if it is not known.
    progress: Arc<Mutex<(String, u64, u64)>>,
    pub cancellation: CancellationToken,
}

/// An exception from a signal's handler or the progress callback, and the result if that came soon after.
pub struct Interrupted<T>(pub PyErr, pub Option<T>);

impl Job {
    /// One that stops with `cancellation`.
    pub fn new(cancellation: CancellationToken) -> Self {
        Self {
            cancellation,
            ..Self::default()
        }
    }

    pub fn report(&self, step: &str, done: u64, total: u64) {
        *self.progress.lock().expect("no holder panics") = (step.into(), done, total);
    }

    /// For work that has no way to fail from a callback: if it is cancelled, its stack unwinds.
    pub fn report_or_stop(&self, step: &str, done: u64, total: u64) {
        if self.cancellation.is_cancelled() {
            resume_unwind(Box::new("cancelled"));
        }
        self.report(step, done, total);
    }

    /// Runs `work`, and calls `show` with its progress meanwhile.
    pub fn run<T: Send + 'static>(
        self,
        show: &Bound<'_, PyAny>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, Interrupted<T>> {
        refuse_fork().map_err(|error| Interrupted(error, None))?;
        let (sender, mut result) = mpsc::sync_channel(1);
        let job = self.clone();
        THREADS.spawn_blocking(move || {
            // No one waits for a job that was interrupted.
            _ = sender.send(work(&job));
        });
        let py = show.py();
        loop {
            match wait(py, &mut result, TICK) {
                Ok(value) => return Ok(value),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let message = "onn has a fault, which it has described on standard error";
                    return Err(Interrupted(errors::named("Error", message), None));
                }
            }
            let progress = self.progress.lock().expect("no holder panics").clone();
            if let Err(error) = py.check_signals().and_then(|()| show.call1(progress)) {
                self.cancellation.cancel();
                return Err(Interrupted(error, wait(py, &mut result, GRACE).ok()));
            }
        }
    }
}

/// Runs `work` whose result is of no use once it has been interrupted.
pub fn run<T: Send + 'static>(
    show: &Bound<'_, PyAny>,
    work: impl FnOnce(&Job) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    Job::default().run(show, work)?.map_err(errors::of)
}

/// Fails in the fork of a process that had started threads.
pub fn refuse_fork() -> PyResult<()> {
    if *OWNER.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    let message = "onn was used before this process was forked, and its threads are gone; use the start method \"spawn\", or threads";
    Err(errors::named("Error", message))
}

fn wait<T: Send>(
    py: Python<'_>,
    result: &mut Receiver<T>,
    time: Duration,
) -> Result<T, RecvTimeoutError> {
    py.detach(move || result.recv_timeout(time))
}

impl<T> From<Interrupted<T>> for PyErr {
    fn from(interrupted: Interrupted<T>) -> Self {
        interrupted.0
    }
}
