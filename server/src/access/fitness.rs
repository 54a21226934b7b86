//! Finding a supplied certificate that no peer could accept, before anyone depends on it.
//!
//! Its issuers are the peer's to know. So it goes through the peer's own verifier under an unrelated
//! issuer, and only that issuer may be the complaint: the verifier checks dates, uses and constraints
//! first. Signatures are left to the peer.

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
        WebPkiServerVerifier::builder_with_provider(unrelated_issuer()?, crypto_provider())
            .build()?;
    let no_host = ServerName::try_from("name.invalid")?;
    check(chain, |issuer| {
        verifier.verify_server_cert(&chain[0], issuer, &no_host, &[], UnixTime::now())
    })?;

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
        WebPkiClientVerifier::builder_with_provider(unrelated_issuer()?, crypto_provider())
            .build()?;
    check(chain, |issuer| {
        verifier.verify_client_cert(&chain[0], issuer, UnixTime::now())
    })
}

/// Of the issuer only the date counts, since a peer that trusts it asks nothing else. The rest of a
/// chain may lie beyond what a peer trusts, as an expired cross-certificate does.
fn check<T>(
    chain: &[CertificateDer<'_>],
    verify: impl Fn(&[CertificateDer<'_>]) -> Result<T, Error>,
) -> Result<()> {
    explain(verify(&[]))?;
    match verify(&chain[1..chain.len().min(2)]) {
        out_of_date @ Err(Error::InvalidCertificate(
            CertificateError::Expired
            | CertificateError::ExpiredContext { .. }
            | CertificateError::NotValidYet
            | CertificateError::NotValidYetContext { .. },
        )) => explain(out_of_date),
        _ => Ok(()),
    }
}

fn unrelated_issuer() -> Result<Arc<RootCertStore>> {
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
