//! The LPN step: a public sparse code, which adds ten OTs of the secret to each output.

use garble_core::Block;
use memmap2::MmapMut;

use crate::kernel::Cipher;
use crate::secret::wipe;

const WEIGHT: usize = 10;
/// A row of the code is two blocks of AES output, of which each index takes three bytes.
const ROW_BLOCKS: usize = 2;
/// Rows drawn at a time.
const RUN: usize = 64;

pub struct Code {
    rows: Cipher,
    /// Mapped on its own for the sake of huge pages, which halve the time of the largest code.
    secret: MmapMut,
}

impl Code {
    /// `secret` has a power-of-two length of at most 2^20, so indices are uniform.
    pub fn new(key: Block, secret: &[Block]) -> Self {
        let mut map = MmapMut::map_anon(size_of_val(secret)).expect("out of memory");
        // Only advice: small pages give the same outputs.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        map.copy_from_slice(bytemuck::cast_slice(secret));
        Self {
            rows: Cipher::new(key),
            secret: map,
        }
    }

    /// Clears the colour of each of `outputs`, and adds the rows from `first` on.
    pub fn add(&self, first: usize, outputs: &mut [Block]) {
        let secret: &[Block] = bytemuck::cast_slice(&self.secret);
        // With the length a constant, the ten loads need no bounds checks.
        match secret.len().ilog2() {
            16 => self.add_from::<{ 1 << 16 }>(secret, first, outputs),
            17 => self.add_from::<{ 1 << 17 }>(secret, first, outputs),
            18 => self.add_from::<{ 1 << 18 }>(secret, first, outputs),
            _ => self.add_from::<{ 1 << 19 }>(secret, first, outputs),
        }
    }

    fn add_from<const LEN: usize>(&self, secret: &[Block], first: usize, outputs: &mut [Block]) {
        let secret: &[Block; LEN] = secret.try_into().expect("a dimension of the ladder");
        let mut rows = [Block::ZERO; RUN * ROW_BLOCKS];
        for (run, first) in outputs.chunks_mut(RUN).zip((first..).step_by(RUN)) {
            self.rows.stream((first * ROW_BLOCKS) as u64, &mut rows);
            let rows: &[[u8; 16 * ROW_BLOCKS]] = bytemuck::cast_slice(&rows);
            for (output, row) in run.iter_mut().zip(rows) {
                let mut sum = output.with_colour(0);
                for i in 0..WEIGHT {
                    let word: u32 = bytemuck::pod_read_unaligned(&row[3 * i..3 * i + 4]);
                    // Skipping four bits makes the masked word a byte offset.
                    sum ^= secret[(word >> 4) as usize % LEN];
                }
                *output = sum;
            }
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        wipe(bytemuck::cast_slice_mut(&mut self.secret));
    }
}
