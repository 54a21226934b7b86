//! The names and addresses of DICOM nodes, as the command line gives them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

/// PS3.5 section 6.2.
const MAX_TITLE_BYTES: usize = 16;

/// A node that may send scans.
#[derive(Clone)]
pub(super) struct Sender {
    title: String,
    /// None stands for any.
    address: Option<IpAddr>,
}

impl Sender {
    pub(super) fn has_title(&self, title: &str) -> bool {
        self.title == title.trim()
    }

    pub(super) fn may_call_from_anywhere(&self) -> bool {
        self.address.is_none()
    }

    pub(super) fn may_call_from(&self, address: IpAddr) -> bool {
        (self.address).is_none_or(|own| own.to_canonical() == address.to_canonical())
    }
}

impl FromStr for Sender {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, address) = text.rsplit_once('@').unzip();
        let address = address.map(|address| address.trim_matches(['[', ']']).parse());
        Ok(Self {
            title: title(name.unwrap_or(text))?,
            address: (address.transpose()).context("after @ comes an IP address, with no port")?,
        })
    }
}

/// The node that reports go to.
#[derive(Clone)]
pub(super) struct Destination {
    pub(super) title: String,
    pub(super) address: String,
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let has_port = |address: &str| {
            let parts = address.rsplit_once(':');
            parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        let parts = text
            .rsplit_once('@')
            .filter(|(_, address)| has_port(address));
        let (name, address) =
            parts.context("write TITLE@HOST:PORT, such as PACS@pacs.example:104")?;
        Ok(Self {
            title: title(name)?,
            address: address.into(),
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.title, self.address)
    }
}

/// The daemon's title also names its spool's folder.
pub(super) fn own_title(text: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    ensure!(text.bytes().all(is_plain), "use letters, digits, - and _");
    title(text)
}

fn title(text: &str) -> Result<String> {
    let text = text.trim();
    let is_allowed = |byte| matches!(byte, b' '..=b'~') && byte != b'\\';
    ensure!(
        (1..=MAX_TITLE_BYTES).contains(&text.len()) && text.bytes().all(is_allowed),
        "an AE title has 1 to {MAX_TITLE_BYTES} ASCII characters, and no backslash"
    );
    Ok(text.into())
}
