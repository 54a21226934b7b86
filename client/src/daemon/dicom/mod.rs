//! The daemon as a DICOM node: scans come by C-STORE, and answers go back as Structured Reports.
//!
//! Receiving, asking and sending each have threads of their own, which meet only in the [`Spool`]. So
//! a sender learns nothing of an answer from its acknowledgement, and no query waits for the PACS.

mod address;
mod attempts;
mod character_set;
mod deadline;
mod dispatch;
mod element;
mod message;
mod receive;
mod report;
mod route;
mod send;
mod spool;
mod syntax;
mod warnings;

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result, ensure};
use onn_console::note;

use self::address::{Destination, Sender};
use self::dispatch::Dispatcher;
use self::receive::Receiver;
use self::route::{Route, Router};
pub(super) use self::spool::Spool;
use self::warnings::Warnings;
use super::intake::Intake;
use super::pool::Pool;
use super::recorder::Report;
use crate::results::{Format, StateFolder};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "DICOM")]
pub(super) struct DicomOptions {
    /// Receive scans by C-STORE here, and print the answers; it needs --accept-from
    #[arg(
        long,
        env = "ONN_DICOM",
        value_name = "HOST:PORT",
        requires = "accept_from"
    )]
    dicom: Option<String>,
    /// The senders' AE titles, each with the IP address that it must call from, if any
    #[arg(
        long,
        env = "ONN_ACCEPT_FROM",
        value_name = "TITLE[@IP]",
        value_delimiter = ',',
        requires = "dicom"
    )]
    accept_from: Vec<Sender>,
    /// The daemon's own AE title
    #[arg(long, env = "ONN_AE_TITLE", value_name = "TITLE", default_value = "ONN", value_parser = address::own_title)]
    ae_title: String,
    /// Return each answer to this PACS, as a Structured Report
    #[arg(
        long,
        env = "ONN_SEND_TO",
        value_name = "TITLE@HOST:PORT",
        requires = "dicom"
    )]
    send_to: Option<Destination>,
    /// The model for a modality, such as CT=lungs; other=MODEL takes the scans that no model names
    #[arg(
        long,
        env = "ONN_ROUTE",
        value_name = "MODALITY=MODEL",
        value_delimiter = ',',
        requires = "dicom"
    )]
    route: Vec<Route>,
}

pub(super) struct Node {
    options: DicomOptions,
    listener: TcpListener,
    router: Router,
    spool: Arc<Spool>,
}

impl Node {
    /// Takes its port and its spool, if there is to be a node.
    pub(super) fn new(
        options: &DicomOptions,
        state: &StateFolder,
        format: Format,
    ) -> Result<Option<Self>> {
        let Some(address) = &options.dicom else {
            return Ok(None);
        };
        ensure!(
            format != Format::Csv,
            "--dicom routes scans to several models, whose columns differ in CSV; use --json"
        );
        let router = Router::new(&options.route)?;
        let listener = TcpListener::bind(address)
            .with_context(|| format!("cannot listen for DICOM on {address}"))?;
        let spool = Spool::open(state, &options.ae_title)
            .context("cannot keep scans (--state-dir DIR puts them elsewhere)")?;
        Ok(Some(Self {
            options: options.clone(),
            listener,
            router,
            spool: Arc::new(spool),
        }))
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.spool.folder().into()
    }

    pub(super) fn spool(&self) -> Arc<Spool> {
        self.spool.clone()
    }

    /// Fails if a route names a model that is known not to suit it.
    pub(super) fn check_routes(&self, pool: &Pool) -> Result<()> {
        self.router.check(pool)
    }

    /// Starts its threads. `intake` makes what queues samples, and tells the given channel of them.
    pub(super) fn start(
        self,
        pool: &Arc<Pool>,
        intake: impl FnOnce(mpsc::Sender<Report>) -> Intake,
        recorder: mpsc::Sender<Report>,
    ) -> Result<()> {
        let DicomOptions {
            ae_title,
            accept_from,
            send_to,
            ..
        } = self.options;
        let address = self.listener.local_addr()?;
        note(format_args!("receiving DICOM as {ae_title} on {address}"));
        if !address.ip().is_loopback() && accept_from.iter().any(Sender::may_call_from_anywhere) {
            note(
                "warning: any machine can claim an AE title; write --accept-from TITLE@IP to check its address too",
            );
        }
        let receiver = Receiver::new(ae_title.clone(), accept_from, self.spool.clone());
        thread::Builder::new().spawn(move || receiver.run(&self.listener))?;

        let (queued, to_collect) = mpsc::channel();
        let dispatcher = Dispatcher {
            pool: pool.clone(),
            spool: self.spool.clone(),
            router: self.router,
            intake: intake(queued),
            queued: to_collect,
            recorder,
            writes_reports: send_to.is_some(),
            warnings: Warnings::default(),
            tried: HashMap::new(),
        };
        thread::Builder::new().spawn(move || dispatcher.run())?;

        if let Some(pacs) = send_to {
            let pool = pool.clone();
            thread::Builder::new()
                .spawn(move || send::run(&pacs, &ae_title, &self.spool, &pool))?;
        }
        Ok(())
    }
}
