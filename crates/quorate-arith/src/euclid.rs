//! Jacobi symbols and inverses of public values, by Lehmer's form of Euclid's algorithm.

use core::mem::swap;

use crate::{Element, Ring, Uint, kernel::halves};

impl Ring {
    /// The Jacobi symbol of `value`: 1 or -1 for a unit, and 0 otherwise. Both the value and the
    /// modulus must be public.
    pub fn jacobi_vartime(&self, value: &Uint) -> i8 {
        let mut remainders = Remainders::new(self.modulus(), value);
        let mut symbol = Symbol::new(remainders.larger[0], remainders.smaller[0]);
        while remainders.advance(|quotient| symbol.step(quotient)).is_some() {}
        match (remainders.ended_at_one(), symbol.negative) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) => -1,
        }
    }

    /// The inverse of a unit. Both the element and the modulus must be public.
    pub fn invert_vartime(&self, element: &Element) -> Option<Element> {
        let mut remainders = Remainders::new(self.modulus(), &self.value(element));
        // Each remainder is ± its cofactor times the element, and the signs alternate.
        let mut cofactors = [(); 2].map(|()| vec![0; self.limbs() + 1]);
        cofactors[1][0] = 1;
        let (mut used, mut negative) = (1, true);
        while let Some(step) = remainders.advance(|_| negative = !negative) {
            match step {
                Step::Matrix(rows) => {
                    used += usize::from(cofactors[1][used - 1] != 0);
                    let [a, b] = &mut cofactors;
                    transform::<false>(&mut a[..used], &mut b[..used], rows);
                }
                Step::Quotient(quotient) => {
                    let sum = quotient.mul(&integer(&cofactors[1])).add(&integer(&cofactors[0]));
                    cofactors[0].copy_from_slice(&sum.limbs()[..=self.limbs()]);
                    cofactors.swap(0, 1);
                    used = sum.bit_length_vartime().div_ceil(64).max(used);
                }
            }
        }
        remainders.ended_at_one().then(|| {
            let magnitude = Uint::from_limbs(&cofactors[0], self.modulus().width());
            self.element(&if negative {
                self.modulus().wrapping_sub(&magnitude)
            } else {
                magnitude
            })
        })
    }

    /// The inverses of units, for one inversion and three products each, or `None` if any is not
    /// a unit. The elements and the modulus must be public.
    pub fn invert_all_vartime(&self, elements: &[Element]) -> Option<Vec<Element>> {
        if let [element] = elements {
            return self.invert_vartime(element).map(|inverse| vec![inverse]);
        }
        let mut running = self.accumulator(self.one());
        let mut inverses = Vec::with_capacity(elements.len());
        for element in elements {
            inverses.push(running.get().clone());
            running.mul(element);
        }
        let inverse = self.invert_vartime(running.get())?;
        running.set(&inverse);
        for (prefix, element) in inverses.iter_mut().zip(elements).rev() {
            *prefix = self.mul(prefix, running.get());
            running.mul(element);
        }
        Some(inverses)
    }
}

/// Two successive remainders, padded to the length of the larger.
struct Remainders {
    larger: Vec<u64>,
    smaller: Vec<u64>,
}

/// What one call of [`Remainders::advance`] did.
enum Step {
    /// Several divisions: each new remainder is `±(u·larger - v·smaller)` for its row `[u, v]`.
    Matrix([[u64; 2]; 2]),
    /// One division, whose quotient the leading limbs could not settle.
    Quotient(Uint),
}

impl Remainders {
    fn new(modulus: &Uint, value: &Uint) -> Self {
        let reduced = match bool::from(value.ct_lt(modulus)) {
            true => value.resize(modulus.width()),
            false => value.rem(modulus),
        };
        Self { larger: modulus.limbs().to_vec(), smaller: reduced.limbs().to_vec() }
    }

