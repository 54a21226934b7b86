//! Ctrl-C and SIGTERM, put off until the batch that has been paid for is answered.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Shells report a program that a signal ended as this plus the signal's number.
const SIGNALLED: u8 = 128;

#[derive(Default)]
pub(super) struct Interrupt {
    signal: Arc<AtomicUsize>,
}

impl Interrupt {
    /// From now on the first signal is only noted. The second ends the program.
    pub(super) fn catch() -> io::Result<Self> {
        let interrupt = Self::default();
        let was_signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, was_signalled.clone())?;
            flag::register(signal, was_signalled.clone())?;
            flag::register_usize(signal, interrupt.signal.clone(), signal as usize)?;
        }
        Ok(interrupt)
    }

    /// The exit status to give, once a signal has come.
    pub(super) fn status(&self) -> Option<u8> {
        match self.signal.load(SeqCst) {
            0 => None,
            signal => Some(SIGNALLED + signal as u8),
        }
    }
}
