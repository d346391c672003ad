//! Equations among public points, checked together in one random combination.

use rand_core::CryptoRng;

use super::{Ec, Point, Scalar};
use crate::{Check, Error, PartyId};

/// Each term of a combination takes a table, so a long one is summed in parts.
const TERMS_AT_ONCE: usize = 64;

/// Equations that nothing may rely on until [`check_vartime`](Self::check_vartime) has passed.
#[derive(Default)]
#[must_use]
pub(crate) struct Equations<C: Ec>(Vec<Equation<C>>);

/// `first + Σ scalar·point = O`, or else `sender` has failed `check`.
struct Equation<C: Ec> {
    check: Check,
    sender: PartyId,
    first: Point<C>,
    terms: Vec<(Point<C>, Scalar<C>)>,
}

impl<C: Ec> Equations<C> {
    /// Adds `first + Σ scalar·point = O` over `terms`, for which `sender` answers.
    pub(crate) fn add<'a>(
        &mut self,
        check: Check,
        sender: PartyId,
        first: Point<C>,
        terms: impl IntoIterator<Item = (&'a Point<C>, &'a Scalar<C>)>,
    ) {
        let terms = terms.into_iter().map(|(point, scalar)| (*point, scalar.clone())).collect();
        self.0.push(Equation { check, sender, first, terms });
    }

    /// The weights are drawn after the equations are fixed, so a false one passes with probability
    /// 2^−λ. If the combination fails, the first false equation names its sender.
    pub(crate) fn check_vartime(self, rng: &mut dyn CryptoRng) -> Result<(), Error> {
        let generator = Point::generator();
        let (mut terms, mut times_generator) = (Vec::new(), Scalar::small(0));
        for equation in &self.0 {
            let weight = Scalar::random_weight(rng);
            for (point, scalar) in &equation.terms {
                if *point == generator {
                    times_generator += &weight * scalar;
                } else {
                    terms.push((*point, &weight * scalar));
                }
            }
            terms.push((equation.first, weight));
        }
        terms.push((generator, times_generator));
        if self.0.is_empty() || sum_vartime(&terms).is_identity() {
            return Ok(());
        }
        self.0.iter().try_for_each(|Equation { check, sender, first, terms }| {
            check.require_of(*sender, (*first + sum_vartime(terms)).is_identity())
        })
    }
}

fn sum_vartime<C: Ec>(terms: &[(Point<C>, Scalar<C>)]) -> Point<C> {
    let part = |terms: &[(Point<C>, Scalar<C>)]| {
        Point::combination_vartime(terms.iter().map(|(point, scalar)| (point, scalar)))
    };
    terms.chunks(TERMS_AT_ONCE).map(part).sum()
}

#[cfg(test)]
mod tests {
    use quorate_common::testing::seeded;

    use super::*;

    type C = k256::Secp256k1;

    /// Party `i` is off by `errors[i - 1]` times `G`.
    fn check(errors: &[Scalar<C>]) -> Result<(), Error> {
        let (rng, mut equations) = (&mut seeded(1), Equations::default());
        for (number, error) in (1..).zip(errors) {
            let [a, b, c] = [(); 3].map(|()| Scalar::random(rng));
            let first = Point::base(&(error - &a - &b * &c));
            let terms = [(&Point::generator(), &a), (&Point::base(&b), &c)];
            equations.add(Check::Proof, PartyId::new(number).unwrap(), first, terms);
        }
        equations.check_vartime(rng)
    }

    #[test]
    fn a_false_equation_is_named_wherever_it_stands() {
        let zeros = vec![Scalar::small(0); TERMS_AT_ONCE];
        assert_eq!(check(&zeros), Ok(()));
        for index in [0, TERMS_AT_ONCE / 2, TERMS_AT_ONCE - 1] {
            let mut errors = zeros.clone();
            errors[index] = Scalar::small(1);
            assert_eq!(check(&errors), Err(Check::Proof.blame(PartyId::new(index + 1).unwrap())));
        }
    }

    #[test]
    fn two_errors_cannot_cancel() {
        assert!(check(&[Scalar::small(1), -&Scalar::small(1)]).is_err());
    }
}
