//! The kernels, on every level that this processor has, against naive definitions.

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::*;
use crate::secret::{bit, sum};

const KEY: Block = Block::new(0x0f1e_2d3c_4b5a_6978, 0x8796_a5b4_c3d2_e1f0);

fn blocks(seed: u64, len: usize) -> Vec<Block> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..len).map(|_| Block::random(&mut rng)).collect()
}

fn ciphers() -> Vec<Cipher> {
    let mut ciphers = Vec::new();
    on_every_level(|| ciphers.push(Cipher::new(KEY)));
    ciphers
}

fn encrypt(key: Block, block: Block) -> Block {
    let mut blocks = [block];
    Permutation::new(key).apply(&mut blocks);
    blocks[0]
}

#[test]
fn a_stream_is_counter_mode() {
    let first = u64::from(u32::MAX) - 5;
    for cipher in ciphers() {
        for len in [0, 1, 15, 16, 17, 100] {
            let mut stream = vec![Block::ZERO; len];
            cipher.stream(first, &mut stream);
            for (block, counter) in stream.into_iter().zip(first..) {
                assert_eq!(block, encrypt(KEY, Block::new(counter, 0)));
            }
        }
    }
}

#[test]
fn each_row_sums_the_streams_with_its_bit() {
    let width = 3 * LANES;
    let stride = 3 * LANES + 4;
    for cipher in ciphers() {
        for k in 1..=8 {
            let seeds = blocks(1, 1 << k);
            let mut rows = blocks(2, k * stride);
            let mut total = blocks(3, width);
            cipher.fold_streams(&seeds, &mut rows, stride, &mut total);
            for column in 0..width {
                let stream = |&seed| encrypt(KEY, seed ^ Block::new(column as u64, 0)) ^ seed;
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
    let nodes = |seed, len| blocks(seed, GROVE * len).as_chunks::<GROVE>().0.to_vec();
    let keys = nodes(9, 1)[0];
    on_every_level(|| {
        for len in [2, 4, 8, 128] {
            let parents = nodes(4, len);
            let mut left = parents.clone();
            let mut right = nodes(5, len);
            let sums = GroveCipher::new(keys).split_nodes(&mut left, &mut right);
            for tree in 0..GROVE {
                assert_eq!(
                    sums[tree],
                    sum(&Vec::from_iter(left.iter().map(|nodes| nodes[tree])))
                );
                for i in 0..len {
                    let parent = parents[i][tree];
                    let sigma = Block::new(parent.high(), parent.high() ^ parent.low());
                    assert_eq!(left[i][tree], encrypt(keys[tree], sigma) ^ sigma);
                    assert_eq!(right[i][tree], left[i][tree] ^ parent);
                }
            }
        }
    });
}

#[test]
fn dot_agrees_with_shift_and_add() {
    let multiply = |(&a, &b): (&Block, &Block)| {
        (0..128).rev().fold(Block::ZERO, |product, i| {
            let overflow = Block::new(0x87, 0).times(bit(product, 127));
            Block::from(u128::from(product) << 1) ^ overflow ^ a.times(bit(b, i))
        })
    };
    let ones = vec![Block::from(u128::MAX); 5];
    let random = [0, 1, 2, 7, 64].map(|len| (blocks(6, len), blocks(7, len)));
    for (a, b) in random.into_iter().chain([(ones.clone(), ones)]) {
        let expected = sum(&a.iter().zip(&b).map(multiply).collect::<Vec<_>>());
        on_every_level(|| assert_eq!(dot(&a, &b), expected));
        assert_eq!(portable::dot(&a, &b, portable::carryless_product), expected);
    }
}

#[test]
fn transposing_swaps_row_and_bit() {
    let stride = 6;
    let rows = blocks(8, 128 * stride);
    on_every_level(|| {
        for columns in 1..=4 {
            let mut output = vec![Block::ZERO; 128 * columns];
            transpose(&rows, stride, &mut output);
            for (i, &block) in output.iter().enumerate() {
                for row in 0..128 {
                    assert_eq!(bit(block, row), bit(rows[row * stride + i / 128], i % 128));
                }
            }
        }
    });
}
