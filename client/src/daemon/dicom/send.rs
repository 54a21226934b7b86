//! Sending the reports in the spool to the PACS, until it has taken each.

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
use super::deadline::Deadline;
use super::message::{Command, Messages, RESPONSE, STORE};
use super::report;
use super::spool::Spool;
use crate::daemon::pool::Pool;
use crate::retry::back_off;

const LOOK_AGAIN: Duration = Duration::from_millis(200);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const TIME_FOR_MESSAGE: Duration = Duration::from_secs(60);

/// The bytes of a DICOM file before its magic word.
const PREAMBLE: usize = 128;

/// Runs until the pool stops. What is left then goes at the next start.
pub(super) fn run(pacs: &Destination, own_title: &str, spool: &Spool, pool: &Pool) {
    let mut failures = 0;
    let mut pause = Duration::ZERO;
    let mut last_tried = PathBuf::new();
    while pool.wait_until(pause, |_| false) {
        let problem = send_all(pacs, own_title, spool, &mut last_tried).err();
        let problem = problem.map(|error| {
            printable(format_args!(
                "reports wait for {pacs}: {}",
                error.root_cause()
            ))
        });
        if spool.set_sending_problem(problem.clone()) {
            match &problem {
                Some(problem) => note(format_args!("warning: {problem}")),
                None => note(format_args!("no more reports wait for {pacs}")),
            }
        }
        if problem.is_some() {
            pause = back_off(failures, FIRST_PAUSE, LONGEST_PAUSE);
            failures = failures.saturating_add(1);
        } else {
            pause = LOOK_AGAIN;
            failures = 0;
        }
    }
}

/// Starts after the report that was `last_tried`, so that one on which the PACS hangs up cannot keep
/// the others back.
fn send_all(
    pacs: &Destination,
    own_title: &str,
    spool: &Spool,
    last_tried: &mut PathBuf,
) -> Result<()> {
    let mut reports = spool.reports()?;
    if reports.is_empty() {
        return Ok(());
    }
    let tried = reports.partition_point(|report| report <= last_tried);
    reports.rotate_left(tried);
    let mut messages = associate(pacs, own_title)?;
    let mut refusal = None;
    for report in reports {
        last_tried.clone_from(&report);
        match store(&mut messages, &report)? {
            // After a warning the report is stored too (PS3.7 annex C).
            0 | 0x0001 | 0x0107 | 0x0116 | 0xB000..=0xBFFF => spool.delivered(&report)?,
            status => {
                refusal.get_or_insert_with(|| {
                    anyhow!("it refused {} with status {status:04X}", name_of(&report))
                });
            }
        }
    }
    // Every report has had its response, whatever comes of this.
    _ = messages.association.release();
    refusal.map_or(Ok(()), Err)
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
