//! Lines that wait to be printed.
//!
//! Asking may not wait for a slow reader of the output: how much there is to print depends on the
//! answers, and the server can time the asking. So past a limit, lines wait in a nameless file,
//! under a key that is only in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use crate::results::Secret;

const MEMORY_BYTES: usize = 4 << 20;

pub(super) struct Spool {
    bytes_in_memory: AtomicUsize,
    file: Mutex<Option<File>>,
    secret: Secret,
}

/// What gets some bytes back from their [`Spool`].
pub(super) enum Ticket {
    Memory(Vec<u8>),
    Disk { start: u64, length: usize },
}

impl Spool {
    pub(super) fn new() -> Self {
        Self {
            bytes_in_memory: AtomicUsize::new(0),
            file: Mutex::default(),
            secret: Secret::random(),
        }
    }

    /// Answers are paid for, so they stay in memory if the disk fails.
    pub(super) fn put(&self, bytes: Vec<u8>) -> Ticket {
        if self.bytes_in_memory.load(Relaxed) >= MEMORY_BYTES
            && let Ok(ticket) = self.write(&self.secret.seal(&bytes))
        {
            return ticket;
        }
        self.bytes_in_memory.fetch_add(bytes.len(), Relaxed);
        Ticket::Memory(bytes)
    }

    pub(super) fn take(&self, ticket: Ticket) -> io::Result<Vec<u8>> {
        match ticket {
            Ticket::Memory(bytes) => {
                self.bytes_in_memory.fetch_sub(bytes.len(), Relaxed);
                Ok(bytes)
            }
            Ticket::Disk { start, length } => {
                let mut sealed = vec![0; length];
                let mut file = self.file();
                let file = file.as_mut().expect("the ticket names a place in it");
                file.seek(SeekFrom::Start(start))?;
                file.read_exact(&mut sealed)?;
                Ok(self.secret.unseal(&sealed).expect("it was sealed here"))
            }
        }
    }

    fn write(&self, sealed: &[u8]) -> io::Result<Ticket> {
        let mut file = self.file();
        let file = match &mut *file {
            Some(file) => file,
            absent => absent.insert(tempfile::tempfile()?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(sealed)?;
        let length = sealed.len();
        Ok(Ticket::Disk { start, length })
    }

    fn file(&self) -> MutexGuard<'_, Option<File>> {
        self.file.lock().expect("no holder panics")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_memory_has_no_room_for_comes_back_from_the_disk() {
        let spool = Spool::new();
        let part = |index: u8| vec![index; MEMORY_BYTES / 2];
        let tickets = Vec::from_iter((0..5).map(|index| spool.put(part(index))));
        assert_eq!(spool.bytes_in_memory.load(Relaxed), MEMORY_BYTES);
        for (ticket, index) in tickets.into_iter().zip(0..) {
            assert!(spool.take(ticket).unwrap() == part(index));
        }
        assert!(matches!(spool.put(part(5)), Ticket::Memory(_)));
    }
}
