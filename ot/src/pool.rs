//! Finished OTs, waiting to be handed out once each, oldest first.

use garble_core::Block;

use crate::secret::{Secret, wipe};

#[derive(Default)]
pub struct Pool {
    blocks: Secret,
    /// The blocks before this one are handed out, and wiped.
    next: usize,
}

impl Pool {
    pub fn len(&self) -> usize {
        self.blocks.len() - self.next
    }

    /// Adds `count` blocks, which the caller must fill.
    pub fn grow(&mut self, count: usize) -> &mut [Block] {
        let kept = self.len();
        let mut blocks = Secret::zeroed(kept + count);
        blocks[..kept].copy_from_slice(&self.blocks[self.next..]);
        *self = Self { blocks, next: 0 };
        &mut self.blocks[kept..]
    }

    /// Copies either the blocks taken or the blocks left, whichever are fewer.
    pub fn take(&mut self, count: usize) -> Vec<Block> {
        assert!(count <= self.len(), "took more OTs than were reserved");
        if self.next == 0 && 2 * count >= self.len() {
            let left = Secret::copy_of(&self.blocks[count..]);
            return std::mem::replace(&mut self.blocks, left).into_first(count);
        }
        let taken = &mut self.blocks[self.next..][..count];
        let copy = Secret::copy_of(taken).into_first(count);
        wipe(taken);
        self.next += count;
        copy
    }
}
