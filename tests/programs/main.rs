//! The two programs, run as a user runs them.

mod access;
mod answers;
mod budgets;
mod compiling;
mod contract;
mod daemon;
mod failures;
mod faults;
mod harness;
mod hints;
mod invitations;
mod lab;
mod limits;
mod operating;
mod probe;
mod reconnecting;
mod relay;
mod replicas;
mod results;
mod traffic;
mod watching;
