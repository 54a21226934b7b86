//! Functions of one value, as expression trees.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::Arc;

use super::polyline::Ramp;
use super::{Interval, Polyline};

/// Values that are evaluated at a time, so that the intermediate ones stay in the cache.
const CHUNK: usize = 2048;

/// A function of one value.
#[derive(Clone)]
pub struct Curve {
    form: Arc<Form>,
    /// Operations in the tree, shared ones counted each time.
    size: usize,
}

/// A curve as `scale · core + offset`.
pub struct Scaled {
    pub core: Curve,
    pub scale: f32,
    pub offset: f32,
}

enum Form {
    Argument,
    Constant(f32),
    Unary {
        function: fn(f32) -> f32,
        rising: bool,
        inner: Curve,
    },
    Binary(Binary, Curve, Curve),
    Select([Curve; 3]),
    /// The first, of the second.
    Nested(Curve, Curve),
}

/// An operation on two values. Comparisons give 0 or 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Pow,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
}

impl Binary {
    #[inline]
    pub fn apply(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            Self::Pow => a.powf(b),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::Greater => (a > b).into(),
            Self::GreaterOrEqual => (a >= b).into(),
            Self::Equal => (a == b).into(),
        }
    }

    /// Replaces each of `lefts` by the result. The common operations get loops that vectorise.
    fn apply_to_each(self, lefts: &mut [f32], rights: &[f32]) {
        let pairs = lefts.iter_mut().zip(rights);
        match self {
            Self::Add => pairs.for_each(|(a, b)| *a += b),
            Self::Sub => pairs.for_each(|(a, b)| *a -= b),
            Self::Mul => pairs.for_each(|(a, b)| *a *= b),
            Self::Div => pairs.for_each(|(a, b)| *a /= b),
            Self::Max => pairs.for_each(|(a, b)| *a = a.max(*b)),
            Self::Min => pairs.for_each(|(a, b)| *a = a.min(*b)),
            _ => pairs.for_each(|(a, b)| *a = self.apply(*a, *b)),
        }
    }
}

impl Curve {
    fn new(form: Form) -> Self {
        let below = match &form {
            Form::Argument | Form::Constant(_) => 0,
            Form::Unary { inner, .. } => inner.size,
            Form::Binary(_, left, right) | Form::Nested(left, right) => left.size + right.size,
            Form::Select(parts) => parts.iter().map(Self::size).sum(),
        };
        Self {
            form: Arc::new(form),
            size: below + 1,
        }
    }

    /// The identity.
    pub fn argument() -> Self {
        Self::new(Form::Argument)
    }

    /// `function` of this curve.
    pub fn then(self, function: fn(f32) -> f32) -> Self {
        Self::new(Form::Unary {
            function,
            rising: false,
            inner: self,
        })
    }

    /// As [`Curve::then`], for a function that never falls.
    pub fn then_rising(self, function: fn(f32) -> f32) -> Self {
        Self::new(Form::Unary {
            function,
            rising: true,
            inner: self,
        })
    }

    pub fn combine(self, operation: Binary, other: impl Into<Self>) -> Self {
        Self::new(Form::Binary(operation, self, other.into()))
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.combine(Binary::Max, other)
    }

    pub fn min(self, other: impl Into<Self>) -> Self {
        self.combine(Binary::Min, other)
    }

    /// `yes` where this curve is not zero, and `no` elsewhere.
    pub fn select(self, yes: Self, no: Self) -> Self {
        Self::new(Form::Select([self, yes, no]))
    }

    /// This curve of what `inner` gives.
    pub fn of(&self, inner: &Self) -> Self {
        Self::new(Form::Nested(self.clone(), inner.clone()))
    }

    /// Its negative half, turned round: `x ↦ self(−x)` from 0 up, and level below. It is what
    /// remains of a curve with a [`relu_slope`](Self::relu_slope), as a function of `|x|`.
    pub fn mirrored(&self) -> Self {
        self.of(&(Self::argument().max(0.0) * -1.0))
    }

    /// What is left of this curve once `line` is taken from it.
    pub fn less(&self, line: &Polyline) -> Self {
        let without = |rest: Self, ramp: &Ramp| {
            rest - Self::argument().max(ramp.bounds.low).min(ramp.bounds.high) * ramp.slope
        };
        line.ramps().iter().fold(self.clone(), without) - line.offset()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether it is the bare argument, or a constant.
    pub fn is_bare(&self) -> bool {
        self.size == 1
    }

    /// Whether both are clones of one curve.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.form, &other.form)
    }

    pub fn at(&self, argument: f32) -> f32 {
        self.evaluate(&[argument])[0]
    }

    pub fn map(&self, arguments: &[f32]) -> Vec<f32> {
        let mut results = Vec::with_capacity(arguments.len());
        for chunk in arguments.chunks(CHUNK) {
            results.extend(self.evaluate(chunk));
        }
        results
    }

