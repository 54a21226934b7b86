//! Taking scans from the named senders, and answering C-ECHO.

use std::io::{self, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use dicom_dictionary_std::uids;
use dicom_object::FileMetaTableBuilder;
use dicom_ul::association::server::AccessControl;
use dicom_ul::association::{ServerAssociation, ServerAssociationOptions};
use dicom_ul::pdu::{
    AssociationRJServiceUserReason as Rejection, PresentationContextNegotiated,
    PresentationContextResultReason, UserIdentity,
};
use tokio::sync::Semaphore;

use super::address::Sender;
use super::deadline::Deadline;
use super::message::{Command, ECHO, Messages, STORE};
use super::spool::{Arriving, Spool};
use super::syntax::{IMAGE_CLASSES, TRANSFER_SYNTAXES};
use super::warnings::Warnings;

const MAX_ASSOCIATIONS: usize = 16;
const MAX_PDU_BYTES: u32 = 128 << 10;
/// Short, since a caller holds a place before it has said who it is.
const TIME_TO_ASSOCIATE: Duration = Duration::from_secs(10);
const TIME_FOR_MESSAGE: Duration = Duration::from_secs(600);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// After a failure to accept, such as for want of file descriptors.
const REST: Duration = Duration::from_millis(100);

// PS3.4 section B.2.3, and PS3.7 annex C.
const SUCCESS: u16 = 0;
const CLASS_NOT_SUPPORTED: u16 = 0x0122;
const OUT_OF_RESOURCES: u16 = 0xA700;
const CANNOT_UNDERSTAND: u16 = 0xC000;

type Association = Messages<ServerAssociation<TcpStream>>;

pub(super) struct Receiver {
    title: String,
    senders: Vec<Sender>,
    spool: Arc<Spool>,
    warnings: Warnings,
}

/// Why a scan was not taken: the status for its sender, and the reason for the log.
struct Refused(u16, String);

impl From<io::Error> for Refused {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            // Sending it again would not help.
            io::ErrorKind::FileTooLarge => CANNOT_UNDERSTAND,
            _ => OUT_OF_RESOURCES,
        };
        Self(status, error.to_string())
    }
}

impl Receiver {
    pub(super) fn new(title: String, senders: Vec<Sender>, spool: Arc<Spool>) -> Self {
        Self {
            title,
            senders,
            spool,
            warnings: Warnings::default(),
        }
    }

    /// Never returns. What it acknowledges while the daemon stops is answered at the next start.
    pub(super) fn run(&self, listener: &TcpListener) {
        let places = Semaphore::new(MAX_ASSOCIATIONS);
        thread::scope(|scope| {
            loop {
                // Further callers wait in the listener's backlog.
                let Ok(place) = places.try_acquire() else {
                    thread::sleep(REST);
                    continue;
                };
                let Ok((socket, peer)) = listener.accept() else {
                    thread::sleep(REST);
                    continue;
                };
                let address = peer.ip().to_canonical();
                if !self
                    .senders
                    .iter()
                    .any(|sender| sender.may_call_from(address))
                {
                    self.warnings.print(format!(
                        "refused a DICOM call from {address}, which --accept-from does not name"
                    ));
                    continue;
                }
                _ = thread::Builder::new().spawn_scoped(scope, move || {
                    if let Err(error) = self.serve(socket, address) {
                        let reason = error.root_cause();
                        self.warnings
                            .print(format!("a DICOM call from {address} broke off: {reason}"));
                    }
                    drop(place);
                });
            }
        });
    }

