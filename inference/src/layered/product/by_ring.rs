//! Cross terms by ring-LWE, for products whose results have many summands.
//!
//! A tile is some groups of one sample. The client uploads its shares of both factors, and the server
//! replies with a hint for each of its own.

use std::ops::Range;

use bytes::Bytes;
use garble_core::chain::Both;
use onn_model::Sizes;

use super::{Form, Load, matrices};
use crate::Error;
use crate::layered::conveyor::{Conveyor, Run};
use crate::layered::linear::{Client, CrossTerm, Secret, Server};
use crate::layered::pace::Pace;
use crate::pipeline::part;

/// A tile has groups for about so many bytes of each cross term, beside which its `c_0` is little.
const TERM_BYTES: usize = 1 << 19;
/// The bytes of a group are estimated from so many, which can share polynomials.
const TRIAL_GROUPS: usize = 64;

/// One party's half of the linear stage.
#[derive(Clone, Copy)]
pub enum RingParty<'a> {
    Client(&'a Client),
    Server(&'a Server),
}

pub struct ByRing {
    form: Form,
    /// Of every tile of a sample but the last.
    full: Terms,
    last: Terms,
}

/// The cross terms of a tile. In each, the server gives the factor of that index.
struct Terms {
    groups: usize,
    terms: Vec<CrossTerm>,
}

impl Terms {
    fn new(form: Form, groups: usize) -> Option<Self> {
        let sizes = Sizes {
            groups,
            ..form.sizes
        };
        let both = [sizes, sizes.flipped()].into_iter();
        let terms = both
            .take(if form.is_square { 1 } else { 2 })
            .map(|sizes| CrossTerm::cheapest(sizes, form.cross_bits()))
            .collect::<Option<_>>()?;
        Some(Self { groups, terms })
    }

    fn total(&self, measure: fn(&CrossTerm) -> usize) -> usize {
        self.terms.iter().map(measure).sum()
    }
}

impl ByRing {
    /// There is none if the noise is too large.
    pub fn new(form: Form) -> Option<Self> {
        let groups = form.sizes.groups;
        let trial = Terms::new(form, groups.min(TRIAL_GROUPS))?;
        let most =
            (TERM_BYTES * trial.terms.len() * trial.groups).div_ceil(trial.total(CrossTerm::bytes));
        let even = groups.div_ceil(groups.div_ceil(most));
        Some(Self {
            form,
            full: Terms::new(form, even)?,
            last: Terms::new(form, (groups - 1) % even + 1)?,
        })
    }

    /// Each cross term, and how often one sample takes it.
    pub fn terms(&self) -> impl Iterator<Item = (&CrossTerm, usize)> {
        let full = self.full.terms.iter().map(|term| (term, self.tiles() - 1));
        full.chain(self.last.terms.iter().map(|term| (term, 1)))
    }

    pub fn load(&self) -> Load {
        let total = |measure: fn(&CrossTerm) -> usize| {
            self.terms()
                .map(|(term, times)| times * measure(term))
                .sum()
        };
        let most = |measure: &dyn Fn(&Terms) -> usize| measure(&self.full).max(measure(&self.last));
        let results = self.full.groups * self.form.sizes.rows * self.form.sizes.columns;
        Load {
            tiles: self.tiles(),
            tile_memory: most(&|terms| {
                terms.total(CrossTerm::bytes) + terms.total(CrossTerm::secret_length)
            }) + results * size_of::<u32>(),
            turn_memory: most(&|terms| {
                terms.terms.iter().map(CrossTerm::memory).max().unwrap_or(0)
            }) + 3 * results * size_of::<u64>(),
            sent: Both([CrossTerm::upload_length, CrossTerm::hint_length].map(total)),
            transfers: Both::default(),
        }
    }

    /// Shares of the sum of the cross terms of a batch, with a guard bit.
    pub fn cross_terms(
        &self,
        conveyor: &mut Conveyor,
        party: RingParty,
        pace: Pace,
        factors: [&[u32]; 2],
    ) -> Result<Vec<u32>, Error> {
        let sizes = self.form.sizes;
        let samples = factors[0].len() / sizes.factors()[0];
        let run = Crossing {
            party,
            window: pace.window,
            factors,
            way: self,
        };
        let waves = pace
            .waves(samples * self.tiles())
            .map(|wave| wave.map(|tile| self.tile(tile)).collect());
        let mut shares = Vec::with_capacity(samples * sizes.results());
        conveyor.convey(&run, waves, &mut |tile| shares.extend(tile))?;
        Ok(shares)
    }

    /// Those of one sample.
    fn tiles(&self) -> usize {
        self.form.sizes.groups.div_ceil(self.full.groups)
    }

    /// No tile spans two samples, so neither does a secret.
    fn tile(&self, index: usize) -> Tile {
        let first = index / self.tiles() * self.form.sizes.groups;
        let groups = part(
            index % self.tiles(),
            self.full.groups,
            self.form.sizes.groups,
        );
        Tile {
            groups: first + groups.start..first + groups.end,
            secrets: Vec::new(),
            shares: Vec::new(),
        }
    }
}

struct Tile {
    /// Among those of the batch.
    groups: Range<usize>,
    /// The client's, for each cross term.
    secrets: Vec<Secret>,
    shares: Vec<u32>,
}

struct Crossing<'a> {
    way: &'a ByRing,
    party: RingParty<'a>,
    window: usize,
    factors: [&'a [u32]; 2],
}

impl Crossing<'_> {
    fn terms(&self, tile: &Tile) -> &Terms {
        if tile.groups.len() == self.way.full.groups {
            &self.way.full
        } else {
            &self.way.last
        }
    }

    fn matrices(&self, factor: usize, tile: &Tile) -> &[u32] {
        let one_group = Sizes {
            groups: 1,
            ..self.way.form.sizes
        };
        let size = one_group.factors()[factor];
        &self.factors[factor][tile.groups.start * size..tile.groups.end * size]
    }

    /// Adds the shares of the cross terms, and only then keeps their top `ℓ + 1` bits.
    fn rounded(&self, terms: Vec<Vec<u64>>) -> Vec<u32> {
        let sizes = self.way.form.sizes;
        let mut terms = terms.into_iter();
        let mut totals = terms.next().unwrap_or_default();
        for flipped in terms {
            let shares = matrices::transposed(&flipped, sizes.columns, sizes.rows);
            for (total, share) in totals.iter_mut().zip(shares) {
                *total = total.wrapping_add(share);
            }
        }
        // With noise below a quarter of a unit, adding three quarters makes the shares sum to 2y or 2y + 1.
        let unit_bits = u64::BITS - self.way.form.bits;
        let offset = match self.party {
            RingParty::Client(_) => 0,
            RingParty::Server(_) => 3 << (unit_bits - 2),
        };
        let top = |total: u64| (total.wrapping_add(offset) >> (unit_bits - 1)) as u32;
        totals.into_iter().map(top).collect()
    }
}

