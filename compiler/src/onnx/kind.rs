//! ONNX's element types.

use half::{bf16, f16};

use crate::float::Interval;

/// An ONNX element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub i32);

impl Kind {
    pub const UNDEFINED: Self = Self(0);
    pub const FLOAT: Self = Self(1);
    pub const UINT8: Self = Self(2);
    pub const INT8: Self = Self(3);
    pub const UINT16: Self = Self(4);
    pub const INT16: Self = Self(5);
    pub const INT32: Self = Self(6);
    pub const INT64: Self = Self(7);
    pub const STRING: Self = Self(8);
    pub const BOOL: Self = Self(9);
    pub const FLOAT16: Self = Self(10);
    pub const DOUBLE: Self = Self(11);
    pub const UINT32: Self = Self(12);
    pub const UINT64: Self = Self(13);
    pub const BFLOAT16: Self = Self(16);

    /// The type that an attribute names. A number that fits no type gives one that nothing supports.
    pub fn named(number: i64) -> Self {
        Self(number.try_into().unwrap_or(-1))
    }

    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::FLOAT | Self::FLOAT16 | Self::DOUBLE | Self::BFLOAT16
        )
    }

    /// The values of an integer type.
    pub fn integers(self) -> Option<Interval> {
        Some(match self {
            Self::UINT8 => Interval::new(0.0, u8::MAX.into()),
            Self::INT8 => Interval::new(i8::MIN.into(), i8::MAX.into()),
            Self::UINT16 => Interval::new(0.0, u16::MAX.into()),
            Self::INT16 => Interval::new(i16::MIN.into(), i16::MAX.into()),
            Self::UINT32 => Interval::new(0.0, u32::MAX as f32),
            Self::INT32 => Interval::new(i32::MIN as f32, i32::MAX as f32),
            Self::UINT64 => Interval::new(0.0, u64::MAX as f32),
            Self::INT64 => Interval::new(i64::MIN as f32, i64::MAX as f32),
            _ => return None,
        })
    }

    /// How a float type that is narrower than `f32` rounds.
    pub fn rounding(self) -> Option<fn(f32) -> f32> {
        match self {
            Self::FLOAT16 => Some(|value| f16::from_f32(value).into()),
            Self::BFLOAT16 => Some(|value| bf16::from_f32(value).into()),
            _ => None,
        }
    }
}
