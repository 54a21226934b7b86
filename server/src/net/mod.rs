//! The listening sockets, from the first connection to the drain.

mod connection;
mod lobby;
mod monitor;
mod routes;
mod rpc;
mod signals;

use std::net;
use std::sync::Arc;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tonic_health::server::HealthReporter;

use self::lobby::Lobby;
use self::routes::Routes;
use self::signals::{Order, Signals};
use crate::Shared;
use crate::tick::TICK;

/// Bound sockets. Connections queue on them until [`Server::run`].
pub(crate) struct Server {
    pub(crate) grpc: net::TcpListener,
    pub(crate) metrics: Option<net::TcpListener>,
}

impl Server {
    /// Serves until it is told to stop and has drained. `ready` is called once signals are handled,
    /// and `reload` for each SIGHUP.
    pub(crate) fn run(
        self,
        shared: Arc<Shared>,
        ready: impl FnOnce(),
        reload: impl Fn(),
    ) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("onn-network")
            .enable_all()
            .build()?;
        let outcome = runtime.block_on(self.serve(shared, ready, reload));
        // Sessions that outlast the drain still use the runtime, until the process ends.
        std::mem::forget(runtime);
        outcome
    }

    async fn serve(
        self,
        shared: Arc<Shared>,
        ready: impl FnOnce(),
        reload: impl Fn(),
    ) -> Result<()> {
        let mut signals = Signals::listen()?;
        let health = HealthReporter::new();
        let routes = Routes::new(shared.clone(), health.clone())?;
        monitor::report_health(&shared, &health).await;
        tokio::spawn(monitor::watch_ledger(shared.clone(), health.clone()));
        if let Some(listener) = self.metrics {
            tokio::spawn(monitor::serve_metrics(adopt(listener)?, shared.clone()));
        }
        let listener = adopt(self.grpc)?;
        let lobby = Lobby::default();
        let mut connections = JoinSet::new();
        ready();
        loop {
            tokio::select! {
                stream = accept(&listener) => {
                    connections.spawn(connection::serve(stream, routes.clone(), lobby.enter()));
                }
                Some(_) = connections.join_next() => {}
                order = signals.next() => match order {
                    Order::Reload => reload(),
                    Order::Stop => break,
                },
            }
        }

        drop((listener, lobby));
        shared.draining.send_replace(true);
        monitor::report_health(&shared, &health).await;
        tracing::info!(sessions = shared.sessions.taken(), "draining");
        tokio::select! {
            _ = connections.join_all() => {}
            () = tokio::time::sleep(shared.limits.drain_timeout) => {}
            () = async { while signals.next().await != Order::Stop {} } => {}
        }
        tracing::info!(sessions_cut = shared.sessions.taken(), "stopped");
        Ok(())
    }
}

fn adopt(listener: net::TcpListener) -> std::io::Result<TcpListener> {
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

/// Waits out errors, such as a lack of file descriptors.
async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => tracing::warn!("cannot accept a connection: {error}"),
        }
        tokio::time::sleep(TICK).await;
    }
}
