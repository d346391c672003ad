//! The group of Castagnos and Laguillaumie ("Linearly homomorphic encryption from DDH").

use std::fmt;

use quorate_arith::{Ring, Uint};

use crate::compress;
use crate::error::{FormError, GroupError};
use crate::form::Form;
use crate::int::Int;
use crate::power::Ladder;

/// The squares in the class group of discriminant `Δ = -p·q³`.
///
/// Its order is odd, and is `q` times a number that is hard to compute. The form `f = (q², q, ·)`
/// generates a subgroup of order `q`.
#[derive(Clone)]
pub struct ClassGroup {
    discriminant: Int,
    q: Int,
    q_squared: Int,
    modulo_q: Ring,
}

impl ClassGroup {
    /// The most bits that a discriminant may have.
    pub const MAX_BITS: usize = 16_384;

    /// The group of two primes with `p > 4q`, `p·q ≡ 3 (mod 4)` and `p` a non-residue modulo `q`.
    ///
    /// The caller must make sure that both are prime, and that nobody chose `p`: a discriminant can
    /// be built so that its maker knows elements of low order.
    pub fn new(p: &Uint, q: &Uint) -> Result<Self, GroupError> {
        let (p, q) = (Int::from(p), Int::from(q));
        let q_squared = q.times(&q);
        let mut discriminant = p.times(&q).times(&q_squared);
        if discriminant.bits() > Self::MAX_BITS {
            return Err(GroupError::TooLong);
        }
        if discriminant.limb(0) % 4 != 3 {
            return Err(GroupError::NotThreeModFour);
        }
        if p.compare_magnitudes(q.clone().shift_left(2)).is_le() {
            return Err(GroupError::TooSmall);
        }
        let modulo_q = Ring::new(&q.to_uint(q.bits())).ok_or(GroupError::TooSmall)?;
        discriminant.negate();
        let group = Self { discriminant, q, q_squared, modulo_q };
        if group.legendre(&p) != -1 {
            return Err(GroupError::QuadraticResidue);
        }
        Ok(group)
    }

    /// `h = (l, b, ·)^(2q)`, for the least odd prime `l` that splits and the odd `b` in `(0, l)`.
    ///
    /// It generates a large subgroup of the `q`-th powers. Each call pays for an exponentiation.
    #[must_use]
    pub fn generator(&self) -> Form {
        let is_prime = |l: &u64| (3..*l).all(|divisor| !l.is_multiple_of(divisor));
        let mut pairs =
            (3..).step_by(2).filter(is_prime).flat_map(|l| (1..l).step_by(2).map(move |b| (l, b)));
        let mut form = pairs
            .find_map(|(l, b)| Form::complete(l.into(), b.into(), &self.discriminant))
            .expect("half of all primes split");
        form.reduce(&mut Default::default());
        let exponent = self.modulo_q.modulus().shl(1);
        Ladder::new_vartime(&form, exponent.width()).pow_vartime(&exponent)
    }

    /// `f^value`, for the price of an inversion modulo `q`.
    #[must_use]
    pub fn embed_vartime(&self, value: &Uint) -> Form {
        let mut inverse = Int::from(&self.invert(value));
        let (a, b) = if inverse.is_zero() {
            (1.into(), 1.into())
        } else {
            // (q², L·q, ·) for the odd L in (-q, q) that inverts the value.
            if inverse.limb(0).is_multiple_of(2) {
                inverse.subtract(&self.q);
            }
            (self.q_squared.clone(), inverse.times(&self.q))
        };
        Form::complete(a, b, &self.discriminant).expect("4 divides L² + p·q for every odd L")
    }

    /// The `value` below `q` with `form = f^value`, if there is one.
    #[must_use]
    pub fn extract_vartime(&self, form: &Form) -> Option<Uint> {
        if form.a.is_one() {
            return Some(Uint::zero(self.q.bits()));
        }
        (form.a == self.q_squared).then(|| {
            // The form is (q², L·q, ·), and L inverts the value.
            let q = self.modulo_q.modulus();
            let magnitude = form.b.to_uint(self.q_squared.bits()).div_rem(q).0.resize(q.width());
            let is_negative = u8::from(form.b.is_negative()).into();
            self.invert(&Uint::select(is_negative, &q.wrapping_sub(&magnitude), &magnitude))
        })
    }

    /// A form of this group, compressed. All forms of one group give the same length.
    #[must_use]
    pub fn encode_vartime(&self, form: &Form) -> Vec<u8> {
        compress::compress(form, &self.discriminant)
    }

    /// Reads what [`encode_vartime`](Self::encode_vartime) wrote, and nothing else. Any bytes may
    /// be given: the result is a reduced, primitive square of this discriminant.
    pub fn decode_vartime(&self, bytes: &[u8]) -> Result<Form, FormError> {
        let form = compress::expand(bytes, &self.discriminant)?;
        // Only q can divide all three coefficients, and it does if it divides a and c. There are
        // two genera, so the character modulo q alone tells the squares from the rest.
        let character = match self.legendre(&form.a) {
            0 => self.legendre(&form.c),
            character => character,
        };
        match character {
            0 => Err(FormError::NotPrimitive),
            1 => Ok(form),
            _ => Err(FormError::NotSquare),
        }
    }

    /// `1/value` modulo `q`, or 0 if there is none, by Fermat's theorem and in constant time.
    fn invert(&self, value: &Uint) -> Uint {
        let ring = &self.modulo_q;
        ring.value(&ring.pow(&ring.element(value), &ring.modulus().wrapping_sub(&2.into())))
    }

    fn legendre(&self, value: &Int) -> i8 {
        self.modulo_q.jacobi_vartime(&value.modulo(&self.q).to_uint(self.q.bits()))
    }
}

impl fmt::Debug for ClassGroup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.discriminant.bits();
        formatter.debug_struct("ClassGroup").field("bits", &bits).finish_non_exhaustive()
    }
}
