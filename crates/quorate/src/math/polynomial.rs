//! Shamir sharing, and Feldman's commitment to it.

use rand_core::CryptoRng;

use super::{Ec, Point, Scalar};
use crate::PartyId;

/// A secret polynomial, constant term first.
pub(crate) struct Polynomial<C: Ec>(Vec<Scalar<C>>);

impl<C: Ec> Polynomial<C> {
    /// A uniform polynomial through `constant` that any `quorum` of its values determine.
    pub(crate) fn sharing(constant: Scalar<C>, quorum: usize, rng: &mut dyn CryptoRng) -> Self {
        Self([constant].into_iter().chain((1..quorum).map(|_| Scalar::random(rng))).collect())
    }

    pub(crate) fn constant(&self) -> &Scalar<C> {
        &self.0[0]
    }

    pub(crate) fn evaluate(&self, at: PartyId) -> Scalar<C> {
        let x = Scalar::small(at.number());
        self.0.iter().rev().fold(Scalar::small(0), |sum, coefficient| sum * &x + coefficient)
    }

    /// Each coefficient times `G`.
    pub(crate) fn commit(&self) -> Vec<Point<C>> {
        self.0.iter().map(|coefficient| Point::base(coefficient).normalized()).collect()
    }
}

/// `f(at)·G`, from the commitment to `f`.
pub(crate) fn evaluate_in_exponent<C: Ec>(commitment: &[Point<C>], at: PartyId) -> Point<C> {
    let step = |sum: Point<C>, &coefficient| sum.times_small_vartime(at.number()) + coefficient;
    commitment.iter().rev().fold(Point::identity(), step)
}

/// The weight of `party`'s share when `parties`, who include it, interpolate at zero.
pub(crate) fn lagrange<C: Ec>(party: PartyId, parties: &[PartyId]) -> Scalar<C> {
    let i = Scalar::<C>::small(party.number());
    let (mut numerator, mut denominator) = (Scalar::small(1), Scalar::small(1));
    for other in parties.iter().filter(|other| other.number() != party.number()) {
        let j = Scalar::small(other.number());
        denominator = denominator * (&j - &i);
        numerator = numerator * j;
    }
    numerator * denominator.invert().expect("distinct small numbers differ modulo the order")
}