    fn evaluate(&self, arguments: &[f32]) -> Vec<f32> {
        match &*self.form {
            Form::Argument => arguments.to_vec(),
            Form::Constant(value) => vec![*value; arguments.len()],
            Form::Unary {
                function, inner, ..
            } => inner
                .evaluate(arguments)
                .into_iter()
                .map(function)
                .collect(),
            Form::Binary(operation, left, right) => {
                let mut results = left.evaluate(arguments);
                operation.apply_to_each(&mut results, &right.evaluate(arguments));
                results
            }
            Form::Nested(outer, inner) => outer.evaluate(&inner.evaluate(arguments)),
            Form::Select(parts) => {
                let [test, yes, no] = parts.each_ref().map(|part| part.evaluate(arguments));
                (0..test.len())
                    .map(|at| if test[at] == 0.0 { no[at] } else { yes[at] })
                    .collect()
            }
        }
    }

    /// The same function as straight pieces, if it is exactly that.
    pub fn polyline(&self) -> Option<Polyline> {
        match &*self.form {
            Form::Argument => Some(Polyline::straight(1.0, 0.0)),
            Form::Constant(value) => Some(Polyline::straight(0.0, (*value).into())),
            Form::Binary(operation, left, right) => {
                left.polyline()?.combine(*operation, &right.polyline()?)
            }
            _ => None,
        }
    }

    /// If it is a ReLU of some slope plus a function of `|x|` that levels off, as GELU and SiLU are: that slope.
    pub fn relu_slope(&self) -> Option<f32> {
        let odd_part = |argument: f32| self.at(argument) - self.at(-argument);
        let slope = odd_part(1.0);
        let is_small = |error: f32, at: f32| error.abs() <= 1e-5 * slope.abs() * at.max(1.0);
        // From about 1e-5 to 1e6.
        let mut arguments = (-120..150).map(|step| 1.1f32.powi(step));
        let has_form = slope != 0.0
            && arguments.all(|at| is_small(odd_part(at) - slope * at, at))
            && is_small(self.at(-100.0) - self.at(-1000.0), 10.0);
        has_form.then_some(slope)
    }

    /// Whether it gives the square of its argument.
    pub fn is_square(&self) -> bool {
        // From about 1e-7 to 1e7, on both sides of zero.
        let arguments = (-40..40).flat_map(|step| [-1.0, 1.0].map(|sign| sign * 1.5f32.powi(step)));
        let arguments: Vec<f32> = arguments.collect();
        let mut pairs = arguments.iter().zip(self.map(&arguments));
        pairs.all(|(argument, result)| (result / (argument * argument) - 1.0).abs() < 1e-5)
    }

    /// Whether the function is known never to fall.
    pub fn is_rising(&self) -> bool {
        let Scaled { core, scale, .. } = self.unscaled();
        match &*core.form {
            Form::Unary { rising, inner, .. } => scale > 0.0 && *rising && inner.is_rising(),
            _ => self
                .polyline()
                .is_some_and(|line| line.ramps().iter().all(|ramp| ramp.slope > 0.0)),
        }
    }

    /// What a function that never falls makes of `arguments`.
    pub fn ends(&self, arguments: Interval) -> Interval {
        // Finite, since a level piece has no value at infinity.
        Interval::around(&self.map(&[arguments.low.max(-1e30), arguments.high.min(1e30)]))
    }

    /// Splits off the outer steps that only scale and shift.
    pub fn unscaled(&self) -> Scaled {
        if let Form::Binary(operation, left, right) = &*self.form {
            let step = match (operation, &*left.form, &*right.form) {
                (Binary::Add, _, &Form::Constant(c)) => Some((left, 1.0, c)),
                (Binary::Sub, _, &Form::Constant(c)) => Some((left, 1.0, -c)),
                (Binary::Mul, _, &Form::Constant(c)) => Some((left, c, 0.0)),
                (Binary::Div, _, &Form::Constant(c)) => Some((left, 1.0 / c, 0.0)),
                (Binary::Add, &Form::Constant(c), _) => Some((right, 1.0, c)),
                (Binary::Sub, &Form::Constant(c), _) => Some((right, -1.0, c)),
                (Binary::Mul, &Form::Constant(c), _) => Some((right, c, 0.0)),
                _ => None,
            };
            if let Some((inner, outer_scale, outer_offset)) = step {
                let Scaled {
                    core,
                    scale,
                    offset,
                } = inner.unscaled();
                return Scaled {
                    core,
                    scale: outer_scale * scale,
                    offset: outer_scale * offset + outer_offset,
                };
            }
        }
        Scaled {
            core: self.clone(),
            scale: 1.0,
            offset: 0.0,
        }
    }
}

impl From<f32> for Curve {
    fn from(value: f32) -> Self {
        Self::new(Form::Constant(value))
    }
}

macro_rules! arithmetic {
    ($($operation:ident $method:ident),*) => {$(
        impl<T: Into<Curve>> $operation<T> for Curve {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.combine(Binary::$operation, other)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);
