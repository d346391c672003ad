//! Division with remainder, exact division and square roots.

use super::{Int, limbs};

impl Int {
    /// Leaves `self mod divisor` in `self` and `⌊self / divisor⌋` in `quotient`.
    ///
    /// # Panics
    /// If `divisor` is not positive.
    pub(crate) fn divide(&mut self, divisor: &Self, quotient: &mut Self) -> &mut Self {
        assert!(!divisor.is_zero() && !divisor.negative, "the divisor must be positive");
        let (length, negative) = (divisor.limbs.len(), self.negative);
        let digits = (self.bits() + 1).saturating_sub(divisor.bits()).div_ceil(64);
        quotient.reset(digits);
        if digits > 0 {
            self.pad(length + digits);
            long_division(&mut self.limbs, &divisor.limbs, &mut quotient.limbs);
            quotient.negative = negative;
            quotient.trim();
            self.limbs.truncate(length);
            self.trim();
        }
        if self.negative {
            self.add(divisor);
            quotient.add_signed(&[1], true);
        }
        self
    }

    /// `(⌊self / divisor⌋, self mod divisor)`, for a positive divisor.
    pub(crate) fn divided_by(&self, divisor: &Self) -> (Self, Self) {
        let (mut quotient, mut remainder) = (Self::default(), self.clone());
        remainder.divide(divisor, &mut quotient);
        (quotient, remainder)
    }

    /// `self mod modulus`, for a positive modulus.
    pub(crate) fn modulo(&self, modulus: &Self) -> Self {
        self.divided_by(modulus).1
    }

    /// Becomes `(l₀·r₀ + l₁·r₁) / divisor`, which must be an integer.
    ///
    /// Only as many low limbs of the products are computed as the quotient has.
    pub(crate) fn set_exact_quotient(&mut self, products: [[&Self; 2]; 2], divisor: &ExactDivisor) {
        let [first, second] = products.map(|[left, right]| left.bits() + right.bits());
        // One more bit for the sum, one for the quotient's rounding and one for the sign.
        let bits = first.max(second).saturating_sub(divisor.odd.bits()) + 3;
        self.reset(bits.div_ceil(64));
        for [left, right] in products {
            self.add_product_wrapping(left, right);
        }
        limbs::divide_from_low_end(&mut self.limbs, &divisor.odd.limbs, divisor.inverse);
        self.leave_twos_complement().negate().shift_right(divisor.twos);
    }

    /// The integer part of the square root of a non-negative number, by Newton's method.
    pub(crate) fn square_root(&self) -> Self {
        let mut root = Self::from(1);
        root.shift_left(self.bits().div_ceil(2));
        while !root.is_zero() {
            let (mut next, _) = self.divided_by(&root);
            if next.add(&root).shift_right(1).compare_magnitudes(&root).is_ge() {
                break;
            }
            root = next;
        }
        root
    }
}

/// A positive number `odd · 2^twos`, ready for [`Int::set_exact_quotient`].
#[derive(Default)]
pub(crate) struct ExactDivisor {
    odd: Int,
    twos: usize,
    /// `-1 / odd` modulo 2^64.
    inverse: u64,
}

impl ExactDivisor {
    pub(crate) fn set(&mut self, divisor: &Int) {
        let zero_limbs = divisor.limbs.iter().take_while(|&&limb| limb == 0).count();
        self.twos = 64 * zero_limbs + divisor.limb(zero_limbs).trailing_zeros() as usize;
        let low = self.odd.set(divisor).shift_right(self.twos).limb(0);
        // 3x xor 2 inverts x modulo 2^5, and each Newton step doubles the precision.
        let refine = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(low.wrapping_mul(x)));
        self.inverse = (0..4).fold(low.wrapping_mul(3) ^ 2, refine).wrapping_neg();
    }
}

/// Knuth's algorithm D, shifting only the limbs that each estimate reads. `remainder` is as long
/// as `divisor` and `quotient` together, and the quotient must fit.
fn long_division(remainder: &mut [u64], divisor: &[u64], quotient: &mut [u64]) {
    let length = divisor.len();
    let shift = divisor[length - 1].leading_zeros();
    let leading =
        |limbs: &[u64], depth| limbs::shifted_limb(limbs, length.wrapping_sub(depth), shift);
    let divisor_top = [leading(divisor, 1), leading(divisor, 2)];
    for (position, digit) in quotient.iter_mut().enumerate().rev() {
        let window = &mut remainder[position..=position + length];
        *digit = estimate_digit([0, 1, 2].map(|depth| leading(window, depth)), divisor_top);
        if limbs::subtract_row(&mut window[..length], divisor, *digit) > window[length] {
            *digit -= 1;
            limbs::add(&mut window[..length], divisor);
        }
    }
}

/// The next digit of a quotient, or one more, from the leading limbs of both numbers.
fn estimate_digit([n2, n1, n0]: [u64; 3], [d1, d0]: [u64; 2]) -> u64 {
    let top = u128::from(n2) << 64 | u128::from(n1);
    let mut digit = if n2 < d1 { (top / u128::from(d1)) as u64 } else { u64::MAX };
    let mut rest = top - u128::from(digit) * u128::from(d1);
    while rest >> 64 == 0 && u128::from(digit) * u128::from(d0) > (rest << 64 | u128::from(n0)) {
        digit -= 1;
        rest += u128::from(d1);
    }
    digit
}
