//! What both protocols use of garbled circuits: getting the client's bits in, and the answer out.

pub mod answer;
pub mod inputs;
