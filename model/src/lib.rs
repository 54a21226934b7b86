//! The integer model that `onn` runs.
//!
//! ```text
//! file ──Input──▶ integer tensors ──Op, Op, …──▶ sums ──Task, Reveal──▶ answer
//! ```
//!
//! A [`Model`] is a public [`Plan`] and secret [`Weights`]. [`Model::evaluate`] runs it in the
//! clear, and both protocols give the same bits.

mod answer;
pub mod confidence;
pub mod distribution;
mod file;
mod geometry;
mod identity;
pub mod limits;
mod look_up;
pub mod matrix;
mod model;
mod noise;
mod op;
mod plan;
mod product;
mod public;
mod quality;
pub mod random;
mod report;
mod reveal;
mod sum;
mod task;
mod term;
mod validate;
pub mod version_1;
mod view;
mod weights;

pub use answer::{Answer, Output};
pub use distribution::Distribution;
pub use file::FileError;
pub use geometry::{Axis, Pool, Window};
pub use identity::Identity;
pub use model::Model;
pub use noise::{Addend, Addends, Noise, UnfitNoise};
pub use onn_encoding::{Filter, Image, Input, Row, Shape, Tensor, Text};
pub use op::{Clamp, Dimension, Gather, Max, Op, Table};
pub use plan::Plan;
pub use product::{Factor, Product, Sizes, Zeros};
pub use public::{Map, PublicTerm};
pub use quality::{Detection, Quality, Truth, ValueError};
pub use report::{Normalisation, Report, ScoreError, StageReport};
pub use reveal::{Reveal, UnfitReveal, UnknownReveal};
pub use sum::{Coefficients, Sum};
pub use task::{Head, Scale, Scores, Task};
pub use term::Term;
pub use validate::{Invalid, Quantity, Rule};
pub use view::View;
pub use weights::{Parameters, Weights};

/// For a flag that is stored only where it is set.
fn is_false(flag: &bool) -> bool {
    !flag
}
