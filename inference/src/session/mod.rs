//! A session: one round trip that carries the offer and the base transfers, then any number of
//! requests. The first error ends it, so that no transfer or circuit can be used twice.

mod client;
mod server;

use serde::{Deserialize, Serialize};

pub use self::client::{ClientSession, LoadedHint, Replies};
pub use self::server::{Request, ServerSession};
use crate::Error;

/// The most garbled circuits that a session may hold ahead of their queries.
pub const CIRCUITS_AHEAD: usize = 4;

/// The message that starts a request.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Ask {
    Classify { images: u32 },
    FetchAhead,
}

/// The server's one byte in reply to [`Ask::FetchAhead`].
const DECLINED: u8 = 0;
const GRANTED: u8 = 1;

/// Runs `step` unless an earlier one failed.
fn guarded<T>(failed: &mut bool, step: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    if *failed {
        return Err(Error::Aborted);
    }
    // It stays set if the step returns an error, or panics.
    *failed = true;
    let result = step()?;
    *failed = false;
    Ok(result)
}
