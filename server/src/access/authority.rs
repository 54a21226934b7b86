//! The server's own certificate authority. Only its key is stored; the rest is made when needed.

use anyhow::Result;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use zeroize::Zeroizing;

/// The name in every server's certificate. Servers differ by their authority, not by their address.
pub(crate) const SERVER_NAME: &str = "onn-server";

/// Signs the server's certificate and those of its clients, each for that one use.
pub(crate) struct Authority(Zeroizing<KeyPair>);

pub(crate) struct Issued {
    pub(crate) certificate: Certificate,
    pub(crate) key: Zeroizing<KeyPair>,
}

/// Names a certificate or a public key.
pub(crate) fn fingerprint(der: &[u8]) -> String {
    blake3::hash(der).to_string()
}

impl Authority {
    pub(crate) fn generate() -> Result<Self> {
        new_key().map(Self)
    }

    pub(crate) fn from_pem(pem: &str) -> Result<Self> {
        Ok(Self(KeyPair::from_pem(pem)?.into()))
    }

    pub(crate) fn to_pem(&self) -> Zeroizing<String> {
        self.0.serialize_pem().into()
    }

    pub(crate) fn id(&self) -> String {
        fingerprint(self.0.public_key_raw())
    }

    /// Each call signs anew, but with the name and key that make it the same trust anchor.
    pub(crate) fn certificate(&self) -> Result<Certificate> {
        Ok(self.parameters().self_signed(&*self.0)?)
    }

    pub(crate) fn issue_server(&self) -> Result<Issued> {
        let parameters = CertificateParams::new([SERVER_NAME.into()])?;
        self.issue(parameters, SERVER_NAME, ServerAuth)
    }

    /// It names no host and is not for servers, so it cannot pass as the server's on either count.
    pub(crate) fn issue_client(&self, name: &str) -> Result<Issued> {
        self.issue(CertificateParams::default(), name, ClientAuth)
    }

    fn issue(
        &self,
        mut parameters: CertificateParams,
        name: &str,
        usage: ExtendedKeyUsagePurpose,
    ) -> Result<Issued> {
        parameters.distinguished_name = common_name(name);
        parameters.is_ca = IsCa::ExplicitNoCa;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages = vec![usage];
        parameters.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = parameters.signed_by(&*key, &Issuer::new(self.parameters(), &*self.0))?;
        Ok(Issued { certificate, key })
    }

    fn parameters(&self) -> CertificateParams {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name = common_name(&format!("onn authority {:.16}", self.id()));
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        parameters
    }
}

/// At the 128-bit level of the protocols and of the key exchange.
fn new_key() -> Result<Zeroizing<KeyPair>> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?.into())
}

fn common_name(name: &str) -> DistinguishedName {
    let mut names = DistinguishedName::new();
    names.push(DnType::CommonName, name);
    names
}
