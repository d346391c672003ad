//! Constant-time arithmetic modulo `q` on `N` words, where `N` is fixed by the level.
//!
//! Every product in the vector OLE has a uniformly random public factor, which stays uniform when
//! multiplied by a constant. So the power of two that Montgomery's reduction divides by is counted as
//! part of that factor, and no value is ever converted.

use std::array;

use crypto_bigint::U576;
use zeroize::{Zeroize, Zeroizing};

use super::{bits::mask, params::Block};
use crate::{Modulus, Residue};

/// A number below `q`, least significant word first.
pub(super) type Element<const N: usize> = [u64; N];

pub(super) struct Field<const N: usize> {
    q: [u64; N],
    /// −1/q modulo 2^64.
    negated_inverse: u64,
    /// Keeps the low |q| + λ − 1 bits of a sample.
    sample_mask: [[u64; N]; 2],
}

/// An unreduced sum of fewer than 2^64 products, in its low 2N + 1 words.
pub(super) type Sum<const N: usize> = [[u64; N]; 3];

impl<const N: usize> Field<N> {
    /// The length of an encoded element: that of the level's longest prime.
    pub(super) const BYTES: usize = if N == 9 { 66 } else { 8 * N };
    /// λ/64.
    const SPARE_WORDS: usize = N / 2;
    /// The random blocks that make one element.
    pub(super) const SAMPLE_BLOCKS: usize = (N + Self::SPARE_WORDS).div_ceil(2);

    pub(super) fn new(modulus: &Modulus) -> Self {
        let mut bytes = modulus.to_bytes();
        bytes.reverse();
        let q: [u64; N] = words(&bytes);
        // Each step of Newton's iteration doubles the number of correct bits.
        let inverse =
            (0..6).fold(1u64, |x, _| x.wrapping_mul(2u64.wrapping_sub(q[0].wrapping_mul(x))));
        let mut sample_mask = [[0; N]; 2];
        let bits = modulus.bits() as usize + 64 * Self::SPARE_WORDS - 1;
        for (i, word) in sample_mask.as_flattened_mut().iter_mut().enumerate() {
            *word = ((1u128 << bits.saturating_sub(64 * i).min(64)) - 1) as u64;
        }
        Self { q, negated_inverse: inverse.wrapping_neg(), sample_mask }
    }

    pub(super) fn element(value: &Residue) -> Element<N> {
        let mut bytes = value.0.to_le_bytes();
        let element = words(&bytes[..8 * N]);
        bytes.as_mut_slice().zeroize();
        element
    }

    pub(super) fn residue(value: &Element<N>) -> Residue {
        let mut bytes = Zeroizing::new([0; U576::BYTES]);
        Self::encode(value, &mut bytes[..Self::BYTES]);
        Residue::new(U576::from_le_slice(bytes.as_ref()))
    }

    /// Writes [`BYTES`](Self::BYTES) little-endian bytes.
    #[inline(always)]
    pub(super) fn encode(value: &Element<N>, output: &mut [u8]) {
        let bytes: [_; N] = array::from_fn(|i| value[i].to_le_bytes());
        output.copy_from_slice(&bytes.as_flattened()[..Self::BYTES]);
    }

    /// Reads a public element from [`BYTES`](Self::BYTES) bytes, unless it is not below `q`.
    #[inline(always)]
    pub(super) fn decode_vartime(&self, bytes: &[u8]) -> Option<Element<N>> {
        let value = words(&bytes[..Self::BYTES]);
        subtract(&value, &self.q).1.then_some(value)
    }

    /// An element within 2^-λ of uniform, from [`SAMPLE_BLOCKS`](Self::SAMPLE_BLOCKS) random blocks.
    #[inline(always)]
    pub(super) fn sample(&self, random: &[Block]) -> Element<N> {
        let random = random[..Self::SAMPLE_BLOCKS].as_flattened().as_chunks().0;
        let word = |i: usize| u64::from_le_bytes(random[i]) & self.sample_mask.as_flattened()[i];
        self.montgomery(array::from_fn(word), Self::SPARE_WORDS, |i| word(N + i))
    }

    #[inline(always)]
    pub(super) fn add(&self, a: &Element<N>, b: &Element<N>) -> Element<N> {
        let (sum, carry) = add(a, b);
        self.below_q(&sum, carry)
    }

    #[inline(always)]
    pub(super) fn sub(&self, a: &Element<N>, b: &Element<N>) -> Element<N> {
        let (difference, borrow) = subtract(a, b);
        add(&difference, &times_bit(borrow.into(), &self.q)).0
    }

    /// `sum / 2^(64(N + 1))`.
    #[inline(always)]
    pub(super) fn reduce(&self, sum: &Sum<N>) -> Element<N> {
        self.montgomery(sum[0], N + 1, |i| sum.as_flattened()[N + i])
    }

    /// `x / 2^(64·steps)`, for `x < q·2^(64·steps)` with the words `low`, `high(0)`, `high(1)`, ...
    #[inline(always)]
    fn montgomery(
        &self,
        mut low: [u64; N],
        steps: usize,
        high: impl Fn(usize) -> u64,
    ) -> Element<N> {
        let mut overflow = false;
        for step in 0..steps {
            let factor = low[0].wrapping_mul(self.negated_inverse);
            let (_, mut carry) = factor.carrying_mul_add(self.q[0], low[0], 0);
            for i in 1..N {
                (low[i - 1], carry) = factor.carrying_mul_add(self.q[i], low[i], carry);
            }
            (low[N - 1], overflow) = high(step).carrying_add(carry, overflow);
        }
        self.below_q(&low, overflow)
    }

