//! SoftSpokenOT (Roy, 2022) with the repetition code, in which only the receiver speaks.
//!
//! The 128 bits of `delta` fall into groups of `k`. For each group the receiver has `2^k` seeds, and
//! the sender all but the one that its bits name. A cheating receiver can test a guess at some
//! groups, and is caught if the guess is wrong.

mod batch;
mod seeds;

use std::sync::Mutex;

use garble_core::Block;
use rayon::prelude::*;
use zeroize::Zeroizing;

use self::batch::{Batch, Matrix};
use self::seeds::Seeds;
use crate::channel::{Message, send_blocks};
use crate::secret::Secret;
use crate::session::Session;
use crate::{Channel, Error, base};

/// OTs are made a column at a time: one block of every seed's stream.
pub const COLUMN: usize = 128;
/// With its blinding column, a full batch is 256 columns: half a megabyte, which stays in cache.
const BATCH: usize = 255 * COLUMN;
/// Batches that each thread computes between two uses of the channel.
const BATCHES_PER_THREAD: usize = 4;

/// The bytes that `ots` cost in one request.
pub fn bytes(k: usize, ots: usize) -> usize {
    let message = |ots: usize| batch::message_blocks(k, ots.div_ceil(COLUMN)) * size_of::<Block>();
    let rest = ots % BATCH;
    let last_batch = if rest > 0 { message(rest) } else { 0 };
    ots / BATCH * message(BATCH) + last_batch
}

/// The bytes of each OT in full batches.
pub fn bytes_per_ot(k: usize) -> f64 {
    bytes(k, BATCH) as f64 / BATCH as f64
}

/// The bytes of the seeds and of one batch's matrix.
pub fn memory(k: usize) -> usize {
    let seeds = groups(k).len() << k;
    (seeds + BATCH) * size_of::<Block>()
}

/// Either party's state.
pub struct Extender {
    pub session: Session,
    /// The sender's secret; the receiver has none.
    pub delta: Option<Zeroizing<Block>>,
    /// The base OTs' keys, until the seeds are shared.
    keys: Option<Secret>,
    seeds: Seeds,
    /// Batches so far. No index is used twice, since it selects the seeds' streams.
    batches: u64,
    spare_matrices: Mutex<Vec<Matrix>>,
}

impl Extender {
    /// The receiver gives both `keys` of each base OT, and the sender those for the complement of
    /// its `delta`.
    pub fn new(session: Session, k: usize, delta: Option<Block>, keys: Secret) -> Self {
        Self {
            session,
            delta: delta.map(Zeroizing::new),
            keys: Some(keys),
            seeds: Seeds {
                k,
                groups: Vec::new(),
            },
            batches: 0,
            spare_matrices: Mutex::default(),
        }
    }

    /// Deals the seeds, or receives and checks them, unless that is done.
    pub fn share_seeds(&mut self, channel: &mut dyn Channel) -> Result<(), Error> {
        let Some(keys) = self.keys.take() else {
            return Ok(());
        };
        let k = self.seeds.k;
        if let Some(delta) = &self.delta {
            let message = Message::receive(channel, seeds::message_blocks(k), "seed tree")?;
            self.seeds = Seeds::recover(&self.session, k, **delta, &keys, message.blocks())?;
            self.session = self.session.then(0, message.blocks());
        } else {
            let (seeds, message) = Seeds::deal(&self.session, k, &keys);
            send_blocks(channel, &message)?;
            self.seeds = seeds;
            self.session = self.session.then(0, &message);
        }
        Ok(())
    }

    pub fn batches(&self) -> u64 {
        self.batches
    }

    /// At least `count` checked OTs: a whole number of columns.
    pub fn extend(&mut self, count: usize, channel: &mut dyn Channel) -> Result<Secret, Error> {
        self.share_seeds(channel)?;
        let mut ots = Secret::zeroed(count.next_multiple_of(COLUMN));
        for wave in ots.chunks_mut(BATCH * BATCHES_PER_THREAD * rayon::current_num_threads()) {
            let first = self.batches;
            self.batches += wave.len().div_ceil(BATCH) as u64;
            match self.delta.as_deref() {
                Some(&delta) => self.receive_wave(first, delta, wave, channel)?,
                None => self.send_wave(first, wave, channel)?,
            }
        }
        Ok(ots)
    }

    fn send_wave(
        &self,
        first: u64,
        wave: &mut [Block],
        channel: &mut dyn Channel,
    ) -> Result<(), Error> {
        let messages: Vec<_> = wave
            .par_chunks_mut(BATCH)
            .enumerate()
            .map(|(i, ots)| self.with_batch(first + i as u64, ots, |batch| batch.prove()))
            .collect();
        for message in messages {
            channel.send(message)?;
        }
        Ok(())
    }

    fn receive_wave(
        &self,
        first: u64,
        delta: Block,
        wave: &mut [Block],
        channel: &mut dyn Channel,
    ) -> Result<(), Error> {
        let messages = wave
            .chunks(BATCH)
            .map(|ots| batch::message_blocks(self.seeds.k, ots.len() / COLUMN))
            .map(|blocks| Message::receive(channel, blocks, "OT batch"))
            .collect::<Result<Vec<_>, _>>()?;
        wave.par_chunks_mut(BATCH)
            .zip(&messages)
            .enumerate()
            .try_for_each(|(i, (ots, message))| {
                self.with_batch(first + i as u64, ots, |batch| {
                    batch.verify(delta, message.blocks())
                })
            })
    }

    fn with_batch<R>(&self, index: u64, ots: &mut [Block], work: impl FnOnce(Batch) -> R) -> R {
        let spares = || self.spare_matrices.lock().expect("no holder panics");
        let mut matrix = spares().pop().unwrap_or_default();
        let result = work(Batch::new(self, index, &mut matrix, ots));
        spares().push(matrix);
        result
    }
}

/// The bits of `delta` in each group. The last group is short if `k` does not divide 128.
fn groups(k: usize) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> {
    (0..base::COUNT)
        .step_by(k)
        .map(move |first| first..base::COUNT.min(first + k))
}
