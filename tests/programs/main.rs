//! The two programs, run as a user runs them.

mod access;
mod answers;
mod budgets;
mod certificates;
mod clinic;
mod compiling;
mod compiling_texts;
mod contract;
mod controls;
mod daemon;
mod daemon_models;
mod daemon_rows;
mod evaluating;
mod failures;
mod faults;
mod harness;
mod hints;
#[cfg(unix)]
mod interrupting;
mod invitations;
mod lab;
mod lanes;
mod limits;
mod noise;
mod operating;
#[cfg(target_os = "linux")]
mod other_users;
#[cfg(unix)]
mod pacs;
#[cfg(unix)]
mod pacs_peers;
mod probe;
mod proofs;
mod reconnecting;
mod relay;
mod released;
#[cfg(unix)]
mod replicas;
mod results;
mod rows;
mod samples;
mod tasks;
mod texts;
mod traffic;
mod watching;
