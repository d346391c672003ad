//! Karatsuba's method over either kernel, with signs handled by masks.

use super::Kernel;
use crate::limbs::{add_limb, mask};

/// The fewest limbs at which three half-size products beat one whole.
const MUL_THRESHOLD: usize = 32;
const SQUARE_THRESHOLD: usize = 64;

impl Kernel {
    /// `out = a·b` for equal lengths `n`, with `2n` limbs of scratch.
    pub(crate) fn karatsuba_mul(self, out: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]) {
        let (n, half) = (a.len(), a.len() / 2);
        if n < MUL_THRESHOLD || n % 2 == 1 {
            return self.mul(out, a, b);
        }
        let (cross, scratch) = scratch.split_at_mut(n);
        let (low, high) = out.split_at_mut(n);
        let (a_gap, b_gap) = (&mut low[..half], &mut high[..half]);
        let signs_differ = self.gap(a_gap, a) ^ self.gap(b_gap, b);
        self.karatsuba_mul(cross, a_gap, b_gap, scratch);
        self.karatsuba_mul(low, &a[..half], &b[..half], scratch);
        self.karatsuba_mul(high, &a[half..], &b[half..], scratch);
        self.add_middle(out, cross, signs_differ ^ 1);
    }

    /// `out = a²` for a length `n`, with `2n` limbs of scratch.
    pub(crate) fn karatsuba_square(self, out: &mut [u64], a: &[u64], scratch: &mut [u64]) {
        let (n, half) = (a.len(), a.len() / 2);
        if n < SQUARE_THRESHOLD || n % 2 == 1 {
            return self.square(out, a);
        }
        let (cross, scratch) = scratch.split_at_mut(n);
        let (low, high) = out.split_at_mut(n);
        self.gap(&mut low[..half], a);
        self.karatsuba_square(cross, &low[..half], scratch);
        self.karatsuba_square(low, &a[..half], scratch);
        self.karatsuba_square(high, &a[half..], scratch);
        self.add_middle(out, cross, 1);
    }

    /// `out` = the distance between the halves of `a`; returns 1 if the high half is the larger.
    fn gap(self, out: &mut [u64], a: &[u64]) -> u64 {
        let (low, high) = a.split_at(out.len());
        out.copy_from_slice(low);
        let negative = self.sub(out, high, 0);
        complement_if(out, negative);
        add_limb(out, negative);
        negative
    }

    /// Adds `low + high ± cross` at the middle of `out = low ‖ high`.
    fn add_middle(self, out: &mut [u64], cross: &mut [u64], subtract: u64) {
        let n = cross.len();
        complement_if(cross, subtract);
        let mut carry = self.add(cross, &out[..n], subtract);
        carry = carry.wrapping_add(self.add(cross, &out[n..], 0));
        let (middle, top) = out[n / 2..].split_at_mut(n);
        carry = carry.wrapping_add(self.add(middle, cross, 0));
        add_limb(top, carry.wrapping_sub(subtract));
    }
}

fn complement_if(a: &mut [u64], bit: u64) {
    let mask = mask(bit);
    a.iter_mut().for_each(|limb| *limb ^= mask);
}
