//! Arithmetic garbling over mixed prime moduli.
//!
//! A circuit is a function of a [`Party`]. The [`Garbler`] runs it to write garbled tables, the
//! [`Evaluator`] runs it to read them, and [`Clear`] runs it on plain values and counts the cost.
//! Every wire has many lanes, so that AES and digit arithmetic work on full vectors.
//!
//! # Yao's millionaires
//!
//! Alice garbles and Bob evaluates. Bob learns who is richer, and nothing else.
//!
//! ```
//! use garble_core::{Bit, Evaluator, Garbler, Number, Offsets, Party};
//!
//! fn alice_is_richer(party: &mut impl Party, alice: i64, bob: &Number) -> Bit {
//!     Number::secret(party, &[alice], 32).greater_than(party, bob)
//! }
//!
//! let offsets = Offsets::random();
//! let inputs = Number::new((0..32).map(|_| offsets.input_bit(1)).collect());
//! let mut garbler = Garbler::new(&offsets);
//! let mask = alice_is_richer(&mut garbler, 7_000_000, &inputs).colours().next().unwrap();
//! let tables = garbler.finish();
//!
//! // Between two real parties, Bob gets these labels by oblivious transfer.
//! let bits = inputs.bits().iter().zip(0..);
//! let bob = Number::new(bits.map(|(bit, place)| offsets.encode_bit(bit, [5_000_000 >> place])).collect());
//!
//! let mut evaluator = Evaluator::new(&tables);
//! let colour = alice_is_richer(&mut evaluator, 0, &bob).colours().next().unwrap();
//! evaluator.finish()?;
//! assert_eq!(colour ^ mask, 1);
//! # Ok::<(), garble_core::WrongLength>(())
//! ```
//!
//! # What is here
//!
//! | Type | Holds | Free | Paid |
//! | --- | --- | --- | --- |
//! | [`Bit`] | a Boolean | XOR, NOT | AND, by half gates |
//! | [`Residue`] | a value modulo a [`Prime`] | sums, public multiples | any function, by projection; products, by half gates |
//! | [`OneHot`] | a residue, expanded | public functions of its colour | a product with a secret |
//! | [`Bundle`] | an integer, in residues | sums, public multiples | sign, ReLU, its bits |
//! | [`Number`] | an integer, in bits | rescaling | sums, max, argmax, secret tables |
//!
//! The [`chain`] module garbles activations on additive shares instead, with labels of a few bits.
//!
//! Privacy assumes that AES under a public key is an ideal cipher, and that the hash built on
//! it is circular correlation robust for mixed moduli. No one has audited this code.

mod bit;
mod block;
pub mod chain;
mod digits;
mod gadget;
mod hash;
mod party;
mod prime;
mod residue;
pub mod simd;
#[cfg(target_arch = "x86_64")]
pub mod vaes;

pub use bit::Bit;
pub use block::Block;
pub use gadget::{Accuracy, Bundle, Number, OneHot, Relu};
pub use hash::{HIDDEN_PER_KEY, Hash, Permutation};
pub use party::{Clear, Evaluator, Garbler, Offsets, Party, WrongLength};
pub use prime::{Basis, Prime};
pub use residue::Residue;
