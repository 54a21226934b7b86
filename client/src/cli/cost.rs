//! What queries cost, and each image's share of that.

use std::fmt;
use std::time::Duration;

use indicatif::DecimalBytes;
use serde::{Serialize, Serializer};

use crate::{Protocol, Usage};

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) time: Duration,
    pub(super) usage: Usage,
}

/// The client's own fields of a line of JSON.
#[derive(Serialize)]
pub(super) struct Share {
    protocol: String,
    seconds: f64,
    bytes_sent: u64,
    bytes_received: u64,
    #[serde(serialize_with = "whole_if_possible")]
    round_trips: f64,
}

impl Cost {
    /// The part of image `index` in a batch of `images`, plus `extra`. The parts add up to the whole.
    pub(super) fn share(
        &self,
        index: usize,
        images: usize,
        extra: Cost,
        protocol: Protocol,
    ) -> Share {
        let (index, images) = (index as u64, images as u64);
        let part = |bytes: u64| bytes / images + u64::from(index < bytes % images);
        Share {
            protocol: protocol.to_string(),
            seconds: (self.time / images as u32 + extra.time).as_secs_f64(),
            bytes_sent: part(self.usage.bytes_sent) + extra.usage.bytes_sent,
            bytes_received: part(self.usage.bytes_received) + extra.usage.bytes_received,
            round_trips: self.usage.round_trips as f64 / images as f64
                + extra.usage.round_trips as f64,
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
