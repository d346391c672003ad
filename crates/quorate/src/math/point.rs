use std::{
    iter::Sum,
    ops::{Add, Mul, Sub},
};

use elliptic_curve::{
    Group,
    ops::{LinearCombination, MulByGeneratorVartime, MulVartime},
    point::AffineCoordinates,
    sec1::FromSec1Point,
};
use quorate_mta::{Anchor, Residue};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::{Ec, Scalar};

/// A point of the curve. None that is received is the identity, but in a [`PointOrIdentity`].
// The group law is large: inlining it would slow the build and gain nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point<C: Ec> {
    pub(super) projective: C::ProjectivePoint,
    /// Kept when known, since each encoding would otherwise cost an inversion.
    affine: Option<C::AffinePoint>,
}

/// A point in a message where the identity is allowed. That is encoded as zeros.
#[derive(Clone, Copy, Serialize)]
#[serde(bound = "")]
pub(crate) struct PointOrIdentity<C: Ec>(pub(crate) Point<C>);

impl<C: Ec> Point<C> {
    pub(super) fn new(projective: C::ProjectivePoint) -> Self {
        Self { projective, affine: None }
    }

    pub(crate) fn identity() -> Self {
        Self::new(Group::identity())
    }

    pub(crate) fn generator() -> Self {
        Self::from_affine(elliptic_curve::group::CurveAffine::generator())
    }

    /// `scalar·G`.
    #[inline(never)]
    pub(crate) fn base(scalar: &Scalar<C>) -> Self {
        Self::new(Group::mul_by_generator(scalar.inner()))
    }

    #[inline(never)]
    pub(crate) fn base_vartime(scalar: &Scalar<C>) -> Self {
        Self::new(MulByGeneratorVartime::mul_by_generator_vartime(scalar.inner()))
    }

    #[inline(never)]
    pub(crate) fn mul_vartime(&self, scalar: &Scalar<C>) -> Self {
        Self::new(self.projective.mul_vartime(scalar.inner()))
    }

    /// A multiple by a party's number, which needs only a few doublings.
    #[inline(never)]
    pub(crate) fn times_small_vartime(&self, factor: usize) -> Self {
        let bits = (0..usize::BITS - factor.leading_zeros()).rev();
        Self::new(bits.fold(Group::identity(), |sum: C::ProjectivePoint, bit| {
            if factor >> bit & 1 == 1 { sum.double() + self.projective } else { sum.double() }
        }))
    }

    pub(crate) fn combination_vartime<'a>(
        terms: impl Iterator<Item = (&'a Self, &'a Scalar<C>)>,
    ) -> Self {
        let terms: Vec<_> = terms.map(|(point, by)| (point.projective, *by.inner())).collect();
        Self::new(C::ProjectivePoint::lincomb_vartime(terms.as_slice()))
    }

    pub(crate) fn is_identity(&self) -> bool {
        self.projective.is_identity().into()
    }

    /// The same point, made cheap to encode more than once.
    pub(crate) fn normalized(self) -> Self {
        Self::from_affine(self.affine())
    }

    pub(crate) fn from_affine(affine: C::AffinePoint) -> Self {
        Self { projective: affine.into(), affine: Some(affine) }
    }

    #[inline(never)]
    pub(crate) fn affine(&self) -> C::AffinePoint {
        self.affine.unwrap_or_else(|| self.projective.into())
    }

    /// The x-coordinate's remainder `r`, and the recovery id that leads from `r` back to this point.
    pub(crate) fn r_and_recovery_id(&self) -> (Scalar<C>, u8) {
        let affine = self.affine();
        let (x, y_is_odd) = (affine.x(), affine.y_is_odd().unwrap_u8());
        let x_was_reduced = u8::from(Scalar::<C>::from_bytes(&x).is_none());
        (Scalar::reduce(&x), x_was_reduced << 1 | y_is_odd)
    }

    /// The compressed SEC1 form, or zeros for the identity. Some points that are hashed are secret, and
    /// the curve crates' encoder looks their parity up in a table.
    #[inline(never)]
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let affine = self.affine();
        let tag = 2 | affine.y_is_odd().unwrap_u8();
        [&[u8::conditional_select(&tag, &0, self.projective.is_identity())], affine.x().as_slice()]
            .concat()
    }

    /// Reads a compressed or uncompressed SEC1 point other than the identity.
    #[inline(never)]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        matches!(bytes.first(), Some(2..=4)).then_some(())?;
        C::AffinePoint::from_sec1_bytes(bytes).ok().map(Self::from_affine)
    }
}

impl<C: Ec> Add for Point<C> {
    type Output = Self;

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        Self::new(self.projective + other.projective)
    }
}

impl<C: Ec> Sub for Point<C> {
    type Output = Self;

    #[inline(never)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.projective - other.projective)
    }
}

impl<C: Ec> Mul<&Scalar<C>> for Point<C> {
    type Output = Self;

    #[inline(never)]
    fn mul(self, scalar: &Scalar<C>) -> Self {
        Self::new(self.projective * scalar.inner())
    }
}

impl<C: Ec> Sum for Point<C> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::identity(), Add::add)
    }
}

impl<C: Ec> PartialEq for Point<C> {
    #[inline(never)]
    fn eq(&self, other: &Self) -> bool {
        self.projective.ct_eq(&other.projective).into()
    }
}

impl<C: Ec> Anchor for Point<C> {
    fn combine(&self, g: &Residue, x: &Residue) -> Vec<u8> {
        (Self::base(&Scalar::from_residue(g)) + *self * &Scalar::from_residue(x)).to_bytes()
    }
}

impl<C: Ec> Serialize for Point<C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes())
    }
}

impl<'de, C: Ec> Deserialize<'de> for Point<C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        Self::from_bytes(bytes).ok_or_else(|| de::Error::custom("not a point of the curve"))
    }
}

impl<'de, C: Ec> Deserialize<'de> for PointOrIdentity<C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        let identity = Point::from_affine(elliptic_curve::group::CurveAffine::identity());
        let point = Point::from_bytes(bytes).or((bytes == identity.to_bytes()).then_some(identity));
        point.map(Self).ok_or_else(|| de::Error::custom("not a point of the curve"))
    }
}
