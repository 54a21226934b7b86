//! The linear stage: from shares of a sum's inputs to shares of the sum, in one message.
//!
//! The server publishes a ring-LWE *hint* once for each model, and the client uploads its encrypted
//! share. Nothing comes back. `docs/layered-linear.md` has the construction and its bounds.

mod client;
mod correlate;
mod cross;
mod hint;
mod kernel;
mod layout;
mod noise;
mod packing;
mod phases;
mod ring;
mod sample;
mod server;
mod stage;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};
use onn_model::{Sum, Tensor, limits};

pub use self::client::{Client, Secret};
pub use self::cross::CrossTerm;
pub use self::packing::Allowance;
pub use self::server::Server;
use self::stage::Stage;
use crate::Error;

/// A client's answers can hold so many bits in all before they weaken a hint. See `docs/layered-linear.md`.
pub const HINT_SAFE_BITS: f64 = 4000.0;

/// Changes whenever the same model would give another hint.
const HINT_VERSION: u8 = 2;
const HINT_HEADER: [u8; 8] = [b'o', b'n', b'n', b'h', b'i', b'n', b't', HINT_VERSION];

/// The most coefficients in the hint, and in the polynomials that are made for one query.
const HINT_COEFFICIENTS: usize = 1 << 28;
const QUERY_COEFFICIENTS: usize = 1 << 31;

/// Multiply-adds below which handing work to another thread costs more than it saves.
const GRAIN: usize = 1 << 19;

/// What the client must be told beyond the plan.
#[derive(Clone, Encode, Decode)]
pub struct Setup {
    /// The client expands the polynomials `a_i` from this itself.
    #[n(0)]
    public_seed: [u8; 32],
    #[n(1)]
    hint_digest: [u8; 32],
}

impl Setup {
    /// The BLAKE3 digest of the hint.
    pub fn hint_digest(&self) -> [u8; 32] {
        self.hint_digest
    }
}

/// Whether a sum of these `bits` and `norm_bits` is within the noise limits, whatever its shape.
pub fn fits(sum: &Sum) -> bool {
    // Beyond the limit of a plan, a sum would leave no room for packing.
    sum.bits <= limits::SUM_BITS && sum.bits + sum.norm_bits <= limits::NOISE_BITS
}

/// The public parameters of every linear stage of a plan.
#[derive(Default)]
pub struct Stages {
    /// In the order of their indices.
    stages: Vec<Stage>,
    /// For each degree, how many `a_i` the widest stage or cross term needs.
    public_counts: BTreeMap<usize, usize>,
    /// Those of all the polynomials that are made for one query.
    query_coefficients: usize,
}

impl Stages {
    /// The parameters for `sums`, which are in the order of their stages' indices.
    ///
    /// # Errors
    ///
    /// If the hint or a query would be too large, or a sum has too much noise.
    pub fn new(
        sums: &[(usize, Sum)],
        tensors: &[Tensor],
        allowance: Allowance,
    ) -> Result<Self, Error> {
        Self::of(packing::choose(sums, tensors, allowance)?)
    }

    fn of(stages: Vec<Stage>) -> Result<Self, Error> {
        if stages.iter().map(Stage::hint_coefficients).sum::<usize>() > HINT_COEFFICIENTS {
            return Err(Error::LayeredTooLarge);
        }
        let mut all = Self::default();
        for stage in &stages {
            all.count(stage, stage.query_coefficients())?;
        }
        Ok(Self { stages, ..all })
    }

    /// Provides for a cross term that each query takes so many `times`.
    ///
    /// # Errors
    ///
    /// If a query would then be too large.
    pub fn admit(&mut self, term: &CrossTerm, times: usize) -> Result<(), Error> {
        let coefficients = term.stage.query_coefficients() + term.stage.hint_coefficients();
        self.count(&term.stage, coefficients.saturating_mul(times))
    }

    fn count(&mut self, stage: &Stage, coefficients: usize) -> Result<(), Error> {
        let count = self.public_counts.entry(stage.degree).or_insert(0);
        *count = (1 + stage.layout.polynomials).max(*count);
        self.query_coefficients = self.query_coefficients.saturating_add(coefficients);
        if self.query_coefficients > QUERY_COEFFICIENTS {
            return Err(Error::LayeredTooLarge);
        }
        Ok(())
    }

    /// The bytes that the client sends for one image: none for a stage without a sum.
    pub fn upload_length(&self, index: usize) -> usize {
        self.position(index)
            .map_or(0, |position| self.stages[position].upload_length())
    }

    pub fn hint_length(&self) -> usize {
        let lengths = self.stages.iter().map(Stage::hint_length);
        HINT_HEADER.len() + lengths.sum::<usize>()
    }

    /// The bytes of the hint, and of all that a client makes from it.
    pub fn client_memory(&self) -> usize {
        let layouts = self.stages.iter().map(|stage| stage.layout.memory());
        self.hint_length() + Client::memory(self) + layouts.sum::<usize>()
    }

    /// The bytes in which a party works on one image of the widest stage.
    pub fn memory_per_image(&self) -> usize {
        self.stages
            .iter()
            .map(Stage::memory_per_image)
            .max()
            .unwrap_or(0)
    }

    fn position(&self, index: usize) -> Option<usize> {
        self.stages
            .binary_search_by_key(&index, |stage| stage.index)
            .ok()
    }

    /// The stage `index`, and its place among those that have a sum.
    fn find(&self, index: usize) -> (usize, &Stage) {
        let position = self.position(index).expect("the stage has a sum");
        (position, &self.stages[position])
    }
}
