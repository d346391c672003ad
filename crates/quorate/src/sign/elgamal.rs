//! ElGamal in the exponent, and the relations that LN18 proves about it. Nobody ever decrypts.

use std::{
    iter::Sum,
    ops::{Add, Mul, Sub},
};

use serde::{Deserialize, Serialize};

use crate::math::{Ec, Point, Relation, Scalar};

/// `(u·G, u·E + v·G)`, which holds `v` with randomness `u`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Ciphertext<C: Ec>(pub(super) Point<C>, pub(super) Point<C>);

/// The signers' joint key `E`.
pub(super) struct JointKey<C: Ec>(pub(super) Point<C>);

impl<C: Ec> JointKey<C> {
    pub(super) fn encrypt(&self, v: &Scalar<C>, u: &Scalar<C>) -> Ciphertext<C> {
        Ciphertext(Point::base(u).normalized(), (self.0 * u + Point::base(v)).normalized())
    }

    /// `o·Y + EG(0; u)`.
    pub(super) fn scale(&self, y: Ciphertext<C>, o: &Scalar<C>, u: &Scalar<C>) -> Ciphertext<C> {
        Ciphertext((y.0 * o + Point::base(u)).normalized(), (y.1 * o + self.0 * u).normalized())
    }

    /// `C = EG(v; u)`, in `(v, u)`.
    pub(super) fn opens(&self, c: Ciphertext<C>) -> Relation<C, 2> {
        let (g, e) = self.bases();
        Relation::new(c.0, [None, g]).and(c.1, [g, e])
    }

    /// `C = EG(v; u)` and `F = v·B + EG(0; u')`, in `(v, u, u')`.
    pub(super) fn product(
        &self,
        b: Ciphertext<C>,
        c: Ciphertext<C>,
        f: Ciphertext<C>,
    ) -> Relation<C, 3> {
        let (g, e) = self.bases();
        Relation::new(c.0, [None, g, None])
            .and(c.1, [g, e, None])
            .and(f.0, [Some(b.0), None, g])
            .and(f.1, [Some(b.1), None, e])
    }

    /// `Z = o·Y + EG(0; u)`, in `(o, u)`.
    pub(super) fn scaled(&self, y: Ciphertext<C>, z: Ciphertext<C>) -> Relation<C, 2> {
        let (g, e) = self.bases();
        Relation::new(z.0, [Some(y.0), g]).and(z.1, [Some(y.1), e])
    }

    /// `C` holds the logarithm of `value`, in its randomness `u`.
    pub(super) fn holds(&self, c: Ciphertext<C>, value: Point<C>) -> Relation<C, 1> {
        Relation::logarithm(c.0).and(c.1 - value, [Some(self.0)])
    }

    fn bases(&self) -> (Option<Point<C>>, Option<Point<C>>) {
        (Some(Point::generator()), Some(self.0))
    }
}

/// `E_i = d·G` and `W = d·A`, in `d`.
pub(super) fn same_logarithm<C: Ec>(e_i: Point<C>, a: Point<C>, w: Point<C>) -> Relation<C, 1> {
    Relation::logarithm(e_i).and(w, [Some(a)])
}

impl<C: Ec> Add for Ciphertext<C> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<C: Ec> Sub for Ciphertext<C> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl<C: Ec> Mul<&Scalar<C>> for Ciphertext<C> {
    type Output = Self;

    fn mul(self, scalar: &Scalar<C>) -> Self {
        Self(self.0 * scalar, self.1 * scalar)
    }
}

impl<C: Ec> Sum for Ciphertext<C> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let Self(first, second) = terms.fold(Self(Point::identity(), Point::identity()), Add::add);
        Self(first.normalized(), second.normalized())
    }
}
