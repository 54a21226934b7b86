//! A limit on the time for a whole exchange. A socket's own timeout starts anew with every byte.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Closes a socket, unless it is dropped in time.
pub(super) struct Deadline {
    _cancel: mpsc::Sender<()>,
}

impl Deadline {
    pub(super) fn after(time: Duration, socket: &TcpStream) -> io::Result<Self> {
        let socket = socket.try_clone()?;
        let (cancel, cancelled) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            if cancelled.recv_timeout(time) == Err(RecvTimeoutError::Timeout) {
                _ = socket.shutdown(Shutdown::Both);
            }
        })?;
        Ok(Self { _cancel: cancel })
    }
}
