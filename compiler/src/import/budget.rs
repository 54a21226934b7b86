//! What a graph asks for, counted against the limits before it is allocated.

use onn_model::limits;

use super::value::Value;
use crate::error::{Outcome, within};
use crate::onnx::proto;
use crate::tensor::{GROWTH, product, volume};

/// Values in the results of all nodes together, which bounds the time of an import.
const MADE: usize = 1 << 30;
/// Values that are needed at one time, beyond those stored in the file. It bounds the memory.
const HELD: usize = 1 << 26;
/// Values in the results of linear operators. Each keeps a bias until the import ends.
const SUMS: usize = 1 << 28;

#[derive(Default)]
pub struct Budget {
    stored: usize,
    made: usize,
    held: usize,
    most_held: usize,
    sums: usize,
    weights: usize,
    products: usize,
    activations: usize,
}

impl Budget {
    /// Counts a tensor of the file, before it is decoded.
    pub fn store(&mut self, tensor: &proto::Tensor) -> Outcome<()> {
        self.stored = self.stored.saturating_add(product(&tensor.extents()));
        within("stored values", self.stored, limits::WEIGHTS)
    }

    /// Counts a value until it is released. An outline takes no memory, so its share of the totals
    /// waits for [`Budget::check`], which can then give the whole figure.
    pub fn hold(&mut self, value: &Value) -> Outcome<()> {
        if value.is_outline() {
            volume(value.dims(), GROWTH)?;
        }
        self.made += value.size();
        self.held += value.size();
        self.most_held = self.most_held.max(self.held.saturating_sub(self.stored));
        if value.is_outline() {
            Ok(())
        } else {
            self.check_memory()
        }
    }

    pub fn release(&mut self, value: &Value) {
        self.held -= value.size();
    }

    /// Counts the result of a linear operator that has so many `weights`, and `fan_in` for each value.
    pub fn sum(&mut self, dims: &[usize], weights: usize, fan_in: usize) {
        let size = product(dims);
        self.sums = self.sums.saturating_add(size);
        self.weights = self.weights.saturating_add(weights);
        self.products = self.products.saturating_add(size.saturating_mul(fan_in));
    }

    /// Counts a tensor that will be a stage's result.
    pub fn activation(&mut self, dims: &[usize]) {
        self.activations = self.activations.saturating_add(product(dims));
    }

    pub fn check(&self) -> Outcome<()> {
        within("activations", self.activations, limits::VALUES)?;
        within("multiplications", self.products, limits::PRODUCTS)?;
        within("weights", self.weights, limits::WEIGHTS)?;
        within("results of linear operators", self.sums, SUMS)?;
        self.check_memory()
    }

    fn check_memory(&self) -> Outcome<()> {
        within("values at one time", self.most_held, HELD)?;
        within("values in all tensors", self.made, MADE)
    }
}
