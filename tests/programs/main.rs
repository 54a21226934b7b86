//! The two programs, run as a user runs them.

mod answers;
mod compiling;
mod contract;
mod daemon;
mod failures;
mod harness;
mod hints;
mod invitations;
mod lab;
mod reconnecting;
mod results;
mod traffic;
mod watching;
