//! Unsigned integers of a public width.

use core::fmt;

use crypto_bigint::{BoxedUint, NonZero};
use rand_core::CryptoRng;
use subtle::{Choice, ConstantTimeEq};
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

use crate::limbs;

/// An unsigned integer below `2^width`. The width is public; the value may be secret.
///
/// The value is wiped on drop and hidden from `Debug`. Operations take time that depends on widths
/// alone, unless their name says `vartime`, and the width of a result depends on widths alone.
/// Equality compares values, whatever their widths.
// `quorate-jl` exports this type, so what names limbs or another crate's types is hidden, and may change.
#[derive(Clone, Zeroize, ZeroizeOnDrop)]
pub struct Uint {
    /// Never empty, and zero from bit `width` up.
    limbs: Box<[u64]>,
    #[zeroize(skip)]
    width: usize,
}

impl Uint {
    /// Zero, at this width.
    pub fn zero(width: usize) -> Self {
        let limbs = vec![0; width.div_ceil(64).max(1)].into();
        Self { limbs, width }
    }

    /// One, a single bit wide.
    pub fn one() -> Self {
        Self::from_limbs(&[1], 1)
    }

    /// `2^exponent`, one bit wider than `exponent`.
    pub fn power_of_two(exponent: usize) -> Self {
        Self::one().shl(exponent)
    }

    /// The low `width` bits of these little-endian limbs.
    #[doc(hidden)]
    pub fn from_limbs(limbs: &[u64], width: usize) -> Self {
        let mut value = Self::zero(width);
        let shared = limbs.len().min(value.limbs.len());
        value.limbs[..shared].copy_from_slice(&limbs[..shared]);
        value.clear_excess()
    }

    /// A big-endian number, eight bits wide for each byte.
    pub fn from_be_bytes(bytes: &[u8]) -> Self {
        let mut value = Self::zero(8 * bytes.len());
        for (i, &byte) in bytes.iter().rev().enumerate() {
            value.limbs[i / 8] |= u64::from(byte) << (8 * (i % 8));
        }
        value
    }

    /// A uniform number below `2^width`.
    pub fn random(width: usize, rng: &mut (impl CryptoRng + ?Sized)) -> Self {
        let mut bytes = Zeroizing::new(vec![0; width.div_ceil(8)]);
        rng.fill_bytes(&mut bytes);
        Self::from_be_bytes(&bytes).resize(width)
    }

    /// A number below `bound`, within `2^-256` of uniform. Panics if `bound` is zero.
    pub fn random_below(bound: &Self, rng: &mut (impl CryptoRng + ?Sized)) -> Self {
        Self::random(bound.width + 256, rng).rem(bound)
    }

    /// The number of bits that this integer has room for.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The little-endian limbs: as many as the width needs, and at least one.
    #[doc(hidden)]
    pub fn limbs(&self) -> &[u64] {
        &self.limbs
    }

    /// Big-endian bytes, as many as the width needs.
    pub fn to_be_bytes(&self) -> Zeroizing<Vec<u8>> {
        let byte = |i: usize| (self.limbs[i / 8] >> (8 * (i % 8))) as u8;
        Zeroizing::new((0..self.width.div_ceil(8)).rev().map(byte).collect())
    }

    /// The value modulo `2^width`, at that width.
    pub fn resize(&self, width: usize) -> Self {
        Self::from_limbs(&self.limbs, width)
    }

    /// Whether the value is below `2^width`.
    #[doc(hidden)]
    pub fn fits(&self, width: usize) -> Choice {
        self.shr(width).is_zero()
    }

    /// The same value at another width, if it fits. Reveals only whether it does.
    pub fn checked_resize(&self, width: usize) -> Option<Self> {
        crate::declassify(bool::from(self.fits(width)), "a number fits its width")
            .then(|| self.resize(width))
    }

    /// The position of the highest set bit plus one, or 0 for zero.
    pub fn bit_length_vartime(&self) -> usize {
        let top = self.limbs.iter().rposition(|&limb| limb != 0);
        top.map_or(0, |i| 64 * (i + 1) - self.limbs[i].leading_zeros() as usize)
    }

    /// Bit `index`, which is clear beyond the width. The index is public.
    #[doc(hidden)]
    pub fn bit(&self, index: usize) -> Choice {
        Choice::from(self.bit_value(index) as u8)
    }

    /// Whether the value is zero.
    #[doc(hidden)]
    pub fn is_zero(&self) -> Choice {
        self.limbs.iter().fold(0, |any, limb| any | limb).ct_eq(&0)
    }

    /// Whether `self < other`.
    #[doc(hidden)]
    pub fn ct_lt(&self, other: &Self) -> Choice {
        let mut difference = self.resize(self.width.max(other.width));
        Choice::from(limbs::sub(&mut difference.limbs, &other.limbs) as u8)
    }

    /// `if_set` or `if_clear`, at the greater of their widths.
    #[doc(hidden)]
    pub fn select(choice: Choice, if_set: &Self, if_clear: &Self) -> Self {
        let width = if_set.width.max(if_clear.width);
        let mut chosen = if_clear.resize(width);
        let mask = limbs::mask(choice.unwrap_u8().into());
        limbs::assign_masked(&mut chosen.limbs, &if_set.resize(width).limbs, mask);
        chosen
    }

