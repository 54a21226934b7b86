//! The messages of C-STORE and C-ECHO (PS3.7 section 9.3), over the associations of `dicom-ul`.

use std::collections::VecDeque;
use std::io::Write;
use std::net::TcpStream;

use anyhow::{Context, Result, bail, ensure};
use dicom_core::{Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::InMemDicomObject;
use dicom_object::mem::InMemElement;
use dicom_ul::association::SyncAssociation;
use dicom_ul::pdu::{PDataValue, PDataValueType, Pdu};

use super::element::{self, number, text};

pub(super) const STORE: u16 = 0x0001;
pub(super) const ECHO: u16 = 0x0030;
/// Added to the kind of a request, it gives that of the response.
pub(super) const RESPONSE: u16 = 0x8000;

const NO_DATA_SET: u16 = 0x0101;
const WITH_DATA_SET: u16 = 0;
const MEDIUM_PRIORITY: u16 = 0;

/// A real one has about 200.
const MAX_COMMAND_BYTES: usize = 4096;
/// The header of a fragment, which counts towards a peer's longest PDU (PS3.8 section 9.3.5.1).
const FRAGMENT_HEADER_BYTES: usize = 6;

/// The part of a message before any data set.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Command {
    pub(super) kind: u16,
    /// That of the request, in a response too.
    pub(super) id: u16,
    pub(super) class: Option<String>,
    pub(super) instance: Option<String>,
    pub(super) has_data_set: bool,
    /// Only a response has one.
    pub(super) status: Option<u16>,
}

impl Command {
    pub(super) fn response(self, status: u16) -> Self {
        Self {
            kind: self.kind | RESPONSE,
            has_data_set: false,
            status: Some(status),
            ..self
        }
    }

    /// `dicom-object` would allocate whatever length an element states, so the few fields are read here.
    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut command = Self::default();
        let short = |bytes: &[u8]| bytes.try_into().ok().map(u16::from_le_bytes);
        while let Some((head, rest)) = bytes.split_first_chunk::<8>() {
            let length = u32::from_le_bytes(*head.last_chunk()?);
            let (value, rest) = rest.split_at_checked(length as usize)?;
            let uid = || element::uid(value).map(String::from);
            match Tag(short(&head[..2])?, short(&head[2..4])?) {
                tags::COMMAND_FIELD => command.kind = short(value)?,
                tags::MESSAGE_ID | tags::MESSAGE_ID_BEING_RESPONDED_TO => {
                    command.id = short(value)?
                }
                tags::AFFECTED_SOP_CLASS_UID => command.class = uid(),
                tags::AFFECTED_SOP_INSTANCE_UID => command.instance = uid(),
                tags::COMMAND_DATA_SET_TYPE => command.has_data_set = short(value)? != NO_DATA_SET,
                tags::STATUS => command.status = Some(short(value)?),
                _ => {}
            }
            bytes = rest;
        }
        bytes.is_empty().then_some(command)
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let data_set = if self.has_data_set {
            WITH_DATA_SET
        } else {
            NO_DATA_SET
        };
        let mut elements = vec![
            number(tags::COMMAND_FIELD, self.kind),
            number(tags::COMMAND_DATA_SET_TYPE, data_set),
        ];
        elements.extend(match self.status {
            Some(status) => [
                number(tags::MESSAGE_ID_BEING_RESPONDED_TO, self.id),
                number(tags::STATUS, status),
            ],
            None => [
                number(tags::MESSAGE_ID, self.id),
                number(tags::PRIORITY, MEDIUM_PRIORITY),
            ],
        });
        let uid = |tag, uid: &Option<String>| -> Option<InMemElement> {
            Some(text(tag, VR::UI, uid.as_ref()?))
        };
        elements.extend(uid(tags::AFFECTED_SOP_CLASS_UID, &self.class));
        elements.extend(uid(tags::AFFECTED_SOP_INSTANCE_UID, &self.instance));
        let object = InMemDicomObject::command_from_element_iter(elements);
        element::encode(&object, uids::IMPLICIT_VR_LITTLE_ENDIAN)
    }
}

