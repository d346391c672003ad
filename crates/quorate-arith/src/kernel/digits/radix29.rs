//! Products in 29-bit digits, a block of rows at a time, and then their reduction.
//!
//! A digit sits in a 64-bit word, and so does a *column* of a running total, which gathers many
//! products before anything is carried. A *sweep* adds a number `a` times a block `b` to the columns.
//!
//! **Karatsuba's method** works within each step of a sweep. For `i` below four, columns `c` and
//! `c + 4` need four products from `b[i]` and `b[i+4]`, and get them from three. With `j = c - i`,
//! and the *rise* `r[j] = a[j+4] - a[j]`:
//!
//! ```text
//! both = (b[i] + b[i+4])·a[j]
//! b[i]·a[j]   + b[i+4]·a[j-4] = both - b[i+4]·r[j-4]
//! b[i]·a[j+4] + b[i+4]·a[j]   = both + b[i]·r[j]
//! ```
//!
//! Rises are prepared once for all the sweeps over a number. A rise and a doubled digit each fit in
//! 32 bits with a sign, and a sum of two doubled digits fits without. Whatever wraps within a step,
//! the columns end as the schoolbook method leaves them.
//!
//! **Bounds.** One carry leaves any column below `2^29 + 2^35`, and a second below
//! `2^29 + 2^7`, which bounds every digit. So a product of digits is below `2^58 + 2^38`. A column
//! gains the worth of at most 56 between carries, and with what it started from and the `2^35` that
//! reduction hands up, stays below `57·2^58 < 2^64`.

use core::ops::Range;

use super::{BLOCK, Block, Modulus, Product, Routines, Shape, bytes_of};
use crate::kernel::Radix::Bits29;
#[cfg(target_arch = "x86_64")]
use crate::kernel::avx2 as vectors;
#[cfg(target_arch = "wasm32")]
use crate::kernel::simd128 as vectors;

pub(super) fn routines<const LIMBS: usize, const K: usize>() -> Routines {
    let (mul, square) = (mul::<LIMBS, K>, square::<LIMBS, K>);
    Routines { unpack, mul, square, prepare, prepared_words: PREPARED }
}

pub(crate) const DIGIT_BITS: usize = 29;
pub(crate) const DIGIT_MASK: u64 = (1 << DIGIT_BITS) - 1;

/// Half a block. A *padded* number has as many zeros at each end.
pub(crate) const LANES: usize = 4;

/// The most products that a column gains between carries.
pub(super) const HEADROOM: usize = 56;

/// The words that are prepared for each block of a padded number.
const PREPARED: usize = size_of::<vectors::Prepared>() / 8;

/// A padded number, or the end of one, with what a sweep needs for each block of it.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub(in crate::kernel) digits: &'a [Block],
    pub(in crate::kernel) prepared: &'a [vectors::Prepared],
}

impl<'a> Operand<'a> {
    /// For a number of `len` digits.
    #[inline]
    fn new(digits: &'a [u64], prepared: &'a [u64], len: usize) -> Self {
        let blocks = len / BLOCK + 1;
        Self {
            digits: &digits.as_chunks().0[..blocks],
            prepared: &prepared.as_chunks().0[..blocks],
        }
    }

    #[inline]
    pub(crate) fn without_blocks(self, count: usize) -> Self {
        Self { digits: &self.digits[count..], prepared: &self.prepared[count..] }
    }
}

#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn prepare(prepared: &mut [u64], digits: &[u64]) {
    vectors::prepare(prepared.as_chunks_mut().0, digits.as_chunks().0);
}

