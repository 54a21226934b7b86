//! Reading scans for a model.
//!
//! Nothing here fails because of a window or a depth that the server chose, or it could learn about a
//! scan from whether that is sent. A [`Scan`] carries its [`Misfit`] into the query, and
//! [`Reply::open`](crate::Reply::open) reports it.

pub use onn_encoding::scan::{open_one as load, read_one as decode, *};
