//! A sample on its way through the pool, for those who take the results in order.

use std::sync::{Arc, OnceLock};

use tokio::sync::oneshot;

use super::pool::{Finished, Job};
use crate::results::{Asking, Step};
use crate::sample::Origin;
use crate::{Error, Fitting, ServedModel};

pub(super) enum Pending {
    /// It needs no query.
    Settled(Step),
    Asked(Asking, oneshot::Receiver<Finished>),
}

/// A sample whose query failed, or was dropped with no error because the daemon is stopping.
pub(super) struct Unanswered(pub(super) Origin, pub(super) Option<Arc<Error>>);

/// The first failure among some jobs, after which it is no use to send the rest of their table.
pub(super) type FirstError = Arc<OnceLock<Arc<Error>>>;

impl Pending {
    /// The job to submit, and what waits for it. `then` is told of any error, on a session's thread.
    pub(super) fn ask(
        asking: Asking,
        values: Vec<u16>,
        model: &Arc<ServedModel>,
        fitting: Fitting,
        then: impl FnOnce(Option<&Arc<Error>>) + Send + 'static,
    ) -> (Job, Self) {
        let (done, finished) = oneshot::channel();
        let job = Job {
            model: model.clone(),
            values,
            likeness: asking.likeness.clone(),
            fitting,
            finish: Box::new(|result| {
                then(result.as_ref().err());
                _ = done.send(result);
            }),
        };
        (job, Self::Asked(asking, finished))
    }

    /// Whether [`Pending::wait`] has its result at hand.
    pub(super) fn is_ready(&self) -> bool {
        match self {
            Self::Settled(_) => true,
            Self::Asked(_, finished) => !finished.is_empty(),
        }
    }

    /// Blocks the thread.
    pub(super) fn wait(self) -> Result<Step, Box<Unanswered>> {
        match self {
            Self::Settled(step) => Ok(step),
            Self::Asked(asking, finished) => match finished.blocking_recv() {
                Ok(Ok((reply, share))) => Ok(Step::Asked(asking, reply, share)),
                Ok(Err(error)) => Err(Box::new(Unanswered(asking.origin, Some(error)))),
                Err(_) => Err(Box::new(Unanswered(asking.origin, None))),
            },
        }
    }
}
