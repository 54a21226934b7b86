//! One connection, from its first byte to its end.
//!
//! The port takes both TLS and plain HTTP/2. Without credentials a caller gets health, reflection
//! and a status that says what it lacks, so probes need no certificate and no port of their own.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use onn_proto::{CountedSocket, HTTP2_FRAME_BYTES, LocalUser, WINDOW_BYTES};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::routes::Routes;
use crate::Shared;
use crate::peer::{Peer, STREAMS};
use crate::refusal::Refusal;
use crate::tick::{TICK, ticks};
use crate::traffic::{Tally, Traffic};

/// The first byte of a TLS handshake. HTTP/2 starts with a letter.
const TLS_HANDSHAKE: u8 = 0x16;

/// Pings keep a warm session's route through a NAT open, and find a client that has vanished.
const PING_EVERY: Duration = Duration::from_secs(60);

/// The default window of HTTP/2.
const STRANGER_WINDOW_BYTES: u32 = 65_535;
const STRANGER_STREAMS: u32 = 8;

trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

type Io = TokioIo<Box<dyn Transport>>;

/// `displaced` is the connection's place in the lobby.
pub(super) async fn serve(stream: TcpStream, routes: Routes, displaced: impl Future<Output = ()>) {
    let address = stream.peer_addr().ok().map(tracing::field::display);
    let mut displaced = Box::pin(displaced);
    let greeted = tokio::select! {
        greeted = greet(stream, routes.shared.clone()) => greeted,
        () = &mut displaced => return,
    };
    match greeted {
        Ok(None) => {}
        Ok(Some((io, Ok(peer)))) => {
            drop(displaced);
            tracing::debug!(address, client = peer.caller.name, "connected");
            serve_peer(io, routes, Arc::new(peer)).await;
        }
        Ok(Some((io, Err(refusal)))) => serve_stranger(io, routes, refusal, displaced).await,
        Err(error) => {
            routes.shared.metrics.count_refusal("handshake");
            if routes.shared.log_lines.take() {
                tracing::info!(address, reason = format!("{error:#}"), "a handshake failed");
            }
        }
    }
}

/// Finds out who is calling. A check of the port, which sends nothing, gives `None`.
async fn greet(
    stream: TcpStream,
    shared: Arc<Shared>,
) -> Result<Option<(Io, Result<Peer, Refusal>)>> {
    let mut first = [0];
    if !matches!(stream.peek(&mut first).await, Ok(1)) {
        return Ok(None);
    }
    // Buffers are left to the kernel, which grows them to suit the link unless their size is set.
    stream.set_nodelay(true)?;
    let is_own_user = shared.gate.is_open() && LocalUser::at_far_end(&stream) != LocalUser::Other;
    let traffic = Traffic::default();
    let tally = Tally {
        traffic: traffic.clone(),
        shared: shared.clone(),
    };
    let socket = CountedSocket::new(stream, tally).lingering();
    let (transport, certificate): (Box<dyn Transport>, _) = if first == [TLS_HANDSHAKE] {
        let tls = match shared.gate.acceptor()?.accept(socket).into_fallible().await {
            Ok(tls) => tls,
            Err((error, mut socket)) => {
                // Closing at once would reset the connection, and could discard the alert that says why.
                let closed = poll_fn(|context| Pin::new(&mut socket).poll_shutdown(context));
                _ = tokio::time::timeout(TICK, closed).await;
                return Err(error.into());
            }
        };
        let (_, session) = tls.get_ref();
        let certificate = session.peer_certificates().and_then(<[_]>::first).cloned();
        (Box::new(tls), certificate)
    } else {
        (Box::new(socket), None)
    };
    let caller = match certificate {
        Some(certificate) => {
            let shared = shared.clone();
            tokio::task::spawn_blocking(move || shared.gate.admit(&certificate)).await?
        }
        None => shared.gate.admit_anonymous(is_own_user),
    };
    let peer = caller.and_then(|caller| Peer::new(shared, caller, traffic));
    Ok(Some((TokioIo::new(transport), peer)))
}

async fn serve_peer(io: Io, routes: Routes, peer: Arc<Peer>) {
    let connection = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_EVERY)
        .max_concurrent_streams(STREAMS)
        .max_frame_size(HTTP2_FRAME_BYTES)
        .initial_stream_window_size(WINDOW_BYTES)
        // A session that queues reads nothing, and must not hold up the others of its connection.
        .initial_connection_window_size(STREAMS * WINDOW_BYTES)
        .serve_connection(io, routes.service(Ok(peer.clone())));
    let mut connection = pin!(connection);
    let mut ticks = ticks();
    let mut patience = peer.patience();
    let mut last_session = Instant::now();
    let mut is_closing = false;
    let mut last_welcome = Instant::now();
    loop {
        tokio::select! {
            _ = &mut connection => return,
            _ = ticks.tick() => {}
        }
        // Sessions keep their own deadlines.
        if peer.has_sessions() {
            last_session = Instant::now();
            patience.renew();
        }
        patience.spend(TICK);
        // A revoked client is owed nothing, so its traffic earns it no more time.
        if peer.caller.check().is_ok() {
            last_welcome = Instant::now();
        }
        let has_overstayed = last_welcome.elapsed() > 2 * peer.shared.limits.stall_timeout;
        if (is_closing && patience.is_spent()) || has_overstayed {
            return;
        }
        let is_idle = last_session.elapsed() > peer.shared.limits.idle_timeout;
        let is_dismissed = peer.caller.check().is_err() && patience.is_spent();
        if !is_closing && (is_idle || is_dismissed || peer.is_unwanted()) {
            connection.as_mut().graceful_shutdown();
            is_closing = true;
        }
    }
}

async fn serve_stranger(
    io: Io,
    routes: Routes,
    refusal: Refusal,
    displaced: impl Future<Output = ()>,
) {
    let mut draining = routes.shared.draining.subscribe();
    let connection = http2::Builder::new(TokioExecutor::new())
        .max_concurrent_streams(STRANGER_STREAMS)
        .initial_stream_window_size(STRANGER_WINDOW_BYTES)
        .initial_connection_window_size(STRANGER_WINDOW_BYTES)
        .serve_connection(io, routes.service(Err(refusal)));
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        () = displaced => {}
        _ = draining.wait_for(|&draining| draining) => {}
    }
    connection.as_mut().graceful_shutdown();
    _ = tokio::time::timeout(TICK, connection).await;
}
