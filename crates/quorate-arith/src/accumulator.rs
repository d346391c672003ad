//! Running products.

use crate::{Element, Ring, Table, aligned::Aligned};
#[cfg(short_digits)]
use crate::{Uint, kernel::digits};

/// A running product with its own working memory, so that a chain of steps allocates nothing.
pub struct Accumulator<'a> {
    ring: &'a Ring,
    /// The product, if it is held in limbs; otherwise what was last read out of it.
    value: Element,
    work: Work<'a>,
    /// Receives the result of a table scan, from the first one on.
    entry: Option<Aligned>,
}

enum Work<'a> {
    /// A double-length product, then as much scratch.
    Limbs(Aligned, &'a Ring),
    #[cfg(short_digits)]
    Digits(digits::Product<'a>),
}

impl Ring {
    /// A running product that starts at `start`.
    pub fn accumulator(&self, start: &Element) -> Accumulator<'_> {
        assert_eq!(start.0.len(), self.limbs(), "an element of another ring");
        let mut product =
            Accumulator { ring: self, value: start.clone(), work: Work::new(self), entry: None };
        product.set(start);
        product
    }

    /// `a / R`, which takes an element out of Montgomery form.
    pub(crate) fn divide_by_r(&self, a: &Element) -> Element {
        let mut product = self.accumulator(a);
        match &mut product.work {
            Work::Limbs(wide, _) => {
                wide[..self.limbs()].copy_from_slice(&a.0);
                self.reduce(&mut product.value.0, wide);
            }
            #[cfg(short_digits)]
            Work::Digits(digits) => digits.mul(Uint::one().resize(64 * self.limbs()).limbs()),
        }
        product.finish()
    }

    /// `out = wide / R`.
    fn reduce(&self, out: &mut [u64], wide: &mut [u64]) {
        let modulus = self.modulus().limbs();
        let wide = &mut wide[..2 * modulus.len()];
        let carry = if self.sparse_limbs == 0 {
            self.kernel.reduce(wide, modulus, *self.inverse);
            0
        } else {
            self.kernel.reduce_sparse(wide, modulus, self.sparse_limbs)
        };
        let (low, high) = wide.split_at_mut(modulus.len());
        let carry = self.kernel.add(high, low, carry);
        self.subtract_if_above(out, high, carry);
    }
}

impl Accumulator<'_> {
    /// Multiplies by `factor`.
    pub fn mul(&mut self, factor: &Element) {
        self.mul_limbs(&factor.0);
    }

    /// Multiplies by entry `index` of `table`, reading every entry. The index may be secret.
    pub fn mul_entry(&mut self, table: &Table, index: u64) {
        self.count(1, 0);
        let entry = self.entry.get_or_insert_with(|| Aligned::zeros(self.ring.stride()));
        self.ring.kernel.scan(entry, table.prefix(table.len()), index);
        self.work.mul(&mut self.value.0, &entry[..self.ring.limbs()]);
    }

    /// Squares `times` times.
    pub fn square_times(&mut self, times: usize) {
        self.count(0, times);
        for _ in 0..times {
            self.work.square(&mut self.value.0);
        }
    }

    /// Starts again from `start`.
    pub fn set(&mut self, start: &Element) {
        self.set_limbs(&start.0);
    }

    /// Starts again from the product of another accumulator of the same ring.
    pub fn copy(&mut self, other: &Self) {
        assert!(core::ptr::eq(self.ring, other.ring), "an accumulator of another ring");
        self.value.0.copy_from_slice(&other.value.0);
        #[cfg(short_digits)]
        if let (Work::Digits(own), Work::Digits(other)) = (&mut self.work, &other.work) {
            own.copy(other);
        }
    }

    /// The product so far.
    pub fn get(&mut self) -> &Element {
        #[cfg(short_digits)]
        if let Work::Digits(digits) = &mut self.work {
            digits.write(&mut self.value.0, self.ring.modulus().limbs(), self.ring.kernel);
        }
        &self.value
    }

    /// The product.
    pub fn finish(mut self) -> Element {
        self.get();
        self.value
    }

    pub(crate) fn set_limbs(&mut self, start: &[u64]) {
        self.value.0.copy_from_slice(start);
        #[cfg(short_digits)]
        if let Work::Digits(digits) = &mut self.work {
            digits.set(start);
        }
    }

    pub(crate) fn mul_limbs(&mut self, factor: &[u64]) {
        assert_eq!(factor.len(), self.ring.limbs(), "an element of another ring");
        self.count(1, 0);
        self.work.mul(&mut self.value.0, factor);
    }

    #[cfg_attr(not(feature = "testing"), expect(unused_variables))]
    fn count(&self, products: usize, squares: usize) {
        #[cfg(feature = "testing")]
        crate::counts::count(self.ring, products, squares);
    }
}

impl<'a> Work<'a> {
    fn new(ring: &'a Ring) -> Self {
        #[cfg(short_digits)]
        if let Some(modulus) = &ring.digits {
            return Self::Digits(digits::Product::new(modulus));
        }
        Self::Limbs(Aligned::zeros(4 * ring.limbs()), ring)
    }

    fn mul(&mut self, value: &mut [u64], factor: &[u64]) {
        match self {
            Self::Limbs(wide, ring) => {
                let (wide, scratch) = wide.split_at_mut(2 * value.len());
                ring.kernel.karatsuba_mul(wide, value, factor, scratch);
                ring.reduce(value, wide);
            }
            #[cfg(short_digits)]
            Self::Digits(digits) => digits.mul(factor),
        }
    }

    fn square(&mut self, value: &mut [u64]) {
        match self {
            Self::Limbs(wide, ring) => {
                let (wide, scratch) = wide.split_at_mut(2 * value.len());
                ring.kernel.karatsuba_square(wide, value, scratch);
                ring.reduce(value, wide);
            }
            #[cfg(short_digits)]
            Self::Digits(digits) => digits.square(),
        }
    }
}
