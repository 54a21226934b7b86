//! Trying again after a failure of the transport. Nothing here ever sees an answer.

use std::thread;
use std::time::Duration;

use crate::{Client, Error, Event};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The attempts of one call.
pub(crate) struct Retries<'a> {
    client: &'a Client,
    server_was_there: bool,
}

impl<'a> Retries<'a> {
    /// For a server that has not been reached yet. If nothing listens, the address is likely wrong.
    pub(crate) fn at_first_contact(client: &'a Client) -> Self {
        Self {
            client,
            server_was_there: false,
        }
    }

    pub(crate) fn in_session(client: &'a Client) -> Self {
        Self {
            client,
            server_was_there: true,
        }
    }

    pub(crate) fn run<T>(self, mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let mut failures = 0;
        let mut has_stalled = false;
        loop {
            let error = match attempt() {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let may_succeed = match error {
                Error::Unreachable { .. } => self.server_was_there,
                // Each stall costs a whole timeout.
                Error::Stalled(_) => !std::mem::replace(&mut has_stalled, true),
                _ => error.is_transient(),
            };
            if !may_succeed || failures == self.client.retries {
                return Err(error);
            }
            (self.client.observer)(Event::Reconnecting(&error));
            thread::sleep(back_off(failures, FIRST_PAUSE, LONGEST_PAUSE));
            failures += 1;
        }
    }
}

/// A pause that doubles with each earlier failure, up to `longest`. It is shortened at random by up
/// to a quarter, so that the clients of a lost server do not all return at once.
pub(crate) fn back_off(failures: u32, first: Duration, longest: Duration) -> Duration {
    let pause = first.saturating_mul(2u32.saturating_pow(failures));
    pause.min(longest).mul_f64(rand::random_range(0.75..=1.0))
}
