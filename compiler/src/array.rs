//! Row-major arrays whose every operation checks its sizes, since they come from a file.

use std::rc::Rc;

use crate::error::{Outcome, require, within};

/// The most elements that an operation may make out of fewer.
pub const GROWTH: usize = 1 << 24;
const RANK: usize = 8;

/// For each position along an axis of a result, what it adds to the source index; `None` pads.
pub type Offsets = Vec<Option<usize>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Array<T> {
    dims: Vec<usize>,
    data: Rc<Vec<T>>,
}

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

impl<T: Copy + Default> Array<T> {
    pub fn new(dims: Vec<usize>, data: Vec<T>) -> Outcome<Self> {
        Self::list(data).reshape(dims)
    }

    pub fn list(data: Vec<T>) -> Self {
        Self {
            dims: vec![data.len()],
            data: Rc::new(data),
        }
    }

    pub fn scalar(value: T) -> Self {
        Self {
            dims: Vec::new(),
            data: Rc::new(vec![value]),
        }
    }

    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    pub fn data(&self) -> &[T] {
        &self.data
    }

    pub fn map<U>(&self, change: impl FnMut(T) -> U) -> Array<U> {
        Array {
            dims: self.dims.clone(),
            data: Rc::new(self.data.iter().copied().map(change).collect()),
        }
    }

    /// Combines two arrays element by element, broadcasting both.
    pub fn zip<U: Copy + Default, V: Copy + Default>(
        &self,
        other: &Array<U>,
        combine: impl Fn(T, U) -> V,
    ) -> Outcome<Array<V>> {
        let dims = common_dims(&self.dims, &other.dims)?;
        let limit = GROWTH.max(self.data.len()).max(other.data.len());
        let (left, right) = (self.spread(&dims, limit)?, other.spread(&dims, limit)?);
        Array::new(
            dims,
            left.data
                .iter()
                .zip(right.data())
                .map(|(&a, &b)| combine(a, b))
                .collect(),
        )
    }

    pub fn reshape(&self, dims: Vec<usize>) -> Outcome<Self> {
        let count = self.data.len();
        require(
            volume(&dims, u32::MAX as usize)? == count,
            format!("{count} values do not make shape {dims:?}"),
        )?;
        Ok(Self {
            dims,
            data: self.data.clone(),
        })
    }

    pub fn broadcast(&self, dims: &[usize]) -> Outcome<Self> {
        self.spread(&common_dims(&self.dims, dims)?, GROWTH.max(self.data.len()))
    }

    fn spread(&self, dims: &[usize], limit: usize) -> Outcome<Self> {
        if volume(dims, limit)? == self.data.len() {
            return self.reshape(dims.to_vec());
        }
        let own = self.offsets();
        let added = dims.len() - own.len();
        let offsets =
            dims.iter()
                .enumerate()
                .map(|(axis, &extent)| match axis.checked_sub(added) {
                    Some(axis) if own[axis].len() == extent => own[axis].clone(),
                    _ => vec![Some(0); extent],
                });
        Ok(self.gather(&offsets.collect::<Vec<_>>(), T::default()))
    }

    pub fn transpose(&self, order: &[usize]) -> Outcome<Self> {
        let rank = self.dims.len();
        require(
            order.len() == rank && (0..rank).all(|axis| order.contains(&axis)),
            "the axes do not match the tensor",
        )?;
        let own = self.offsets();
        Ok(self.gather(
            &order
                .iter()
                .map(|&axis| own[axis].clone())
                .collect::<Vec<_>>(),
            T::default(),
        ))
    }

    /// Takes the given `positions` along an axis, and `fill` for each `None`.
    pub fn pick(&self, axis: usize, positions: &[Option<usize>], fill: T) -> Outcome<Self> {
        require(
            positions
                .iter()
                .flatten()
                .all(|&position| position < self.dims[axis]),
            "an index is out of range",
        )?;
        let mut dims = self.dims.clone();
        dims[axis] = positions.len();
        volume(&dims, GROWTH.max(self.data.len()))?;
        let mut offsets = self.offsets();
        offsets[axis] = positions
            .iter()
            .map(|&position| offsets[axis][position?])
            .collect();
        Ok(self.gather(&offsets, fill))
    }

    pub fn concatenate(parts: &[Self], axis: usize) -> Outcome<Self> {
        let mut dims = parts[0].dims.clone();
        let fits = |part: &Self| {
            part.dims.len() == dims.len()
                && (0..dims.len()).all(|other| other == axis || part.dims[other] == dims[other])
        };
        require(parts.iter().all(fits), "the parts differ in shape")?;
        dims[axis] = parts.iter().map(|part| part.dims[axis]).sum();
        let mut data = Vec::with_capacity(volume(&dims, GROWTH)?);
        for outer in 0..dims[..axis].iter().product() {
            for part in parts {
                let run: usize = part.dims[axis..].iter().product();
                data.extend_from_slice(&part.data[outer * run..][..run]);
            }
        }
        Self::new(dims, data)
    }

    fn offsets(&self) -> Vec<Offsets> {
        (0..self.dims.len())
            .map(|axis| {
                let step: usize = self.dims[axis + 1..].iter().product();
                (0..self.dims[axis])
                    .map(|position| Some(position * step))
                    .collect()
            })
            .collect()
    }

    fn gather(&self, offsets: &[Offsets], fill: T) -> Self {
        let dims: Vec<usize> = offsets.iter().map(Vec::len).collect();
        let mut data = Vec::with_capacity(dims.iter().product());
        self.walk(offsets, Some(0), fill, &mut data);
        Self {
            dims,
            data: Rc::new(data),
        }
    }

    fn walk(&self, offsets: &[Offsets], base: Option<usize>, fill: T, data: &mut Vec<T>) {
        let read = |index: Option<usize>| index.map_or(fill, |index| self.data[index]);
        let add = |&offset: &Option<usize>| Some(base? + offset?);
        match offsets {
            [] => data.push(read(base)),
            [last] => data.extend(last.iter().map(add).map(read)),
            [first, rest @ ..] => first
                .iter()
                .for_each(|offset| self.walk(rest, add(offset), fill, data)),
        }
    }
}
