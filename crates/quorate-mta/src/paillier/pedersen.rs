//! Ring-Pedersen commitments, `Ped(v; u) = s^v·t^u mod M`, always under the verifier's bases.

use std::sync::OnceLock;

use quorate_arith::{Base, Comb, Ring, Uint};

use super::{
    checks,
    factored::{Factored, Tables, both},
    sizes::Sizes,
    wire::{self, Unit},
};
use crate::Error;

/// Bases that passed the checks that need no proof.
pub(super) struct Bases {
    pub(super) ring: Ring,
    pub(super) s: Unit,
    pub(super) t: Unit,
    tables: OnceLock<[Comb; 2]>,
}

/// What the maker of the bases knows, and verifies with.
pub(super) struct Trapdoor {
    pub(super) factors: Factored,
    /// The logarithm of `s` to the base `t`.
    pub(super) logarithm: Uint,
    t: Uint,
    tables: OnceLock<Tables>,
}

impl Bases {
    pub(super) fn read(ring: Ring, s: &[u8], t: &[u8]) -> Result<Self, Error> {
        let (s, t) = (wire::unit(s, &ring)?, wire::unit(t, &ring)?);
        let trivial = |base: &Unit| base.value == base.inverse;
        checks::DEGENERATE_BASES.require(s.value != t.value && !trivial(&s) && !trivial(&t))?;
        Ok(Self { ring, s, t, tables: OnceLock::new() })
    }

    /// A commitment in an MtA, from tables that the first one builds.
    pub(super) fn commit(&self, sizes: &Sizes, value: &Uint, blinder: &Uint) -> Uint {
        let [s, t] = self.tables.get_or_init(|| {
            [
                Comb::new(&self.ring, &self.s.element, sizes.mask(sizes.addend), 6, 4),
                Comb::new(&self.ring, &self.t.element, sizes.blinder_mask(), 6, 8),
            ]
        });
        self.ring.value(&self.ring.multi_pow(&[(Base::Comb(s), value), (Base::Comb(t), blinder)]))
    }

    /// `base^value·t^blinder` without tables, for exponents of any width.
    pub(super) fn commit_under(&self, base: &Uint, value: &Uint, blinder: &Uint) -> Uint {
        let base = self.ring.element(base);
        let terms = [(Base::Element(&base), value), (Base::Element(&self.t.element), blinder)];
        self.ring.value(&self.ring.multi_pow(&terms))
    }
}

impl Trapdoor {
    pub(super) fn new(factors: Factored, t: Uint, logarithm: Uint) -> Self {
        Self { factors, logarithm, t, tables: OnceLock::new() }
    }

    pub(super) fn s(&self) -> Uint {
        self.factors.pow(&self.t, &self.factors.reduce(&self.logarithm))
    }

    /// `t^exponent`.
    pub(super) fn power(&self, exponent: &Uint) -> Uint {
        let crt = &self.factors.crt;
        crt.combine(&self.tables().pow(crt, &self.factors.reduce(exponent)))
    }

    /// `Ped(value; blinder)·C^(-e)`: the first message that makes these responses right for `C`.
    pub(super) fn first_message(&self, value: &Uint, blinder: &Uint, c: &Unit, e: &Uint) -> Uint {
        self.product(&self.logarithm.mul(value).add(blinder), &c.inverse, e)
    }

    /// `t^exponent·base^power`.
    pub(super) fn product(&self, exponent: &Uint, base: &Uint, power: &Uint) -> Uint {
        let (exponents, base) = (self.factors.reduce(exponent), self.factors.split(base));
        self.factors.crt.combine(&both(|i| {
            let t = Base::Comb(&self.tables().0[i]);
            self.factors.ring(i).multi_pow(&[(t, &exponents[i]), (Base::Element(&base[i]), power)])
        }))
    }

    fn tables(&self) -> &Tables {
        let factors = &self.factors;
        self.tables.get_or_init(|| factors.tables(&factors.crt, &factors.split(&self.t)))
    }
}
