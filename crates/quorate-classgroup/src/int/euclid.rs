//! The extended Euclidean algorithm, whole or stopped part way, by Lehmer's method.

use super::{Int, limbs};

/// The state of Euclid's algorithm on a modulus `A` and a value `K`.
///
/// The two remainders are reduced by each other in turn and never swapped. So all four numbers
/// stay non-negative, with `x ≡ -tx·K` and `y ≡ ty·K` modulo `A`, and `x·ty + y·tx = A`.
#[derive(Default)]
pub(crate) struct Euclid {
    pub(crate) x: Int,
    pub(crate) y: Int,
    pub(crate) tx: Int,
    pub(crate) ty: Int,
    quotient: Int,
}

impl Euclid {
    /// Starts from a positive modulus and the magnitude of `value`.
    pub(crate) fn start(&mut self, modulus: &Int, value: &Int) {
        self.x.set(modulus);
        self.y.set(value).negative = false;
        self.tx.set_word(0);
        self.ty.set_word(1);
    }

    /// Finds `gcd(modulus, value)` and a `cofactor` with `cofactor·value ≡ gcd` modulo `modulus`.
    pub(crate) fn gcd(&mut self, modulus: &Int, value: &Int, gcd: &mut Int, cofactor: &mut Int) {
        self.start(modulus, value);
        self.run_until(0);
        if self.y.is_zero() {
            gcd.set(&self.x);
            cofactor.set(&self.tx).negate();
        } else {
            gcd.set(&self.y);
            cofactor.set(&self.ty);
        }
        if value.negative {
            cofactor.negate();
        }
    }

    /// Runs to the first remainder that has at most `bits` bits.
    pub(crate) fn run_until(&mut self, bits: usize) {
        loop {
            let (x_bits, y_bits) = (self.x.bits(), self.y.bits());
            if x_bits.min(y_bits) <= bits {
                return;
            }
            let length = x_bits.max(y_bits);
            let steps = if length < 64 {
                Steps::on_words(self.x.limb(0), self.y.limb(0), 0, 1 << bits)
            } else {
                let [x, y] = [&self.x, &self.y].map(|value| leading_bits(value, length));
                Steps::on_leading_bits(x, y, length - bits)
            };
            if steps.xy == 0 && steps.yx == 0 {
                self.step();
            } else {
                steps.reduce_remainders(&mut self.x, &mut self.y);
                steps.grow_cofactors(&mut self.tx, &mut self.ty);
            }
        }
    }

    /// Divides the larger remainder by the smaller, which must not be zero.
    pub(crate) fn step(&mut self) {
        let Self { x, y, tx, ty, quotient } = self;
        if x.compare_magnitudes(y).is_gt() {
            x.divide(y, quotient);
            tx.add_product(quotient, ty);
        } else {
            y.divide(x, quotient);
            ty.add_product(quotient, tx);
        }
    }
}

impl Int {
    /// The inverse in `[0, modulus)`. Meaningless unless the two are coprime.
    pub(crate) fn inverse_modulo(&self, modulus: &Self) -> Self {
        let (mut gcd, mut cofactor) = (Self::default(), Self::default());
        Euclid::default().gcd(modulus, self, &mut gcd, &mut cofactor);
        cofactor.modulo(modulus)
    }
}

/// The 128 bits of `value` below position `length`.
fn leading_bits(value: &Int, length: usize) -> u128 {
    let (top, shift) = ((length - 1) / 64, (length.wrapping_neg() % 64) as u32);
    let limb = |index| u128::from(limbs::shifted_limb(&value.limbs, index, shift));
    limb(top) << 64 | limb(top.wrapping_sub(1))
}

/// Several steps as one: `x' = xx·x - xy·y` and `y' = yy·y - yx·x`.
///
/// Conversely `x = yy·x' + xy·y'` and `y = yx·x' + xx·y'`, so no entry exceeds
/// `max(x, y) / min(x', y')`. The constructors use this to keep every entry below 2^63.
#[derive(Clone, Copy)]
struct Steps {
    xx: u64,
    xy: u64,
    yx: u64,
    yy: u64,
}

impl Steps {
    const NONE: Self = Self { xx: 1, xy: 0, yx: 0, yy: 1 };

