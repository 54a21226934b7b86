//! Sending the reports in the spool to the PACS, until it has taken each.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use dicom_dictionary_std::uids;
use dicom_object::FileMetaTable;
use dicom_ul::association::{ClientAssociation, ClientAssociationOptions};
use onn_console::{name_of, note, printable};

use super::address::Destination;
use super::attempts::{Attempts, FIRST_PAUSE};
use super::deadline::Deadline;
use super::message::{Command, Messages, RESPONSE, STORE};
use super::report;
use super::spool::Spool;
use crate::daemon::pool::Pool;
use crate::retry::back_off;

const LOOK_AGAIN: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const TIME_FOR_MESSAGE: Duration = Duration::from_secs(60);

/// The bytes of a DICOM file before its magic word.
const PREAMBLE: usize = 128;

/// Runs until the pool stops. What is left then goes at the next start.
pub(super) fn run(pacs: &Destination, own_title: &str, spool: &Spool, pool: &Pool) {
    let mut courier = Courier {
        pacs,
        own_title,
        spool,
        last_tried: PathBuf::new(),
        refused: BTreeMap::new(),
        retries: Attempts::default(),
    };
    let mut failures = 0;
    let mut pause = Duration::ZERO;
    while pool.wait_until(pause, |_| false) {
        let reason = match courier.send_due() {
            Ok(()) => {
                pause = LOOK_AGAIN;
                failures = 0;
                courier.first_refusal()
            }
            Err(error) => {
                pause = back_off(failures, FIRST_PAUSE, LONGEST_PAUSE);
                failures = failures.saturating_add(1);
                Some(error.root_cause().to_string())
            }
        };
        let problem =
            reason.map(|reason| printable(format_args!("reports wait for {pacs}: {reason}")));
        if spool.set_sending_problem(problem.clone()) {
            match &problem {
                Some(problem) => note(format_args!("warning: {problem}")),
                None => note(format_args!("no more reports wait for {pacs}")),
            }
        }
    }
}

struct Courier<'a> {
    pacs: &'a Destination,
    own_title: &'a str,
    spool: &'a Spool,
    /// A round starts after this report, so that one on which the PACS hangs up cannot keep the others back.
    last_tried: PathBuf,
    /// The reports that the PACS has refused, each with its status.
    refused: BTreeMap<PathBuf, u16>,
    /// Those of the refused reports, which wait together while new ones go at once.
    retries: Attempts,
}

impl Courier<'_> {
    /// Fails if the PACS cannot be reached or hangs up, but not if it refuses a report.
    fn send_due(&mut self) -> Result<()> {
        let mut reports = self.spool.reports()?;
        self.refused
            .retain(|report, _| reports.binary_search(report).is_ok());
        if self.refused.is_empty() {
            self.retries = Attempts::default();
        }
        if self.retries.is_due() {
            self.retries.begin();
        }
        if !self.retries.is_under_way() {
            reports.retain(|report| !self.refused.contains_key(report));
        }
        if reports.is_empty() {
            return Ok(());
        }
        let tried = reports.partition_point(|report| *report <= self.last_tried);
        reports.rotate_left(tried);
        self.send(reports)?;
        if self.retries.is_under_way() {
            self.retries.fail(LONGEST_PAUSE);
        }
        Ok(())
    }

    fn send(&mut self, reports: Vec<PathBuf>) -> Result<()> {
        let mut messages = associate(self.pacs, self.own_title)?;
        for report in reports {
            self.last_tried.clone_from(&report);
            match store(&mut messages, &report)? {
                // After a warning the report is stored too (PS3.7 annex C).
                0 | 0x0001 | 0x0107 | 0x0116 | 0xB000..=0xBFFF => {
                    self.spool.delivered(&report)?;
                    self.refused.remove(&report);
                }
                status => _ = self.refused.insert(report, status),
            }
        }
        // Every report has had its response, whatever comes of this.
        _ = messages.association.release();
        Ok(())
    }

    fn first_refusal(&self) -> Option<String> {
        let (report, status) = self.refused.first_key_value()?;
        let report = name_of(report);
        Some(format!("it refused {report} with status {status:04X}"))
    }
}

fn associate(
    pacs: &Destination,
    own_title: &str,
) -> Result<Messages<ClientAssociation<TcpStream>>> {
    // Every node must take this transfer syntax (PS3.5 section 10.1).
    let mut association = ClientAssociationOptions::new()
        .calling_ae_title(own_title)
        .called_ae_title(&pacs.title)
        .with_presentation_context(report::CLASS, vec![uids::IMPLICIT_VR_LITTLE_ENDIAN])
        .connection_timeout(TIME_TO_CONNECT)
        .read_timeout(TIME_FOR_MESSAGE)
        .write_timeout(TIME_FOR_MESSAGE)
        .establish(&*pacs.address)?;
    association.inner_stream().set_nodelay(true)?;
    Ok(Messages::new(association))
}

/// Gives the status of the response.
fn store(messages: &mut Messages<ClientAssociation<TcpStream>>, report: &Path) -> Result<u16> {
    let unreadable = |error: &dyn std::fmt::Display| anyhow!("{}: {error}", name_of(report));
    let file = fs::read(report).map_err(|error| unreadable(&error))?;
    let mut data_set = file.get(PREAMBLE..).unwrap_or_default();
    let meta = FileMetaTable::from_reader(&mut data_set).map_err(|error| unreadable(&error))?;
    let context = messages.association.presentation_contexts().first();
    let context = context.context("it does not take Basic Text SR")?.id;
    let request = Command {
        kind: STORE,
        id: rand::random(),
        class: Some(report::CLASS.into()),
        instance: Some(meta.media_storage_sop_instance_uid().into()),
        has_data_set: true,
        status: None,
    };
    let _deadline = Deadline::after(TIME_FOR_MESSAGE, messages.association.inner_stream())?;
    messages.send(context, &request, data_set)?;
    let response = messages.command()?.map(|(_, response)| response);
    let response = response.filter(|one| one.kind == STORE | RESPONSE && one.id == request.id);
    response
        .and_then(|one| one.status)
        .context("it did not answer the C-STORE")
}
