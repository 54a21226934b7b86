//! Keeping the TLS alert that ended a connection.
//!
//! In TLS 1.3 the verdict on a client's certificate comes after its handshake. If the alert arrives
//! before the first call, HTTP/2 drops it, and the call would look like a passing fault.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tonic::Status;

/// The alert that a connection has received, if any.
#[derive(Clone, Default)]
pub(crate) struct Alert(Arc<OnceLock<rustls::Error>>);

impl Alert {
    pub(crate) fn watch<S>(&self, socket: S) -> Watched<S> {
        Watched {
            socket,
            alert: self.clone(),
        }
    }

    /// The failure that any call would have had, had it been there when the alert came.
    pub(crate) fn status(&self) -> Option<Status> {
        self.0
            .get()
            .map(|alert| Status::from_error(alert.clone().into()))
    }
}

pub(crate) struct Watched<S> {
    socket: S,
    alert: Alert,
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket)
            .poll_read(context, buffer)
            .map_err(|error| {
                if let Some(alert @ rustls::Error::AlertReceived(_)) =
                    error.get_ref().and_then(|inner| inner.downcast_ref())
                {
                    _ = self.alert.0.set(alert.clone());
                }
                error
            })
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
