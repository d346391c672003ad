//! The digits at their bounds, in each radix that this CPU has the instructions for.

use crypto_bigint::{BoxedUint, ConcatenatingMul, NonZero};
use quorate_common::testing::seeded;
use rand_core::Rng;

use super::radix29::{HEADROOM, LANES, crowded_columns};
use super::*;
use crate::Ring;
use crate::tests::{big, edgy};

const RADICES: [Radix; 2] = [Radix::Bits29, Radix::Bits52];

/// The most limbs that fit in 52-bit digits.
const LONGEST: usize = (52 * MOST_LONG_DIGITS - 4) / 64;

/// Every count of blocks up to the longest in common use, then the longer ones.
fn lengths() -> impl Iterator<Item = usize> {
    (FEWEST_LIMBS..=125).chain([144, 240, 480, LONGEST])
}

/// The largest digit that a product leaves.
fn largest(radix: Radix) -> u64 {
    (1 << radix.bits()) - 1 + if radix == Radix::Bits29 { 1 << 7 } else { 0 }
}

fn ones(width: usize) -> Uint {
    Uint::zero(width).wrapping_sub(&Uint::one())
}

fn integer(radix: Radix, digits: &[u64]) -> Uint {
    let width = radix.bits() * digits.len() + 64;
    let horner = |high: Uint, &digit: &u64| high.shl(radix.bits()).add(&digit.into()).resize(width);
    digits.iter().rev().fold(Uint::zero(0), horner)
}

/// Moduli for which `M` has full digits: with `M ≠ N`, then with `M = N` and the most 29-bit digits
/// that need no carry, and one block more. Every shape that has its own routines is among them.
fn full_moduli() -> impl Iterator<Item = (Uint, Modulus)> {
    lengths().flat_map(|n| RADICES.map(|radix| (n, radix))).flat_map(|(n, radix)| {
        let len = (64 * n + 4).div_ceil(radix.bits()).next_multiple_of(BLOCK);
        let short = [HEADROOM, HEADROOM + BLOCK].map(|digits| len.saturating_sub(digits));
        let sparse = [BLOCK, short[0], short[1]].map(|digits| radix.bits() * digits).into_iter();
        let sparse = sparse.filter(move |&k| k > 0 && k < 64 * n).map(|k| (k, k));
        let sparse = sparse.chain((n == 36).then_some((1024, 1024)));
        let dense = [1, (radix.bits() * BLOCK).min(64 * n - 1)].map(|zeros| (zeros, 1));
        dense.into_iter().chain(sparse).filter_map(move |(zeros, k)| {
            let value = ones(64 * n - zeros).shl(zeros).add(&Uint::one()).resize(64 * n);
            Modulus::new(radix, &value, k).map(|modulus| (value, modulus))
        })
    })
}

fn residue(value: BoxedUint, modulus: &Uint) -> BoxedUint {
    value.rem_vartime(&NonZero::new(big(modulus)).unwrap())
}

#[test]
fn the_largest_digits_overflow_no_column() {
    for (value, modulus) in full_moduli() {
        let (n, radix) = (value.limbs().len(), modulus.radix);
        let residue = |number| residue(number, &value);

        // Every digit is as large as it can be, and the whole is just below three times the modulus.
        let limit = value.mul(&3.into());
        let top = (limit.bit_length_vartime() - 3) / radix.bits();
        let mut start = vec![largest(radix); top];
        let rest = limit.shr(radix.bits() * top).limbs()[0] - 2;
        start.extend([rest % (1 << radix.bits()), rest >> radix.bits()]);
        start.truncate(modulus.len());
        let a = integer(radix, &start);

        for factor in [None, Some(ones(64 * n))] {
            let mut product = Product::new(&modulus);
            product.digits[radix.padding()..][..start.len()].copy_from_slice(&start);
            let mut written = vec![0; n];
            product.write(&mut written, value.limbs(), Kernel::detect());
            assert_eq!(big(&Uint::from_limbs(&written, 64 * n)), residue(big(&a)));

            match &factor {
                Some(factor) => product.mul(factor.limbs()),
                None => product.square(),
            }
            let result = integer(radix, &product.digits[radix.padding()..]);
            let expected = big(&a).concatenating_mul(&big(factor.as_ref().unwrap_or(&a)));
            let found = big(&result.shl(modulus.r_bits()));
            assert_eq!(residue(found), residue(expected), "{radix:?}, {n}");
            assert!(bool::from(result.ct_lt(&limit)));
            assert!(product.digits.iter().all(|&digit| digit <= largest(radix)));
        }
    }
}

