//! Texts of every length, from calibration texts that may all be short, or all be whole sentences.

use onn_model::Text;
use rand::prelude::*;

/// How a model reads texts.
pub struct Texts<'a> {
    pub input: &'a Text,
    /// The tokens before every text, and those after.
    pub frame: (Vec<u32>, Vec<u32>),
    /// Whether the model continues them.
    pub are_prompts: bool,
}

impl Texts<'_> {
    /// A prompt can end anywhere, so each is cut at random. Any other `sample` stays as it is.
    pub fn as_asked(&self, sample: Vec<u8>, rng: &mut impl Rng) -> Vec<u8> {
        if !self.are_prompts {
            return sample;
        }
        let words = self.words(&sample);
        self.framed(&words[..rng.random_range(1..=words.len())])
    }

    /// The made-up text with this `number`: some of the `samples` one after another. The first fills
    /// all places, the second has one word, and the others have any length.
    pub fn joined(&self, samples: &[Vec<u8>], number: usize, rng: &mut impl Rng) -> Vec<u8> {
        let room = self.input.tokens - self.frame.0.len() - self.frame.1.len();
        let length = match number {
            0 => room,
            1 => 1,
            _ => rng.random_range(1..=room),
        };
        let mut words = Vec::new();
        while words.len() < length {
            words.extend(self.words(&samples[rng.random_range(0..samples.len())]));
        }
        self.framed(&words[..length])
    }

    /// There is at least one.
    fn words(&self, sample: &[u8]) -> Vec<u32> {
        let ids = self.input.decode(sample);
        ids[self.frame.0.len()..ids.len() - self.frame.1.len()].to_vec()
    }

    fn framed(&self, words: &[u32]) -> Vec<u8> {
        self.input
            .encode(&[&self.frame.0[..], words, &self.frame.1].concat())
    }
}
