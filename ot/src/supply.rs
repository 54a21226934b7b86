//! Keeps either party stocked with OTs, from either extension.

use garble_core::Block;

use crate::pool::Pool;
use crate::silent::Ferret;
use crate::softspoken::{COLUMN, Extender};
use crate::{Channel, Error, Extension};

pub enum Supply {
    SoftSpoken(Extender, Pool),
    Silent(Ferret),
    /// Each failed check can leak a bit, so there is no second try.
    Aborted,
}

impl Supply {
    pub fn new(extension: Extension, extender: Extender) -> Self {
        match extension {
            Extension::SoftSpoken { .. } => Self::SoftSpoken(extender, Pool::default()),
            Extension::Silent => Self::Silent(Ferret::new(extender)),
        }
    }

    pub fn prefetch(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        let result = match self {
            Self::Silent(ferret) => ferret.prefetch(count, channel),
            _ => self.reserve(count, channel),
        };
        result.inspect_err(|_| *self = Self::Aborted)
    }

    pub fn reserve(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        let result = match self {
            Self::SoftSpoken(_, pool) if pool.len() >= count => Ok(()),
            Self::SoftSpoken(extender, pool) => {
                let missing = (count - pool.len()).next_multiple_of(COLUMN);
                extender.extend(pool.grow(missing), channel)
            }
            Self::Silent(ferret) => ferret.reserve(count, channel),
            Self::Aborted => Err(Error::Aborted),
        };
        result.inspect_err(|_| *self = Self::Aborted)
    }

    pub fn take(&mut self, count: usize) -> Vec<Block> {
        match self {
            Self::SoftSpoken(_, pool) => pool.take(count),
            Self::Silent(ferret) => ferret.take(count),
            Self::Aborted => Pool::default().take(count),
        }
    }
}