    /// The sum, one bit wider than the wider term.
    pub fn add(&self, other: &Self) -> Self {
        let mut sum = self.resize(self.width.max(other.width) + 1);
        limbs::add(&mut sum.limbs, &other.limbs);
        sum
    }

    /// The difference modulo `2^width`, at the width of `self`.
    pub fn wrapping_sub(&self, other: &Self) -> Self {
        let mut difference = self.clone();
        let shared = other.limbs.len().min(self.limbs.len());
        limbs::sub(&mut difference.limbs, &other.limbs[..shared]);
        difference.clear_excess()
    }

    /// The product, as wide as both factors together.
    pub fn mul(&self, other: &Self) -> Self {
        let mut product = Zeroizing::new(vec![0; self.limbs.len() + other.limbs.len()]);
        limbs::mul(&mut product, &self.limbs, &other.limbs);
        Self::from_limbs(&product, self.width + other.width)
    }

    /// `self·2^shift`, wider by `shift`, which is public.
    pub fn shl(&self, shift: usize) -> Self {
        let mut shifted = Self::zero(self.width + shift);
        let mut below = 0;
        for (i, out) in shifted.limbs.iter_mut().skip(shift / 64).enumerate() {
            *out = (join(self.limb(i), below) << (shift % 64) >> 64) as u64;
            below = self.limb(i);
        }
        shifted
    }

    /// `⌊self / 2^shift⌋`, narrower by `shift`, which is public.
    pub fn shr(&self, shift: usize) -> Self {
        let mut shifted = Self::zero(self.width.saturating_sub(shift));
        for (i, out) in shifted.limbs.iter_mut().enumerate() {
            *out = self.word_at(shift + 64 * i);
        }
        shifted
    }

    /// The quotient, at the width of `self`, and the remainder, at the width of `divisor`.
    /// Panics if `divisor` is zero.
    pub fn div_rem(&self, divisor: &Self) -> (Self, Self) {
        let (quotient, remainder) = self.to_boxed().div_rem(&*divisor.to_divisor());
        (
            Self::from_boxed(&Zeroizing::new(quotient), self.width),
            Self::from_boxed(&Zeroizing::new(remainder), divisor.width),
        )
    }

    /// The remainder, at the width of `divisor`. Panics if `divisor` is zero.
    pub fn rem(&self, divisor: &Self) -> Self {
        self.div_rem(divisor).1
    }

    /// The inverse modulo any `modulus`, at its width. Reveals only whether there is one.
    /// Panics if `modulus` is zero.
    pub fn invert_mod(&self, modulus: &Self) -> Option<Self> {
        let reduced = self.rem(modulus).to_boxed();
        let inverse = reduced.invert_mod(&modulus.to_divisor()).map(Zeroizing::new);
        let exists = crate::declassify(inverse.is_some().to_bool(), "an inverse exists");
        exists.then(|| Self::from_boxed(inverse.as_inner_unchecked(), modulus.width))
    }

    /// The low `width` bits of a `crypto-bigint` integer.
    #[doc(hidden)]
    pub fn from_boxed(value: &BoxedUint, width: usize) -> Self {
        Self::from_be_bytes(&Zeroizing::new(value.to_be_bytes())).resize(width)
    }

    /// The value as a `crypto-bigint` integer, for operations that this type lacks.
    #[doc(hidden)]
    pub fn to_boxed(&self) -> Zeroizing<BoxedUint> {
        let precision = 64 * self.limbs.len() as u32;
        Zeroizing::new(BoxedUint::from_be_slice_truncated(&self.to_be_bytes(), precision))
    }

    fn to_divisor(&self) -> Zeroizing<NonZero<BoxedUint>> {
        let divisor = self.to_boxed().to_nz().map(Zeroizing::new);
        let nonzero = crate::declassify(divisor.is_some().to_bool(), "a divisor is not zero");
        assert!(nonzero, "the divisor is zero");
        divisor.as_inner_unchecked().clone()
    }

    /// Bit `index`, as 0 or 1.
    pub(crate) fn bit_value(&self, index: usize) -> u64 {
        self.limb(index / 64) >> (index % 64) & 1
    }

    /// The 64 bits from `index` up.
    pub(crate) fn word_at(&self, index: usize) -> u64 {
        (join(self.limb(index / 64 + 1), self.limb(index / 64)) >> (index % 64)) as u64
    }

    fn limb(&self, index: usize) -> u64 {
        self.limbs.get(index).copied().unwrap_or(0)
    }

    fn clear_excess(mut self) -> Self {
        if let Some(top) = self.limbs.get_mut(self.width / 64) {
            *top &= (1 << (self.width % 64)) - 1;
        }
        self
    }
}

fn join(high: u64, low: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

impl From<u64> for Uint {
    /// The value, 64 bits wide.
    fn from(value: u64) -> Self {
        Self::from_limbs(&[value], 64)
    }
}

#[doc(hidden)]
impl ConstantTimeEq for Uint {
    fn ct_eq(&self, other: &Self) -> Choice {
        let limbs = 0..self.limbs.len().max(other.limbs.len());
        let difference = limbs.fold(0, |any, i| any | (self.limb(i) ^ other.limb(i)));
        difference.ct_eq(&0)
    }
}

impl PartialEq for Uint {
    fn eq(&self, other: &Self) -> bool {
        self.ct_eq(other).into()
    }
}

impl Eq for Uint {}

impl fmt::Debug for Uint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Uint({} bits)", self.width)
    }
}
