//! Where a server is, how it proves itself, and the socket to it.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use onn_console::printable;
use onn_proto::Credentials;
use rustls::pki_types::ServerName;
use rustls::{CertificateError, ClientConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tonic::codegen::http::uri::Authority;

use crate::Error;
use crate::meter::{Meter, Metering};

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) address: String,
    pub(crate) authority: Authority,
    /// Tells servers apart: the issuer and the name of an invitation's server, or else the address.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "for the journal"))]
    pub(crate) identity: [u8; 32],
    /// The name that the server's certificate bears, and this client's name there.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "for the daemon"))]
    pub(crate) names: Option<(String, String)>,
    tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
}

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

impl Target {
    pub(crate) fn local(address: &str) -> Result<Self, Error> {
        let authority = address.parse::<Authority>().ok();
        let authority = authority.filter(|parsed| parsed.port().is_some());
        Ok(Self {
            address: address.into(),
            authority: authority.ok_or_else(|| Error::Address(address.into()))?,
            identity: blake3::derive_key("onn client local server v1", address.as_bytes()),
            names: None,
            tls: None,
        })
    }

    pub(crate) fn invited(path: &Path, address: Option<&str>) -> Result<Self, Error> {
        let unusable = |reason| Error::Credentials {
            path: path.into(),
            reason,
        };
        let credentials = Credentials::load(path).map_err(unusable)?;
        let issuer: String = credentials.authority.split_whitespace().collect();
        let server = format!("{} {issuer}", credentials.server_name);
        Ok(Self {
            identity: blake3::derive_key("onn client invited server v1", server.as_bytes()),
            names: Some((
                printable(&credentials.server_name),
                printable(&credentials.client),
            )),
            tls: Some(credentials.tls_config().map_err(unusable)?),
            ..Self::local(address.unwrap_or(&credentials.address))?
        })
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// The addresses that may be dialled, looked up anew since replicas come and go.
    pub(crate) fn resolve(&self) -> Result<Vec<SocketAddr>, Error> {
        let found = self.address.to_socket_addrs();
        let found: Vec<_> = found.map_err(|error| self.unreachable(error))?.collect();
        let is_local = |address: &SocketAddr| address.ip().to_canonical().is_loopback();
        if !self.is_encrypted() && !found.iter().all(is_local) {
            return Err(Error::NeedsCredentials(self.address.clone()));
        }
        Ok(found)
    }

    /// Connects to the first of `addresses` that answers within `patience`.
    ///
    /// The buffers are left to the kernel, which grows them far past what a program may ask for.
    pub(crate) async fn dial(
        &self,
        addresses: &[SocketAddr],
        patience: Duration,
        meter: Arc<Meter>,
    ) -> Result<Box<dyn Socket>, Error> {
        let mut stream = Err(io::Error::other("the name has no address"));
        for address in addresses {
            let attempt = timeout(patience, TcpStream::connect(address)).await;
            stream = attempt.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
            if stream.is_ok() {
                break;
            }
        }
        let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
        let socket = onn_proto::CountedSocket::new(
            stream.map_err(|error| self.unreachable(error))?,
            Metering(meter),
        );
        let Some((config, name)) = self.tls.clone() else {
            return Ok(Box::new(socket));
        };
        match timeout(patience, TlsConnector::from(config).connect(name, socket)).await {
            Ok(Ok(encrypted)) => Ok(Box::new(encrypted)),
            Ok(Err(error)) => Err(self.explain_handshake(&error)),
            Err(_) => Err(Error::Stalled(patience)),
        }
    }

    pub(crate) fn unreachable(&self, reason: impl ToString) -> Error {
        Error::Unreachable {
            address: self.address.clone(),
            reason: reason.to_string(),
        }
    }

    fn explain_handshake(&self, error: &io::Error) -> Error {
        use CertificateError::{BadSignature, UnknownIssuer};
        let reason = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            None => return Error::Transport(printable(error)),
            Some(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature)) => {
                "its certificate has another issuer".into()
            }
            Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS".into(),
            Some(other) => printable(other),
        };
        Error::WrongServer {
            address: self.address.clone(),
            reason,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_credentials_only_loopback_resolves() {
        let resolve = |address| Target::local(address).unwrap().resolve();
        for local in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert_eq!(resolve(local).unwrap().len(), 1);
        }
        // Addresses that are reserved for documentation. A literal is neither looked up nor dialled.
        for remote in ["192.0.2.1:1", "[2001:db8::1]:1"] {
            assert!(matches!(resolve(remote), Err(Error::NeedsCredentials(_))));
        }
    }
}
