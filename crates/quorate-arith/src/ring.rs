//! Multiplication modulo an odd number, in Montgomery form.

use core::fmt;

use subtle::{Choice, ConstantTimeEq};
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

use crate::Uint;
#[cfg(short_digits)]
use crate::kernel::digits;
use crate::kernel::{Kernel, Radix};
use crate::limbs::{assign_masked, mask};

/// The integers modulo an odd number. The modulus may be secret; only its width is public.
///
/// Every [`Element`], [`Table`](crate::Table) and [`Comb`](crate::Comb) belongs to the ring that made it. Given
/// to another ring, it causes a panic or a meaningless result.
#[derive(Clone)]
pub struct Ring {
    modulus: Uint,
    /// `-1/modulus mod 2^64`.
    pub(crate) inverse: Zeroizing<u64>,
    /// How many low limbs of the modulus are publicly known to spell 1.
    pub(crate) sparse_limbs: usize,
    /// `R` and `R²` modulo the modulus, where `R` is the first power of `2^64` above its width,
    /// or the one that `digits` names.
    one: Element,
    r_squared: Element,
    /// The element `2^64` to the number of limbs.
    radix: Element,
    pub(crate) kernel: Kernel,
    /// Present if products are made in digits, and not in limbs.
    #[cfg(short_digits)]
    pub(crate) digits: Option<digits::Modulus>,
}

/// A member of a [`Ring`], wiped on drop and hidden from `Debug`.
#[derive(Clone, Zeroize, ZeroizeOnDrop)]
pub struct Element(pub(crate) Box<[u64]>);

impl Ring {
    /// The ring of this modulus, or `None` if it is even or 1.
    pub fn new(modulus: &Uint) -> Option<Self> {
        Self::with_two_adicity(modulus, 1)
    }

    /// The ring of a modulus that is publicly known to be 1 modulo `2^k`, or `None` if it is not,
    /// or is even or 1. Each whole limb in `k` makes reduction cheaper.
    pub fn with_two_adicity(modulus: &Uint, k: usize) -> Option<Self> {
        let (k, one) = (k.max(1), Uint::one());
        let valid = modulus.resize(k.min(modulus.width())).ct_eq(&one) & !modulus.ct_eq(&one);
        if k >= modulus.width() || !crate::declassify(bool::from(valid), "a modulus has its form") {
            return None;
        }
        let radices = Radix::worthwhile(modulus.limbs().len());
        let kernel = Kernel::detect();
        #[cfg(feature = "testing")]
        let (kernel, radices) = crate::testing::restricted(kernel, radices);
        Some(Self::with_kernel(modulus, k, kernel, radices))
    }

    /// The ring of a modulus that has passed those checks. It multiplies in the first of `radices`
    /// that this CPU can, or else in limbs.
    pub(crate) fn with_kernel(modulus: &Uint, k: usize, kernel: Kernel, radices: &[Radix]) -> Self {
        // Newton's iteration doubles the correct bits, of which an odd number starts with three.
        let low = modulus.limbs()[0];
        let inverse =
            (0..5).fold(low, |x, _| x.wrapping_mul(2u64.wrapping_sub(low.wrapping_mul(x))));
        let limb_bits = 64 * modulus.limbs().len();
        let r_bits = limb_bits;
        #[cfg(not(short_digits))]
        let _ = radices;
        #[cfg(short_digits)]
        let digits = radices.iter().find_map(|&radix| digits::Modulus::new(radix, modulus, k));
        #[cfg(short_digits)]
        let r_bits = digits.as_ref().map_or(r_bits, digits::Modulus::r_bits);

        let r_squared = Element(Uint::power_of_two(2 * r_bits).rem(modulus).limbs().into());
        let mut ring = Self {
            modulus: modulus.clone(),
            inverse: Zeroizing::new(inverse.wrapping_neg()),
            sparse_limbs: k / 64,
            one: r_squared.clone(),
            radix: r_squared.clone(),
            r_squared,
            kernel,
            #[cfg(short_digits)]
            digits,
        };
        ring.one = ring.divide_by_r(&ring.r_squared);
        if r_bits != limb_bits {
            let half = ring.element(&Uint::power_of_two(limb_bits - 1));
            ring.radix = ring.add(&half, &half);
        }
        ring
    }

