//! Each sample's share of what its session cost.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::results::{Cost, Share};
use crate::{Error, Fitting, Reply, ServedModel, Session};

/// A session that shares its whole cost out among its samples.
pub(super) struct BilledSession {
    pub(super) session: Session,
    pub(super) total: Cost,
    unbilled_time: Duration,
}

impl BilledSession {
    pub(super) fn new(session: Session, opening_time: Duration) -> Self {
        Self {
            session,
            total: Cost::default(),
            unbilled_time: opening_time,
        }
    }

    pub(super) fn model(&self) -> &Arc<ServedModel> {
        self.session.model()
    }

    pub(super) fn default_batch(&self) -> usize {
        self.session.default_batch()
    }

    pub(super) fn queries_left(&self) -> Option<u64> {
        self.session.queries_left()
    }

    pub(super) fn query(
        &mut self,
        samples: &[&[u16]],
        fitting: Fitting,
    ) -> Result<Vec<(Reply, Share)>, Error> {
        if samples.is_empty() {
            return Ok(Vec::new());
        }
        let session = &mut self.session;
        let started = Instant::now();
        let before = session.usage();
        let replies = session.ask_values(samples, fitting)?;
        let after = session.usage();
        let batch = Cost {
            time: started.elapsed(),
            usage: after - before,
        };
        // The set-up, or whatever crossed the socket between batches, falls to the first sample.
        let mut earlier = Cost {
            time: mem::take(&mut self.unbilled_time),
            usage: before - self.total.usage,
        };
        self.total = Cost {
            time: self.total.time + earlier.time + batch.time,
            usage: after,
        };
        let shares = (0..).map(|index| batch.share(index, samples.len(), mem::take(&mut earlier)));
        Ok(replies.into_iter().zip(shares).collect())
    }
}
