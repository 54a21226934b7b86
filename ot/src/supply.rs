//! Keeps either party stocked with OTs, from either extension, one refill at a time.

use std::sync::Arc;

use garble_core::Block;

use crate::claim::Source;
use crate::silent::Ferret;
use crate::softspoken::{COLUMN, Extender};
use crate::{Channel, Claim, Error, Extension, pages};

/// One of the two parties to a direction of OT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The party that holds `delta`.
    Sender,
    /// The party that holds the choices.
    Receiver,
}

/// The plan of one refill, which is the same for both parties.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refill {
    /// Exactly how many more OTs can be claimed once it has ended.
    pub ots: usize,
    /// Who sends in each step. The other party only receives.
    pub speakers: &'static [Role],
}

/// What makes the OTs of a refill.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RefillBy {
    /// The session's extension.
    Extension,
    /// SoftSpokenOT, whatever that is: a *direct* refill.
    SoftSpoken,
}

pub struct Supply {
    /// `None` after an error. Each failed check can leak a bit, so there is no second try.
    maker: Option<Maker>,
    ready: Claim,
    /// What is left of the refill under way.
    refill: Option<Refill>,
}

struct Maker {
    extender: Extender,
    ferret: Option<Ferret>,
    /// Of the refill under way.
    by: RefillBy,
}

impl Supply {
    pub fn new(extension: Extension, extender: Extender) -> Self {
        let ferret = extension.rungs().map(Ferret::new);
        Self {
            maker: Some(Maker {
                extender,
                ferret,
                by: RefillBy::Extension,
            }),
            ready: Claim::default(),
            refill: None,
        }
    }

    pub fn begin_refill(&mut self, wanted: usize, by: RefillBy) -> Refill {
        assert!(self.refill.is_none(), "a refill is under way");
        if let Some(maker) = &mut self.maker {
            maker.by = by;
        }
        let refill = match &mut self.maker {
            Some(Maker {
                extender,
                ferret: Some(ferret),
                by: RefillBy::Extension,
            }) => ferret.begin(wanted, extender),
            // After an error too there is a step, which reports it.
            _ => Refill {
                ots: wanted.next_multiple_of(COLUMN),
                speakers: &[Role::Receiver],
            },
        };
        self.refill = Some(refill);
        refill
    }

    pub fn step(&mut self, channel: &mut dyn Channel) -> Result<(), Error> {
        let refill = self.refill.take();
        let made = self.or_abort(|maker| {
            let refill = refill.expect("a refill has begun");
            maker.step(refill.ots, channel)
        })?;
        self.ready.append(made);
        self.refill = refill.and_then(|Refill { ots, speakers }| {
            let speakers = &speakers[1..];
            (!speakers.is_empty()).then_some(Refill { ots, speakers })
        });
        Ok(())
    }

    pub fn ready(&self) -> usize {
        self.ready.len()
    }

    pub fn claim(&mut self, count: usize) -> Claim {
        self.ready.split_first(count)
    }

    /// Lends SoftSpokenOT to `work`, whose failure ends this supply too.
    pub fn with_extender<T>(
        &mut self,
        work: impl FnOnce(&mut Extender) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.or_abort(|maker| work(&mut maker.extender))
    }

    pub fn reserve(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        if self.maker.is_none() {
            return Err(Error::Aborted);
        }
        while self.ready() < count {
            if self.refill.is_none() {
                self.begin_refill(count - self.ready(), RefillBy::Extension);
            }
            self.step(channel)?;
        }
        Ok(())
    }

    pub fn take(&mut self, count: usize) -> Vec<Block> {
        let mut ots = pages::zeroed(count);
        self.claim(count).draw_in_parallel(&mut ots);
        ots
    }

    fn or_abort<T>(
        &mut self,
        work: impl FnOnce(&mut Maker) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = work(self.maker.as_mut().ok_or(Error::Aborted)?);
        if result.is_err() {
            self.maker = None;
            self.ready = Claim::default();
            self.refill = None;
        }
        result
    }
}

impl Maker {
    /// The next step of a refill of `ots`. Only the last returns any.
    fn step(&mut self, ots: usize, channel: &mut dyn Channel) -> Result<Claim, Error> {
        if self.by == RefillBy::Extension
            && let Some(ferret) = &mut self.ferret
        {
            return ferret.step(&mut self.extender, channel);
        }
        let blocks = self.extender.extend(ots, channel)?;
        Ok(Claim::new(Source::Stored(Arc::new(blocks)), 0..ots))
    }
}
