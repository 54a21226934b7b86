//! A socket that counts its bytes, and the deadline that is measured by them.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::Shared;

/// A client slower than this uses up the server's patience, however steadily it sends.
const SLOWEST_BYTES_A_SECOND: f64 = 32_000.0;

/// What an iteration of silent OT can add to a request's usual size.
const BURST_BYTES: u64 = 1 << 20;

/// Bytes that have crossed one socket, in either direction.
pub(super) type Traffic = Arc<AtomicU64>;

pub(super) struct Socket {
    stream: TcpStream,
    traffic: Traffic,
    shared: Arc<Shared>,
    has_sent_all: bool,
}

/// Time that a client may still keep the server waiting. Traffic earns it back, up to the limit.
pub(crate) struct Patience {
    traffic: Traffic,
    counted: u64,
    limit: Duration,
    left: Duration,
}

impl Patience {
    pub(super) fn new(traffic: Traffic, limit: Duration) -> Self {
        Self {
            counted: traffic.load(Relaxed),
            traffic,
            limit,
            left: limit,
        }
    }

    pub(crate) fn renew(&mut self) {
        self.left = self.limit;
    }

    pub(crate) fn spend(&mut self, waited: Duration) {
        let total = self.traffic.load(Relaxed);
        let bytes = total - std::mem::replace(&mut self.counted, total);
        let earned = Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_A_SECOND);
        self.left = (self.left + earned).saturating_sub(waited).min(self.limit);
    }

    /// The longest that moving `bytes` may take. Any traffic earns patience, even frames that mean
    /// nothing, so without this a request could hold its memory for ever.
    pub(crate) fn at_most(&self, bytes: u64) -> Duration {
        self.limit + Duration::from_secs_f64((bytes + BURST_BYTES) as f64 / SLOWEST_BYTES_A_SECOND)
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.left.is_zero()
    }
}

impl Socket {
    pub(super) fn new(stream: TcpStream, traffic: Traffic, shared: Arc<Shared>) -> Self {
        Self {
            stream,
            traffic,
            shared,
            has_sent_all: false,
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let read = (room - buffer.remaining()) as u64;
        self.traffic.fetch_add(read, Relaxed);
        self.shared.metrics.received_bytes.inc_by(read);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, slices))?;
        self.traffic.fetch_add(written as u64, Relaxed);
        self.shared.metrics.sent_bytes.inc_by(written as u64);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    /// Waits for the client to close too. A closed socket resets at the next byte that arrives, which
    /// would discard the end of a paid answer that is still on its way.
    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.has_sent_all {
            ready!(Pin::new(&mut self.stream).poll_shutdown(context))?;
            self.has_sent_all = true;
        }
        let mut ignored = [0; 4096];
        loop {
            let mut buffer = ReadBuf::new(&mut ignored);
            ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer))?;
            if buffer.filled().is_empty() {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trickle_runs_out_of_patience_and_a_slow_link_does_not() {
        for (bytes_a_second, is_spent) in [(100, true), (16_000, true), (40_000, false)] {
            let traffic = Traffic::default();
            let mut patience = Patience::new(traffic.clone(), Duration::from_secs(30));
            // An early burst buys no time for later.
            traffic.fetch_add(1 << 30, Relaxed);
            for _ in 0..100 {
                traffic.fetch_add(bytes_a_second, Relaxed);
                patience.spend(Duration::from_secs(1));
            }
            assert_eq!(patience.is_spent(), is_spent);
        }
    }

    #[test]
    fn no_traffic_extends_the_time_for_a_request() {
        let patience = Patience::new(Traffic::default(), Duration::from_secs(30));
        patience.traffic.fetch_add(1 << 40, Relaxed);
        assert_eq!(patience.at_most(3_200_000).as_secs(), 30 + 100 + 32);
    }
}
