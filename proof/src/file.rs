//! The files of a proof and of a commitment: a magic number, a format version, and CBOR.
//!
//! Each value has one encoding, and no other is read.

use std::sync::Arc;

use minicbor::bytes::{ByteArray, ByteSlice};
use minicbor::{Decode, Encode};
use onn_model::Noise;

use crate::argument::Messages;
use crate::proof::Statement;
use crate::sampling::noise::Flip;
use crate::{Commitment, Error, Proof, Question, Result, limits};

const PROOF_MAGIC: &[u8; 8] = b"\x89ONP\r\n\x1a\n";
const COMMITMENT_MAGIC: &[u8; 8] = b"\x89ONC\r\n\x1a\n";
const VERSION: u32 = 1;
/// More than all the short fields and lengths of a proof take.
const FRAME_BYTES: usize = 256;

#[derive(Encode, Decode)]
struct CommitmentBody<'a> {
    #[b(0)]
    plan: &'a ByteSlice,
    #[b(1)]
    rows: &'a ByteSlice,
}

#[derive(Encode, Decode)]
struct ProofBody<'a> {
    #[b(0)]
    commitment: CommitmentBody<'a>,
    #[n(1)]
    question: Question,
    #[n(2)]
    sample_count: usize,
    #[n(3)]
    samples_digest: ByteArray<32>,
    /// Eight bytes each, little-endian.
    #[b(4)]
    claims: &'a ByteSlice,
    #[b(5)]
    items: &'a ByteSlice,
    #[b(6)]
    tokenizer: Option<&'a ByteSlice>,
    #[b(7)]
    flip: Option<FlipBody<'a>>,
}

#[derive(Encode, Decode)]
struct FlipBody<'a> {
    #[n(0)]
    noise: Noise,
    #[b(1)]
    pledge: &'a ByteSlice,
    #[n(2)]
    coin: ByteArray<32>,
}

impl Commitment {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        write(COMMITMENT_MAGIC, self.body())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_body(read(COMMITMENT_MAGIC, bytes)?)
    }

    fn body(&self) -> CommitmentBody<'_> {
        CommitmentBody {
            plan: self.encoded_plan[..].into(),
            rows: self.rows.as_flattened().into(),
        }
    }

    fn from_body(body: CommitmentBody) -> Result<Self> {
        Self::from_parts(body.plan, whole_chunks(body.rows)?)
    }
}

impl Proof {
    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let claims = Vec::from_iter(self.messages.claims.iter().map(|claim| claim.to_le_bytes()));
        let body = ProofBody {
            commitment: self.commitment().body(),
            question: self.question(),
            sample_count: self.statement.sample_count,
            samples_digest: self.statement.samples_digest.into(),
            claims: claims.as_flattened().into(),
            items: self.messages.items.as_flattened().into(),
            tokenizer: self.tokenizer().map(Into::into),
            flip: self.statement.flip.as_ref().map(|flip| FlipBody {
                noise: flip.noise,
                pledge: flip.pledge.as_flattened().into(),
                coin: flip.coin.into(),
            }),
        };
        write(PROOF_MAGIC, body)
    }

    /// Decodes the contents of its file. That proves nothing: [`Proof::verify`] does.
    ///
    /// # Errors
    ///
    /// If they are not those of a proof about a valid plan.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let body: ProofBody = read(PROOF_MAGIC, bytes)?;
        let commitment = Commitment::from_body(body.commitment)?;
        body.question.check(commitment.plan())?;
        let named = commitment.plan().text().map(|text| text.tokenizer_digest);
        if let Some(file) = body.tokenizer
            && named != Some(blake3::hash(file).into())
        {
            return Err(Error::Damaged);
        }
        let flip = match body.flip {
            Some(_) if body.question == Question::Accuracy => return Err(Error::Damaged),
            Some(FlipBody {
                noise,
                pledge,
                coin,
            }) => Some(Flip {
                noise,
                pledge: whole_chunks(pledge)?.to_vec(),
                coin: coin.into(),
            }),
            None => None,
        };
        Ok(Self {
            statement: Statement {
                commitment: Arc::new(commitment),
                question: body.question,
                sample_count: body.sample_count,
                samples_digest: body.samples_digest.into(),
                flip,
            },
            tokenizer: body.tokenizer.map(|file| file.to_vec()),
            messages: Messages::from_bytes(body.claims, body.items)?,
        })
    }

    /// No proof is made that could not be read.
    pub(crate) fn check_size(&self) -> Result<()> {
        let CommitmentBody { plan, rows } = self.commitment().body();
        let messages =
            size_of_val(&self.messages.claims[..]) + size_of_val(&self.messages.items[..]);
        let pledge = self
            .statement
            .flip
            .as_ref()
            .map_or(0, |flip| size_of_val(&flip.pledge[..]));
        let size = pledge
            + FRAME_BYTES
            + plan.len()
            + rows.len()
            + messages
            + self.tokenizer().map_or(0, <[u8]>::len);
        if size > limits::FILE_BYTES {
            return Err(Error::LargeProof);
        }
        Ok(())
    }
}

fn write(magic: &[u8; 8], body: impl Encode<()>) -> Vec<u8> {
    let mut bytes = [magic.as_slice(), &VERSION.to_le_bytes()].concat();
    minicbor::encode(body, &mut bytes).expect("a vector takes any body");
    bytes
}

fn read<'a, T: Decode<'a, ()> + Encode<()>>(magic: &[u8; 8], bytes: &'a [u8]) -> Result<T> {
    let rest = bytes.strip_prefix(magic).ok_or(Error::NotAProof)?;
    let (version, body) = rest.split_first_chunk().ok_or(Error::Damaged)?;
    match u32::from_le_bytes(*version) {
        VERSION if bytes.len() > limits::FILE_BYTES => Err(Error::LargeProof),
        VERSION => decode(body),
        other => Err(Error::Version(other)),
    }
}

/// A decoder passes over fields that it does not know. One of a plan might change the answers.
pub fn decode<'a, T: Decode<'a, ()> + Encode<()>>(bytes: &'a [u8]) -> Result<T> {
    let value = minicbor::decode(bytes).ok();
    let is_canonical = |value: &T| minicbor::to_vec(value).is_ok_and(|again| again == bytes);
    value.filter(is_canonical).ok_or(Error::Damaged)
}

pub fn whole_chunks<const N: usize>(bytes: &[u8]) -> Result<&[[u8; N]]> {
    match bytes.as_chunks() {
        (chunks, []) => Ok(chunks),
        _ => Err(Error::Damaged),
    }
}
