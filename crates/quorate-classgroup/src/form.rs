//! Binary quadratic forms and their reduction.

use std::fmt;
use std::mem::swap;

use crate::compose::Composer;
use crate::int::Int;

/// An element of a class group: a reduced, primitive, positive definite form `ax² + bxy + cy²`.
///
/// Forms come only from a [`ClassGroup`](crate::ClassGroup) and from arithmetic on its forms.
/// A form may depend on a secret, so it is wiped on drop and `Debug` does not show it.
#[derive(Clone, PartialEq, Eq)]
pub struct Form {
    pub(crate) a: Int,
    pub(crate) b: Int,
    pub(crate) c: Int,
}

impl Form {
    /// The product of two forms.
    ///
    /// # Panics
    /// May panic, or return a meaningless form, if the two belong to different groups.
    #[must_use]
    pub fn compose_vartime(&self, other: &Self) -> Self {
        let mut product = self.clone();
        Composer::default().multiply(&mut product, other);
        product
    }

    /// The inverse, which costs only a copy.
    #[must_use]
    pub fn inverse_vartime(&self) -> Self {
        let mut inverse = self.clone();
        inverse.invert();
        inverse
    }

    /// The form `(a, b, ·)` of the given discriminant, if there is one. `a` must be positive.
    pub(crate) fn complete(a: Int, b: Int, discriminant: &Int) -> Option<Self> {
        let (c, remainder) = b.times(&b).subtract(discriminant).divided_by(a.clone().shift_left(2));
        remainder.is_zero().then_some(Self { a, b, c })
    }

    pub(crate) fn set(&mut self, other: &Self) {
        self.a.set(&other.a);
        self.b.set(&other.b);
        self.c.set(&other.c);
    }

    pub(crate) fn invert(&mut self) {
        if self.a != self.b && self.a != self.c {
            self.b.negate();
        }
    }

    pub(crate) fn is_reduced(&self) -> bool {
        let order = self.a.compare_magnitudes(&self.c);
        self.is_normal() && (order.is_lt() || order.is_eq() && !self.b.is_negative())
    }

    /// Whether `-a < b ≤ a`.
    fn is_normal(&self) -> bool {
        self.b.compare_magnitudes(&self.a).is_lt() || self.b == self.a
    }

    /// Becomes the one reduced form of its class.
    pub(crate) fn reduce(&mut self, [k, new_b, twice_a]: &mut [Int; 3]) {
        loop {
            if self.a.compare_magnitudes(&self.c).is_gt() {
                swap(&mut self.a, &mut self.c);
                self.b.negate();
            }
            if self.is_normal() {
                break;
            }
            // k = ⌊(a - b)/2a⌋, b' = b + 2ak, and c' = c + k·(b + b')/2.
            twice_a.set(&self.a).shift_left(1);
            new_b.set(&self.a).subtract(&self.b).divide(twice_a, k).negate().add(&self.a);
            self.c.add_product(k, self.b.add(new_b).shift_right(1));
            swap(&mut self.b, new_b);
        }
        if self.b.is_negative() && self.a == self.c {
            self.b.negate();
        }
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Form").finish_non_exhaustive()
    }
}
