//! Precomputed powers, laid out for scanning.

use crate::{Element, Ring, aligned::Aligned};

/// Elements that can be read at a secret index, through
/// [`Accumulator::mul_entry`](crate::Accumulator::mul_entry). Wiped on drop.
pub struct Table {
    storage: Aligned,
    limbs: usize,
    stride: usize,
    len: usize,
}

impl Table {
    /// `base^0, base^1, ..` up to `len` entries, at least one.
    pub fn of_powers(ring: &Ring, base: &Element, len: usize) -> Self {
        let mut table = Self::starting_with_one(ring, len.max(1));
        let mut power = ring.accumulator(base);
        for index in 1..len {
            if index % 2 == 0 {
                power.set_limbs(table.entry(index / 2));
                power.square_times(1);
            } else if index > 1 {
                power.mul(base);
            }
            table.store(index, power.get());
        }
        table
    }

    /// Entry `i` is the product of the factors that the bits of `i` name.
    pub fn of_subsets(ring: &Ring, factors: &[Element]) -> Self {
        let mut table = Self::starting_with_one(ring, 1 << factors.len());
        let mut product = ring.accumulator(ring.one());
        for (bit, factor) in factors.iter().enumerate() {
            table.store(1 << bit, factor);
            for rest in 1..1 << bit {
                product.set(factor);
                product.mul_limbs(table.entry(rest));
                table.store(1 << bit | rest, product.get());
            }
        }
        table
    }

    fn starting_with_one(ring: &Ring, len: usize) -> Self {
        let (limbs, stride) = (ring.limbs(), ring.stride());
        let mut table = Self { storage: Aligned::zeros(len * stride), limbs, stride, len };
        table.store(0, ring.one());
        table
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The first `len` entries, each padded to a multiple of four limbs.
    pub(crate) fn prefix(&self, len: usize) -> &[u64] {
        &self.storage[..len * self.stride]
    }

    /// The entry at a public index.
    pub(crate) fn entry(&self, index: usize) -> &[u64] {
        &self.storage[index * self.stride..][..self.limbs]
    }

    fn store(&mut self, index: usize, element: &Element) {
        self.storage[index * self.stride..][..self.limbs].copy_from_slice(&element.0);
    }
}
