//! Decryption: a discrete logarithm in the subgroup of order `2^k` modulo `p`, in constant time.
//!
//! Raising to `p'` turns `y^m·h^r` into `g^m`, where `g = y^p'`. Cut `m` into digits of `w` bits.
//! Squaring `g^m` `w·j` times leaves only the low digits, all but the top `j`; once those are known,
//! a table product cancels them and leaves the high ones. Splitting like this recursively takes
//! about `k·log k` products.
//!
//! Digits are counted from the top of `m`, so the lowest may reach below it. Its bits there are zero.

use std::sync::{Mutex, PoisonError};

use quorate_arith::{Accumulator, Element, Logarithms, Ring, Table, Uint};
use zeroize::Zeroizing;

use crate::tables::Cache;

/// A key's tables, built when first needed and enlarged when used often.
#[derive(Default)]
pub(crate) struct Decryptor(Mutex<Cache<Tables>>);

#[derive(Clone, Copy)]
struct Shape {
    digit_bits: usize,
    /// The recursion cancels the highest digits most often, so this many get wide windows.
    busy_digits: usize,
    /// The bits that one table product cancels: in a busy digit, and in any other.
    windows: [usize; 2],
}

struct Tables {
    shape: Shape,
    /// For each digit from the lowest, and each of its windows: `g` to each value that those bits
    /// give `m`.
    digits: Vec<Vec<Table>>,
    /// To the base `ω^-1`, where `ω = g^(2^(k-w))` has order `2^w`.
    roots: Logarithms,
    /// How many low digits to find first, for each number of unknown digits.
    splits: Vec<usize>,
}

impl Shape {
    const SMALL: Self = Self { digit_bits: 8, busy_digits: 48, windows: [4, 2] };
    /// Longer digits and windows cost as much in scanning as they save in products.
    const LARGE: Self = Self { digit_bits: 12, busy_digits: 6, windows: [6, 4] };

    /// For the digit that has `above` digits above it.
    fn window(self, above: usize) -> usize {
        self.windows[usize::from(above >= self.busy_digits)]
    }
}

impl Decryptor {
    pub(crate) fn decrypt(&self, ring: &Ring, k: usize, y: &Uint, ciphertext: &Uint) -> Uint {
        let build =
            |is_large| Tables::new(ring, k, y, if is_large { Shape::LARGE } else { Shape::SMALL });
        let tables = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(|_| true, build);
        tables.decrypt(ring, k, ciphertext)
    }
}

/// `unit^p'`, whose order divides `2^k`.
fn project(ring: &Ring, k: usize, unit: &Uint) -> Element {
    ring.pow(&ring.element(unit), &ring.modulus().shr(k))
}

impl Tables {
    fn new(ring: &Ring, k: usize, y: &Uint, shape: Shape) -> Self {
        let (bits, count) = (shape.digit_bits, k.div_ceil(shape.digit_bits));
        let mut powers = vec![ring.one().clone(); bits * count - k];
        let mut power = ring.accumulator(&project(ring, k, y));
        for _ in 0..k {
            powers.push(power.get().clone());
            power.square_times(1);
        }
        // The top digit is never cancelled.
        let digits = powers.chunks(bits).rev().enumerate().rev().map(|(above, powers)| {
            let windows = powers.chunks(shape.window(above)).filter(|_| above > 0);
            windows.map(|factors| Table::of_subsets(ring, factors)).collect()
        });
        let inverse = ring.pow_vartime(&powers[bits * (count - 1)], &((1 << bits) - 1).into());
        let roots = Logarithms::new(ring, &inverse, 1 << bits);
        Self { shape, digits: digits.collect(), roots, splits: cheapest_splits(count, shape) }
    }