    /// Makes one or more divisions and reports the low limb of each quotient, or returns `None`
    /// once the smaller remainder is zero.
    fn advance(&mut self, mut on_quotient: impl FnMut(u64)) -> Option<Step> {
        let len = self.larger.iter().rposition(|&limb| limb != 0)? + 1;
        self.larger.truncate(len);
        self.smaller.truncate(len);
        self.smaller.iter().rfind(|&&limb| limb != 0)?;

        let shift = self.larger[len - 1].leading_zeros();
        let leading = |limbs: &[u64]| {
            let below = if len > 1 { limbs[len - 2] } else { 0 };
            limbs[len - 1] << shift | below.unbounded_shr(64 - shift)
        };
        let (mut x, mut y) = (leading(&self.larger), leading(&self.smaller));
        let (mut rows, mut divisions) = ([[1, 0], [0, 1]], 0);
        while y >> 32 != 0 {
            let (quotient, rest) = (x / y, x % y);
            let row = [0, 1].map(|i| rows[0][i] + quotient * rows[1][i]);
            // Collins's condition: the limbs left out cannot have changed this quotient.
            if rest < row[1] || y - rest < row[1] + rows[1][1] {
                break;
            }
            (x, y, rows, divisions) = (y, rest, [rows[1], row], divisions + 1);
            on_quotient(quotient);
        }
        if divisions == 0 {
            let quotient = self.divide();
            on_quotient(quotient.limbs()[0]);
            return Some(Step::Quotient(quotient));
        }

        // Each remainder is first made in the place of the one that it adds a multiple of.
        let is_odd = divisions % 2 == 1;
        transform::<true>(
            &mut self.larger,
            &mut self.smaller,
            if is_odd { [rows[1], rows[0]] } else { rows },
        );
        if is_odd {
            swap(&mut self.larger, &mut self.smaller);
        }
        Some(Step::Matrix(rows))
    }

    fn divide(&mut self) -> Uint {
        let (quotient, rest) = integer(&self.larger).div_rem(&integer(&self.smaller));
        self.larger.copy_from_slice(rest.limbs());
        swap(&mut self.larger, &mut self.smaller);
        quotient
    }

    fn ended_at_one(&self) -> bool {
        self.larger == [1]
    }
}

/// `(a, b) = (u·a ± v·b, z·b ± w·a)` for the rows `[u, v]` and `[w, z]`, which are below `2^32`. Both
/// results must fit, and not be negative.
fn transform<const SUBTRACT: bool>(a: &mut [u64], b: &mut [u64], [[u, v], [w, z]]: [[u64; 2]; 2]) {
    let times = |limb: u64, factor: u64| match cfg!(target_arch = "wasm32") {
        true => halves::mul_half(limb, factor) as i128,
        false => i128::from(limb) * i128::from(factor),
    };
    let next = |carry: &mut i64, own: i128, other: i128| {
        let sum = if SUBTRACT { own - other } else { own + other } + i128::from(*carry);
        *carry = (sum >> 64) as i64;
        sum as u64
    };
    let (mut a_carry, mut b_carry) = (0, 0);
    for (a, b) in a.iter_mut().zip(b) {
        (*a, *b) = (
            next(&mut a_carry, times(*a, u), times(*b, v)),
            next(&mut b_carry, times(*b, z), times(*a, w)),
        );
    }
}

fn integer(limbs: &[u64]) -> Uint {
    Uint::from_limbs(limbs, 64 * limbs.len())
}

/// Follows a Jacobi symbol through Euclid's algorithm, from the low bits of the remainders.
struct Symbol {
    larger: u64,
    smaller: u64,
    /// Whether the symbol is `(smaller | larger)`, and not `(larger | smaller)`.
    over_larger: bool,
    negative: bool,
}

impl Symbol {
    fn new(modulus: u64, value: u64) -> Self {
        Self { larger: modulus, smaller: value, over_larger: true, negative: false }
    }

    fn step(&mut self, quotient: u64) {
        let (a, b) = (self.larger, self.smaller);
        let rest = a.wrapping_sub(quotient.wrapping_mul(b));
        let odd = b & 1 == 1;
        // An odd divisor becomes the denominator, by reciprocity, and the numerator is reduced.
        let turned = odd & self.over_larger & (a & b & 2 != 0);
        // Under an even divisor the denominator goes from a to rest. That changes nothing if
        // 4 divides b; for b = 2c it changes (2 | ·) and the sign of reciprocity with c.
        let moved = a ^ rest;
        let shifted = (b & 3 == 2) & ((moved ^ (moved >> 1) ^ (moved & (b >> 1))) & 2 != 0);
        self.negative ^= turned ^ shifted;
        (self.larger, self.smaller, self.over_larger) = (b, rest, odd);
    }
}
