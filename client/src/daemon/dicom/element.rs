//! Making the elements of a data set, and its bytes.

use anyhow::{Context, Result};
use dicom_core::value::{DataSetSequence, PrimitiveValue};
use dicom_core::{Tag, VR};
use dicom_object::InMemDicomObject;
use dicom_object::mem::InMemElement;
use dicom_transfer_syntax_registry::{TransferSyntaxIndex, TransferSyntaxRegistry};

/// Its bytes are written as they are, so a copied name stays the same in any character set.
pub(super) fn text(tag: Tag, vr: VR, value: impl AsRef<[u8]>) -> InMemElement {
    let mut bytes = value.as_ref().to_vec();
    if bytes.len() % 2 == 1 {
        bytes.push(if vr == VR::UI { 0 } else { b' ' });
    }
    InMemElement::new(tag, vr, PrimitiveValue::from(bytes))
}

/// `dicom-object` would write each byte of a [`text`] of this type as a number of its own.
pub(super) fn integer_string(tag: Tag, value: i32) -> InMemElement {
    InMemElement::new(tag, VR::IS, PrimitiveValue::from(value.to_string()))
}

pub(super) fn number(tag: Tag, value: u16) -> InMemElement {
    InMemElement::new(tag, VR::US, PrimitiveValue::from(value))
}

pub(super) fn sequence(
    tag: Tag,
    items: impl IntoIterator<Item = Vec<InMemElement>>,
) -> InMemElement {
    let items = Vec::from_iter(items.into_iter().map(InMemDicomObject::from_element_iter));
    InMemElement::new(tag, VR::SQ, DataSetSequence::from(items))
}

/// A data set in the transfer syntax with that UID.
pub(super) fn encode(object: &InMemDicomObject, syntax: &str) -> Result<Vec<u8>> {
    let syntax = (TransferSyntaxRegistry.get(syntax)).context("an unknown transfer syntax")?;
    let mut bytes = Vec::new();
    object.write_dataset_with_ts(&mut bytes, syntax)?;
    Ok(bytes)
}

/// The text of a UID without its padding, if it is safe in a message and in a file's name.
pub(super) fn uid(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?.trim_end_matches(['\0', ' ']);
    // The standard allows only digits and points, but anonymisers also write digests.
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
    ((1..=64).contains(&text.len()) && text.bytes().all(is_allowed)).then_some(text)
}
