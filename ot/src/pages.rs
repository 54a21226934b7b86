//! Where large buffers lie: on cache lines, and on huge pages, which cost less to fault in and to
//! look up.

use garble_core::Block;

pub const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// `len` zero blocks.
pub fn zeroed(len: usize) -> Vec<Block> {
    let mut blocks = bytemuck::zeroed_vec(len);
    // Smaller buffers are better off in memory that the allocator reuses.
    if len * size_of::<Block>() >= 4 * HUGE_PAGE {
        prefer_huge(bytemuck::cast_slice_mut(&mut blocks));
    }
    blocks
}

/// Zero blocks, and the index at which the last `len` start on a multiple of `alignment` bytes.
pub fn aligned(len: usize, alignment: usize) -> (Vec<Block>, usize) {
    let mut blocks = zeroed(len + alignment / size_of::<Block>());
    let start = bytes_to_boundary(&blocks, alignment) / size_of::<Block>();
    blocks.truncate(start + len);
    (blocks, start)
}

/// As [`aligned`], with every whole huge page of the `len` blocks on one.
pub fn table(len: usize) -> (Vec<Block>, usize) {
    if len * size_of::<Block>() < HUGE_PAGE {
        return aligned(len, CACHE_LINE);
    }
    let (mut blocks, start) = aligned(len, HUGE_PAGE);
    prefer_huge(bytemuck::cast_slice_mut(&mut blocks[start..]));
    (blocks, start)
}

/// From the start of `values` to the next multiple of `alignment`, a power of two.
fn bytes_to_boundary<T>(values: &[T], alignment: usize) -> usize {
    debug_assert!(alignment.is_power_of_two());
    values.as_ptr().addr().wrapping_neg() % alignment
}

/// Linux may refuse, which changes only the speed.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "`madvise` has no safe form for a `Vec`")]
fn prefer_huge(bytes: &mut [u8]) {
    let skipped = bytes_to_boundary(bytes, HUGE_PAGE);
    let pages = bytes[skipped..].as_chunks_mut::<HUGE_PAGE>().0;
    // SAFETY: the range is borrowed, and this advice leaves its contents as they are.
    unsafe {
        libc::madvise(
            pages.as_mut_ptr().cast(),
            size_of_val(pages),
            libc::MADV_HUGEPAGE,
        )
    };
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge(_: &mut [u8]) {}
