//! Finding a supplied certificate that no peer could accept, before anyone depends on it.
//!
//! Its issuers are the peer's to know. So it goes through the peer's own verifier under an unrelated
//! issuer, and only that issuer may be the complaint: the verifier checks all the rest first.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use onn_proto::crypto_provider;
use rustls::client::danger::ServerCertVerifier;
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, Error, RootCertStore};

use super::Authority;

/// `chain` is not empty.
pub(super) fn check_server_chain(chain: &[CertificateDer<'_>]) -> Result<()> {
    let verifier =
        WebPkiServerVerifier::builder_with_provider(unrelated()?, crypto_provider()).build()?;
    let no_host = ServerName::try_from("name.invalid")?;
    explain(verifier.verify_server_cert(
        &chain[0],
        own_issuer(chain),
        &no_host,
        &[],
        UnixTime::now(),
    ))?;

    let is_nameless = matches!(
        verify_server_name(&ParsedCertificate::try_from(&chain[0])?, &no_host),
        Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }))
            if presented.is_empty()
    );
    ensure!(
        !is_nameless,
        "the certificate names no host, since a common name does not count; issue it with a subjectAltName"
    );
    Ok(())
}

/// `chain` is not empty.
pub(crate) fn check_client_chain(chain: &[CertificateDer<'_>]) -> Result<()> {
    let verifier =
        WebPkiClientVerifier::builder_with_provider(unrelated()?, crypto_provider()).build()?;
    explain(verifier.verify_client_cert(&chain[0], own_issuer(chain), UnixTime::now()))
}

/// The rest of a chain may lie beyond what a peer trusts, as an expired cross-certificate does.
fn own_issuer<'a>(chain: &'a [CertificateDer<'a>]) -> &'a [CertificateDer<'a>] {
    &chain[1..chain.len().min(2)]
}

fn unrelated() -> Result<Arc<RootCertStore>> {
    let mut issuers = RootCertStore::empty();
    issuers.add(Authority::generate()?.certificate()?.into())?;
    Ok(issuers.into())
}

fn explain<T>(verdict: Result<T, Error>) -> Result<()> {
    let fault = match verdict {
        Ok(_) | Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => return Ok(()),
        Err(Error::InvalidCertificate(fault)) => fault,
        Err(other) => return Err(other.into()),
    };
    Err(match fault {
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            anyhow!("a certificate in it has expired; renew it")
        }
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            anyhow!("a certificate in it is not valid yet; check this machine's clock")
        }
        CertificateError::Other(other)
            if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
        {
            anyhow!(
                "the certificate is an authority's, as a self-signed one from `openssl req -x509` is by \
                 default; issue it with basicConstraints=CA:FALSE and a subjectAltName"
            )
        }
        other => anyhow!("no peer would accept the certificate: {other}"),
    })
}
