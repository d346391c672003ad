//! Products of 29-bit digits with AVX2, four at a time.
//!
//! [`radix29`](super::digits::radix29) describes the method, and keeps columns from overflowing.
//! Branches and addresses depend on lengths alone.

use core::arch::asm;
use core::arch::x86_64::{
    __m128i, __m256i, _mm256_add_epi8, _mm256_add_epi64, _mm256_and_si256, _mm256_blend_epi32,
    _mm256_broadcastsi128_si256, _mm256_mul_epu32, _mm256_permute4x64_epi64, _mm256_set1_epi8,
    _mm256_set1_epi64x, _mm256_setzero_si256, _mm256_shuffle_epi8, _mm256_sllv_epi64,
    _mm256_srli_epi64, _mm256_srlv_epi64, _mm256_sub_epi64,
};
use core::mem::{replace, transmute};

use super::bytes::{load, selector, store};
use super::digits::radix29::{DIGIT_BITS, DIGIT_MASK, LANES, Operand};
use super::digits::{BLOCK, Block};

type Lanes = [u64; LANES];

/// For one step of a sweep: the rises into its block of padded digits, and the rises out of it.
/// Those overlap, but a load that straddles two cache lines takes twice as long.
pub(super) type Prepared = [u64; 2 * BLOCK];

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn prepare(prepared: &mut [Prepared], digits: &[Block]) {
    let vectors = digits.as_flattened().as_chunks::<LANES>().0;
    let mut entering = _mm256_setzero_si256();
    for (step, (rises, &[low, high])) in prepared.iter_mut().zip(vectors.as_chunks().0).enumerate()
    {
        let above = vectors.get(2 * step + 2).map_or(_mm256_setzero_si256(), |&next| load(next));
        let within = store(_mm256_sub_epi64(load(high), load(low)));
        let leaving = _mm256_sub_epi64(above, load(high));
        let all = [store(replace(&mut entering, leaving)), within, within, store(leaving)];
        rises.copy_from_slice(all.as_flattened());
    }
}

/// The digits of a number of 16 `bytes` or more.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn unpack(digits: &mut [Block], bytes: &[u8]) {
    // Four digits lie within 16 bytes.
    let half = |byte: usize, bit: u64| {
        let start = byte.min(bytes.len() - 16);
        let window = *bytes[start..].first_chunk().expect("16 bytes are there");
        // SAFETY: both types are 16 bytes, of which any pattern is valid.
        let window = _mm256_broadcastsi128_si256(unsafe { transmute::<[u8; 16], __m128i>(window) });
        let bits = [0, 1, 2, 3].map(|digit| bit + DIGIT_BITS as u64 * digit);
        let wanted =
            load(bits.map(|bit| 0x0706_0504_0302_0100 + 0x0101_0101_0101_0101 * (bit / 8)));
        let wanted = _mm256_add_epi8(wanted, _mm256_set1_epi8((byte - start) as i8));
        let words = _mm256_shuffle_epi8(window, selector(wanted));
        let digits = _mm256_srlv_epi64(words, load(bits.map(|bit| bit % 8)));
        store(_mm256_and_si256(digits, load([DIGIT_MASK; LANES])))
    };
    for (block, byte) in digits.iter_mut().zip((0..).step_by(DIGIT_BITS)) {
        let halves = [half(byte, 0), half(byte + LANES * DIGIT_BITS / 8, 4)];
        block.copy_from_slice(halves.as_flattened());
    }
}

/// `total += a·block`. It adds at most 8 products to a column.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn add_product(total: &mut [u64], a: Operand<'_>, block: &Block) {
    sweep(total, a, &spread(block));
}

