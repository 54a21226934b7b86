//! What makes a model the same model, whichever file or release holds it.

use std::io::{BufWriter, Write};

use zeroize::Zeroizing;

use crate::{Input, Model, version_1};

/// A secret digest of all that decides a model's answers, keyed by its secret seed.
///
/// It leaves out the report, and the modalities that a client accepts.
pub struct Identity(Zeroizing<[u8; 32]>);

impl Identity {
    /// The key of one purpose says nothing of another's, or of the weights.
    pub fn key(&self, purpose: &'static str) -> [u8; 32] {
        blake3::derive_key(purpose, self.0.as_slice())
    }
}

impl Model {
    /// Its identity under some further `parameters`. This hashes every weight.
    pub fn identity(&self, parameters: &[u64]) -> Identity {
        let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(&self.weights().seed));
        for parameter in parameters {
            hasher.update(&parameter.to_le_bytes());
        }
        self.write_identity(&mut BufWriter::new(&mut *hasher));
        Identity(Zeroizing::new(*hasher.finalize().as_bytes()))
    }

    /// A public name for this very plan and these weights, against which no guess of them can be tested.
    pub fn revision(&self) -> [u8; 32] {
        self.identity(&[]).key("onn model revision")
    }

    /// Labs' journals and hints rest on it, so a model that version 1 can hold is written as that wrote it.
    fn write_identity(&self, hasher: &mut impl Write) {
        if version_1::write_identity(self, hasher) {
            return;
        }
        let mut plan = self.plan().clone();
        for input in &mut plan.inputs {
            if let Input::Image(image) = input {
                image.modalities.clear();
            }
        }
        // Version 1 opens with the byte 1 or 3, and a pair in CBOR with 0x82.
        let tagged = (plan, self.weights());
        minicbor::encode(tagged, minicbor::encode::write::Writer::new(hasher))
            .expect("a hasher takes any model");
    }
}
