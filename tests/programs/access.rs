//! Who is let in, and whom a client trusts.

use std::net::TcpListener;
use std::sync::Arc;
use std::{fs, thread};

use onn_proto::{Credentials, CredentialsError};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};
use tonic::Code::Unauthenticated;

use crate::harness::{CLOSED, Run, Site, wait_until};
use crate::probe::{Probe, assert_refused};

const SCAN: &str = "--json --image digit.png";

#[test]
fn an_invitation_is_all_that_a_client_needs() {
    let site = Site::new();
    let server = site.serve(CLOSED);
    site.owner("invite lab").succeeds();
    let run = site.bare_client(&format!("--credentials lab.credentials {SCAN}"));
    assert_eq!(run.answers()[0]["class"], 7);
    let listed = &site.owner("clients --json").succeeds().records()[0];
    assert_eq!(
        (&listed["used"], &listed["budget"]),
        (&1.into(), &1000.into())
    );
    assert!(site.owner("clients").stdout.contains("lab     active"));

    site.owner("invite lab").fails_with("exists");
    site.owner("invite lab -o again")
        .fails_with("already invited");
    site.owner("invite other -o missing/file")
        .fails_with("cannot write");
    site.owner("revoke other").fails_with("no client is named");
    assert_eq!(site.owner("invite ../lab").code, Some(2));
    assert!(!site.path("again").exists());

    let key = site.credentials("lab").key;
    let secret = key.lines().nth(2).unwrap();
    assert!(
        !server.log().contains(secret)
            && !format!("{:?}", site.credentials("lab")).contains(secret)
    );
    #[cfg(unix)]
    for name in [
        "lab.credentials",
        "state",
        "state/authority-v1.pem",
        "state/ledger.sqlite",
    ] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(
            site.path(name).metadata().unwrap().permissions().mode() & 0o077,
            0
        );
    }
}

#[test]
fn without_credentials_there_is_health_and_nothing_else() {
    let site = Site::new();
    let server = site.serve(CLOSED);
    site.invite("lab", 1);
    let digest = Probe::invited(&site, &server, "lab")
        .open()
        .unwrap()
        .hint_digest();
    site.client(&server, SCAN).fails_with("--credentials");
    let stranger = Probe::anonymous(&server);
    assert_refused(stranger.open(), Unauthenticated, "credentials");
    assert_refused(stranger.models(), Unauthenticated, "credentials");
    assert_refused(
        stranger.hint(digest.unwrap()),
        Unauthenticated,
        "credentials",
    );
    site.owner(&format!("health --listen {}", server.address))
        .succeeds();
}

#[test]
fn any_address_but_loopback_is_closed() {
    let site = Site::new();
    let mut server = site.serve_on("0.0.0.0:0", "--model digits");
    site.owner(&format!("health --listen {}", server.address))
        .succeeds();
    server.address = server.address.replace("0.0.0.0", "127.0.0.1");
    assert_refused(
        Probe::anonymous(&server).open(),
        Unauthenticated,
        "credentials",
    );
}

#[test]
fn loopback_keeps_no_state_and_closes_at_the_first_invitation() {
    let site = Site::new();
    site.random_model(0);
    let private = site.serve("--model random.onn");
    let embedded = site.serve("--model digits");
    let mut earlier = Probe::anonymous(&private).open().unwrap();
    earlier.classify(1).unwrap();
    site.owner("clients").succeeds();
    assert!(!site.path("state").exists());

    site.invite("lab", 5);
    assert_refused(earlier.classify(1), Unauthenticated, "credentials");
    assert_refused(
        Probe::anonymous(&private).open(),
        Unauthenticated,
        "credentials",
    );
    site.invited("lab", &private, "--image noise").succeeds();
    assert_eq!(site.used("lab"), 5);
    for open in [embedded, site.serve("--model random.onn --tls optional")] {
        Probe::anonymous(&open).models().unwrap();
    }
}

#[test]
fn revocation_stops_new_idle_and_running_sessions() {
    let site = Arc::new(Site::new());
    let server = Arc::new(site.serve(&format!("{CLOSED} --metrics 127.0.0.1:0")));
    site.invite("lab", 100);
    site.invite("other", 100);
    let probe = Probe::invited(&site, &server, "lab");
    let idle = probe.open().unwrap();
    let mut running = probe.open().unwrap();
    let digest = idle.hint_digest().unwrap();
    let owner = site.clone();
    let watched = server.clone();
    let outcome = running.classify_with_pause(1, move || {
        owner.owner("revoke lab").succeeds();
        wait_until(|| watched.metric("onn_sessions") == 0);
    });
    assert_refused(outcome, Unauthenticated, "revoked");
    assert_refused(idle.wait_for_end(), Unauthenticated, "revoked");
    assert_refused(probe.models(), Unauthenticated, "revoked");
    assert_refused(probe.hint(digest), Unauthenticated, "revoked");
    site.invited("lab", &server, SCAN).fails_with("revoked");
    site.invited("other", &server, SCAN).succeeds();

    // The name can be used again, and the old file stays useless.
    fs::rename(site.path("lab.credentials"), site.path("old.credentials")).unwrap();
    site.invite("lab", 1);
    site.invited("lab", &server, SCAN).succeeds();
    site.invited("old", &server, SCAN)
        .fails_with("new invitation");
}

