//! Products from tables of a point's multiples. Several products of one point share the table's
//! doublings, and the products in one sum share theirs.
//!
//! A scalar is written as `Σ ±2^i`, so no digit is zero, and a table needs only the positive ones. A
//! digit gathers `teeth` of those signs, `spacing` apart. All additions are the curve crates' complete ones.

use std::{any::Any, panic::AssertUnwindSafe, sync::OnceLock};

use elliptic_curve::{Field, FieldBytes, Group, PrimeField};
use rand_core::CryptoRng;
use subtle::{Choice, ConditionallySelectable};
use zeroize::Zeroizing;

use super::{Ec, ONE_CURVE, Point, Scalar, endomorphism::PART_BITS, with_curve};
use crate::Curve;

/// Multiples of one point, which must be public: they are not wiped.
pub(crate) struct Table {
    curve: Curve,
    /// That curve's [`Multiples`], which never change.
    multiples: AssertUnwindSafe<Box<dyn Any + Send + Sync>>,
}

/// What a table is for.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    /// One product.
    Once,
    /// One product with a [`Table::weight`], and no other scalar.
    Weight,
    /// Two or three products. The table takes most of the doublings.
    Few,
    /// Many products in variable time.
    Many,
    /// Products in variable time for as long as the process lives.
    Always,
}

impl Table {
    #[inline(never)]
    pub(crate) fn new(point: &Point, purpose: Use) -> Self {
        let multiples: Box<dyn Any + Send + Sync> = with_curve!(point.curve(), C => {
            Box::new(Multiples::<C>::new(*point.projective::<C>(), purpose))
        });
        Self { curve: point.curve(), multiples: AssertUnwindSafe(multiples) }
    }

    /// For products in variable time.
    pub(crate) fn generator(curve: Curve) -> &'static Self {
        static TABLES: [OnceLock<Table>; Curve::ALL.len()] = [const { OnceLock::new() }; _];
        TABLES[curve as usize].get_or_init(|| Self::new(&Point::generator(curve), Use::Always))
    }

    /// A secret weight for a random combination: one of the first `2^λ` odd numbers, at level `λ`.
    pub(crate) fn weight(curve: Curve, rng: &mut dyn CryptoRng) -> Scalar {
        let mut bytes = Zeroizing::new(vec![0; curve.security_len()]);
        rng.fill_bytes(&mut bytes);
        let half = Scalar::reduce(curve, &bytes);
        &half + &half + Scalar::small(curve, 1)
    }

    pub(crate) fn mul(&self, scalar: &Scalar) -> Point {
        Self::sum(&[(self, scalar)])
    }

    /// `Σ scalar·point` over one term or more.
    pub(crate) fn sum(terms: &[(&Self, &Scalar)]) -> Point {
        with_curve!(terms[0].0.curve, C => sum::<C>(terms, Multiples::select))
    }

    pub(crate) fn sum_vartime(terms: &[(&Self, &Scalar)]) -> Point {
        with_curve!(terms[0].0.curve, C => sum::<C>(terms, Multiples::select_vartime))
    }
}

struct Multiples<C: Ec> {
    teeth: usize,
    spacing: usize,
    /// How many signs each part of a scalar has.
    signs: usize,
    /// `2^(signs − 1)`.
    top: C::Scalar,
    /// Whether a scalar is split in two by the curve's endomorphism.
    is_split: bool,
    /// The digits whose last sign is a plus. An index has a set bit for each other plus.
    entries: Vec<C::ProjectivePoint>,
}

impl<C: Ec> Multiples<C> {
    #[inline(never)]
    fn new(point: C::ProjectivePoint, purpose: Use) -> Self {
        let (is_split, bits) = match (purpose, C::ENDOMORPHISM) {
            (Use::Weight, _) => (false, 8 * C::CURVE.security_len() + 1),
            (_, Some(_)) => (true, PART_BITS),
            (_, None) => (false, C::Scalar::NUM_BITS as usize),
        };
        let (teeth, spacing) = match purpose {
            Use::Once | Use::Weight => (4, 1),
            Use::Few => (5, bits.div_ceil(5)),
            Use::Many => (7, bits.div_ceil(7)),
            Use::Always => (10, bits.div_ceil(10)),
        };
        let signs = bits.next_multiple_of(teeth * spacing);
        let power = |exponent: usize| C::Scalar::from(1 << exponent);
        let top = (0..(signs - 1) / 63).fold(power((signs - 1) % 63), |top, _| top * power(63));

        let mut entries = Vec::with_capacity(1 << (teeth - 1));
        if spacing == 1 {
            let twice = point.double();
            entries.push(point);
            (1..1 << (teeth - 1)).for_each(|index| entries.push(entries[index - 1] + twice));
        } else {
            // Turning a tooth's minus into a plus adds it twice.
            let (mut tooth, mut lower, mut turns) = (point, C::ProjectivePoint::identity(), vec![]);
            for _ in 1..teeth {
                let twice = tooth.double();
                turns.push(twice);
                lower += tooth;
                tooth = (1..spacing).fold(twice, |point, _| point.double());
            }
            entries.push(tooth - lower);
            for turn in turns {
                (0..entries.len()).for_each(|index| entries.push(entries[index] + turn));
            }
        }
        Self { teeth, spacing, signs, top, is_split, entries }
    }

    /// Each part of `scalar`, with a set bit for a plus. Bits `u` stand for `2·u + 1 − 2^signs`.
    fn recode(&self, scalar: &C::Scalar) -> Vec<Zeroizing<FieldBytes<C>>> {
        let (even, bits) =
            (*scalar - C::Scalar::ONE, |half: C::Scalar| (half + self.top).to_repr());
        match C::ENDOMORPHISM.filter(|_| self.is_split) {
            Some(it) => (it.split)(&even).map(|half| Zeroizing::new(bits(half))).into(),
            None => vec![Zeroizing::new(bits(even * C::Scalar::TWO_INV))],
        }
    }

