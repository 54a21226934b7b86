//! Supplied certificates that no peer could accept.

use rcgen::{
    BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd,
};

use crate::harness::Site;

fn write_self_signed(site: &Site, change: impl FnOnce(&mut CertificateParams)) {
    let key = KeyPair::generate().unwrap();
    let mut parameters = CertificateParams::new(["server.example".into()]).unwrap();
    change(&mut parameters);
    let certificate = parameters.self_signed(&key).unwrap();
    site.write("own.pem", certificate.pem() + &key.serialize_pem());
}

const SERVE: &str = "--model digits --tls-cert own.pem --tls-key own.pem";

#[test]
fn they_are_refused_before_anyone_depends_on_them() {
    type Change = fn(&mut CertificateParams);
    let faults: [(Change, &str); 4] = [
        (|own| own.not_after = date_time_ymd(2001, 1, 1), "expired"),
        (
            |own| own.not_before = date_time_ymd(3001, 1, 1),
            "not valid yet",
        ),
        (
            |own| own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained),
            "CA:FALSE",
        ),
        (
            |own| own.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning],
            "no peer would accept",
        ),
    ];
    let site = Site::new();
    for (change, words) in faults {
        write_self_signed(&site, change);
        site.owner(&format!("--listen 127.0.0.1:0 {SERVE}"))
            .fails_with(words);
        site.owner("invite lab --cert own.pem --key own.pem")
            .fails_with(words);
    }
    write_self_signed(&site, |own| own.subject_alt_names.clear());
    site.owner(&format!("--listen 127.0.0.1:0 {SERVE}"))
        .fails_with("subjectAltName");
}

#[test]
fn a_self_signed_one_that_can_work_does() {
    let site = Site::new();
    write_self_signed(&site, |_| {});
    let server = site.serve(SERVE);
    site.owner("invite lab --server-ca own.pem --server-name server.example")
        .succeeds();
    site.invited("lab", &server, "models").succeeds();
}
