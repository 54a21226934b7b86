//! JPEG-LS (ITU-T T.87): its scans, presets and restart intervals.
//!
//! The well-kept decoder, CharLS, needs C++ and CMake, so this one follows the standard's annexes.

mod bits;
mod coder;
mod lines;

use self::coder::{Coder, Parameters};
use self::lines::Lines;
use super::Frame;
use super::markers::{APP8, Header, PRESETS, RESTART_INTERVAL, START_OF_SCAN, Segment, segments};
use crate::scan::Error;
use crate::scan::samples::{Samples, big_endian};

const INTERLEAVED_BY_SAMPLE: u8 = 2;
const FIRST_RESTART: u8 = 0xD0;
const LAST_RESTART: u8 = 0xD7;

/// What the segments so far have set for the next scan. Zero stands for the default.
#[derive(Default)]
struct Settings {
    /// MAXVAL, T1, T2, T3 and RESET.
    presets: [i64; 5],
    restart_lines: usize,
}

pub fn decode(stream: &[u8], header: &Header, is_ybr: bool) -> Result<Frame, Error> {
    let mut samples = vec![0; header.size.samples()];
    let mut settings = Settings::default();
    let mut missing: Vec<usize> = (0..header.size.channels).collect();
    let mut largest = 0;
    for segment in segments(stream) {
        match (segment.marker, segment.body) {
            (PRESETS, [1, presets @ ..]) if presets.len() == 10 => {
                settings.presets =
                    std::array::from_fn(|index| big_endian(&presets[2 * index..][..2]) as i64);
            }
            // Mapping tables matter only if a scan names one.
            (PRESETS, [2 | 3, ..]) => {}
            (PRESETS, _) => return Err(Error::unsupported("JPEG-LS with this kind of LSE marker")),
            (RESTART_INTERVAL, lines) => settings.restart_lines = big_endian(lines) as usize,
            (APP8, [b'm', b'r', b'f', b'x', 1..=u8::MAX]) => {
                return Err(Error::unsupported(
                    "JPEG-LS with HP's colour transform, marker APP8",
                ));
            }
            (START_OF_SCAN, _) => {
                let scan = Scan::parse(&segment, header, &settings, &mut missing)?;
                largest = largest.max(scan.parameters.largest as u16);
                scan.decode(header, &mut samples)
                    .ok_or(Error::damaged("the JPEG-LS data does not fit the image"))?;
            }
            _ => {}
        }
    }
    if !missing.is_empty() {
        return Err(Error::wrong_size());
    }
    let mut frame = Frame::new(Samples::Words(samples), header.precision, is_ybr);
    frame.largest = largest;
    Ok(frame)
}

struct Scan<'a> {
    /// The channels that are coded together: all of the scan's, or one at a time.
    groups: Vec<Vec<usize>>,
    parameters: Parameters,
    restart_lines: usize,
    coded: &'a [u8],
}

impl<'a> Scan<'a> {
    /// Takes the scan's channels out of `missing`.
    fn parse(
        segment: &Segment<'a>,
        header: &Header,
        settings: &Settings,
        missing: &mut Vec<usize>,
    ) -> Result<Self, Error> {
        let invalid = || Error::damaged("a JPEG-LS scan header is invalid");
        let [
            1..=4,
            ref components @ ..,
            near,
            interleave @ 0..=2,
            point_transform,
        ] = *segment.body
        else {
            return Err(invalid());
        };
        if point_transform != 0 {
            return Err(Error::unsupported("JPEG-LS with a point transform"));
        }
        let mut channels = Vec::new();
        for &[identifier, mapping_table] in components.as_chunks().0 {
            if mapping_table != 0 {
                return Err(Error::unsupported("JPEG-LS with a mapping table"));
            }
            let place = missing
                .iter()
                .position(|&channel| header.components[channel][0] == identifier);
            channels.push(missing.remove(place.ok_or_else(invalid)?));
        }
        let groups = match (interleave, channels.len()) {
            (_, 0) | (0, 2..) => return Err(invalid()),
            (INTERLEAVED_BY_SAMPLE, _) => vec![channels],
            _ => channels.into_iter().map(|channel| vec![channel]).collect(),
        };
        Ok(Self {
            groups,
            parameters: Parameters::new(header.precision, near.into(), settings.presets)
                .ok_or_else(invalid)?,
            restart_lines: match settings.restart_lines {
                0 => header.size.height,
                lines => lines.min(header.size.height),
            },
            coded: segment.coded,
        })
    }

    /// Each restart interval starts afresh, as if at the top of the image.
    fn decode(&self, header: &Header, samples: &mut [u16]) -> Option<()> {
        let size = header.size;
        let row_length = size.width * size.channels;
        let mut rest = self.coded;
        for (index, rows) in samples
            .chunks_mut(self.restart_lines * row_length)
            .enumerate()
        {
            if index > 0 {
                // The eight restart markers come in turn.
                let marker = FIRST_RESTART + ((index - 1) % 8) as u8;
                rest = rest.strip_prefix(&[0xFF, marker])?;
            }
            let restart = rest
                .windows(2)
                .position(|pair| matches!(pair, [0xFF, FIRST_RESTART..=LAST_RESTART]));
            let coded = rest.split_off(..restart.unwrap_or(rest.len()))?;
            let mut coder = Coder::new(self.parameters, coded);
            let mut lines: Vec<_> = self
                .groups
                .iter()
                .map(|group| Lines::new(size.width, group.len()))
                .collect();
            for row in rows.chunks_exact_mut(row_length) {
                for (group, lines) in self.groups.iter().zip(&mut lines) {
                    let decoded = lines.next(&mut coder)?.chunks_exact(group.len());
                    for (pixel, values) in row.chunks_exact_mut(size.channels).zip(decoded) {
                        for (&channel, &value) in group.iter().zip(values) {
                            pixel[channel] = value as u16;
                        }
                    }
                }
            }
            if !coder.bits.is_spent() {
                return None;
            }
        }
        Some(())
    }
}
