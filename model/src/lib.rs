//! The integer model that `onn` runs.
//!
//! A [`Model`] is a public [`Plan`] and secret [`Weights`]. [`Model::evaluate`] runs it in the
//! clear, and both protocols give the same bits.

pub mod answer;
mod file;
mod geometry;
pub mod limits;
pub mod matrix;
mod plan;
pub mod random;
mod reference;
mod report;
pub mod scan;
mod validate;
mod weights;

pub use answer::{Answer, Head, Reveal};
pub use file::FileError;
pub use geometry::{Axis, Dimension, Max, Pool, Shape, Window};
pub use plan::{Clamp, Filter, Input, Op, Output, Plan, Sum, Table, Tensor, Term};
pub use report::{Report, StageReport};
pub use validate::Invalid;
pub use weights::{Coefficients, Model, Parameters, Weights};