impl Run for Crossing<'_> {
    type Tile = Tile;
    type Output = Vec<u32>;

    const NAME: &'static str = "share of a product";

    fn round_trips(&self) -> usize {
        1
    }

    fn window(&self) -> usize {
        self.window
    }

    fn incoming_length(&self, tile: &Tile, turn: usize) -> usize {
        match (self.party, turn) {
            (RingParty::Server(_), 0) => self.terms(tile).total(CrossTerm::upload_length),
            (RingParty::Client(_), 1) => self.terms(tile).total(CrossTerm::hint_length),
            _ => 0,
        }
    }

    fn take_turn(
        &self,
        tile: &mut Tile,
        turn: usize,
        mut incoming: Bytes,
    ) -> Result<Vec<u8>, Error> {
        let terms = self.terms(tile).terms.iter().enumerate();
        let outgoing: Vec<Vec<u8>> = match (self.party, turn) {
            (RingParty::Client(client), 0) => {
                let (uploads, secrets) = terms
                    .map(|(factor, term)| term.upload(client, self.matrices(1 - factor, tile)))
                    .unzip();
                tile.secrets = secrets;
                uploads
            }
            (RingParty::Server(server), 0) => {
                let answer = |(factor, term): (usize, &CrossTerm)| {
                    let upload = incoming.split_to(term.upload_length());
                    term.answer(server, self.matrices(factor, tile), &upload)
                };
                let (hints, shares) = terms.map(answer).unzip();
                tile.shares = self.rounded(shares);
                hints
            }
            (RingParty::Client(_), _) => {
                let share = |(factor, term): (usize, &CrossTerm)| {
                    term.share(incoming.split_to(term.hint_length()), &tile.secrets[factor])
                };
                tile.shares = self.rounded(terms.map(share).collect());
                Vec::new()
            }
            (RingParty::Server(_), _) => Vec::new(),
        };
        Ok(outgoing.concat())
    }

    fn finish(&self, tile: Tile) -> Vec<u32> {
        tile.shares
    }
}
