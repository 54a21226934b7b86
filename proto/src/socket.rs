//! A socket that counts its bytes, TLS and all framing included.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Where a [`CountedSocket`] reports its bytes.
pub trait Counter: Unpin {
    /// So many bytes were read.
    fn received(&self, bytes: u64);
    /// So many bytes were written.
    fn sent(&self, bytes: u64);
}

/// A TCP stream with a [`Counter`].
pub struct CountedSocket<C> {
    stream: TcpStream,
    counter: C,
    lingers: bool,
    has_sent_all: bool,
}

impl<C> CountedSocket<C> {
    /// Counts what crosses `stream` from now on.
    pub fn new(stream: TcpStream, counter: C) -> Self {
        Self {
            stream,
            counter,
            lingers: false,
            has_sent_all: false,
        }
    }

    /// Makes a shutdown wait for the peer to close too. A closed socket resets at the next byte that
    /// arrives, which would discard the end of a paid answer that is still on its way.
    pub fn lingering(self) -> Self {
        Self {
            lingers: true,
            ..self
        }
    }
}

impl<C: Counter> AsyncRead for CountedSocket<C> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.counter.received((room - buffer.remaining()) as u64);
        Poll::Ready(Ok(()))
    }
}

impl<C: Counter> AsyncWrite for CountedSocket<C> {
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
        self.counter.sent(written as u64);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.has_sent_all {
            ready!(Pin::new(&mut self.stream).poll_shutdown(context))?;
            self.has_sent_all = true;
        }
        let mut ignored = [0; 4096];
        while self.lingers {
            let mut buffer = ReadBuf::new(&mut ignored);
            ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer))?;
            self.lingers = !buffer.filled().is_empty();
        }
        Poll::Ready(Ok(()))
    }
}
