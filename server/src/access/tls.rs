//! The server's half of mutual TLS.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use onn_console::printable;
use onn_proto::crypto_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use zeroize::Zeroizing;

use super::Authority;
use super::fitness::check_server_chain;

#[derive(Clone, clap::Args)]
pub(crate) struct TlsOptions {
    /// The server's certificate chain, in place of one that it makes itself
    #[arg(long, value_name = "PEM", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The issuers of client certificates that are given to `invite --cert`
    #[arg(long, value_name = "PEM")]
    client_ca: Option<PathBuf>,
}

impl TlsOptions {
    pub(crate) fn is_supplied(&self) -> bool {
        self.tls_cert.is_some() || self.client_ca.is_some()
    }

    /// Fails if the supplied files cannot work, even where no one needs them yet.
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_supplied() {
            self.acceptor(&Authority::generate()?)?;
        }
        Ok(())
    }

    /// It lets in callers with no certificate, who can then ask for health and nothing more.
    pub(crate) fn acceptor(&self, authority: &Authority) -> Result<TlsAcceptor> {
        let mut issuers = RootCertStore::empty();
        issuers.add(authority.certificate()?.into())?;
        if let Some(path) = &self.client_ca {
            for issuer in read_certificates(path)?.1 {
                issuers
                    .add(issuer)
                    .with_context(|| printable(path.display()))?;
            }
        }
        let (chain, key) = match self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            Some((path, key)) => {
                let chain = read_certificates(path)?.1;
                check_server_chain(&chain).with_context(|| printable(path.display()))?;
                (chain, read_key(key)?.1)
            }
            None => {
                let own = authority.issue_server()?;
                let key = PrivatePkcs8KeyDer::from(own.key.serialize_der());
                (vec![own.certificate.into()], key.into())
            }
        };
        let verifier =
            WebPkiClientVerifier::builder_with_provider(issuers.into(), crypto_provider())
                .allow_unauthenticated()
                .build()?;
        let mut config = ServerConfig::builder_with_provider(crypto_provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key)
            .context("--tls-cert and --tls-key are not a usable pair")?;
        config.alpn_protocols = vec![onn_proto::ALPN.into()];
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }
}

/// The certificates of a PEM file, as text and decoded. A key in the same file is left out.
pub(crate) fn read_certificates(path: &Path) -> Result<(String, Vec<CertificateDer<'static>>)> {
    let read = || {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(read_pem(path)?.as_bytes())
            .collect::<Result<_, _>>()
            .ok()
            .unwrap_or_default();
        ensure!(!chain.is_empty(), "it holds no certificate in PEM form");
        let blocks: Vec<_> = chain
            .iter()
            .map(|der| pem::Pem::new("CERTIFICATE", der.to_vec()))
            .collect();
        let lines = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok((pem::encode_many_config(&blocks, lines), chain))
    };
    read().with_context(|| printable(path.display()))
}

/// The first key in a PEM file, and its text without whatever else the file holds.
pub(crate) fn read_key(path: &Path) -> Result<(Zeroizing<String>, PrivateKeyDer<'static>)> {
    let read = || -> Result<_> {
        // The parser's own errors quote the file.
        let key = PrivateKeyDer::from_pem_slice(read_pem(path)?.as_bytes()).ok();
        let key = key.context("it holds no unencrypted key in PEM form")?;
        let label = match key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        Ok((
            pem::encode(&pem::Pem::new(label, key.secret_der())).into(),
            key,
        ))
    };
    read().with_context(|| printable(path.display()))
}

fn read_pem(path: &Path) -> Result<Zeroizing<String>> {
    let bytes = Zeroizing::new(fs::read(path)?);
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').to_owned().into())
}
