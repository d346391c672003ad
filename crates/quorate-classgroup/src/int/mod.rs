//! Signed integers that keep their allocation from one operation to the next.
//!
//! Everything here takes variable time. Operations write into an existing value, so a loop that
//! reuses its integers stops allocating once they have grown to size.

mod divide;
mod euclid;
mod limbs;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use quorate_arith::Uint;
use zeroize::Zeroize;

pub(crate) use divide::ExactDivisor;
pub(crate) use euclid::Euclid;

/// Sign and magnitude. The top limb is never zero, and zero is never negative.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Int {
    limbs: Vec<u64>,
    negative: bool,
}

impl Int {
    pub(crate) fn from_be_bytes(bytes: &[u8]) -> Self {
        let limb = |chunk: &[u8]| chunk.iter().fold(0, |limb, &byte| limb << 8 | u64::from(byte));
        let mut value = Self { limbs: bytes.rchunks(8).map(limb).collect(), negative: false };
        value.trim();
        value
    }

    /// The low `length` bytes of the magnitude.
    pub(crate) fn to_be_bytes(&self, length: usize) -> Vec<u8> {
        (0..length).rev().map(|index| (self.limb(index / 8) >> (index % 8 * 8)) as u8).collect()
    }

    /// The low `width` bits of the magnitude.
    pub(crate) fn to_uint(&self, width: usize) -> Uint {
        Uint::from_limbs(&self.limbs, width)
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.limbs.is_empty()
    }

    pub(crate) fn is_one(&self) -> bool {
        self.limbs == [1] && !self.negative
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.negative
    }

    /// The length of the magnitude.
    pub(crate) fn bits(&self) -> usize {
        self.limbs.last().map_or(0, |top| 64 * self.limbs.len() - top.leading_zeros() as usize)
    }

    /// One limb of the magnitude.
    pub(crate) fn limb(&self, index: usize) -> u64 {
        self.limbs.get(index).copied().unwrap_or(0)
    }

    pub(crate) fn compare_magnitudes(&self, other: &Self) -> Ordering {
        let by_limbs = || self.limbs.iter().rev().cmp(other.limbs.iter().rev());
        self.limbs.len().cmp(&other.limbs.len()).then_with(by_limbs)
    }

    pub(crate) fn set(&mut self, other: &Self) -> &mut Self {
        self.limbs.clear();
        self.reserve(other.limbs.len());
        self.limbs.extend_from_slice(&other.limbs);
        self.negative = other.negative;
        self
    }

    pub(crate) fn set_word(&mut self, word: u64) -> &mut Self {
        self.reset(1);
        self.limbs[0] = word;
        self.trim()
    }

    pub(crate) fn negate(&mut self) -> &mut Self {
        self.negative = !self.negative && !self.is_zero();
        self
    }

    pub(crate) fn add(&mut self, other: &Self) -> &mut Self {
        self.add_signed(&other.limbs, other.negative)
    }

    pub(crate) fn subtract(&mut self, other: &Self) -> &mut Self {
        self.add_signed(&other.limbs, !other.negative)
    }

    /// `self += left · right`.
    pub(crate) fn add_product(&mut self, left: &Self, right: &Self) -> &mut Self {
        let bits = self.bits().max(left.bits() + right.bits());
        // One more bit for the sum, and one for the sign.
        self.pad((bits + 2).div_ceil(64));
        self.add_product_wrapping(left, right);
        self.leave_twos_complement()
    }

    pub(crate) fn set_product(&mut self, left: &Self, right: &Self) -> &mut Self {
        self.reset(left.limbs.len() + right.limbs.len());
        limbs::mul(&mut self.limbs, &left.limbs, &right.limbs);
        self.negative = left.negative != right.negative;
        self.trim()
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        product.set_product(self, other);
        product
    }

    pub(crate) fn shift_left(&mut self, bits: usize) -> &mut Self {
        let (whole, part) = (bits / 64, bits % 64);
        let length = self.limbs.len() + 1;
        self.pad(length + whole);
        let mut carry = 0;
        for limb in &mut self.limbs[..length] {
            (*limb, carry) = (*limb << part | carry, *limb >> 1 >> (63 - part));
        }
        self.limbs.rotate_right(whole);
        self.trim()
    }

    /// Shifts the magnitude, and so rounds towards zero.
    pub(crate) fn shift_right(&mut self, bits: usize) -> &mut Self {
        let (whole, part) = (bits / 64, bits % 64);
        self.limbs.drain(..whole.min(self.limbs.len()));
        let mut carry = 0;
        for limb in self.limbs.iter_mut().rev() {
            (*limb, carry) = (*limb >> part | carry, *limb << 1 << (63 - part));
        }
        self.trim()
    }

    fn add_signed(&mut self, magnitude: &[u64], negative: bool) -> &mut Self {
        let length = self.limbs.len().max(magnitude.len());
        if self.negative == negative {
            self.pad(length + 1);
            limbs::add(&mut self.limbs, magnitude);
        } else {
            self.pad(length);
            if limbs::sub(&mut self.limbs, magnitude) != 0 {
                limbs::negate(&mut self.limbs);
                self.negative = negative;
            }
        }
        self.trim()
    }

    /// `self += left · right`, with the limbs read as a two's complement number of fixed length.
    fn add_product_wrapping(&mut self, left: &Self, right: &Self) {
        let negative = left.negative != right.negative;
        if negative != self.negative {
            limbs::negate(&mut self.limbs);
            self.negative = negative;
        }
        limbs::add_product(&mut self.limbs, &left.limbs, &right.limbs);
    }

    fn leave_twos_complement(&mut self) -> &mut Self {
        if self.limbs.last().is_some_and(|top| top >> 63 == 1) {
            limbs::negate(&mut self.limbs);
            self.negative = !self.negative;
        }
        self.trim()
    }

    /// Becomes `length` zero limbs.
    fn reset(&mut self, length: usize) {
        self.limbs.clear();
        self.negative = false;
        self.pad(length);
    }

    /// Adds zero limbs at the top, up to `length` in all.
    #[inline]
    fn pad(&mut self, length: usize) {
        self.reserve(length);
        self.limbs.resize(length, 0);
    }

    #[inline]
    fn reserve(&mut self, length: usize) {
        if length > self.limbs.capacity() {
            self.grow(length);
        }
    }

    /// Moves to a larger allocation. `Vec` would free the old one without wiping it.
    #[cold]
    fn grow(&mut self, length: usize) {
        let mut larger = Vec::with_capacity(2 * length);
        larger.extend_from_slice(&self.limbs);
        std::mem::replace(&mut self.limbs, larger).zeroize();
    }

    #[inline]
    fn trim(&mut self) -> &mut Self {
        while self.limbs.last() == Some(&0) {
            self.limbs.pop();
        }
        self.negative &= !self.is_zero();
        self
    }
}

impl From<u64> for Int {
    fn from(word: u64) -> Self {
        Self::from_be_bytes(&word.to_be_bytes())
    }
}

impl From<&Uint> for Int {
    fn from(value: &Uint) -> Self {
        let mut copy = Self { limbs: value.limbs().to_vec(), negative: false };
        copy.trim();
        copy
    }
}

impl Drop for Int {
    fn drop(&mut self) {
        self.limbs.zeroize();
    }
}
