//! `onn-server health`, for a container's health check.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use onn_console::{print, printable};
use tonic::transport::Endpoint;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct Health {
    /// The address that the server listens on
    #[arg(long, env = "ONN_LISTEN", default_value = onn_proto::DEFAULT_ADDRESS, value_name = "HOST:PORT")]
    listen: String,
}

impl Health {
    pub(super) fn run(&self) -> Result<()> {
        let address = self.address();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let status = runtime
            .block_on(async { tokio::time::timeout(TIMEOUT, ask(&address)).await? })
            .map_err(|error| anyhow!(printable(error.root_cause())))
            .with_context(|| format!("no server answers at {}", printable(&address)))?;
        ensure!(
            status == ServingStatus::Serving,
            "the server is draining, or cannot reach or write to its store of budgets"
        );
        print("serving")
    }

    /// A server on every address is on loopback too.
    fn address(&self) -> String {
        match self.listen.parse::<SocketAddr>() {
            Ok(mut address) if address.ip().is_unspecified() => {
                address.set_ip(match address {
                    SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                    SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
                });
                address.to_string()
            }
            _ => self.listen.clone(),
        }
    }
}

async fn ask(address: &str) -> Result<ServingStatus> {
    let channel = Endpoint::try_from(format!("http://{address}"))?
        .connect()
        .await?;
    let reply = HealthClient::new(channel)
        .check(HealthCheckRequest::default())
        .await?;
    Ok(reply.get_ref().status())
}
