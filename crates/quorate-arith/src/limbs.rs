//! Arithmetic on slices of little-endian 64-bit limbs, for code that manages its own buffers.
//!
//! Nothing here allocates, and time depends on lengths alone. A function panics if the lengths
//! are not as it states.

use core::hint::black_box;

use crate::kernel::{Kernel, halves};

/// `out = a·b`, where `out` is as long as `a` and `b` together. Fastest with the longer one as `a`.
pub fn mul(out: &mut [u64], a: &[u64], b: &[u64]) {
    assert_eq!(out.len(), a.len() + b.len());
    Kernel::detect().mul(out, a, b);
}

/// `a += b`, where `b` is no longer than `a`; returns the carry.
pub fn add(a: &mut [u64], b: &[u64]) -> u64 {
    let (low, high) = a.split_at_mut(b.len());
    if b.is_empty() {
        return 0;
    }
    add_limb(high, Kernel::detect().add(low, b, 0))
}

/// `a -= b`, where `b` is no longer than `a`; returns the borrow.
pub fn sub(a: &mut [u64], b: &[u64]) -> u64 {
    let (low, high) = a.split_at_mut(b.len());
    if b.is_empty() {
        return 0;
    }
    let mut borrow = Kernel::detect().sub(low, b, 0) != 0;
    for limb in high {
        (*limb, borrow) = limb.borrowing_sub(0, borrow);
    }
    borrow.into()
}

/// `total += a·factor` for equal lengths; returns the limb carried out.
#[inline]
pub(crate) fn add_mul_row(total: &mut [u64], a: &[u64], factor: u64) -> u64 {
    assert_eq!(total.len(), a.len());
    if cfg!(target_arch = "wasm32") {
        return halves::add_mul_row(total, a, factor);
    }
    let mut carry = 0;
    for (total, &limb) in total.iter_mut().zip(a) {
        (*total, carry) = limb.carrying_mul_add(factor, *total, carry);
    }
    carry
}

/// `a += carry`; returns the carry.
#[inline]
pub(crate) fn add_limb(a: &mut [u64], mut carry: u64) -> u64 {
    for limb in a {
        let overflow;
        (*limb, overflow) = limb.overflowing_add(carry);
        carry = overflow.into();
    }
    carry
}

/// All ones for the bit 1 and all zeros for 0, hidden from the optimiser so that it stays a mask.
#[inline]
pub(crate) fn mask(bit: u64) -> u64 {
    black_box(bit.wrapping_neg())
}

/// All ones if `a == b`.
#[inline]
pub(crate) fn equal_mask(a: u64, b: u64) -> u64 {
    let difference = a ^ b;
    mask((!difference & difference.wrapping_sub(1)) >> 63)
}

/// `a = b` where `mask` is all ones; no change where it is zero.
#[inline]
pub(crate) fn assign_masked(a: &mut [u64], b: &[u64], mask: u64) {
    for (a, b) in a.iter_mut().zip(b) {
        *a ^= (*a ^ b) & mask;
    }
}
