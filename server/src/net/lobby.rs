//! Connections that have shown no credentials. They are few, and they do not stay.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::lock;

const PLACES: usize = 256;
const LONGEST_STAY: Duration = Duration::from_secs(10);

/// A newcomer displaces the oldest, so silent connections cannot keep a client out.
#[derive(Default)]
pub(super) struct Lobby(Mutex<VecDeque<oneshot::Sender<()>>>);

impl Lobby {
    /// Takes a place. The future ends when the place is lost, and dropping it gives the place up.
    pub(super) fn enter(&self) -> impl Future<Output = ()> + use<> {
        let (place, displaced) = oneshot::channel();
        let mut places = lock(&self.0);
        places.retain(|place| !place.is_closed());
        if places.len() == PLACES {
            places.pop_front();
        }
        places.push_back(place);
        async { _ = tokio::time::timeout(LONGEST_STAY, displaced).await }
    }
}
