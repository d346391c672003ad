//! The loops over little-endian 64-bit limbs that `quorate_arith::limbs` lacks.

pub(super) use quorate_arith::limbs::{add, mul, sub};

/// Two's complement.
pub(super) fn negate(limbs: &mut [u64]) {
    for limb in limbs.iter_mut() {
        *limb = !*limb;
    }
    increment(limbs);
}

fn increment(limbs: &mut [u64]) -> bool {
    limbs.iter_mut().all(|limb| {
        *limb = limb.wrapping_add(1);
        *limb == 0
    })
}

/// `sum += left · right` modulo the length of `sum`.
pub(super) fn add_product(sum: &mut [u64], left: &[u64], right: &[u64]) {
    let (long, short) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let mut overflow = false;
    for (row, &factor) in short.iter().enumerate().take(sum.len()) {
        overflow = add_row(&mut sum[row..], long, factor, overflow);
    }
    if overflow {
        increment(&mut sum[long.len() + short.len()..]);
    }
}

/// Replaces `value` by `-value / divisor` modulo its length (Hensel division).
/// `inverse` is `-1 / divisor` modulo 2^64.
pub(super) fn divide_from_low_end(value: &mut [u64], divisor: &[u64], inverse: u64) {
    let mut overflow = false;
    for row in 0..value.len() {
        let digit = value[row].wrapping_mul(inverse);
        overflow = add_row(&mut value[row..], divisor, digit, overflow);
        value[row] = digit;
    }
}

/// `sum += row · factor`, cut to the length of `sum`. The limb above the row also takes
/// `overflow`, and its own overflow is returned for the next row rather than propagated.
#[inline(always)]
fn add_row(sum: &mut [u64], row: &[u64], factor: u64, overflow: bool) -> bool {
    let mut carry = 0;
    for (limb, &other) in sum.iter_mut().zip(row) {
        (*limb, carry) = add_carry(other.carrying_mul(factor, *limb), carry);
    }
    sum.get_mut(row.len()).is_some_and(|top| {
        let (total, overflow) = top.carrying_add(carry, overflow);
        *top = total;
        overflow
    })
}

/// `difference -= row · factor`, for slices of one length. Returns what the next limb owes.
#[inline(always)]
pub(super) fn subtract_row(difference: &mut [u64], row: &[u64], factor: u64) -> u64 {
    let mut carry = 0;
    for (limb, &other) in difference.iter_mut().zip(row) {
        // d - p = !(!d + p), which keeps to one chain of carries.
        let (low, high) = add_carry(other.carrying_mul(factor, !*limb), carry);
        (*limb, carry) = (!low, high);
    }
    carry
}

/// A double limb, low half first, plus the previous limb's carry. Adding the carry last leaves two
/// instructions waiting for it, where `u64::carrying_mul_add` leaves four.
#[inline(always)]
pub(super) fn add_carry((low, high): (u64, u64), carry: u64) -> (u64, u64) {
    let (low, overflow) = low.overflowing_add(carry);
    (low, high.wrapping_add(overflow.into()))
}

/// The limb at `index` of the number shifted left by `shift < 64`; zero outside the number.
#[inline(always)]
pub(super) fn shifted_limb(limbs: &[u64], index: usize, shift: u32) -> u64 {
    let limb = |index: usize| limbs.get(index).copied().unwrap_or(0);
    let pair = u128::from(limb(index)) << 64 | u128::from(limb(index.wrapping_sub(1)));
    (pair << (shift % 64) >> 64) as u64
}
