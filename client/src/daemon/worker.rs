//! The threads that each keep one session warm.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use onn_console::note;

use super::models;
use super::pool::{Choice, Job, Pool, Task};
use crate::results::Cost;
use crate::retry::back_off;
use crate::session::queries_each;
use crate::{Error, Protocol, Session};

/// How often an idle session checks that the server still holds it.
const LOOK_AROUND: Duration = Duration::from_millis(500);

/// The pauses between attempts that nobody is waiting for.
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(15);

/// A server counts each request to prepare a query, even one that it declines, against a slow allowance.
const REST_AFTER_DECLINE: Duration = Duration::from_secs(120);

/// Opens the first session, and starts the workers. A server that is only absent is waited for.
pub(super) fn start(pool: &Arc<Pool>) -> Result<()> {
    let mut workers: Vec<_> = (0..pool.ahead.max(1))
        .map(|index| Worker {
            pool: pool.clone(),
            index,
            session: None,
            circuit_bytes: 0,
            failures: 0,
            rest_until: Instant::now(),
            declined_until: Instant::now(),
        })
        .collect();
    match workers[0].connect(&Choice::Default) {
        Ok(()) => {}
        Err(error) if error.is_transient() => workers[0].fail(&Arc::new(error)),
        Err(error) => return Err(error.into()),
    }
    for worker in workers {
        let thread = thread::Builder::new().name("onn-session".into());
        thread.spawn(move || worker.run())?;
    }
    Ok(())
}

struct Worker {
    pool: Arc<Pool>,
    index: usize,
    session: Option<Session>,
    /// The size of the circuit that was fetched last.
    circuit_bytes: u64,
    failures: u32,
    rest_until: Instant,
    /// It prepares no query before this, however many it answers.
    declined_until: Instant,
}

impl Worker {
    fn run(mut self) {
        loop {
            if self
                .session
                .take_if(|session| !session.is_connected())
                .is_some()
            {
                self.rest();
            }
            let session = self.session.as_ref();
            let rest_until = session.map_or(self.rest_until, |_| {
                self.rest_until.max(self.declined_until)
            });
            let task = (self.pool).next_task(self.index, session, rest_until, LOOK_AROUND);
            let outcome = match task {
                Task::Connect(choice) => self
                    .connect(&choice)
                    .map_err(Arc::new)
                    .inspect_err(|error| self.pool.could_not_open(&choice, error)),
                Task::Disconnect => {
                    self.session = None;
                    Ok(())
                }
                Task::Fetch => self.fetch().map_err(Arc::new),
                Task::Ask(jobs) => self.ask(jobs),
                Task::LookAround => Ok(()),
                Task::Stop => return,
            };
            if let Err(error) = outcome {
                self.fail(&error);
            }
        }
    }

    fn connect(&mut self, choice: &Choice) -> Result<(), Error> {
        self.session = None;
        let name = match choice {
            Choice::Default => self.pool.model_name.as_deref().unwrap_or_default(),
            Choice::Named(name) => name,
        };
        let client = self.pool.client.clone();
        let earlier = self.pool.status();
        let Some(session) = Session::open_beside(client, name, earlier.sessions)? else {
            self.pool.make_room();
            self.rest();
            return Ok(());
        };
        // No sample is taken until the pool knows a model, so none passes the controls by.
        if let Some(controls) = &self.pool.controls {
            controls.read(session.model(), &self.pool.reading);
        }
        self.pool.opened(&session, earlier.queries_left);
        models::meet(&self.pool, choice, session.model());
        self.session = Some(session);
        // If it is fetching that fails, the session should still serve queries for a while.
        if self.failures > 1 {
            self.rest_until = Instant::now() + back_off(self.failures, FIRST_REST, LONGEST_REST);
        }
        Ok(())
    }

    fn fetch(&mut self) -> Result<(), Error> {
        let session = self.session.as_mut().expect("only a session is told to");
        let before = session.usage();
        let is_fetched = session.fetch_ahead()?;
        self.circuit_bytes = (session.usage() - before).bytes_received;
        self.succeed(0);
        if !is_fetched {
            self.declined_until = Instant::now() + REST_AFTER_DECLINE;
        }
        Ok(())
    }

    fn ask(&mut self, jobs: Vec<Job>) -> Result<(), Arc<Error>> {
        let session = self.session.as_mut().expect("only a session is told to");
        let suits = |job: &Job| job.model.fingerprint() == session.model().fingerprint();
        let (jobs, outdated): (Vec<_>, Vec<_>) = jobs.into_iter().partition(suits);
        for job in outdated {
            job.fail(&Arc::new(Error::ModelChanged));
        }
        let Some(fitting) = jobs.first().map(|job| job.fitting) else {
            return Ok(());
        };
        let samples: Vec<_> = jobs.iter().map(|job| &job.values[..]).collect();
        let started = Instant::now();
        let before = session.usage();
        let had_circuit =
            session.model().protocol() == Protocol::Circuit && session.circuits_ahead() > 0;
        let replies = match session.ask_values(&samples, fitting) {
            Ok(replies) => replies,
            Err(error) => {
                let error = Arc::new(error);
                jobs.into_iter().for_each(|job| job.fail(&error));
                return Err(error);
            }
        };
        let cost = Cost {
            time: started.elapsed(),
            usage: session.usage() - before,
        };
        let count = jobs.len();
        self.succeed(count * queries_each(fitting));
        // A reconnection loses the circuit, and takes more round trips.
        let used_circuit = had_circuit && cost.usage.round_trips == 1;
        for (index, (job, reply)) in jobs.into_iter().zip(replies).enumerate() {
            let mut share = cost.share(index, count, Cost::default());
            share.bytes_ahead = used_circuit.then_some(self.circuit_bytes);
            (job.finish)(Ok((reply, share)));
        }
        Ok(())
    }

    fn succeed(&mut self, queries: usize) {
        (self.failures, self.rest_until) = (0, Instant::now());
        self.pool.served(queries);
    }

    fn fail(&mut self, error: &Arc<Error>) {
        self.session = None;
        self.rest();
        if self.pool.failed(error) {
            let error = error.clone();
            aside(move || note(format_args!("warning: {error}")));
        }
    }

    fn rest(&mut self) {
        self.rest_until = Instant::now() + back_off(self.failures, FIRST_REST, LONGEST_REST);
        self.failures = self.failures.saturating_add(1);
    }
}

/// Prints on another thread, since a terminal that is busy with answers would hold a session up.
pub(super) fn aside(print: impl FnOnce() + Send + 'static) {
    _ = thread::Builder::new().spawn(print);
}
