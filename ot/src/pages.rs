//! Huge pages for large pools, which otherwise cost more to fault in than to fill.

use garble_core::Block;

/// `len` zero blocks.
pub fn zeroed(len: usize) -> Vec<Block> {
    let mut blocks = bytemuck::zeroed_vec(len);
    prefer_huge(bytemuck::cast_slice_mut(&mut blocks));
    blocks
}

/// Linux may refuse, which changes only the speed.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "`madvise` has no safe form for a `Vec`")]
fn prefer_huge(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    // Smaller buffers are better off in memory that the allocator reuses.
    if bytes.len() < 4 * HUGE_PAGE {
        return;
    }
    let skipped = bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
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
