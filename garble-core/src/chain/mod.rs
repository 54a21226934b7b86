//! Activations on values that a client and a server hold as additive shares.
//!
//! An [`Activation`] is a pair of Boolean circuits, one for each party, joined only by products of
//! one party's bit with the other's number. Each product rests on a random oblivious transfer, and
//! all that it sends is under a one-time pad. So whatever one party does, all that it receives is
//! uniform. `docs/layered.md` has the construction.
//!
//! The parties run it on a [`Tile`] of values at a time, and speak in turn, the client first and last.

mod activation;
mod circuit;
mod cuts;
mod function;
mod pads;
mod plane;
mod product;
mod ripple;
mod shared;
#[cfg(test)]
mod tests;
mod tile;

use std::ops::{Index, IndexMut};

pub use self::activation::Activation;
pub use self::function::{Clamp, Function, Max, Sign, Table};
pub use self::pads::{Keys, Pads};
pub use self::plane::{LANE_STEP, LANES};
pub use self::tile::Tile;

/// One of the two parties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Speaks first and last.
    Client,
    /// Holds the tables.
    Server,
}

impl Side {
    /// In the order in which they speak.
    pub const BOTH: [Self; 2] = [Self::Client, Self::Server];

    /// The party that this one is not.
    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

/// One `T` for each party.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Both<T>(pub [T; 2]);

impl<T> Both<T> {
    /// Makes the client's, and then the server's.
    pub fn from_fn(make: impl FnMut(Side) -> T) -> Self {
        Self(Side::BOTH.map(make))
    }

    /// `own` for `side`, and `other` for the other party.
    pub fn of(side: Side, own: T, other: T) -> Self {
        match side {
            Side::Client => Self([own, other]),
            Side::Server => Self([other, own]),
        }
    }
}

impl<T> Index<Side> for Both<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self.0[side as usize]
    }
}

impl<T> IndexMut<Side> for Both<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self.0[side as usize]
    }
}