    /// The modulus.
    pub fn modulus(&self) -> &Uint {
        &self.modulus
    }

    /// The element 1.
    pub fn one(&self) -> &Element {
        &self.one
    }

    /// `value` modulo the modulus, for a value of any width.
    pub fn element(&self, value: &Uint) -> Element {
        // Horner's rule. A factor may exceed the modulus if the other one does not.
        let digits = value.limbs().chunks(self.limbs()).rev().map(|digit| {
            let digit = Uint::from_limbs(digit, 64 * self.limbs());
            self.mul(&Element(digit.limbs().into()), &self.r_squared)
        });
        digits
            .reduce(|high, digit| self.add(&self.mul(&high, &self.radix), &digit))
            .expect("an integer has at least one limb")
    }

    /// The integer that `element` stands for, at the width of the modulus.
    pub fn value(&self, element: &Element) -> Uint {
        Uint::from_limbs(&self.divide_by_r(element).0, self.modulus.width())
    }

    /// `a + b`.
    pub fn add(&self, a: &Element, b: &Element) -> Element {
        let (mut sum, mut reduced) = (a.clone(), a.clone());
        let carry = self.kernel.add(&mut sum.0, &b.0, 0);
        self.subtract_if_above(&mut reduced.0, &sum.0, carry);
        reduced
    }

    /// `a - b`.
    pub fn sub(&self, a: &Element, b: &Element) -> Element {
        let mut difference = a.clone();
        let borrow = self.kernel.sub(&mut difference.0, &b.0, 0);
        let mut wrapped = difference.clone();
        self.kernel.add(&mut wrapped.0, self.modulus.limbs(), 0);
        assign_masked(&mut difference.0, &wrapped.0, mask(borrow));
        difference
    }

    /// `a·b`. Use an [`Accumulator`](crate::Accumulator) in loops.
    pub fn mul(&self, a: &Element, b: &Element) -> Element {
        let mut product = self.accumulator(a);
        product.mul(b);
        product.finish()
    }

    /// `a^(2^times)`.
    pub fn square_times(&self, a: &Element, times: usize) -> Element {
        let mut power = self.accumulator(a);
        power.square_times(times);
        power.finish()
    }

    pub(crate) fn limbs(&self) -> usize {
        self.modulus.limbs().len()
    }

    /// The limbs of a table's entry, which fills whole vectors.
    pub(crate) fn stride(&self) -> usize {
        self.limbs().next_multiple_of(4)
    }

    /// Reduces `carry ‖ sum`, which is below twice the modulus, into `out`.
    #[inline]
    pub(crate) fn subtract_if_above(&self, out: &mut [u64], sum: &[u64], carry: u64) {
        out.copy_from_slice(sum);
        let borrow = self.kernel.sub(out, self.modulus.limbs(), 0);
        assign_masked(out, sum, mask(borrow & !carry));
    }
}

impl Element {
    /// `if_set` or `if_clear`.
    pub fn select(choice: Choice, if_set: &Self, if_clear: &Self) -> Self {
        let mut chosen = if_clear.clone();
        assign_masked(&mut chosen.0, &if_set.0, mask(choice.unwrap_u8().into()));
        chosen
    }
}

impl ConstantTimeEq for Element {
    fn ct_eq(&self, other: &Self) -> Choice {
        self.0.ct_eq(&other.0)
    }
}

impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        self.ct_eq(other).into()
    }
}

impl Eq for Element {}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Element").finish_non_exhaustive()
    }
}

impl fmt::Debug for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ring({} bits)", self.modulus.width())
    }
}