    fn decrypt(&self, ring: &Ring, k: usize, ciphertext: &Uint) -> Uint {
        let mut digits = Zeroizing::new(vec![0; self.digits.len()]);
        let mut power = ring.accumulator(&project(ring, k, ciphertext));
        self.cancel(ring, &mut power, &mut digits, &mut Vec::new());

        let width = self.shape.digit_bits * digits.len();
        let mut limbs = Zeroizing::new(vec![0; width / 64 + 2]);
        for (digit, at) in digits.iter().zip((0..).step_by(self.shape.digit_bits)) {
            let placed = u128::from(*digit) << (at % 64);
            limbs[at / 64] |= placed as u64;
            limbs[at / 64 + 1] |= (placed >> 64) as u64;
        }
        Uint::zero(k).wrapping_sub(&Uint::from_limbs(&limbs, width).shr(width - k))
    }

    /// Finds the little-endian `d` with `power·γ^d = 1`, where `γ` is the power of `g` whose order
    /// is `2^w` to the number of digits. `spare` accumulators save allocating new ones.
    fn cancel<'a>(
        &self,
        ring: &'a Ring,
        power: &mut Accumulator<'a>,
        digits: &mut [u64],
        spare: &mut Vec<Accumulator<'a>>,
    ) {
        if let [digit] = digits {
            *digit = self.roots.find(power.get());
            return;
        }
        let tables = &self.digits[self.digits.len() - digits.len()..];
        let (low, high) = digits.split_at_mut(self.splits[digits.len()]);

        let mut low_part = spare.pop().unwrap_or_else(|| ring.accumulator(ring.one()));
        low_part.copy(power);
        low_part.square_times(self.shape.digit_bits * high.len());
        self.cancel(ring, &mut low_part, low, spare);
        spare.push(low_part);
        for (digit, windows) in low.iter().zip(tables) {
            let bits = self.shape.digit_bits / windows.len();
            for (table, shift) in windows.iter().zip((0..).step_by(bits)) {
                power.mul_entry(table, digit >> shift & ((1 << bits) - 1));
            }
        }
        self.cancel(ring, power, high, spare);
    }
}

/// Setting a digit aside costs a squaring for each bit, and cancelling one costs a table product for
/// each window, which takes 4/3 as long, and more to scan a long table. So the best splits are uneven.
fn cheapest_splits(digits: usize, shape: Shape) -> Vec<usize> {
    // In sixths of a squaring: the cost of cancelling the top digits, for each number of them.
    let mut cancelling = vec![0];
    for above in 0..digits {
        let window = shape.window(above);
        let product = 8 + (1 << window) / 8;
        cancelling.push(cancelling[above] + product * shape.digit_bits / window);
    }
    let (mut costs, mut splits) = (vec![0; digits + 1], vec![0; digits + 1]);
    for len in 2..=digits {
        let cost = |low: usize| {
            let high = len - low;
            let here = 6 * shape.digit_bits * high + cancelling[len] - cancelling[high];
            costs[low] + costs[high] + here
        };
        let best = (1..len).min_by_key(|&low| cost(low)).expect("two digits can be split");
        (costs[len], splits[len]) = (cost(best), best);
    }
    splits
}

#[cfg(test)]
mod tests {
    use quorate_common::testing::seeded;

    use super::*;
    use crate::{Parameters, Progress, SecretKey, tests::SMALL};

    #[test]
    fn each_shape_decrypts_wherever_its_lowest_digit_starts() {
        // Long digits reach 4, 8 and 0 bits below these plaintexts. All have both kinds of window.
        for k in [392, 400, 408] {
            let (parameters, rng) = (Parameters { modulus: 2048, k, ..SMALL }, &mut seeded(5));
            let key =
                SecretKey::generate(&parameters.checked(), 1, rng, &Progress::default()).unwrap();
            let (ring, public) = (key.groups[0].ring(), key.public());
            let edges = [Uint::zero(k), Uint::one(), Uint::zero(k).wrapping_sub(&Uint::one())];
            let messages: Vec<_> = (0..20).map(|_| Uint::random(k, rng)).chain(edges).collect();
            for shape in [Shape::SMALL, Shape::LARGE] {
                let tables = Tables::new(ring, k, &public.bases()[0], shape);
                for message in &messages {
                    let ciphertext = public.encrypt(message, rng).unwrap().0;
                    assert_eq!(
                        tables.decrypt(ring, k, public.own(&ciphertext.0).unwrap()),
                        *message
                    );
                }
            }
        }
    }
}
