//! The kernels that this processor runs, and their portable twins, against naive definitions.

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::*;
use crate::secret::{bit, sum};

const KEY: Block = Block::new(0x0f1e_2d3c_4b5a_6978, 0x8796_a5b4_c3d2_e1f0);

fn blocks(seed: u64, len: usize) -> Vec<Block> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..len).map(|_| Block::random(&mut rng)).collect()
}

fn both_ciphers() -> [Cipher; 2] {
    [
        Cipher::new(KEY),
        Cipher::Portable(Box::new(Permutation::new(KEY))),
    ]
}

fn encrypt(block: Block) -> Block {
    let mut blocks = [block];
    Permutation::new(KEY).apply(&mut blocks);
    blocks[0]
}

#[test]
fn a_stream_is_counter_mode() {
    let first = u64::from(u32::MAX) - 5;
    for cipher in both_ciphers() {
        for len in [0, 1, 15, 16, 17, 100] {
            let mut stream = vec![Block::ZERO; len];
            cipher.stream(first, &mut stream);
            for (block, counter) in stream.into_iter().zip(first..) {
                assert_eq!(block, encrypt(Block::new(counter, 0)));
            }
        }
    }
}

#[test]
fn each_row_sums_the_streams_with_its_bit() {
    let (width, stride) = (3 * LANES, 3 * LANES + 4);
    for cipher in both_ciphers() {
        for k in 1..=8 {
            let seeds = blocks(1, 1 << k);
            let (mut rows, mut total) = (blocks(2, k * stride), blocks(3, width));
            cipher.fold_streams(&seeds, &mut rows, stride, &mut total);
            for column in 0..width {
                let stream = |&seed| encrypt(seed ^ Block::new(column as u64, 0)) ^ seed;
                let streams: Vec<_> = seeds.iter().map(stream).collect();
                assert_eq!(total[column], sum(&streams));
                for row in 0..k {
                    let set = streams.iter().zip(0..).map(|(s, x)| s.times(x >> row));
                    assert_eq!(rows[row * stride + column], sum(&set.collect::<Vec<_>>()));
                }
            }
        }
    }
}

#[test]
fn a_node_splits_into_its_hash_and_the_rest() {
    for cipher in both_ciphers() {
        for len in [1, 8, 16, 64] {
            let parents = blocks(4, len);
            let (mut left, mut right) = (parents.clone(), blocks(5, len));
            assert_eq!(cipher.split_nodes(&mut left, &mut right), sum(&left));
            for (i, parent) in parents.into_iter().enumerate() {
                let sigma = Block::new(parent.high(), parent.high() ^ parent.low());
                assert_eq!(left[i], encrypt(sigma) ^ sigma);
                assert_eq!(right[i], left[i] ^ parent);
            }
        }
    }
}

#[test]
fn dot_agrees_with_shift_and_add() {
    let multiply = |(&a, &b): (&Block, &Block)| {
        (0..128).rev().fold(Block::ZERO, |product, i| {
            let overflow = Block::new(0x87, 0).times(bit(product, 127));
            Block::from(u128::from(product) << 1) ^ overflow ^ a.times(bit(b, i))
        })
    };
    let ones = vec![Block::from(u128::MAX); 3];
    let random = [0, 1, 2, 7, 64].map(|len| (blocks(6, len), blocks(7, len)));
    for (a, b) in random.into_iter().chain([(ones.clone(), ones)]) {
        let expected = sum(&a.iter().zip(&b).map(multiply).collect::<Vec<_>>());
        assert_eq!(dot(&a, &b), expected);
        assert_eq!(portable::dot(&a, &b, portable::carryless_product), expected);
    }
}

#[test]
fn transposing_swaps_row_and_bit() {
    let stride = 6;
    let rows = blocks(8, 128 * stride);
    for kernel in [transpose, portable::transpose] {
        for columns in 1..=4 {
            let mut output = vec![Block::ZERO; 128 * columns];
            kernel(&rows, stride, &mut output);
            for (i, &block) in output.iter().enumerate() {
                for row in 0..128 {
                    assert_eq!(bit(block, row), bit(rows[row * stride + i / 128], i % 128));
                }
            }
        }
    }
}