    /// Reduces a number below 2q, whose bit 64N is `overflow`.
    #[inline(always)]
    fn below_q(&self, value: &[u64; N], overflow: bool) -> Element<N> {
        let (difference, borrow) = subtract(value, &self.q);
        add(&difference, &times_bit((borrow & !overflow).into(), &self.q)).0
    }
}

/// `sum += a·b`.
#[inline(always)]
pub(super) fn accumulate<const N: usize>(sum: &mut Sum<N>, a: &Element<N>, b: &Element<N>) {
    let sum = sum.as_flattened_mut();
    let mut overflow = false;
    for i in 0..N {
        let mut carry = 0;
        for j in 0..N {
            (sum[i + j], carry) = a[i].carrying_mul_add(b[j], sum[i + j], carry);
        }
        (sum[i + N], overflow) = sum[i + N].carrying_add(carry, overflow);
    }
    sum[2 * N] = sum[2 * N].wrapping_add(overflow.into());
}

#[inline(always)]
pub(super) fn times_bit<const N: usize>(bit: u8, value: &Element<N>) -> Element<N> {
    let mask = mask(bit);
    array::from_fn(|i| value[i] & mask)
}

#[inline(always)]
fn add<const N: usize>(a: &[u64; N], b: &[u64; N]) -> ([u64; N], bool) {
    let (mut sum, mut carry) = ([0; N], false);
    for i in 0..N {
        (sum[i], carry) = a[i].carrying_add(b[i], carry);
    }
    (sum, carry)
}

#[inline(always)]
fn subtract<const N: usize>(a: &[u64; N], b: &[u64; N]) -> ([u64; N], bool) {
    let (mut difference, mut borrow) = ([0; N], false);
    for i in 0..N {
        (difference[i], borrow) = a[i].borrowing_sub(b[i], borrow);
    }
    (difference, borrow)
}

#[inline(always)]
fn words<const N: usize>(little_endian: &[u8]) -> [u64; N] {
    let mut padded = [[0; 8]; N];
    padded.as_flattened_mut()[..little_endian.len()].copy_from_slice(little_endian);
    array::from_fn(|i| u64::from_le_bytes(padded[i]))
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;
    use quorate_common::testing::seeded;
    use rand_core::Rng;

    use super::*;

    fn big(words: &[u64]) -> BigUint {
        words.iter().rev().fold(BigUint::ZERO, |sum, &word| (sum << 64) + word)
    }

    /// Checks every operation modulo `2^exponent + offset`.
    fn agrees<const N: usize>(exponent: u32, offset: i32) {
        let power = BigUint::from(1u8) << exponent;
        let p =
            if offset < 0 { power - offset.unsigned_abs() } else { power + offset.unsigned_abs() };
        let (q, rng) = (Modulus::new(&p.to_bytes_be()).unwrap(), &mut seeded(1));
        let field = Field::<N>::new(&q);
        let mut residues = vec![Residue::from(0), Residue::from(1), q.neg(&Residue::from(1))];
        residues.extend((0..20).map(|_| q.random(rng)));
        let values: Vec<_> = residues.iter().map(Field::<N>::element).collect();
        assert!(values.iter().map(Field::residue).eq(residues));

        let (mut sum, mut expected) = ([[0; N]; 3], BigUint::ZERO);
        for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            assert_eq!(big(&field.add(a, b)), (big(a) + big(b)) % &p);
            assert_eq!(big(&field.sub(a, b)), (&p + big(a) - big(b)) % &p);
            accumulate(&mut sum, a, b);
            expected += big(a) * big(b);
            let reduced = big(&field.reduce(&sum));
            assert!(reduced < p && (reduced << (64 * (N + 1))) % &p == &expected % &p);
        }

        let lambda = q.level().bits();
        let mut random = vec![[0xff; 16]; Field::<N>::SAMPLE_BLOCKS];
        for _ in 0..200 {
            let wide = BigUint::from_bytes_le(random.as_flattened());
            let used = wide % (BigUint::from(1u8) << (q.bits() + lambda - 1));
            let sample = big(&field.sample(&random));
            assert!(sample < p && (sample << lambda) % &p == used % &p);
            rng.fill_bytes(random.as_flattened_mut());
        }

        let mut bytes = vec![0; Field::<N>::BYTES];
        for (value, decoded) in [(values[2], Some(values[2])), (field.q, None)] {
            Field::encode(&value, &mut bytes);
            assert_eq!(field.decode_vartime(&bytes), decoded);
        }
    }

    #[test]
    fn arithmetic_agrees_with_num_bigint_at_both_ends_of_each_level() {
        agrees::<4>(128, 51);
        agrees::<4>(255, -19);
        agrees::<4>(256, -189);
        agrees::<6>(256, 297);
        agrees::<6>(384, -317);
        agrees::<9>(384, 231);
        agrees::<9>(521, -1);
    }
}
