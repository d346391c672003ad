//! Decryption: a discrete logarithm in the subgroup of order `2^k` modulo `p`, in constant time.
//!
//! Raising to `p'` turns `y^m·h^r` into `g^m`, where `g = y^p'`. Squaring that `8j` times leaves
//! only its low bytes, all but the top `j`; once those are known, a table product cancels them and
//! leaves the high ones. Splitting like this recursively takes about `k·log k` products.

use quorate_arith::{Accumulator, Ring, Table, Uint};
use subtle::{ConditionallySelectable, ConstantTimeEq};
use zeroize::Zeroizing;

pub(crate) struct Decryptor {
    odd_order: Uint,
    /// Entry `j` of table `i` is `g^(j·16^i)`.
    nibbles: Vec<Table>,
    /// The fingerprint of `ω^-j` at `j`, where `ω = g^(2^(k-8))` has order 256.
    roots: Zeroizing<Vec<u128>>,
    /// How many low bytes to find first, for each number of unknown bytes.
    splits: Vec<usize>,
}

impl Decryptor {
    pub(crate) fn new(ring: &Ring, k: usize, y: &Uint) -> Self {
        let odd_order = ring.modulus().shr(k);
        let mut powers = vec![ring.pow(&ring.element(y), &odd_order)];
        for i in 1..k / 4 {
            powers.push(ring.square_times(&powers[i - 1], 4));
        }
        let nibbles = powers.iter().map(|power| Table::of_powers(ring, power, 16)).collect();

        let mut roots = Zeroizing::new(vec![0; 256]);
        let mut root = ring.accumulator(ring.one());
        for print in roots.iter_mut().rev() {
            root.mul(&powers[k / 4 - 2]);
            *print = root.get().fingerprint();
        }
        Self { odd_order, nibbles, roots, splits: cheapest_splits(k / 8) }
    }

    pub(crate) fn decrypt(&self, ring: &Ring, ciphertext: &Uint) -> Uint {
        let mut power = ring.accumulator(&ring.pow(&ring.element(ciphertext), &self.odd_order));
        let mut bytes = Zeroizing::new(vec![0; self.nibbles.len() / 2]);
        self.cancel(ring, &mut power, &mut bytes);
        bytes.reverse();
        Uint::zero(8 * bytes.len()).wrapping_sub(&Uint::from_be_bytes(&bytes))
    }

    /// Finds the little-endian `d` with `power·γ^d = 1`, where `γ` is the power of `g` whose order
    /// is 256 to the number of bytes.
    fn cancel(&self, ring: &Ring, power: &mut Accumulator<'_>, bytes: &mut [u8]) {
        if let [byte] = bytes {
            let print = power.get().fingerprint();
            for (candidate, root) in (0..=u8::MAX).zip(self.roots.iter()) {
                byte.conditional_assign(&candidate, root.ct_eq(&print));
            }
            return;
        }
        let tables = self.nibbles[self.nibbles.len() - 2 * bytes.len()..].as_chunks::<2>().0;
        let (low, high) = bytes.split_at_mut(self.splits[bytes.len()]);

        let mut low_part = ring.accumulator(power.get());
        low_part.square_times(8 * high.len());
        self.cancel(ring, &mut low_part, low);
        for (&byte, [units, sixteens]) in low.iter().zip(tables) {
            power.mul_entry(units, (byte & 15).into());
            power.mul_entry(sixteens, (byte >> 4).into());
        }
        self.cancel(ring, power, high);
    }
}

/// Setting a byte aside costs eight squarings, and cancelling one costs two table products, which
/// take about as long as three squarings. So the best splits are uneven.
fn cheapest_splits(bytes: usize) -> Vec<usize> {
    let (mut costs, mut splits) = (vec![0; bytes + 1], vec![0; bytes + 1]);
    for len in 2..=bytes {
        let cost = |low: usize| costs[low] + costs[len - low] + 3 * low + 8 * (len - low);
        let best = (1..len).min_by_key(|&low| cost(low)).expect("two bytes can be split");
        (costs[len], splits[len]) = (cost(best), best);
    }
    splits
}