/// A total of `M mod R` is cancelled by `(R-1)·M`, so every digit of its quotient is full.
#[test]
fn the_largest_quotients_overflow_no_column() {
    for (value, modulus) in full_moduli() {
        let radix = modulus.radix;
        let multiple = integer(radix, &modulus.multiple[radix.padding()..]);
        let low = multiple.shl(radix.bits() * modulus.shape.skipped(radix)).add(&Uint::one());
        // Long digits multiply only as many as a running product can fill.
        let len = if radix == Radix::Bits52 { modulus.shape.used(radix) } else { modulus.len() };
        let (low, n) = (low.resize(radix.bits() * len), value.limbs().len());
        let mut product = Product::new(&modulus);
        product.digits = radix.digits(&low, modulus.len());
        product.mul(Uint::one().resize(64 * n).limbs());

        let result = integer(radix, &product.digits[radix.padding()..]).shl(modulus.r_bits());
        assert_eq!(residue(big(&result), &value), residue(big(&low), &value), "{radix:?}, {n}");
    }
}

#[test]
fn the_columns_that_are_never_carried_have_room_for_every_product() {
    let radix = Radix::Bits29;
    for limbs in lengths().take_while(|&limbs| limbs < 200) {
        for k in (1..64 * limbs).step_by(radix.bits() * BLOCK) {
            let shape = Shape { limbs, k };
            let (len, is_sparse) = (shape.len(radix), shape.is_sparse(radix));
            let mut products = vec![0; 2 * len];
            for row in 0..len {
                let by_modulus = match is_sparse {
                    true => shape.skipped(radix)..len,
                    false if row + BLOCK < len => BLOCK..len + BLOCK,
                    false => 0..len,
                };
                (0..len).chain(by_modulus).for_each(|digit| products[row + digit] += 1);
            }
            let crowded = crowded_columns(shape);
            assert!(crowded.start.is_multiple_of(LANES) && crowded.end.is_multiple_of(LANES));
            let mut others =
                products.iter().take(crowded.start).chain(&products[crowded.end - 1..]);
            assert!(others.all(|&count| count <= HEADROOM), "{limbs}, {k}");
        }
    }
}

#[test]
fn a_modulus_too_short_or_too_long_is_refused() {
    for radix in RADICES {
        assert!(Modulus::new(radix, &ones(64 * (FEWEST_LIMBS - 1)), 1).is_none());
    }
    assert!(Modulus::new(Radix::Bits52, &ones(64 * (LONGEST + 1)), 1).is_none());
    let longest = Modulus::new(Radix::Bits52, &ones(64 * LONGEST), 1);
    assert_eq!(longest.is_some(), Radix::Bits52.routines_for::<ANY, ANY>().is_some());
}

#[test]
fn chains_match_the_portable_kernel() {
    let rng = &mut seeded(11);
    let any = lengths().flat_map(|n| [Some(1), None, Some(1), None].map(|k| (n, k)));
    let with_own_routines = [(72, 1), (36, 1024), (36, 1)].map(|(n, k)| [(n, Some(k)); 50]);
    for (n, k) in any.chain(with_own_routines.concat()) {
        let k = k.unwrap_or_else(|| 1 + rng.next_u32() as usize % (64 * n - 2));
        let high = Uint::select(edgy(1, rng).bit(0), &edgy(64 * n - k, rng), &ones(64 * n - k));
        let modulus = high.shl(k).add(&Uint::one()).resize(64 * n);
        let factors = [(); 4].map(|()| edgy(64 * n, rng));
        let chain = |kernel, radices: &[Radix]| {
            let ring = Ring::with_kernel(&modulus, k, kernel, radices);
            let mut product = ring.accumulator(ring.one());
            for factor in &factors {
                product.mul(&ring.element(factor));
                product.square_times(2);
            }
            let mut copy = ring.accumulator(ring.one());
            copy.copy(&product);
            ring.value(copy.get())
        };
        let portable = chain(Kernel::Portable, &[]);
        for radix in RADICES {
            assert_eq!(chain(Kernel::detect(), &[radix]), portable, "{radix:?}, {n}, {k}");
        }
    }
}
