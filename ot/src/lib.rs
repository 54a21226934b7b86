//! Random correlated oblivious transfer (OT), secure against a malicious party.
//!
//! The [`Sender`] holds one secret `delta` and, for each OT, a block `q`. The [`Receiver`] holds
//! `t = q ^ choice·delta`, where the random `choice` is the colour of `t`. Both begin the same
//! refills, and make the same claims. `docs/oblivious-transfer.md` has the constructions and what
//! they leak.
//!
//! ```
//! use garble_core::Block;
//! use onn_ot::{Error, Extension, Receiver, Sender, pair};
//!
//! let extension = Extension::SoftSpoken { k: 4 };
//! let (mut left, mut right) = pair();
//! let server = std::thread::spawn(move || {
//!     let mut sender = Sender::greet(&mut left)?.finish(extension, &mut left)?;
//!     for _ in sender.begin_refill(1000).speakers {
//!         sender.step(&mut left)?;
//!     }
//!     Ok::<_, Error>((sender.delta(), sender.claim(1000)))
//! });
//! let mut receiver = Receiver::greet(&mut right)?.finish(extension, &mut right)?;
//! for _ in receiver.begin_refill(1000).speakers {
//!     receiver.step(&mut right)?;
//! }
//!
//! let (delta, mut claim) = server.join().unwrap()?;
//! let [mut zeros, mut chosen] = [[Block::ZERO; 1000]; 2];
//! claim.draw(&mut zeros);
//! receiver.claim(1000).draw(&mut chosen);
//! for (t, q) in chosen.into_iter().zip(zeros) {
//!     assert_eq!(t, q ^ delta.times(t.colour()));
//! }
//! # Ok::<_, Error>(())
//! ```

mod base;
mod channel;
mod claim;
mod error;
mod extension;
mod job;
mod kernel;
mod pages;
mod party;
mod reverse;
mod secret;
mod session;
mod silent;
mod softspoken;
mod supply;

pub use channel::{Channel, Closed, MAX_MESSAGE, MemoryChannel, pair};
pub use claim::Claim;
pub use error::Error;
pub use extension::Extension;
pub use party::{Greeting, Receiver, Sender, SenderGreeting};
pub use secret::{Secret, mask};
pub use supply::{Refill, Role};