    fn serve(&self, socket: TcpStream, address: IpAddr) -> Result<()> {
        socket.set_nodelay(true)?;
        let mut options = ServerAssociationOptions::new()
            .ae_access_control(Gate {
                receiver: self,
                address,
            })
            .max_pdu_length(MAX_PDU_BYTES)
            .strict(true)
            .read_timeout(LONGEST_SILENCE)
            .write_timeout(LONGEST_SILENCE)
            .with_abstract_syntax(uids::VERIFICATION);
        for &class in IMAGE_CLASSES {
            options = options.with_abstract_syntax(class);
        }
        for &syntax in TRANSFER_SYNTAXES {
            options = options.with_transfer_syntax(syntax);
        }
        let deadline = Deadline::after(TIME_TO_ASSOCIATE, &socket)?;
        let mut messages = match options.establish(socket) {
            Ok(association) => Messages::new(association),
            // The gate has said why.
            Err(dicom_ul::association::Error::Rejected { .. }) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        drop(deadline);
        loop {
            let _deadline = Deadline::after(TIME_FOR_MESSAGE, messages.association.inner_stream())?;
            let Some((id, command)) = messages.command()? else {
                return Ok(());
            };
            let context = (messages.association.presentation_contexts().iter())
                .find(|one| {
                    one.id == id && one.reason == PresentationContextResultReason::Acceptance
                })
                .context("it used a presentation context that was not accepted")?
                .clone();
            let status = match (command.kind, command.has_data_set) {
                (ECHO, false) => SUCCESS,
                (STORE, true) => match self.store(&mut messages, &context, &command)? {
                    Ok(()) => SUCCESS,
                    Err(Refused(status, reason)) => {
                        self.warnings
                            .print(format!("refused a scan from {address}: {reason}"));
                        status
                    }
                },
                _ => bail!("it asked for something other than C-STORE or C-ECHO"),
            };
            messages.send(id, &command.response(status), &[])?;
        }
    }

    /// The scan is safe on disk if neither fails. The outer error ends the association.
    fn store(
        &self,
        messages: &mut Association,
        context: &PresentationContextNegotiated,
        command: &Command,
    ) -> Result<Result<(), Refused>> {
        Ok(match self.begin(context, command) {
            Ok(mut file) => {
                let written = messages.data_set(context.id, &mut file)?;
                written
                    .and_then(|()| self.spool.admit(file))
                    .map_err(Refused::from)
            }
            Err(refused) => {
                messages.data_set(context.id, &mut io::sink())??;
                Err(refused)
            }
        })
    }

    /// Starts a DICOM file (PS3.10), to which the data set is added as it comes.
    fn begin(
        &self,
        context: &PresentationContextNegotiated,
        command: &Command,
    ) -> Result<Arriving, Refused> {
        let class = command
            .class
            .as_deref()
            .filter(|class| IMAGE_CLASSES.contains(class));
        let class =
            class.ok_or_else(|| Refused(CLASS_NOT_SUPPORTED, "it is not an image".into()))?;
        let instance = command.instance.as_deref().ok_or_else(|| {
            Refused(
                CANNOT_UNDERSTAND,
                "its SOP Instance UID is missing or malformed".into(),
            )
        })?;
        let meta = FileMetaTableBuilder::new()
            .media_storage_sop_class_uid(class)
            .media_storage_sop_instance_uid(instance)
            .transfer_syntax(&context.transfer_syntax)
            .build()
            .map_err(io::Error::other)?;
        let mut file = self.spool.begin(instance)?;
        file.write_all(&[0; 128])?;
        file.write_all(b"DICM")?;
        meta.write(&mut file).map_err(io::Error::other)?;
        Ok(file)
    }
}

/// Who may open an association from one address.
struct Gate<'a> {
    receiver: &'a Receiver,
    address: IpAddr,
}

impl AccessControl for Gate<'_> {
    fn check_access(
        &self,
        _: &str,
        calling: &str,
        called: &str,
        _: Option<&UserIdentity>,
    ) -> Result<(), Rejection> {
        let Receiver {
            title,
            senders,
            warnings,
            ..
        } = self.receiver;
        let is_caller =
            |sender: &Sender| sender.has_title(calling) && sender.may_call_from(self.address);
        let (rejection, reason) = if !senders.iter().any(is_caller) {
            (
                Rejection::CallingAETitleNotRecognized,
                "--accept-from does not name it".into(),
            )
        } else if called.trim() != title {
            let reason = format!("it called {}, and --ae-title is {title}", called.trim());
            (Rejection::CalledAETitleNotRecognized, reason)
        } else {
            return Ok(());
        };
        warnings.print(format!(
            "refused {}@{}: {reason}",
            calling.trim(),
            self.address
        ));
        Err(rejection)
    }
}
