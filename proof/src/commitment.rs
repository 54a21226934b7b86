//! What an owner publishes of a model.

use std::fmt;
use std::str::FromStr;

use onn_model::{Identity, Plan};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::argument::{Field, Item, Matrix};
use crate::parameters::Parameters;
use crate::{Error, Result, limits};

/// A model's plan, and commitments to all its secrets. It hides them even from unbounded computation,
/// as far as its blinders are uniform.
#[derive(Clone)]
pub struct Commitment {
    plan: Plan,
    pub(crate) encoded_plan: Vec<u8>,
    pub(crate) rows: Vec<Item>,
    weights_digest: [u8; 32],
    fingerprint: Fingerprint,
}

/// The SHA-256 digest of a [`Commitment`]. It is written as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 32]);

/// Text that is no [`Fingerprint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fingerprint is 64 hex digits, as `onn-server commit` prints it")]
pub struct InvalidFingerprint;

impl Commitment {
    pub(crate) fn new(plan: &Plan, parameters: &Parameters, blinders: &[Field]) -> Result<Self> {
        let encoded_plan = minicbor::to_vec(plan).expect("a vector takes any plan");
        if encoded_plan.len() > limits::PLAN_BYTES {
            return Err(Error::LargeModel);
        }
        let rows = Matrix::commit(&parameters.matrices, blinders);
        Ok(Self::of(plan.clone(), encoded_plan, rows))
    }

    /// From parts that no one has checked.
    pub(crate) fn from_parts(encoded_plan: &[u8], rows: &[Item]) -> Result<Self> {
        if encoded_plan.len() > limits::PLAN_BYTES {
            return Err(Error::LargeModel);
        }
        let plan: Plan = crate::file::decode(encoded_plan)?;
        plan.validate()?;
        if Parameters::new(&plan, None).rows != rows.len() {
            return Err(Error::Damaged);
        }
        Ok(Self::of(plan, encoded_plan.to_vec(), rows.to_vec()))
    }

    fn of(plan: Plan, encoded_plan: Vec<u8>, rows: Vec<Item>) -> Self {
        let weights_digest = Sha256::digest(rows.as_flattened()).into();
        let fingerprint = Fingerprint::of(&plan, &weights_digest);
        Self {
            plan,
            encoded_plan,
            rows,
            weights_digest,
            fingerprint,
        }
    }

    /// With the plan, this is all that it takes to [work out the fingerprint](Fingerprint::of).
    pub fn weights_digest(&self) -> [u8; 32] {
        self.weights_digest
    }

    /// The public half of the model: its preprocessing, its shapes and its labels.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What names it.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}

/// The blinders of a model's rows follow from its secret seed, so that replicas give one fingerprint.
pub fn blinders(identity: &Identity, rows: usize) -> Zeroizing<Vec<Field>> {
    let key = Zeroizing::new(identity.key("onn commitment blinders v1"));
    let mut bytes = Zeroizing::new(vec![0; rows * 64]);
    Zeroizing::new(blake3::Hasher::new_keyed(&key).finalize_xof()).fill(&mut bytes);
    let (wide, _) = bytes.as_chunks();
    Zeroizing::new(wide.iter().map(Field::from_uniform_bytes).collect())
}

impl Fingerprint {
    /// That of a commitment with this `plan` and this [digest](Commitment::weights_digest).
    #[expect(clippy::missing_panics_doc, reason = "writing to a vector cannot fail")]
    pub fn of(plan: &Plan, weights_digest: &[u8; 32]) -> Self {
        let digest = Sha256::new_with_prefix("onn model fingerprint v1")
            .chain_update(weights_digest)
            .chain_update(minicbor::to_vec(plan).expect("a vector takes any plan"));
        Self(digest.finalize().into())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Fingerprint {
    type Err = InvalidFingerprint;

    fn from_str(text: &str) -> std::result::Result<Self, InvalidFingerprint> {
        hex::FromHex::from_hex(text.trim())
            .map(Self)
            .map_err(|_| InvalidFingerprint)
    }
}
