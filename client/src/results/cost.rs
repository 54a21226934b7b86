//! What queries cost, and each sample's share of that.

use std::fmt;
use std::time::Duration;

use indicatif::DecimalBytes;
use serde::{Serialize, Serializer};

use crate::Usage;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) time: Duration,
    pub(crate) usage: Usage,
}

/// One image's part of a [`Cost`].
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Share {
    pub(crate) seconds: f64,
    pub(crate) bytes_sent: u64,
    pub(crate) bytes_received: u64,
    #[serde(serialize_with = "whole_if_possible")]
    pub(crate) round_trips: f64,
    /// The size of the circuit that the daemon had in hand for this image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bytes_ahead: Option<u64>,
}

impl Cost {
    /// The part of image `index` in a batch of `images`, plus `extra`. The parts add up to the whole.
    pub(crate) fn share(&self, index: usize, images: usize, extra: Cost) -> Share {
        let index = index as u64;
        let images = images as u64;
        let part = |bytes: u64| bytes / images + u64::from(index < bytes % images);
        Share {
            seconds: (self.time / images as u32 + extra.time).as_secs_f64(),
            bytes_sent: part(self.usage.bytes_sent) + extra.usage.bytes_sent,
            bytes_received: part(self.usage.bytes_received) + extra.usage.bytes_received,
            round_trips: self.usage.round_trips as f64 / images as f64
                + extra.usage.round_trips as f64,
            bytes_ahead: None,
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.3} s: {} sent, {} received, {} round trips",
            self.time.as_secs_f64(),
            DecimalBytes(self.usage.bytes_sent),
            DecimalBytes(self.usage.bytes_received),
            self.usage.round_trips
        )
    }
}

fn whole_if_possible<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 {
        serializer.serialize_u64(*number as u64)
    } else {
        serializer.serialize_f64(*number)
    }
}
