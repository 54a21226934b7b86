//! Running a server's tokenizer in the same time, and with the same load, on every text.
//!
//! It could be slow only on texts with a certain word. The server would see that in when the next
//! query comes, or in how much of the processor is left for the last.

use std::sync::Mutex;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The time that each text takes. Real tokenizers need about a hundredth of it.
pub const SLOT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Pacer {
    /// The thread of work that outlasted its slot. It cannot be stopped, so none starts beside it.
    late: Mutex<Option<JoinHandle<()>>>,
}

impl Pacer {
    /// Returns after one slot, with the result of `work` if that has ended. Callers take turns.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let mut late = self.late.lock().expect("no holder panics");
        let end = Instant::now() + SLOT;
        let (sender, result) = mpsc::channel();
        let earlier = late.take();
        let is_free = earlier.as_ref().is_none_or(JoinHandle::is_finished);
        let work = move || {
            _ = sender.send(work());
            keep_busy_until(end);
        };
        let worker = is_free.then(|| thread::Builder::new().spawn(work).ok());
        thread::sleep(end.saturating_duration_since(Instant::now()));
        let result = result.try_recv().ok();
        *late = worker.unwrap_or(earlier).filter(|_| result.is_none());
        result
    }
}

fn keep_busy_until(end: Instant) {
    while Instant::now() < end {
        std::hint::spin_loop();
    }
}

#[cfg(test)]
mod tests {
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
