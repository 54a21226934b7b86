//! The prover's messages, and the challenges that follow from them (Fiat and Shamir).

use std::borrow::Cow;

use merlin::Transcript;

use super::Field;
use crate::file::whole_chunks;
use crate::{Error, Result};

/// A point or an element.
pub type Item = [u8; 32];

/// All that a prover says.
#[derive(Clone, Default)]
pub struct Messages {
    /// The integers that it claims, which are part of the statement.
    pub claims: Vec<i64>,
    pub items: Vec<Item>,
}

impl Messages {
    /// Each claim has eight bytes, little-endian.
    pub fn from_bytes(claims: &[u8], items: &[u8]) -> Result<Self> {
        let claims = whole_chunks(claims)?
            .iter()
            .copied()
            .map(i64::from_le_bytes);
        Ok(Self {
            claims: claims.collect(),
            items: whole_chunks(items)?.to_vec(),
        })
    }
}

/// Each message enters the transcript as it is written or read, so no challenge can miss one.
pub struct Channel<'a> {
    transcript: Transcript,
    /// The prover owns them.
    messages: Cow<'a, Messages>,
    claims_read: usize,
    items_read: usize,
}

impl<'a> Channel<'a> {
    /// The verifier's, if there are `messages` to read. The `statement` is all that is known beforehand.
    pub fn new(statement: &[impl AsRef<[u8]>], messages: Option<&'a Messages>) -> Self {
        let mut transcript = Transcript::new(b"onn proof v1");
        for part in statement {
            transcript.append_message(b"statement", part.as_ref());
        }
        Self {
            transcript,
            messages: messages.map(Cow::Borrowed).unwrap_or_default(),
            claims_read: 0,
            items_read: 0,
        }
    }

    pub fn is_prover(&self) -> bool {
        matches!(self.messages, Cow::Owned(_))
    }

    /// The length of a secret vector: that `length` for the prover, and 0 for the verifier.
    pub fn secret_length(&self, length: usize) -> usize {
        if self.is_prover() { length } else { 0 }
    }

    /// So many integers, which are the prover's `own`.
    pub fn claims(&mut self, count: usize, own: &[i64]) -> Result<Vec<i64>> {
        if let Cow::Owned(messages) = &mut self.messages {
            assert_eq!(own.len(), count);
            messages.claims.extend(own);
        }
        let claims = next(&self.messages.claims, &mut self.claims_read, count)?;
        for claim in claims {
            self.transcript.append_u64(b"claim", claim.cast_unsigned());
        }
        Ok(claims.to_vec())
    }

    /// So many items, which only the prover makes.
    pub fn items(&mut self, count: usize, make: impl FnOnce() -> Vec<Item>) -> Result<&[Item]> {
        if let Cow::Owned(messages) = &mut self.messages {
            let own = make();
            assert_eq!(own.len(), count);
            messages.items.extend(own);
        }
        let items = next(&self.messages.items, &mut self.items_read, count)?;
        self.transcript
            .append_message(b"items", items.as_flattened());
        Ok(items)
    }

    /// So many elements in the clear, which are the prover's `own`.
    pub fn elements(&mut self, count: usize, own: &[Field]) -> Result<Vec<Field>> {
        let items = self.items(count, || own.iter().map(|one| one.to_bytes()).collect())?;
        items
            .iter()
            .map(|&item| Field::from_bytes(item).ok_or(Error::False))
            .collect()
    }

    pub fn element(&mut self, own: Field) -> Result<Field> {
        Ok(self.elements(1, &[own])?[0])
    }

    pub fn challenge(&mut self) -> Field {
        let mut bytes = [0; 64];
        self.transcript.challenge_bytes(b"challenge", &mut bytes);
        Field::from_uniform_bytes(&bytes)
    }

    /// The messages, if none is left unread.
    pub fn finish(self) -> Result<Cow<'a, Messages>> {
        let Messages { claims, items } = &*self.messages;
        let is_whole = claims.len() == self.claims_read && items.len() == self.items_read;
        if !is_whole {
            return Err(Error::False);
        }
        Ok(self.messages)
    }
}

fn next<'a, T>(all: &'a [T], read: &mut usize, count: usize) -> Result<&'a [T]> {
    let next = all[*read..].get(..count).ok_or(Error::False)?;
    *read += count;
    Ok(next)
}