/// An association, as whole commands and data sets. A peer may cut and pack those as it likes.
pub(super) struct Messages<A> {
    pub(super) association: A,
    unread: VecDeque<PDataValue>,
}

impl<A: SyncAssociation<TcpStream>> Messages<A> {
    pub(super) fn new(association: A) -> Self {
        Self {
            association,
            unread: VecDeque::new(),
        }
    }

    /// The next command, and its presentation context. None once the peer has released the association.
    pub(super) fn command(&mut self) -> Result<Option<(u8, Command)>> {
        let mut bytes = Vec::new();
        while let Some(fragment) = self.fragment()? {
            ensure!(
                fragment.value_type == PDataValueType::Command,
                "a data set came without a command"
            );
            bytes.extend(fragment.data);
            ensure!(bytes.len() <= MAX_COMMAND_BYTES, "a command is too long");
            if fragment.is_last {
                let command = Command::decode(&bytes).context("a command is damaged")?;
                return Ok(Some((fragment.presentation_context_id, command)));
            }
        }
        Ok(None)
    }

    /// Copies the data set that follows a command to `sink`. After the inner error, which is the
    /// sink's, the rest has been read all the same, so that the peer can be told.
    pub(super) fn data_set(
        &mut self,
        context: u8,
        sink: &mut impl Write,
    ) -> Result<std::io::Result<()>> {
        let mut written = Ok(());
        loop {
            let fragment = self.fragment()?.filter(|fragment| {
                fragment.value_type == PDataValueType::Data
                    && fragment.presentation_context_id == context
            });
            let fragment = fragment.context("a data set was cut short")?;
            written = written.and_then(|()| sink.write_all(&fragment.data));
            if fragment.is_last {
                return Ok(written);
            }
        }
    }

    pub(super) fn send(&mut self, context: u8, command: &Command, data_set: &[u8]) -> Result<()> {
        self.send_part(context, PDataValueType::Command, &command.encode()?)?;
        self.send_part(context, PDataValueType::Data, data_set)
    }

    fn send_part(&mut self, context: u8, kind: PDataValueType, bytes: &[u8]) -> Result<()> {
        let longest = self.association.peer_max_pdu_length() as usize;
        // Some peers refuse a fragment of an odd length.
        let size = (longest.saturating_sub(FRAGMENT_HEADER_BYTES) & !1).max(2);
        let mut chunks = bytes.chunks(size);
        while let Some(chunk) = chunks.next() {
            let data = vec![PDataValue {
                presentation_context_id: context,
                value_type: kind.clone(),
                is_last: chunks.len() == 0,
                data: chunk.into(),
            }];
            SyncAssociation::send(&mut self.association, &Pdu::PData { data })?;
        }
        Ok(())
    }

    fn fragment(&mut self) -> Result<Option<PDataValue>> {
        while self.unread.is_empty() {
            // Many peers write a PDU in two parts, and hold the second until the first is acknowledged.
            // Linux would delay that by 40 ms, and forgets this setting whenever it has replied.
            #[cfg(target_os = "linux")]
            std::os::linux::net::TcpStreamExt::set_quickack(self.association.inner_stream(), true)?;
            match SyncAssociation::receive(&mut self.association)? {
                Pdu::PData { data } => self.unread.extend(data),
                Pdu::ReleaseRQ => {
                    SyncAssociation::send(&mut self.association, &Pdu::ReleaseRP)?;
                    return Ok(None);
                }
                Pdu::AbortRQ { .. } => bail!("it aborted the association"),
                _ => bail!("it sent a message out of turn"),
            }
        }
        Ok(self.unread.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_reads_back_unless_an_element_is_cut_or_overlong() {
        let command = Command {
            kind: STORE,
            id: 7,
            class: Some(uids::CT_IMAGE_STORAGE.into()),
            instance: Some("1.2.3".into()),
            has_data_set: true,
            status: None,
        };
        let bytes = command.encode().unwrap();
        assert_eq!(Command::decode(&bytes), Some(command));
        assert_eq!(Command::decode(&bytes[..bytes.len() - 1]), None);
        assert_eq!(Command::decode(b"\0\0\x02\0\xfe\xff\xff\xff1.2\0"), None);
    }
}
