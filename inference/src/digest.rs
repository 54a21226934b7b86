//! The secret digest of a model, from which its hint's keys and its revision derive.

use onn_model::Model;
use zeroize::Zeroizing;

/// BLAKE3 of some parameters, the plan and the weights, keyed by the model's secret seed.
pub(crate) struct ModelDigest(Zeroizing<[u8; 32]>);

impl ModelDigest {
    pub(crate) fn new(model: &Model, parameters: &[u64]) -> Self {
        let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(&model.weights().seed));
        hasher.update(bytemuck::cast_slice(parameters));
        postcard::to_io(
            &(model.plan(), model.weights()),
            std::io::BufWriter::new(&mut *hasher),
        )
        .expect("a hasher takes any model");
        Self(Zeroizing::new(*hasher.finalize().as_bytes()))
    }

    /// The key of one purpose says nothing of another's, or of the weights.
    pub(crate) fn key(&self, purpose: &'static str) -> [u8; 32] {
        blake3::derive_key(purpose, self.0.as_slice())
    }
}