/// Adds the part of a square that the first block of `a` gives: the square of that block, and twice
/// its product with the rest. The padding below is ignored. It adds at most the worth of 16 products
/// to a column.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn add_square(total: &mut [u64], a: Operand<'_>) {
    let digits = a.digits.as_flattened();
    let block = spread(digits[LANES..].first_chunk().expect("there is a block"));
    let mut doubled = block;
    for factor in &mut doubled {
        *factor = _mm256_add_epi64(*factor, *factor);
    }

    let (head, tail) = total.split_first_chunk_mut::<{ 2 * BLOCK }>().expect("a is padded");
    let mut sums = [_mm256_setzero_si256(); 4];
    // Each vector of the head's columns, with the digits of the block that reach the diagonal there.
    macro_rules! add_rows {
        ($($vector:literal: $($row:literal)*;)*) => {$($(
            let factor = match const { triangle($vector, $row) } {
                [1, ..] => doubled[$row],
                shifts => _mm256_sllv_epi64(block[$row], load(shifts)),
            };
            let others = digits[LANES * ($vector + 1) - $row..].first_chunk().expect("a is padded");
            sums[$vector] = _mm256_add_epi64(sums[$vector], _mm256_mul_epu32(load(*others), factor));
        )*)*};
    }
    add_rows!(0: 0 1; 1: 0 1 2 3; 2: 0 1 2 3 4 5; 3: 4 5 6 7;);
    let is_last = a.digits.len() <= 2;
    if !is_last {
        add_rows!(3: 0 1 2 3;);
    }
    for (columns, sum) in head.as_chunks_mut().0.iter_mut().zip(sums) {
        *columns = store(_mm256_add_epi64(load(*columns), sum));
    }
    if !is_last {
        sweep(tail, a.without_blocks(2), &doubled);
    }
}

/// For a vector of a square's columns, one of its digits and each lane: the left shift that drops a
/// product below the diagonal, keeps one on it, and doubles one above it.
const fn triangle(vector: usize, row: usize) -> Lanes {
    let (mut shifts, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        let (column, diagonal) = (LANES * vector + lane, 2 * row);
        shifts[lane] = if column < diagonal { 64 } else { (column > diagonal) as u64 };
        lane += 1;
    }
    shifts
}

/// Moves all but the low 29 bits of each column up by one column. The last keeps its own.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn carry(total: &mut [u64]) {
    let (last, rest) = total.as_chunks_mut().0.split_last_mut().expect("there is a vector");
    let mut spilled = _mm256_setzero_si256();
    for columns in rest {
        *columns = store(carry_vector(load(*columns), [DIGIT_MASK; LANES], &mut spilled));
    }
    let kept = [DIGIT_MASK, DIGIT_MASK, DIGIT_MASK, u64::MAX];
    *last = store(carry_vector(load(*last), kept, &mut spilled));
}

/// `digits = columns + carry`, carried twice. Nothing may be carried out of the top.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn carry_twice(digits: &mut [u64], columns: &[u64], carry: u64) {
    let (mut first, mut second) = (load([carry, 0, 0, 0]), _mm256_setzero_si256());
    for (digits, columns) in digits.as_chunks_mut().0.iter_mut().zip(columns.as_chunks().0) {
        let once = carry_vector(load(*columns), [DIGIT_MASK; LANES], &mut first);
        *digits = store(carry_vector(once, [DIGIT_MASK; LANES], &mut second));
    }
}

/// The `kept` bits of each column, plus the high bits of the one below. The lowest lane of
/// `spilled` takes those from one vector to the next.
#[inline]
#[target_feature(enable = "avx2")]
fn carry_vector(columns: __m256i, kept: Lanes, spilled: &mut __m256i) -> __m256i {
    let high = _mm256_srli_epi64::<{ DIGIT_BITS as i32 }>(columns);
    let rotated = _mm256_permute4x64_epi64::<0b10_01_00_11>(high);
    let carries = _mm256_blend_epi32::<0b11>(rotated, replace(spilled, rotated));
    _mm256_add_epi64(_mm256_and_si256(columns, load(kept)), carries)
}