    fn has_digit_at(&self, position: usize) -> bool {
        position < self.signs && (position / self.spacing).is_multiple_of(self.teeth)
    }

    #[inline(never)]
    fn select(&self, index: u16, is_negative: u8) -> C::ProjectivePoint {
        /// Reads every entry. Each bit of the index picks between two halves.
        fn pick<P: ConditionallySelectable>(entries: &[P], index: u16) -> P {
            let half = entries.len() / 2;
            let is_high = Choice::from((index >> half.trailing_zeros() & 1) as u8);
            match entries.split_at(half) {
                ([low], [high]) => P::conditional_select(low, high, is_high),
                (low, high) => {
                    P::conditional_select(&pick(low, index), &pick(high, index), is_high)
                }
            }
        }
        let entry = pick(&self.entries, index);
        ConditionallySelectable::conditional_select(&entry, &-entry, Choice::from(is_negative))
    }

    fn select_vartime(&self, index: u16, is_negative: u8) -> C::ProjectivePoint {
        let entry = self.entries[usize::from(index)];
        if is_negative == 1 { -entry } else { entry }
    }
}

/// The index and the sign of the digit that starts at `position`.
#[inline(never)]
fn digit(big_endian: &[u8], position: usize, teeth: usize, spacing: usize) -> (u16, u8) {
    let bit = |tooth: usize| {
        let at = position + tooth * spacing;
        big_endian.iter().nth_back(at / 8).map_or(0, |byte| byte >> (at % 8) & 1)
    };
    let is_negative = bit(teeth - 1) ^ 1;
    let index = (0..teeth - 1).fold(0, |index, it| index | u16::from(bit(it) ^ is_negative) << it);
    (index, is_negative)
}

#[inline(never)]
fn sum<C: Ec>(
    terms: &[(&Table, &Scalar)],
    select: fn(&Multiples<C>, u16, u8) -> C::ProjectivePoint,
) -> Point {
    let (mut recoded, mut last) = (Vec::with_capacity(terms.len()), 0);
    for (table, scalar) in terms {
        let table: &Multiples<C> = table.multiples.downcast_ref().expect(ONE_CURVE);
        last = last.max(table.signs - 1 - (table.teeth - 1) * table.spacing);
        recoded.push((table, table.recode(scalar.inner::<C>())));
    }
    let mut sum = C::ProjectivePoint::identity();
    for position in (0..=last).rev() {
        sum = sum.double();
        for (table, parts) in recoded.iter().filter(|(table, _)| table.has_digit_at(position)) {
            for (part, bits) in parts.iter().enumerate() {
                let (index, is_negative) = digit(bits, position, table.teeth, table.spacing);
                let entry = select(table, index, is_negative);
                sum += C::ENDOMORPHISM.filter(|_| part == 1).map_or(entry, |it| (it.apply)(&entry));
            }
        }
    }
    Point::new::<C>(sum)
}

#[cfg(test)]
mod tests {
    use quorate_common::testing::seeded;

    use super::*;

    const USES: [Use; 4] = [Use::Once, Use::Few, Use::Many, Use::Always];

    /// Small numbers, powers of two, their opposites, and random numbers.
    fn scalars(curve: Curve, random: usize) -> Vec<Scalar> {
        let (rng, two) = (&mut seeded(1), Scalar::small(curve, 2));
        let powers = std::iter::successors(Some(two.clone()), |power| Some(power * &two));
        let edges = (0..4).map(|small| Scalar::small(curve, small));
        let edges = edges.chain(powers.take(8 * curve.scalar_len()).skip(30).step_by(32));
        let random = (0..random).map(|_| Scalar::random(curve, rng));
        edges.flat_map(|it| [-&it, it]).chain(random).collect()
    }

    #[test]
    fn every_table_agrees_with_the_curve_crates() {
        for &curve in Curve::ALL {
            let random = Point::base(&Scalar::random(curve, &mut seeded(2)));
            for point in [random, Point::identity(curve)] {
                let tables = USES.map(|purpose| Table::new(&point, purpose));
                for scalar in scalars(curve, if curve == Curve::Secp256k1 { 200 } else { 4 }) {
                    let product = point * &scalar;
                    for table in &tables {
                        assert!(table.mul(&scalar) == product, "{curve}");
                        assert!(Table::sum_vartime(&[(table, &scalar)]) == product, "{curve}");
                    }
                }
            }
        }
    }

    #[test]
    fn tables_of_every_kind_share_a_sum() {
        let rng = &mut seeded(3);
        for &curve in Curve::ALL {
            let longest = Scalar::reduce(curve, &vec![0xff; curve.security_len()]);
            let one = Scalar::small(curve, 1);
            for weight in [&longest + &longest + &one, one, Table::weight(curve, rng)] {
                let terms = USES.map(|purpose| (purpose, Scalar::random(curve, rng)));
                let (mut tables, mut expected) = (Vec::new(), Point::identity(curve));
                for (purpose, scalar) in terms.into_iter().chain([(Use::Weight, weight)]) {
                    let point = Point::base(&Scalar::random(curve, rng));
                    expected = expected + point * &scalar;
                    tables.push((Table::new(&point, purpose), scalar));
                }
                let terms: Vec<_> = tables.iter().map(|(table, scalar)| (table, scalar)).collect();
                assert!(Table::sum(&terms) == expected, "{curve}");
                assert!(Table::sum_vartime(&terms) == expected, "{curve}");
            }
        }
    }
}
