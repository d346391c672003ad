//! Bit strings and bit matrices, handled without a branch or an address that depends on a bit.

use std::hint::black_box;

use zeroize::{Zeroize, Zeroizing};

use super::params::{BLOCK_BITS, Block};

/// A buffer that is wiped on drop.
pub(super) type Secret<T> = Zeroizing<Box<[T]>>;

pub(super) fn secret<T: Zeroize + Clone>(zero: T, len: usize) -> Secret<T> {
    Zeroizing::new(vec![zero; len].into_boxed_slice())
}

/// Bit `index` of `string`, as 0 or 1.
pub(super) fn bit(string: &[u8], index: usize) -> u8 {
    string[index / 8] >> (index % 8) & 1
}

/// All ones for 1, and zero for 0. The optimiser is kept from seeing that there are only two values,
/// or it could turn a use of the mask into a branch.
#[inline(always)]
pub(super) fn mask(bit: u8) -> u64 {
    black_box(u64::from(bit).wrapping_neg())
}

/// `target ^= bit·source`.
pub(super) fn xor_if(bit: u8, target: &mut [u8], source: &[u8]) {
    let mask = mask(bit) as u8;
    target.iter_mut().zip(source).for_each(|(target, source)| *target ^= source & mask);
}

/// The first `rows` rows of the matrix whose columns, of `height` blocks each, are in `columns`.
/// There is a multiple of 64 columns and of 128 rows.
pub(super) fn transpose(columns: &[Block], height: usize, rows: usize) -> Secret<u8> {
    let row_bytes = columns.len() / height / 8;
    let mut output = secret(0, rows * row_bytes);
    let mut tile = Zeroizing::new([[0; 2]; 64]);
    for (block, band) in output.chunks_exact_mut(BLOCK_BITS * row_bytes).enumerate() {
        for (word, group) in columns.chunks_exact(64 * height).enumerate() {
            for (lanes, column) in tile.iter_mut().zip(group.chunks_exact(height)) {
                let bits = u128::from_le_bytes(column[block]);
                *lanes = [bits as u64, (bits >> 64) as u64];
            }
            transpose_tile(&mut tile);
            for (j, row) in band.chunks_exact_mut(row_bytes).enumerate() {
                row[8 * word..][..8].copy_from_slice(&tile[j % 64][j / 64].to_le_bytes());
            }
        }
    }
    output
}

/// Eklundh's transposition of two 64×64 matrices, one in each lane of a vector register.
#[inline(never)]
fn transpose_tile(tile: &mut [[u64; 2]; 64]) {
    swap_corners::<32>(tile);
    swap_corners::<16>(tile);
    swap_corners::<8>(tile);
    swap_corners::<4>(tile);
    swap_corners::<2>(tile);
    swap_corners::<1>(tile);
}

/// Swaps the two off-diagonal quarters of every square of side `2·HALF`.
#[inline(always)]
fn swap_corners<const HALF: usize>(tile: &mut [[u64; 2]; 64]) {
    let low_halves = u64::MAX / ((1 << HALF) + 1);
    for square in tile.chunks_exact_mut(2 * HALF) {
        let (upper, lower) = square.as_flattened_mut().split_at_mut(2 * HALF);
        for (upper, lower) in upper.iter_mut().zip(lower) {
            let difference = (*upper >> HALF ^ *lower) & low_halves;
            *upper ^= difference << HALF;
            *lower ^= difference;
        }
    }
}

#[cfg(test)]
mod tests {
    use quorate_common::testing::seeded;
    use rand_core::Rng;

    use super::*;

    #[test]
    fn every_bit_moves_to_its_mirror_position() {
        for width in [128, 192, 256] {
            let mut columns = vec![Block::default(); width * 3];
            seeded(1).fill_bytes(columns.as_flattened_mut());
            let rows = transpose(&columns, 3, 256);
            assert_eq!(rows.len(), 256 * width / 8);
            for (j, row) in rows.chunks(width / 8).enumerate() {
                for (i, column) in columns.chunks(3).enumerate() {
                    assert_eq!(bit(row, i), bit(column.as_flattened(), j));
                }
            }
        }
    }
}