#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn unpack(digits: &mut [u64], limbs: &[u64]) {
    vectors::unpack(digits.as_chunks_mut().0, bytes_of(limbs));
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn mul<const LIMBS: usize, const K: usize>(product: &mut Product<'_>, factor: &[u64]) {
    let shape = product.modulus.shape::<LIMBS, K>();
    let len = shape.len(Bits29);
    let (total, digits) = (&mut product.total[..2 * len], &mut product.digits[..len + BLOCK]);
    let b = &mut product.factor[..len];
    unpack(b, &factor[..shape.limbs]);
    prepare(&mut product.prepared[..PREPARED * (len / BLOCK + 1)], digits);
    let a = Operand::new(digits, &product.prepared, len);
    total.fill(0);
    for start in (0..len).step_by(HEADROOM) {
        let end = len.min(start + HEADROOM);
        for at in (start..end).step_by(BLOCK) {
            vectors::add_product(&mut total[at..], a, &b.as_chunks().0[at / BLOCK]);
        }
        carry_product(total, start..end + len, shape);
    }
    reduce::<LIMBS, K>(product.modulus, total, digits);
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn square<const LIMBS: usize, const K: usize>(product: &mut Product<'_>) {
    /// The digits whose doubled products fit between two carries.
    const STRETCH: usize = HEADROOM / 2 / BLOCK * BLOCK;
    let shape = product.modulus.shape::<LIMBS, K>();
    let len = shape.len(Bits29);
    let (total, digits) = (&mut product.total[..2 * len], &mut product.digits[..len + BLOCK]);
    prepare(&mut product.prepared[..PREPARED * (len / BLOCK + 1)], digits);
    let a = Operand::new(digits, &product.prepared, len);
    total.fill(0);
    let mut start = 0;
    while start < len {
        // The square of the last digits gives no column more products than there are digits.
        let end = if len - start <= HEADROOM { len } else { start + STRETCH };
        for at in (start..end).step_by(BLOCK) {
            vectors::add_square(&mut total[2 * at..], a.without_blocks(at / BLOCK));
        }
        carry_product(total, 2 * start..end + len, shape);
        start = end;
    }
    reduce::<LIMBS, K>(product.modulus, total, digits);
}

/// Carries those of a product's `columns` that can need it.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn carry_product(total: &mut [u64], columns: Range<usize>, shape: Shape) {
    let crowded = crowded_columns(shape);
    let columns = columns.start.max(crowded.start)..columns.end.min(crowded.end);
    if !columns.is_empty() {
        vectors::carry(&mut total[columns]);
    }
}

/// Outside these columns, and in the last of them, a product and its whole reduction together stay
/// within the headroom. Each gives a column no more products than its distance from the nearer end,
/// which `M` moves up by the digits that it skips, or by a block.
#[inline]
pub(super) fn crowded_columns(shape: Shape) -> Range<usize> {
    let skipped = if shape.is_sparse(Bits29) { shape.skipped(Bits29) } else { 0 };
    ((HEADROOM + skipped) / 2).min(HEADROOM)..2 * shape.len(Bits29) - (HEADROOM - BLOCK) / 2
}

/// Puts `total / R` in `digits`. The crowded columns of `total` must have been carried.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn reduce<const LIMBS: usize, const K: usize>(
    modulus: &Modulus,
    total: &mut [u64],
    digits: &mut [u64],
) {
    let shape = modulus.shape::<LIMBS, K>();
    let (len, skipped, is_sparse) =
        (shape.len(Bits29), shape.skipped(Bits29), shape.is_sparse(Bits29));
    let (total, in_multiple) = (&mut total[..2 * len], if is_sparse { len - skipped } else { len });
    let multiple = Operand::new(&modulus.multiple, &modulus.prepared[0], in_multiple);
    // A short multiple gives no column more products than it has digits.
    let crowded = in_multiple > HEADROOM;
    let mut carry = 0;
    for at in (0..len).step_by(BLOCK) {
        if crowded && at > 0 && at.is_multiple_of(HEADROOM) {
            vectors::carry(&mut total[at..at + len + BLOCK]);
        }
        let (quotients, carry_out) = negate(&total[at..], carry);
        match &modulus.last {
            Some((digits, inverse)) if !is_sparse && at + BLOCK == len => {
                let modulus = Operand::new(digits, &modulus.prepared[1], len);
                vectors::add_product(&mut total[at..], modulus, &low_product(&quotients, inverse));
                carry = negate(&total[at..], carry).1;
            }
            _ => {
                vectors::add_product(&mut total[at + skipped..], multiple, &quotients);
                carry = carry_out;
            }
        }
    }
    vectors::carry_twice(&mut digits[LANES..LANES + len], &total[len..], carry);
}

/// The digits that make a block of columns, plus `carry`, a multiple of `x^8`; and that multiple.
#[inline]
fn negate(columns: &[u64], mut carry: u64) -> (Block, u64) {
    let columns = &columns[..BLOCK];
    let digits = core::array::from_fn(|i| {
        let sum = columns[i] + carry;
        carry = (sum + DIGIT_MASK) >> DIGIT_BITS;
        sum.wrapping_neg() & DIGIT_MASK
    });
    (digits, carry)
}

/// `a·b mod x^8`.
#[inline]
fn low_product(a: &Block, b: &Block) -> Block {
    let mut sum = 0;
    core::array::from_fn(|column| {
        sum = (0..column + 1).fold(sum >> DIGIT_BITS, |sum, i| sum + a[i] * b[column - i]);
        sum & DIGIT_MASK
    })
}
