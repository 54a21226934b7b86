//! `onn-server invite` and `init`, which make keys.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hyper::http::uri::Authority as HostAndPort;
use onn_console::{deliver, note, print, printable};
use onn_proto::Credentials;
use zeroize::Zeroizing;

use super::clients::queries;
use crate::access::{
    Authority, SERVER_NAME, State, check_client_chain, fingerprint, read_certificates, read_key,
    secret_file,
};
use crate::ledger::{self, Account};

#[derive(clap::Args)]
pub(super) struct Init {
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
pub(super) struct Invite {
    /// What to call the client, in letters, digits and . _ - @
    #[arg(value_parser = name)]
    name: String,
    /// How many images it may classify in all
    #[arg(long, env = "ONN_BUDGET", default_value = "1000", value_name = "N", value_parser = queries())]
    budget: u64,
    /// Where it will find the server [default: where the server last listened]
    #[arg(long, env = "ONN_ADDRESS", value_name = "HOST:PORT", value_parser = address)]
    address: Option<String>,
    /// The file to write, or - for standard output [default: NAME.credentials]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    supplied: Supplied,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Certificates of your own")]
struct Supplied {
    /// The issuers of the server's --tls-cert
    #[arg(
        long,
        env = "ONN_SERVER_CA",
        value_name = "PEM",
        requires = "server_name"
    )]
    server_ca: Option<PathBuf>,
    /// A name that the server's --tls-cert bears
    #[arg(
        long,
        env = "ONN_SERVER_NAME",
        value_name = "NAME",
        requires = "server_ca"
    )]
    server_name: Option<String>,
    /// The client's certificate, from an issuer in the server's --client-ca
    #[arg(long, value_name = "PEM", requires = "key")]
    cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "PEM", requires = "cert")]
    key: Option<PathBuf>,
}

impl Init {
    pub(super) fn run(&self) -> Result<()> {
        self.state.authority_or_new()?;
        let path = printable(self.state.key_path()?.display());
        print(format_args!("the server's key is {path}"))
    }
}

impl Invite {
    pub(super) fn run(&self) -> Result<()> {
        let default = PathBuf::from(format!("{}.credentials", self.name));
        let path = self.output.as_ref().unwrap_or(&default);
        let shown = printable(path.display());
        let is_printed = path == Path::new("-");
        ensure!(
            is_printed || !path.exists(),
            "{shown} exists; remove it, or choose another file with --output"
        );
        let authority = self.state.authority_or_new()?;
        let (credentials, certificate) = self.credentials(&authority)?;
        let ledger = self.state.ledger(Some(&authority))?;
        let account = self.account(certificate);
        let clashes = |other: &Account| {
            !other.revoked
                && (other.name == account.name || other.certificate == account.certificate)
        };
        let already_invited = || {
            anyhow!(
                "{} is already invited, by that name or that certificate; revoke it first",
                self.name
            )
        };
        if ledger.accounts()?.iter().any(clashes) {
            return Err(already_invited());
        }

        // The account comes last, so that there is never one whose credentials no one has.
        let text = credentials.to_text();
        if is_printed {
            deliver(&text)?;
        } else {
            write_new(path, &text).with_context(|| format!("cannot write {shown}"))?;
        }
        let opened = match ledger.add(&account) {
            Ok(true) => Ok(()),
            Ok(false) => Err(already_invited()),
            Err(error) => Err(error.into()),
        };
        if opened.is_err() && !is_printed {
            _ = fs::remove_file(path);
        }
        opened?;

        let name = &self.name;
        let budget = self.budget;
        let address = &credentials.address;
        let summary = format!("invited {name} to {address}, with a budget of {budget} queries");
        if is_printed {
            note(summary);
        } else {
            // The invitation stands whether or not anyone reads this.
            _ = print(format_args!(
                "{summary}\nsend {shown} privately; it is all that the client needs:\n  \
                 onn-client --credentials {shown} --image scan.png"
            ));
        }
        if self.address.is_none() {
            note("a client that reaches the server at another address adds --server HOST:PORT");
        }
        Ok(())
    }

    /// The credentials, and the fingerprint of their certificate.
    fn credentials(&self, authority: &Authority) -> Result<(Credentials, String)> {
        let supplied = &self.supplied;
        let (certificate, fingerprint, key) =
            match supplied.cert.as_ref().zip(supplied.key.as_ref()) {
                Some((path, key)) => {
                    let (text, chain) = read_certificates(path)?;
                    check_client_chain(&chain).with_context(|| printable(path.display()))?;
                    (text, fingerprint(&chain[0]), read_key(key)?.0)
                }
                None => {
                    let issued = authority.issue_client(&self.name)?;
                    let key = Zeroizing::new(issued.key.serialize_pem());
                    (
                        issued.certificate.pem(),
                        fingerprint(issued.certificate.der()),
                        key,
                    )
                }
            };
        let address = self.address.clone().or_else(|| self.state.address());
        let credentials = Credentials {
            client: self.name.clone(),
            address: address.unwrap_or_else(|| onn_proto::DEFAULT_ADDRESS.into()),
            server_name: supplied
                .server_name
                .as_deref()
                .unwrap_or(SERVER_NAME)
                .into(),
            authority: match &supplied.server_ca {
                Some(path) => read_certificates(path)?.0,
                None => authority.certificate()?.pem(),
            },
            certificate,
            key,
        };
        ensure!(
            credentials.tls_config().is_ok(),
            "--key is not the key of --cert, or --server-name or --server-ca is not valid"
        );
        Ok((credentials, fingerprint))
    }

    fn account(&self, certificate: String) -> Account {
        Account {
            name: self.name.clone(),
            certificate,
            budget: self.budget,
            used: 0,
            revoked: false,
            invited: ledger::now(),
            last_query: None,
        }
    }
}

fn write_new(path: &Path, secret: &str) -> Result<()> {
    secret_file(path.parent().unwrap_or(path), secret)?.persist_noclobber(path)?;
    Ok(())
}

/// A name is safe as a file's name, in a shell, in a log and in a spreadsheet.
fn name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |character: char| character.is_alphanumeric() || "._-@".contains(character);
    (text.starts_with(char::is_alphanumeric) && text.len() <= 64 && text.chars().all(is_allowed))
        .then(|| text.into())
        .ok_or("expected up to 64 letters, digits and . _ - @, starting with a letter or a digit")
}

fn address(text: &str) -> Result<String, &'static str> {
    text.parse::<HostAndPort>()
        .ok()
        .filter(|address| address.port().is_some() && !address.host().is_empty())
        .map(|_| text.into())
        .ok_or("expected HOST:PORT")
}
