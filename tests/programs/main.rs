//! The two programs, run as a user runs them.

mod answers;
mod compiling;
mod contract;
mod failures;
mod harness;
mod hints;
mod traffic;
