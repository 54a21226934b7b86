//! `ndarray`'s arrays behind checks of their sizes, since those come from a file and it would panic.

use ndarray::{ArcArray, ArrayD, ArrayViewD, Axis, IxDyn};

use crate::error::{Outcome, require, within};

/// The most elements that an operation may make out of fewer.
pub const GROWTH: usize = 1 << 24;
const RANK: usize = 8;

/// Always in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<T>(ArcArray<T, IxDyn>);

/// The elements in an array of `dims`, unless they are more than `limit`.
pub fn volume(dims: &[usize], limit: usize) -> Outcome<usize> {
    within("axes in a tensor", dims.len(), RANK)?;
    // An empty tensor is held to the limit too, since its other extents still cost time.
    let count = dims
        .iter()
        .fold(1usize, |count, &extent| count.saturating_mul(extent.max(1)));
    if count > limit {
        return Err(format!(
            "a tensor of shape {dims:?} has {count} values, and the limit is {limit}"
        ));
    }
    Ok(product(dims))
}

/// The elements in an array of `dims`, or `usize::MAX` if they are more.
pub fn product(dims: &[usize]) -> usize {
    dims.iter()
        .fold(1, |count, &extent| count.saturating_mul(extent))
}

/// The shape that two shapes broadcast to.
pub fn common_dims(left: &[usize], right: &[usize]) -> Outcome<Vec<usize>> {
    let extent = |dims: &[usize], back| dims.iter().rev().nth(back).copied().unwrap_or(1);
    (0..left.len().max(right.len()))
        .rev()
        .map(|back| match (extent(left, back), extent(right, back)) {
            (1, other) | (other, 1) => Ok(other),
            (one, other) if one == other => Ok(one),
            _ => Err(format!("shapes {left:?} and {right:?} do not match")),
        })
        .collect()
}

impl<T: Copy> Array<T> {
    pub fn new(dims: Vec<usize>, data: Vec<T>) -> Outcome<Self> {
        Self::list(data).reshape(dims)
    }

    pub fn list(data: Vec<T>) -> Self {
        Self(ArcArray::from_vec(data).into_dyn())
    }

    pub fn scalar(value: T) -> Self {
        Self(ArcArray::from_elem(IxDyn(&[]), value))
    }

    fn copied(view: &ArrayViewD<T>) -> Self {
        Self(view.as_standard_layout().into_owned().into_shared())
    }

    pub fn dims(&self) -> &[usize] {
        self.0.shape()
    }

    pub fn data(&self) -> &[T] {
        self.0.as_slice().expect("it is in row-major order")
    }

    pub fn map<U: Copy>(&self, change: impl FnMut(T) -> U) -> Array<U> {
        Array(self.0.mapv(change).into_shared())
    }

    /// Combines two arrays element by element, broadcasting both.
    pub fn zip<U: Copy, V: Copy>(
        &self,
        other: &Array<U>,
        combine: impl Fn(T, U) -> V,
    ) -> Outcome<Array<V>> {
        let dims = common_dims(self.dims(), other.dims())?;
        volume(&dims, self.growth().max(other.growth()))?;
        let left = self.spread(&dims);
        let right = other.spread(&dims);
        let pairs = left.data().iter().zip(right.data());
        Array::new(dims, pairs.map(|(&a, &b)| combine(a, b)).collect())
    }

    pub fn reshape(&self, dims: Vec<usize>) -> Outcome<Self> {
        volume(&dims, u32::MAX as usize)?;
        let reshaped = self.0.clone().into_shape_with_order(&dims[..]);
        reshaped
            .map(Self)
            .map_err(|_| format!("{} values do not make shape {dims:?}", self.0.len()))
    }

    pub fn broadcast(&self, dims: &[usize]) -> Outcome<Self> {
        let dims = common_dims(self.dims(), dims)?;
        volume(&dims, self.growth())?;
        Ok(self.spread(&dims))
    }

    /// Broadcast to `dims`, which [`common_dims`] gave.
    fn spread(&self, dims: &[usize]) -> Self {
        if dims == self.dims() {
            return self.clone();
        }
        Self::copied(&self.0.broadcast(dims).expect("the shapes match"))
    }

    pub fn transpose(&self, order: &[usize]) -> Outcome<Self> {
        let rank = self.0.ndim();
        require(
            order.len() == rank && (0..rank).all(|axis| order.contains(&axis)),
            "the axes do not match the tensor",
        )?;
        Ok(Self::copied(&self.0.view().permuted_axes(order)))
    }

    /// Takes the given `positions` along an axis, and `fill` for each `None`.
    pub fn pick(&self, axis: usize, positions: &[Option<usize>], fill: T) -> Outcome<Self> {
        let mut dims = self.dims().to_vec();
        require(
            positions
                .iter()
                .flatten()
                .all(|&position| position < dims[axis]),
            "an index is out of range",
        )?;
        dims[axis] = positions.len();
        volume(&dims, self.growth())?;
        let mut picked = ArrayD::from_elem(dims, fill);
        for (mut part, position) in picked.axis_iter_mut(Axis(axis)).zip(positions) {
            if let Some(position) = *position {
                part.assign(&self.0.index_axis(Axis(axis), position));
            }
        }
        Ok(Self(picked.into_shared()))
    }

    pub fn concatenate(parts: &[Self], axis: usize) -> Outcome<Self> {
        let mut dims = parts[0].dims().to_vec();
        let fits = |part: &Self| {
            part.0.ndim() == dims.len()
                && (0..dims.len()).all(|other| other == axis || part.dims()[other] == dims[other])
        };
        require(parts.iter().all(fits), "the parts differ in shape")?;
        dims[axis] = parts.iter().map(|part| part.dims()[axis]).sum();
        if volume(&dims, GROWTH)? == 0 {
            return Self::new(dims, Vec::new());
        }
        let filled = parts.iter().filter(|part| !part.0.is_empty());
        let views: Vec<_> = filled.map(|part| part.0.view()).collect();
        let joined = ndarray::concatenate(Axis(axis), &views).map_err(|error| error.to_string())?;
        Ok(Self::copied(&joined.view()))
    }

    /// With an extent of 1 along each axis on which it only repeats itself.
    pub fn without_repeats(&self) -> Self
    where
        T: PartialEq,
    {
        let mut view = self.0.view();
        for axis in (0..view.ndim()).map(Axis) {
            let mut parts = view.axis_iter(axis);
            let first = parts.next();
            let repeats = |part: ArrayViewD<T>| first.iter().flatten().eq(&part);
            if view.len_of(axis) > 1 && parts.all(repeats) {
                view.slice_axis_inplace(axis, (..1).into());
            }
        }
        if view.len() == self.0.len() {
            self.clone()
        } else {
            Self::copied(&view)
        }
    }

    /// The most elements that an operation may make of this array.
    fn growth(&self) -> usize {
        GROWTH.max(self.0.len())
    }
}