    /// Steps found on the leading 128 bits of two numbers, in two rounds on single words. They
    /// end at the first remainder that is `gap` bits shorter, if they get that far.
    ///
    /// The bits that were cut off move a result by less than one entry. A round that keeps its
    /// words above 2^32 has entries below 2^32, so the full numbers stay positive. The second
    /// round also keeps the 128-bit numbers above 2^65, and so the joint entries below 2^63.
    #[inline]
    fn on_leading_bits(x: u128, y: u128, gap: usize) -> Self {
        let goal = 1u128.unbounded_shl(128u32.wrapping_sub(gap.min(129) as u32));
        let first =
            Self::on_words((x >> 64) as u64, (y >> 64) as u64, 1 << 32, (goal >> 64) as u64);
        let combine = |plus: u128, p: u64, minus: u128, m: u64| {
            plus.wrapping_mul(p.into()).wrapping_sub(minus.wrapping_mul(m.into()))
        };
        let (x, y) = (combine(x, first.xx, y, first.xy), combine(y, first.yy, x, first.yx));

        let shift = 64 - (((x | y) >> 64) as u64).leading_zeros();
        if shift < 4 {
            return first;
        }
        let floor = (1 << 32) + (1 << (65 - shift));
        let goal = (goal >> shift).min(1 << 63) as u64;
        let second = Self::on_words((x >> shift) as u64, (y >> shift) as u64, floor, goal);
        Self {
            xx: second.xx * first.xx + second.xy * first.yx,
            xy: second.xx * first.xy + second.xy * first.yy,
            yx: second.yx * first.xx + second.yy * first.yx,
            yy: second.yx * first.xy + second.yy * first.yy,
        }
    }

    /// Euclid's algorithm on words. It never goes below `floor`, and ends at the first remainder
    /// below `floor + goal`, a sum that must not be zero.
    #[inline(always)]
    fn on_words(mut x: u64, mut y: u64, floor: u64, goal: u64) -> Self {
        let limit = floor + goal;
        let mut steps = Self::NONE;
        if x.min(y) < limit {
            return steps;
        }
        loop {
            let quotient = x / y;
            x %= y;
            if x < floor {
                return steps;
            }
            steps.xx += quotient * steps.yx;
            steps.xy += quotient * steps.yy;
            if x < limit {
                return steps;
            }

            let quotient = y / x;
            y %= x;
            if y < floor {
                return steps;
            }
            steps.yx += quotient * steps.xx;
            steps.yy += quotient * steps.xy;
            if y < limit {
                return steps;
            }
        }
    }

    #[inline]
    fn reduce_remainders(self, x: &mut Int, y: &mut Int) {
        let carries = self.apply::<true>(x, y);
        debug_assert_eq!(carries, [self.xy, self.yx], "a remainder went below zero");
        x.trim();
        y.trim();
    }

    #[inline]
    fn grow_cofactors(self, tx: &mut Int, ty: &mut Int) {
        let [x_carry, y_carry] = self.apply::<false>(tx, ty);
        for (cofactor, carry) in [(tx, x_carry), (ty, y_carry)] {
            cofactor.reserve(cofactor.limbs.len() + 1);
            cofactor.limbs.push(carry);
            cofactor.trim();
        }
    }

    /// `(x, y) ← (xx·x ± xy·y, yy·y ± yx·x)` at the length of the longer. Returns the carries.
    /// To subtract `m·y` it adds `m·(!y + 1)`, which leaves `m` over in the carry.
    #[inline(always)]
    fn apply<const SUBTRACT: bool>(self, x: &mut Int, y: &mut Int) -> [u64; 2] {
        let length = x.limbs.len().max(y.limbs.len());
        x.pad(length);
        y.pad(length);
        let (flip, mut x_carry, mut y_carry) =
            if SUBTRACT { (u64::MAX, self.xy, self.yx) } else { (0, 0, 0) };
        for (x, y) in x.limbs.iter_mut().zip(&mut y.limbs) {
            let new_x = product(self.xx, *x) + product(self.xy, *y ^ flip);
            let new_y = product(self.yy, *y) + product(self.yx, *x ^ flip);
            (*x, x_carry) = limbs::add_carry((new_x as u64, (new_x >> 64) as u64), x_carry);
            (*y, y_carry) = limbs::add_carry((new_y as u64, (new_y >> 64) as u64), y_carry);
        }
        [x_carry, y_carry]
    }
}

fn product(left: u64, right: u64) -> u128 {
    u128::from(left) * u128::from(right)
}
