//! Circuits built from the gates of [`Party`](crate::Party).

mod bundle;
mod modulus;
mod number;
pub(crate) mod one_hot;
mod product;
mod table;

pub use bundle::{Accuracy, Bundle, Relu};
pub use number::Number;
pub use one_hot::OneHot;
