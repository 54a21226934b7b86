//! A line at a time: each sample's neighbours, and runs (T.87 A.3, A.7 and annex B).

use super::coder::Coder;

/// J: the bits of a run's length, by the run index.
const RUN_BITS: [u32; 32] = [
    0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13,
    14, 15,
];

/// The last two lines of channels that are coded together, with a pixel of margin at each end.
pub struct Lines {
    above: Vec<i64>,
    line: Vec<i64>,
    channels: usize,
    run_index: usize,
}

impl Lines {
    pub fn new(width: usize, channels: usize) -> Self {
        let blank = vec![0; (width + 2) * channels];
        Self {
            above: blank.clone(),
            line: blank,
            channels,
            run_index: 0,
        }
    }

    pub fn next(&mut self, coder: &mut Coder) -> Option<&[i64]> {
        let channels = self.channels;
        let end = self.line.len() - channels;
        std::mem::swap(&mut self.above, &mut self.line);
        self.above.copy_within(end - channels..end, end);
        self.line[..channels].copy_from_slice(&self.above[channels..2 * channels]);

        let mut start = channels;
        while start < end {
            let pixel = start..start + channels;
            if pixel.clone().all(|at| self.context(coder, at) == 0) {
                start = self.run(coder, start, end)?;
            } else {
                for at in pixel {
                    self.line[at] = coder.regular(self.context(coder, at), self.prediction(at))?;
                }
                start += channels;
            }
        }
        Some(&self.line[channels..end])
    }

    fn context(&self, coder: &Coder, at: usize) -> i64 {
        let corner = self.above[at - self.channels];
        coder.context([
            self.above[at + self.channels] - self.above[at],
            self.above[at] - corner,
            corner - self.line[at - self.channels],
        ])
    }

    /// The median of the left neighbour, the one above, and the plane through them and the corner.
    fn prediction(&self, at: usize) -> i64 {
        let left = self.line[at - self.channels];
        let above = self.above[at];
        (left + above - self.above[at - self.channels]).clamp(left.min(above), left.max(above))
    }

    /// Decodes a run and the pixel that interrupts it, and returns where the next pixel starts.
    fn run(&mut self, coder: &mut Coder, mut start: usize, end: usize) -> Option<usize> {
        while coder.bits.bit()? {
            let block = self.channels << RUN_BITS[self.run_index];
            if start + block <= end {
                self.run_index = (self.run_index + 1).min(RUN_BITS.len() - 1);
            }
            start = self.repeat(start, end.min(start + block));
            if start == end {
                return Some(end);
            }
        }
        let run_bits = RUN_BITS[self.run_index];
        let stop = start + coder.bits.number(run_bits)? as usize * self.channels;
        if stop >= end {
            return None;
        }
        for at in self.repeat(start, stop)..stop + self.channels {
            let left = self.line[at - self.channels];
            self.line[at] =
                coder.interruption(left, self.above[at], self.channels == 1, run_bits)?;
        }
        self.run_index = self.run_index.saturating_sub(1);
        Some(stop + self.channels)
    }

    /// Repeats the pixel before `start` up to `stop`, which it returns.
    fn repeat(&mut self, start: usize, stop: usize) -> usize {
        for at in start..stop {
            self.line[at] = self.line[at - self.channels];
        }
        stop
    }
}
