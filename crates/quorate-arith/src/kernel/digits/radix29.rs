//! Products in 29-bit digits, a row at a time, and then their reduction.
//!
//! Numbers are padded. One carry leaves any column below `2^29 + 2^35`, and a second below
//! `2^29 + 2^7`, which bounds every digit. So a product of digits is below `2^58 + 2^38`. A column
//! gains the worth of at most 56 between carries, and with what it started from and the `2^35` that
//! reduction hands up, stays below `57·2^58 < 2^64`.

use super::{BLOCK, Block, Modulus, Product};
use crate::kernel::avx2::{self, DIGIT_BITS, DIGIT_MASK, LANES};

/// The most products that a column gains between carries.
pub(super) const HEADROOM: usize = 56;

pub(super) fn unpack(digits: &mut [u64], limbs: &[u64]) {
    for (index, block) in digits[LANES..].as_chunks_mut().0.iter_mut().enumerate() {
        *block = avx2::unpack(limbs, index);
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn mul(product: &mut Product<'_>) {
    let (len, total, digits) = (product.modulus.len, &mut *product.total, &mut *product.digits);
    total.fill(0);
    for start in (0..len).step_by(HEADROOM) {
        let end = len.min(start + HEADROOM);
        for at in (start..end).step_by(BLOCK) {
            let block = avx2::unpack(&product.factor, at / BLOCK);
            avx2::add_product(&mut total[at..], digits, &block);
        }
        avx2::carry(&mut total[start..end + len]);
    }
    reduce(product.modulus, total, digits);
}

#[target_feature(enable = "avx2")]
pub(super) fn square(product: &mut Product<'_>) {
    /// The digits whose doubled products fit between two carries.
    const STRETCH: usize = HEADROOM / 2 / BLOCK * BLOCK;
    let (len, total, digits) = (product.modulus.len, &mut *product.total, &mut *product.digits);
    total.fill(0);
    let mut start = 0;
    while start < len {
        // The square of the last digits gives no column more products than there are digits.
        let end = if len - start <= HEADROOM { len } else { start + STRETCH };
        for at in (start..end).step_by(BLOCK) {
            avx2::add_square(&mut total[2 * at..], &digits[at..]);
        }
        avx2::carry(&mut total[2 * start..end + len]);
        start = end;
    }
    reduce(product.modulus, total, digits);
}

/// Puts `total / R` in `digits`. The columns of `total` must have been carried.
#[target_feature(enable = "avx2")]
pub(super) fn reduce(modulus: &Modulus, total: &mut [u64], digits: &mut [u64]) {
    let (len, multiple) = (modulus.len, &*modulus.multiple);
    // A short multiple gives no column more products than it has digits.
    let crowded = multiple.len() - 2 * LANES > HEADROOM;
    let mut carry = 0;
    for at in (0..len).step_by(BLOCK) {
        if crowded && at > 0 && at.is_multiple_of(HEADROOM) {
            avx2::carry(&mut total[at..at + len + BLOCK]);
        }
        let (quotients, carry_out) = negate(&total[at..], carry);
        match &modulus.last {
            Some((modulus, inverse)) if at + BLOCK == len => {
                avx2::add_product(&mut total[at..], modulus, &low_product(&quotients, inverse));
                carry = negate(&total[at..], carry).1;
            }
            _ => {
                avx2::add_product(&mut total[at + modulus.skipped..], multiple, &quotients);
                carry = carry_out;
            }
        }
    }
    avx2::carry_twice(&mut digits[LANES..LANES + len], &total[len..], carry);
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
