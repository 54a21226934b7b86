//! Running a server's tokenizer in the same time, and with the same load, on every text.
//!
//! It could be slow only on texts with a certain word. The server would see that in when the next
//! query comes, or in how much of the processor is left for the last.

use std::sync::Mutex;
use std::sync::mpsc::{self, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// The time that each text takes. Real tokenizers need a few milliseconds at most.
pub const SLOT: Duration = Duration::from_millis(100);

/// A slot passes in so many sleeps. So a machine that stalls makes it longer, and the work is not cheated of it.
const TICKS: u32 = 20;

#[derive(Default)]
pub(super) struct Pacer {
    /// The thread of work that outlasted its slot. It cannot be stopped, so none starts beside it.
    late: Mutex<Option<JoinHandle<()>>>,
}

impl Pacer {
    /// Returns after one slot, with the result of `work` if that has ended. Callers take turns.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let mut late = self.late.lock().expect("no holder panics");
        let (slot, open_slot) = mpsc::channel::<()>();
        let (sender, result) = mpsc::channel();
        let earlier = late.take();
        let is_free = earlier.as_ref().is_none_or(JoinHandle::is_finished);
        let work = move || {
            _ = sender.send(work());
            while open_slot.try_recv() == Err(TryRecvError::Empty) {
                std::hint::spin_loop();
            }
        };
        let worker = is_free.then(|| thread::Builder::new().spawn(work).ok());
        (0..TICKS).for_each(|_| thread::sleep(SLOT / TICKS));
        drop(slot);
        let result = result.try_recv().ok();
        *late = worker.unwrap_or(earlier).filter(|_| result.is_none());
        result
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn work_that_never_ends_takes_one_slot_and_no_more_starts_beside_it() {
        let pacer = Pacer::default();
        let (release, held) = mpsc::channel::<()>();
        let started = Instant::now();
        assert_eq!(pacer.run(move || held.recv()), None);
        assert_eq!(pacer.run(|| 1), None);
        assert!(started.elapsed() >= 2 * SLOT);
        drop(release);
        assert_eq!((0..50).find_map(|_| pacer.run(|| 2)), Some(2));
    }
}
