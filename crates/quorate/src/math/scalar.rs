use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Mul, Neg, Sub},
};

use elliptic_curve::{Field, FieldBytes, PrimeField, scalar::IsHigh};
use quorate_common::{Bytes, Transcript, declassify};
use quorate_mta::Residue;
use rand_core::CryptoRng;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use subtle::ConstantTimeEq;
use zeroize::{Zeroize, Zeroizing};

use super::Ec;
use crate::{Check, Digest, Error};

/// A number modulo the curve's order. It is boxed, so that moves leave no copies, and wiped on drop.
#[derive(Clone)]
pub(crate) struct Scalar<C: Ec>(Box<C::Scalar>);

impl<C: Ec> Scalar<C> {
    /// Enough bytes for their remainder to be uniform at the curve's level.
    fn wide() -> Zeroizing<Vec<u8>> {
        Zeroizing::new(vec![0; C::CURVE.scalar_len() + C::CURVE.security_len()])
    }

    pub(crate) fn new(value: C::Scalar) -> Self {
        Self(Box::new(value))
    }

    pub(crate) fn small(value: usize) -> Self {
        Self::new((value as u64).into())
    }

    pub(crate) fn random(rng: &mut dyn CryptoRng) -> Self {
        let mut bytes = Self::wide();
        rng.fill_bytes(&mut bytes);
        Self::reduce(&bytes)
    }

    /// A public weight for a random combination, as long as the curve's level.
    pub(crate) fn random_weight(rng: &mut dyn CryptoRng) -> Self {
        let mut bytes = vec![0; C::CURVE.security_len()];
        rng.fill_bytes(&mut bytes);
        #[cfg(quorate_ctime)]
        quorate_common::ctime::declassify_bytes(&bytes, "a weight is drawn");
        Self::reduce(&bytes)
    }

    /// The same number, which the constant-time check takes as secret.
    #[cfg(quorate_ctime)]
    pub(crate) fn classified(&self) -> Self {
        let bytes = self.to_bytes();
        quorate_common::ctime::classify_bytes(&bytes);
        Self::reduce(&bytes)
    }

    /// The papers' `Hq`.
    pub(crate) fn hash(transcript: &Transcript) -> Self {
        let mut bytes = Self::wide();
        transcript.stream("scalar").fill(&mut bytes);
        Self::reduce(&bytes)
    }

    /// The digest's leftmost bits, as in FIPS 186-5. No digest is longer than P-521's order, and the
    /// other orders are whole bytes, so no shift is needed.
    pub(crate) fn from_digest(digest: &Digest) -> Self {
        let bytes = digest.as_bytes();
        Self::reduce(&bytes[..bytes.len().min(C::CURVE.scalar_len())])
    }

    #[inline(never)]
    pub(crate) fn reduce(big_endian: &[u8]) -> Self {
        let radix = C::Scalar::from(1 << 32).square();
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let words = big_endian.rchunks(8).rev().map(|bytes| C::Scalar::from(word(bytes)));
        Self::new(words.fold(C::Scalar::ZERO, |sum, word| sum * radix + word))
    }

    /// Reads exactly what [`to_bytes`](Self::to_bytes) wrote.
    #[inline(never)]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let repr = FieldBytes::<C>::try_from(bytes).ok()?;
        C::Scalar::from_repr(repr).into_option().map(Self::new)
    }

    #[inline(never)]
    pub(crate) fn to_bytes(&self) -> Bytes {
        self.0.to_repr().as_slice().into()
    }

    pub(crate) fn from_residue(residue: &Residue) -> Self {
        Self::reduce(&C::CURVE.order().encode(residue))
    }

    pub(crate) fn to_residue(&self) -> Residue {
        C::CURVE.order().decode(&self.to_bytes()).expect("a scalar is below the order")
    }

    pub(crate) fn inner(&self) -> &C::Scalar {
        &self.0
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.0.is_zero().into()
    }

    pub(crate) fn is_high(&self) -> bool {
        self.0.is_high().into()
    }

    #[inline(never)]
    pub(crate) fn invert(&self) -> Result<Self, Error> {
        Check::Degenerate.require(declassify(!self.is_zero(), "a divisor is not zero"))?;
        Ok(Self::new(Field::invert(&*self.0).unwrap_or(C::Scalar::ZERO)))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident) => {
        impl<C: Ec, T: AsRef<Scalar<C>>> $trait<T> for &Scalar<C> {
            type Output = Scalar<C>;

            fn $method(self, other: T) -> Scalar<C> {
                self.clone().$method(other)
            }
        }

        impl<C: Ec, T: AsRef<Scalar<C>>> $trait<T> for Scalar<C> {
            type Output = Self;

            #[inline(never)]
            fn $method(mut self, other: T) -> Self {
                *self.0 = $trait::$method(*self.0, other.as_ref().inner());
                self
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);

impl<C: Ec> AsRef<Self> for Scalar<C> {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<C: Ec, T: AsRef<Self>> AddAssign<T> for Scalar<C> {
    fn add_assign(&mut self, other: T) {
        *self.0 += other.as_ref().inner();
    }
}

impl<C: Ec> Neg for &Scalar<C> {
    type Output = Scalar<C>;

    fn neg(self) -> Scalar<C> {
        Scalar::new(-*self.0)
    }
}

impl<C: Ec, T: AsRef<Self>> Sum<T> for Scalar<C> {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
        terms.fold(Self::small(0), |sum, term| sum + term)
    }
}

impl<C: Ec> PartialEq for Scalar<C> {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl<C: Ec> Drop for Scalar<C> {
    #[inline(never)]
    fn drop(&mut self) {
        self.0.as_mut().zeroize();
    }
}

impl<C: Ec> fmt::Debug for Scalar<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scalar(..)")
    }
}

impl<C: Ec> Serialize for Scalar<C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_bytes().serialize(serializer)
    }
}

impl<'de, C: Ec> Deserialize<'de> for Scalar<C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        Self::from_bytes(bytes).ok_or_else(|| de::Error::custom("not a scalar"))
    }
}