/// Into `$sum`: four factors, each times the four words that start one lower at `$words`. Sums in
/// pairs keep the multipliers busier than a chain.
#[rustfmt::skip]
macro_rules! four_products {
    ($sum:literal = $mul:literal $words:literal, $f0:literal $f1:literal $f2:literal $f3:literal) => {
        concat!(
            $mul, " ", $sum, ", ", $f0, ", [", $words, " + 32]\n",
            $mul, " {x}, ", $f1, ", [", $words, " + 24]\n",
            "vpaddq ", $sum, ", ", $sum, ", {x}\n",
            $mul, " {x}, ", $f2, ", [", $words, " + 16]\n",
            $mul, " {y}, ", $f3, ", [", $words, " + 8]\n",
            "vpaddq {x}, {x}, {y}\n",
            "vpaddq ", $sum, ", ", $sum, ", {x}\n",
        )
    };
}

/// `total += a·block`, in one step of eight columns for each block of `a`.
#[inline]
#[target_feature(enable = "avx2")]
fn sweep(total: &mut [u64], a: Operand<'_>, block: &[__m256i; BLOCK]) {
    let steps = a.digits.len();
    assert!(steps > 0 && a.prepared.len() == steps);
    let columns = &mut total[..BLOCK * steps];
    // SAFETY: the byte index runs in blocks from minus the length of `columns` up to zero. A step
    // rewrites one block of them, and reads one block of digits and the two prepared with it.
    unsafe {
        asm!(
            "2:",
            four_products!("{both}" = "vpmuludq" "{digits} + {i}", "{s0}" "{s1}" "{s2}" "{s3}"),
            four_products!("{own}" = "vpmuldq" "{rises} + 2*{i}", "{b4}" "{b5}" "{b6}" "{b7}"),
            "vpaddq {x}, {both}, [{columns} + {i}]",
            "vpsubq {own}, {x}, {own}",
            "vmovdqu [{columns} + {i}], {own}",
            four_products!("{own}" = "vpmuldq" "{rises} + 2*{i} + 64", "{b0}" "{b1}" "{b2}" "{b3}"),
            "vpaddq {x}, {both}, [{columns} + {i} + 32]",
            "vpaddq {own}, {x}, {own}",
            "vmovdqu [{columns} + {i} + 32], {own}",
            "add {i}, 64",
            "jnz 2b",
            i = inout(reg) size_of_val(columns).wrapping_neg() => _,
            digits = in(reg) a.digits.as_ptr_range().end,
            rises = in(reg) a.prepared.as_ptr_range().end,
            columns = in(reg) columns.as_mut_ptr_range().end,
            b0 = in(ymm_reg) block[0],
            b1 = in(ymm_reg) block[1],
            b2 = in(ymm_reg) block[2],
            b3 = in(ymm_reg) block[3],
            b4 = in(ymm_reg) block[4],
            b5 = in(ymm_reg) block[5],
            b6 = in(ymm_reg) block[6],
            b7 = in(ymm_reg) block[7],
            s0 = in(ymm_reg) _mm256_add_epi64(block[0], block[4]),
            s1 = in(ymm_reg) _mm256_add_epi64(block[1], block[5]),
            s2 = in(ymm_reg) _mm256_add_epi64(block[2], block[6]),
            s3 = in(ymm_reg) _mm256_add_epi64(block[3], block[7]),
            both = out(ymm_reg) _,
            own = out(ymm_reg) _,
            x = out(ymm_reg) _,
            y = out(ymm_reg) _,
            options(nostack),
        );
    }
}

/// Each digit of a block in every lane.
#[inline]
#[target_feature(enable = "avx2")]
fn spread(block: &Block) -> [__m256i; BLOCK] {
    let mut vectors = [_mm256_setzero_si256(); BLOCK];
    for (vector, &digit) in vectors.iter_mut().zip(block) {
        *vector = _mm256_set1_epi64x(digit as i64);
    }
    vectors
}
