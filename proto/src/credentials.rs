//! The file that `onn-server invite` writes: all that a client needs to reach one server.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// The application protocol that both sides of a TLS connection name.
pub const ALPN: &[u8] = b"h2";

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: usize = 1 << 16;

/// One client's invitation to one server. Certificates and the key are PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    /// The name that the owner gave this client.
    pub client: String,
    /// `HOST:PORT`. Any other route to the same server works too, since trust does not rest on it.
    pub address: String,
    /// The name that the server's certificate must bear.
    pub server_name: String,
    /// The only issuers that are trusted for that certificate.
    pub authority: String,
    /// The client's certificate, then any intermediates.
    pub certificate: String,
    /// The client's private key.
    pub key: Zeroizing<String>,
}

/// Why credentials cannot be used. No message quotes the file, which holds a key.
#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is something else, or is cut short.
    #[error("not a whole credentials file; the server's owner makes one with `onn-server invite`")]
    Malformed,
    /// The file is of another version.
    #[error("the credentials have format {0} and this program reads format {FORMAT}; upgrade it")]
    Format(u32),
    /// The named field is not valid.
    #[error("the credentials have a damaged {0}; ask the server's owner for a new file")]
    Damaged(&'static str),
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
}

impl Credentials {
    /// Reads and checks a credentials file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or fails as in [`Credentials::from_bytes`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, CredentialsError> {
        // With all its room from the start, the buffer leaves no copy behind.
        let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_FILE_BYTES + 1));
        File::open(path)?
            .take(MAX_FILE_BYTES as u64)
            .read_to_end(&mut bytes)?;
        Self::from_bytes(&bytes)
    }

    /// Checks the contents of a credentials file.
    ///
    /// # Errors
    ///
    /// If they are no whole credentials of this format, or a certificate, the key or the server's
    /// name is damaged.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CredentialsError> {
        let malformed = |_| CredentialsError::Malformed;
        let Header { format } = toml::from_slice(bytes).map_err(malformed)?;
        if format != FORMAT {
            return Err(CredentialsError::Format(format));
        }
        let credentials: Self = toml::from_slice(bytes).map_err(malformed)?;
        credentials.tls_config()?;
        Ok(credentials)
    }

    /// The contents of the file.
    #[expect(clippy::missing_panics_doc, reason = "strings always serialise")]
    pub fn to_text(&self) -> Zeroizing<String> {
        let fields = Zeroizing::new(toml::to_string(self).expect("every field is a string"));
        Zeroizing::new(format!(
            "# Credentials for `onn-client --credentials FILE`. Keep them as you would a password.\n\
             format = {FORMAT}\n{}",
            *fields
        ))
    }

    /// TLS 1.3 that presents this client and trusts its own server alone, and the name to ask for.
    ///
    /// A client's certificate is not valid for a server, so one invited client cannot pose as the
    /// server to another.
    ///
    /// # Errors
    ///
    /// With the field that is damaged, or if the key is not the certificate's.
    #[expect(clippy::missing_panics_doc, reason = "ring has TLS 1.3")]
    pub fn tls_config(&self) -> Result<(Arc<ClientConfig>, ServerName<'static>), CredentialsError> {
        use CredentialsError::Damaged;
        let mut roots = RootCertStore::empty();
        for issuer in certificates(&self.authority).ok_or(Damaged("authority"))? {
            roots.add(issuer).map_err(|_| Damaged("authority"))?;
        }
        let chain = certificates(&self.certificate).ok_or(Damaged("certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(|_| Damaged("key"))?;
        let mut config = ClientConfig::builder_with_provider(crypto_provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("ring has TLS 1.3")
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)
            .map_err(|_| Damaged("certificate or key"))?;
        config.alpn_protocols = vec![ALPN.into()];
        // Resuming saves no round trip in TLS 1.3.
        config.resumption = Resumption::disabled();
        let name = self.server_name.clone().try_into();
        Ok((Arc::new(config), name.map_err(|_| Damaged("server_name"))?))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("client", &self.client)
            .field("address", &self.address)
            .field("server_name", &self.server_name)
            .finish_non_exhaustive()
    }
}

/// The ciphers of both sides.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, and neither have the base transfers"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    all.ok().filter(|all| !all.is_empty())
}
