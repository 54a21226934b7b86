//! The listening socket.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

use anyhow::{Context, Result, ensure};
use onn_proto::InferenceServer;
use tonic::transport::server::TcpIncoming;

use crate::Catalog;
use crate::rpc::Rpc;

/// A bound socket. Connections queue on it until [`Server::run`].
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
}

impl Server {
    /// Binds `HOST:PORT`, which must be on loopback since connections are not authenticated.
    pub fn bind(address: &str) -> Result<Self> {
        let context = || format!("cannot listen on {address}");
        let candidates: Vec<SocketAddr> =
            address.to_socket_addrs().with_context(context)?.collect();
        ensure!(
            candidates
                .iter()
                .all(|candidate| candidate.ip().is_loopback()),
            "{}: connections are not authenticated, so only loopback addresses such as {} are allowed",
            context(),
            onn_proto::DEFAULT_ADDRESS
        );
        Ok(Self {
            listener: TcpListener::bind(&candidates[..]).with_context(context)?,
        })
    }

    /// The bound address, with the port that the system chose in place of port 0.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves `catalog` until the process ends.
    pub fn run(self, catalog: Catalog) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("onn-network")
            .enable_all()
            .build()?;
        self.listener.set_nonblocking(true)?;
        runtime.block_on(async {
            let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(self.listener)?)
                .with_nodelay(Some(true));
            let service = InferenceServer::new(Rpc::new(catalog))
                .max_decoding_message_size(onn_proto::MAX_GRPC_MESSAGE);
            tonic::transport::Server::builder()
                .initial_stream_window_size(onn_proto::WINDOW_BYTES)
                .initial_connection_window_size(onn_proto::WINDOW_BYTES)
                .max_frame_size(onn_proto::HTTP2_FRAME_BYTES)
                .serve_with_incoming(service, incoming)
                .await?;
            Ok(())
        })
    }
}
