//! Both protocols, run for real between two threads.

mod agreement;
mod cheating;
mod harness;
mod large;
mod noise;
mod products;
mod rows;
mod text;
