//! What is signed, and the last step of every protocol.

use std::sync::Arc;

use quorate_common::declassify;
use serde::{Deserialize, Serialize};

use crate::{
    Check, Digest, Error, KeyInfo, Path, Request, Signature,
    math::{Point, Scalar, Table, Use},
};

/// The key to sign under: the root key plus `tweak·G`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ChildKey {
    pub(super) point: Point,
    pub(super) tweak: Scalar,
    /// A table of the point: always for the root, and for a child if there was time before the request.
    #[serde(skip)]
    table: Option<Arc<Table>>,
}

impl ChildKey {
    /// The key at the empty path.
    pub(super) fn root(point: Point) -> Self {
        Self { point, tweak: Scalar::small(point.curve(), 0), table: None }
    }

    /// The same key, with a table that makes verifying under it cheaper.
    pub(super) fn with_table(self) -> Self {
        let table = self.table.unwrap_or_else(|| Arc::new(Table::new(&self.point, Use::Many)));
        Self { table: Some(table), ..self }
    }

    pub(super) fn new(key: &KeyInfo, path: &Path) -> Result<Self, Error> {
        let (child, tweak) = key.extended_public_key().derive_with_tweak(path)?;
        // The root's table could serve a child too, but then its tweak would steer addresses.
        let table = path.steps().is_empty().then(|| key.table());
        Ok(Self { point: child.public_key().point(), tweak, table })
    }

    /// `a·G + b·X`, for this key `X`.
    fn weigh_vartime(&self, a: &Scalar, b: &Scalar) -> Point {
        let curve = self.point.curve();
        match &self.table {
            Some(table) => Table::sum_vartime(&[(Table::generator(curve), a), (table, b)]),
            None => Point::combination_vartime(
                curve,
                &[(&Point::generator(curve), a), (&self.point, b)],
            ),
        }
    }
}

/// One signature to make.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) m: Scalar,
    pub(super) key: ChildKey,
}

impl Job {
    pub(super) fn new(key: &KeyInfo, request: &Request) -> Result<Self, Error> {
        Ok(Self::under(ChildKey::new(key, &request.path)?, &request.digest))
    }

    pub(super) fn under(key: ChildKey, digest: &Digest) -> Self {
        Self { m: Scalar::from_digest(key.point.curve(), digest), key }
    }
}

/// The nonce point `R`, and the key that it will sign under.
pub(super) struct Nonce {
    pub(super) point: Point,
    pub(super) r: Scalar,
    recovery_id: u8,
    key: ChildKey,
    /// A table of `B` and the secret `k`, if this signer made `R` as `k·B`.
    factors: Option<(Table, Scalar)>,
    /// `r·X`, if there was time for it before the message came.
    r_times_key: Option<Point>,
}

impl Nonce {
    pub(super) fn new(point: Point, key: &ChildKey) -> Result<Self, Error> {
        let point = declassify(point.normalized(), "the nonce point");
        let (r, recovery_id) = point.r_and_recovery_id();
        Check::Degenerate.require(!point.is_identity() && !r.is_zero())?;
        Ok(Self { point, r, recovery_id, key: key.clone(), factors: None, r_times_key: None })
    }

    /// `R = k·B`, for a signer who will call [`signature`](Self::signature). `base` is a table of `B`.
    pub(super) fn product(base: Table, k: &Scalar, key: &ChildKey) -> Result<Self, Error> {
        let nonce = Self::new(base.mul(k), key)?;
        Ok(Self { factors: Some((base, k.clone())), ..nonce })
    }

    /// Does now all that verification can do without the message.
    pub(super) fn ahead(self) -> Self {
        Self { r_times_key: Some(self.key.point.mul_vartime(&self.r)), ..self }
    }

    /// `m·G + r·X`, which is `s·R` for the right `s`.
    pub(super) fn target(&self, m: &Scalar) -> Point {
        match self.r_times_key {
            Some(r_times_key) => Point::base_vartime(m) + r_times_key,
            None => self.key.weigh_vartime(m, &self.r),
        }
    }

    /// The signature, if `s` verifies. Comparing points is ordinary verification, and also refuses
    /// `−s`, which proves the recovery id right. A wrong `s` stays secret, so this is constant-time.
    /// With `factors`, `s·R` is computed as `(s·k)·B`, which trusts the product that made `R`.
    pub(super) fn signature(&self, m: &Scalar, s: &Scalar) -> Option<Signature> {
        let product = match &self.factors {
            Some((base, k)) => base.mul(&(s * k)),
            None => self.point * s,
        };
        let valid = !s.is_zero() & (product == self.target(m));
        declassify(valid, "a signature verifies").then(|| {
            s.declassify("a signature verifies");
            Signature::normalized(&self.r, s, self.recovery_id)
        })
    }

    /// The same for an `s` that the peers know already.
    pub(super) fn signature_vartime(&self, m: &Scalar, s: &Scalar) -> Option<Signature> {
        let inverse = s.invert_vartime().ok()?;
        let valid = self.key.weigh_vartime(&(m * &inverse), &(&self.r * inverse)) == self.point;
        valid.then(|| Signature::normalized(&self.r, s, self.recovery_id))
    }
}
