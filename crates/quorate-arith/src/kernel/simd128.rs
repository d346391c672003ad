//! Products of 29-bit digits with WebAssembly's vectors, two at a time.
//!
//! These are the functions of the AVX2 kernel, on the same columns and with the same bounds. Branches
//! and addresses depend on lengths alone.

use core::arch::wasm32::{
    i32x4_sub, i64x2_extmul_high_i32x4, i64x2_extmul_low_i32x4, u32x4_add, u32x4_shuffle,
    u32x4_splat, u64x2_add, u64x2_extmul_high_u32x4, u64x2_extmul_low_u32x4, v128,
};

use super::bytes::{LIMBS, load, store};
use super::digits::radix29::{DIGIT_BITS, DIGIT_MASK, LANES, Operand};
use super::digits::{BLOCK, Block};

/// Four columns.
type Columns = [v128; 2];

/// For one step of a sweep, as vectors of four 32-bit numbers: its digits, the rises into them
/// negated, and the rises out of them. Each comes four times, one digit lower than the last.
pub(super) type Prepared = [u64; 3 * LANES * LIMBS];

pub(super) fn prepare(prepared: &mut [Prepared], digits: &[Block]) {
    let halves = digits.as_flattened().as_chunks::<LANES>().0;
    let packed = |half: usize| {
        let [a, b, c, d] = halves.get(half).copied().unwrap_or_default();
        u32x4_shuffle::<0, 2, 4, 6>(load([a, b]), load([c, d]))
    };
    let lowered = |half: usize| {
        let (low, high) = (packed(half), packed(half + 1));
        [
            high,
            u32x4_shuffle::<3, 4, 5, 6>(low, high),
            u32x4_shuffle::<2, 3, 4, 5>(low, high),
            u32x4_shuffle::<1, 2, 3, 4>(low, high),
        ]
    };
    let mut below = [u32x4_splat(0); LANES];
    for (step, prepared) in prepared.iter_mut().enumerate() {
        let (here, above) = (lowered(2 * step), lowered(2 * step + 1));
        let vectors = prepared.as_chunks_mut().0;
        for i in 0..LANES {
            vectors[i] = store(here[i]);
            vectors[LANES + i] = store(i32x4_sub(below[i], here[i]));
            vectors[2 * LANES + i] = store(i32x4_sub(above[i], here[i]));
        }
        below = above;
    }
}

/// The digits of a number of eight `bytes` or more.
pub(super) fn unpack(digits: &mut [Block], bytes: &[u8]) {
    for (digit, bit) in digits.as_flattened_mut().iter_mut().zip((0..).step_by(DIGIT_BITS)) {
        let start = (bit / 8).min(bytes.len() - 8);
        let word =
            u64::from_le_bytes(*bytes[start..].first_chunk().expect("eight bytes are there"));
        *digit = word.unbounded_shr((bit - 8 * start) as u32) & DIGIT_MASK;
    }
}

/// `total += a·block`. It adds at most 8 products to a column.
pub(super) fn add_product(total: &mut [u64], a: Operand<'_>, block: &Block) {
    sweep(total, a.prepared, block);
}

/// Adds the part of a square that the first block of `a` gives: the square of that block, and twice
/// its product with the rest. The padding below is ignored. It adds at most the worth of 16 products
/// to a column.
pub(super) fn add_square(total: &mut [u64], a: Operand<'_>) {
    let digits = &a.digits.as_flattened()[LANES..];
    let (block, rest) = digits.split_first_chunk::<BLOCK>().expect("there is a block");
    let (doubled, next) = (block.map(|digit| digit << 1), rest.first_chunk::<BLOCK>());
    let (head, tail) = total.split_first_chunk_mut::<{ 2 * BLOCK }>().expect("a is padded");
    let mut add = |column: usize, a: u64, b: u64| {
        head[column] = head[column].wrapping_add(a.wrapping_mul(b));
    };
    for i in 0..BLOCK {
        add(2 * i, block[i], block[i]);
        (i + 1..BLOCK).for_each(|j| add(i + j, doubled[i], block[j]));
    }
    if let Some(next) = next {
        for (i, &factor) in doubled.iter().enumerate() {
            (0..BLOCK - i).for_each(|j| add(BLOCK + i + j, factor, next[j]));
        }
        sweep(tail, a.without_blocks(2).prepared, &doubled);
    }
}

/// Moves all but the low 29 bits of each column up by one column. The last keeps its own.
pub(super) fn carry(total: &mut [u64]) {
    let (last, rest) = total.split_last_mut().expect("there is a column");
    let mut spilled = 0;
    for column in rest {
        *column = carry_column(*column, &mut spilled);
    }
    *last = last.wrapping_add(spilled);
}

/// `digits = columns + carry`, carried twice. Nothing may be carried out of the top.
pub(super) fn carry_twice(digits: &mut [u64], columns: &[u64], carry: u64) {
    let (mut first, mut second) = (carry, 0);
    for (digit, &column) in digits.iter_mut().zip(columns) {
        *digit = carry_column(carry_column(column, &mut first), &mut second);
    }
}

#[inline(always)]
fn carry_column(column: u64, spilled: &mut u64) -> u64 {
    (column & DIGIT_MASK).wrapping_add(core::mem::replace(spilled, column >> DIGIT_BITS))
}

/// `total += a·block`, in one step of eight columns for each block of `a`.
#[inline(never)]
fn sweep(total: &mut [u64], a: &[Prepared], block: &Block) {
    let block = block.map(|digit| u32x4_splat(digit as u32));
    let sums = [0, 1, 2, 3].map(|i| u32x4_add(block[i], block[LANES + i]));
    let steps = total[..BLOCK * a.len()].as_chunks_mut::<LANES>().0.as_chunks_mut().0;
    for ([low, high], prepared) in steps.iter_mut().zip(a) {
        let vectors = prepared.as_chunks().0;
        let both = four_products::<false>(vectors, &sums);
        add_to(low, sum(both, four_products::<true>(&vectors[LANES..], &block[LANES..])));
        add_to(high, sum(both, four_products::<true>(&vectors[2 * LANES..], &block)));
    }
}

#[inline(always)]
fn four_products<const SIGNED: bool>(vectors: &[[u64; LIMBS]], factors: &[v128]) -> Columns {
    let product = |i: usize| {
        // The optimiser would widen the factor once, outside the loop, and so need the much slower
        // 64-bit product.
        // SAFETY: it is a reference.
        let (a, b) = (load(vectors[i]), unsafe { core::ptr::read_volatile(&factors[i]) });
        match SIGNED {
            true => [i64x2_extmul_low_i32x4(a, b), i64x2_extmul_high_i32x4(a, b)],
            false => [u64x2_extmul_low_u32x4(a, b), u64x2_extmul_high_u32x4(a, b)],
        }
    };
    sum(sum(product(0), product(1)), sum(product(2), product(3)))
}

#[inline(always)]
fn sum(a: Columns, b: Columns) -> Columns {
    [u64x2_add(a[0], b[0]), u64x2_add(a[1], b[1])]
}

#[inline(always)]
fn add_to(columns: &mut [u64; LANES], gain: Columns) {
    for (pair, gain) in columns.as_chunks_mut().0.iter_mut().zip(gain) {
        *pair = store(u64x2_add(load(*pair), gain));
    }
}
