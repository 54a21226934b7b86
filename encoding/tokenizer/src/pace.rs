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

#[cfg(target_os = "linux")]
const LEAST_PRIORITY: i32 = 19;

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
        let (announce, announced) = mpsc::channel();
        let is_free = late.as_ref().is_none_or(JoinHandle::is_finished);
        // A slot keeps one core busy even when no work may start.
        let worker = thread::Builder::new().spawn(move || {
            _ = announce.send(Priority::of_this_thread());
            if is_free {
                _ = sender.send(work());
            }
            while open_slot.try_recv() == Err(TryRecvError::Empty) {
                std::hint::spin_loop();
            }
        });
        let priority = announced.recv();
        for _ in 0..TICKS {
            thread::sleep(SLOT / TICKS);
        }
        let result = result.try_recv().ok();
        if is_free && result.is_none() {
            if let Ok(priority) = priority {
                priority.lower();
            }
            *late = worker.ok();
        }
        drop(slot);
        result
    }
}

/// A late thread yields to the query. Only Linux gives each thread a priority.
struct Priority {
    #[cfg(target_os = "linux")]
    thread: rustix::thread::Pid,
}

impl Priority {
    fn of_this_thread() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            thread: rustix::thread::gettid(),
        }
    }

    fn lower(&self) {
        // This fails only if the thread has panicked.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(Some(self.thread), LEAST_PRIORITY);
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

    #[test]
    #[cfg(target_os = "linux")]
    fn late_work_yields_to_all_other() {
        let own_priority = || rustix::process::getpriority_process(None).unwrap();
        let before = own_priority();
        let (release, held) = mpsc::channel::<()>();
        let (report, reported) = mpsc::channel();
        Pacer::default().run(move || (held.recv(), report.send(own_priority())));
        drop(release);
        assert_eq!(reported.recv(), Ok(LEAST_PRIORITY));
        assert_eq!(own_priority(), before);
    }
}
