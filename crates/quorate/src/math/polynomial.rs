//! Shamir sharing, and Feldman's commitment to it.

use rand_core::CryptoRng;

use super::{Point, Scalar};
use crate::{Curve, PartyId};

/// A secret polynomial, constant term first.
pub(crate) struct Polynomial(Vec<Scalar>);

impl Polynomial {
    /// A uniform polynomial through `constant` that any `quorum` of its values determine.
    pub(crate) fn sharing(constant: Scalar, quorum: usize, rng: &mut dyn CryptoRng) -> Self {
        let curve = constant.curve();
        Self(
            [constant].into_iter().chain((1..quorum).map(|_| Scalar::random(curve, rng))).collect(),
        )
    }

    pub(crate) fn constant(&self) -> &Scalar {
        &self.0[0]
    }

    pub(crate) fn evaluate(&self, at: PartyId) -> Scalar {
        let curve = self.constant().curve();
        let x = Scalar::small(curve, at.number());
        self.0.iter().rev().fold(Scalar::small(curve, 0), |sum, coefficient| sum * &x + coefficient)
    }

    /// Each coefficient times `G`.
    pub(crate) fn commit(&self) -> Vec<Point> {
        self.0.iter().map(|coefficient| Point::base(coefficient).normalized()).collect()
    }
}

/// `f(at)·G`, from the commitment to `f`.
pub(crate) fn evaluate_in_exponent(commitment: &[Point], at: PartyId) -> Point {
    let step = |sum: Point, &coefficient| sum.times_small_vartime(at.number()) + coefficient;
    commitment.iter().rev().fold(Point::identity(commitment[0].curve()), step)
}

/// The weight of `party`'s share when `parties`, who include it, interpolate at zero. Party
/// numbers are public.
pub(crate) fn lagrange(curve: Curve, party: PartyId, parties: &[PartyId]) -> Scalar {
    let i = Scalar::small(curve, party.number());
    let (mut numerator, mut denominator) = (Scalar::small(curve, 1), Scalar::small(curve, 1));
    for other in parties.iter().filter(|other| other.number() != party.number()) {
        let j = Scalar::small(curve, other.number());
        denominator = denominator * (&j - &i);
        numerator = numerator * j;
    }
    numerator
        * denominator.invert_vartime().expect("distinct small numbers differ modulo the order")
}
