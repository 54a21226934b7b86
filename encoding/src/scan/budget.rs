//! The memory that all decodes of a process share.
//!
//! It cannot deadlock. A decode gives back what it holds before it waits for more; and it runs
//! nothing on rayon, so its thread never takes up a second decode in the middle of the first.

use std::sync::{Condvar, Mutex, PoisonError};

use super::{Error, MAX_PIXELS};

const BYTES: u64 = 1 << 30;
/// The picture, and its copy when it is converted or turned.
const DISPLAY_BYTES_PER_PIXEL: u64 = 7;
/// Bicubic scaling has four weights of four bytes for each position along an axis.
const KERNEL_BYTES_PER_POSITION: u64 = 16;

static SHARED: Budget = Budget::new(BYTES);

/// One decode's part of the budget, given back when it is dropped.
pub(super) struct Claim {
    budget: &'static Budget,
    held: u64,
}

struct Budget {
    total: u64,
    /// Held by the decode that is next, so that small ones cannot starve a large one.
    queue: Mutex<()>,
    free: Mutex<u64>,
    released: Condvar,
}

impl Default for Claim {
    fn default() -> Self {
        SHARED.claim()
    }
}

impl Claim {
    /// Checks an image's size, and waits until there is memory to show it and for a reader that
    /// needs `reader_bytes`. One that needs more than the whole budget runs alone.
    /// This replaces the reservation for an earlier frame, whose memory must have been freed.
    pub fn reserve(&mut self, width: u32, height: u32, reader_bytes: u64) -> Result<(), Error> {
        let pixels = check_size(width, height)?;
        let positions = u64::from(width) + u64::from(height);
        let later_bytes = pixels * DISPLAY_BYTES_PER_PIXEL + positions * KERNEL_BYTES_PER_POSITION;
        self.take(reader_bytes.saturating_add(later_bytes));
        Ok(())
    }

    /// For a file that must be unpacked before its size is known. [`Self::reserve`] then only checks.
    pub fn reserve_all(&mut self) {
        self.take(u64::MAX);
    }

    fn take(&mut self, bytes: u64) {
        let budget = self.budget;
        let bytes = bytes.min(budget.total);
        if bytes <= self.held {
            return;
        }
        self.release();
        let _turn = budget.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let free = budget.free.lock().unwrap_or_else(PoisonError::into_inner);
        let mut free = budget
            .released
            .wait_while(free, |free| *free < bytes)
            .unwrap_or_else(PoisonError::into_inner);
        *free -= bytes;
        self.held = bytes;
    }

    fn release(&mut self) {
        let budget = self.budget;
        let held = std::mem::take(&mut self.held);
        *budget.free.lock().unwrap_or_else(PoisonError::into_inner) += held;
        budget.released.notify_all();
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.release();
    }
}

impl Budget {
    const fn new(total: u64) -> Self {
        Self {
            total,
            queue: Mutex::new(()),
            free: Mutex::new(total),
            released: Condvar::new(),
        }
    }

    fn claim(&'static self) -> Claim {
        Claim {
            budget: self,
            held: 0,
        }
    }
}

/// The number of pixels, if it is within the limit.
pub(super) fn check_size(width: u32, height: u32) -> Result<u64, Error> {
    match u64::from(width) * u64::from(height) {
        0 => Err(Error::damaged("it has no pixels")),
        pixels @ 1..=MAX_PIXELS => Ok(pixels),
        _ => Err(Error::ImageTooLarge(width, height)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use rayon::prelude::*;

    use super::*;

    #[test]
    fn parallel_decodes_stay_within_the_budget_and_all_finish() {
        static SMALL: Budget = Budget::new(1000);
        let in_use = AtomicU64::new(0);
        let decode = |wanted: u64| {
            let mut claim = SMALL.claim();
            claim.take(wanted / 2);
            claim.take(wanted);
            assert_eq!(claim.held, wanted.min(1000));
            assert!(in_use.fetch_add(claim.held, SeqCst) + claim.held <= 1000);
            std::thread::yield_now();
            in_use.fetch_sub(claim.held, SeqCst);
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build();
        pool.unwrap().install(|| {
            (1..300)
                .into_par_iter()
                .for_each(|index| decode(index * 37 % 1499))
        });
        assert_eq!(*SMALL.free.lock().unwrap(), 1000);
    }

    #[test]
    fn an_image_of_the_largest_size_is_decoded_alone() {
        static FULL_SIZE: Budget = Budget::new(BYTES);
        let mut claim = FULL_SIZE.claim();
        claim.reserve(1 << 14, 1 << 13, MAX_PIXELS).unwrap();
        assert_eq!(*FULL_SIZE.free.lock().unwrap(), 0);
    }
}