#[test]
fn each_side_refuses_those_of_another_server() {
    let site = Site::new();
    let elsewhere = Site::new();
    let server = site.serve(CLOSED);
    site.invite("lab", 10);
    elsewhere.invite("lab", 10);
    let own = site.credentials("lab");
    let foreign = elsewhere.credentials("lab");
    let trusting = Credentials {
        authority: own.authority.clone(),
        ..foreign.clone()
    };
    for (name, credentials) in [("foreign", foreign), ("trusting", trusting)] {
        site.write(
            &format!("{name}.credentials"),
            credentials.to_text().as_bytes(),
        );
        // The server's verdict races with the client's first call.
        for _ in 0..40 {
            site.invited(name, &server, SCAN).fails_with("credentials");
        }
    }
    assert_eq!(site.used("lab"), 0);

    // An invited client poses as the server. Even its name is the server's.
    site.invite("onn-server", 1);
    let poser = site.credentials("onn-server");
    let chain = vec![CertificateDer::from_pem_slice(poser.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(poser.key.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(onn_proto::crypto_provider())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let posing = thread::spawn(move || {
        let mut connection = ServerConnection::new(config.unwrap().into()).unwrap();
        connection.complete_io(&mut listener.accept().unwrap().0)
    });
    Run::of(site.client_command(&address, &format!("--credentials lab.credentials {SCAN}")))
        .fails_with("is not the server");
    assert!(posing.join().unwrap().is_err());
    site.invited("lab", &server, SCAN).succeeds();
}

#[test]
fn a_lost_ledger_admits_no_one() {
    let site = Site::new();
    site.invite("lab", 10);
    fs::remove_file(site.path("state/ledger.sqlite")).unwrap();
    let server = site.serve(CLOSED);
    site.invited("lab", &server, SCAN)
        .fails_with("new invitation");
}

#[test]
fn an_owner_can_supply_the_certificates() {
    let site = Site::new();
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let issuer = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
    site.write(
        "ca.pem",
        format!("\u{feff}{}", issuer.pem().replace('\n', "\r\n")),
    );
    for name in ["server", "lab", "uninvited"] {
        let key = KeyPair::generate().unwrap();
        let parameters = CertificateParams::new([format!("{name}.example")]).unwrap();
        let certificate = parameters.signed_by(&key, &issuer).unwrap();
        site.write(
            &format!("{name}.pem"),
            certificate.pem() + &key.serialize_pem(),
        );
    }
    let server =
        site.serve("--model digits --tls-cert server.pem --tls-key server.pem --client-ca ca.pem");
    // A file that also holds a key must not pass that key on.
    site.write("both.pem", issuer.pem() + &issuer.key().serialize_pem());
    let trust = "--server-ca both.pem --server-name server.example";
    site.owner(&format!(
        "invite lab {trust} --cert lab.pem --key server.pem"
    ))
    .fails_with("--key");
    for invitation in ["lab --cert lab.pem --key lab.pem", "issued"] {
        site.owner(&format!("invite {invitation} {trust}"))
            .succeeds();
    }
    for name in ["lab", "issued"] {
        Probe::invited(&site, &server, name).models().unwrap();
        assert!(!site.credentials(name).authority.contains("PRIVATE"));
        assert_eq!(site.credentials(name).key.matches("BEGIN").count(), 1);
    }
    let pem = fs::read_to_string(site.path("uninvited.pem")).unwrap();
    let uninvited = Credentials {
        certificate: pem.clone(),
        key: pem.into(),
        ..site.credentials("lab")
    };
    site.write("uninvited.credentials", uninvited.to_text().as_bytes());
    assert_refused(
        Probe::invited(&site, &server, "uninvited").models(),
        Unauthenticated,
        "not know",
    );
}

#[test]
fn credentials_survive_an_editor_and_damage_is_named() {
    let text = Site::new().owner("invite lab -o -").succeeds().stdout;
    let read = |text: &str| Credentials::from_bytes(text.as_bytes());
    let edited = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(read(&edited).unwrap().client, "lab");
    let newer = text.replace("format = 1", "format = 2");
    assert!(matches!(read(&newer), Err(CredentialsError::Format(2))));
    for length in (0..text.len() - 2).step_by(7) {
        assert!(read(&text[..length]).is_err());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_invitation_that_cannot_be_written_leaves_no_account() {
    let site = Site::new();
    let mut command = site.owner_command("invite lab -o -");
    command.stdout(fs::File::create("/dev/full").unwrap());
    Run::of(command).fails_with("cannot write");
    assert!(site.owner("clients --json").succeeds().records().is_empty());
    site.invite("lab", 1);
    let again = site.owner("invite lab -o -");
    assert!(again.stdout.is_empty());
    again.fails_with("already invited");
}
