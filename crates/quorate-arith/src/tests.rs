//! Seeded comparisons with `crypto-bigint`, on every kernel that this CPU runs.

use crypto_bigint::{BoxedUint, ConcatenatingMul, NonZero, Odd, Resize, U1024};
use crypto_primes::{Flavor, is_prime};
use quorate_common::{Generator, Progress, testing::seeded};
use rand_core::Rng;

use crate::comb::cheapest_spacings;
use crate::kernel::{Kernel, Radix};
use crate::{Base, Comb, Crt, Logarithms, Ring, Table, Uint, limbs, prime};

/// Every block shape, then the lengths in use.
fn lengths() -> impl Iterator<Item = usize> {
    (1..=20).chain([24, 27, 36, 48, 50, 53, 60, 72, 96, 120, 240, 480])
}

fn kernels() -> [Kernel; 2] {
    [Kernel::Portable, Kernel::detect()]
}

/// A kernel, and the digits that it multiplies in where the CPU can.
type Method = (Kernel, &'static [Radix]);

fn methods() -> [Method; 4] {
    let best = Kernel::detect();
    [(Kernel::Portable, &[]), (best, &[]), (best, &[Radix::Bits29]), (best, &[Radix::Bits52])]
}

fn fastest() -> Method {
    (Kernel::detect(), &[Radix::Bits52, Radix::Bits29])
}

/// A number that is uniform, all ones, or made of runs that carry a long way.
pub(crate) fn edgy(width: usize, rng: &mut Generator) -> Uint {
    let style = rng.next_u32() % 5;
    let mut run = 0;
    let limbs: Vec<u64> = (0..width.div_ceil(64))
        .map(|_| {
            if style == 3 || rng.next_u32().is_multiple_of(6) {
                run =
                    [0, 1, 1 << 63, u64::MAX - 1, u64::MAX, u64::MAX][rng.next_u32() as usize % 6];
            }
            match style {
                0 | 1 => rng.next_u64(),
                2 => u64::MAX,
                _ => run,
            }
        })
        .collect();
    Uint::from_limbs(&limbs, width)
}

/// A ring whose modulus is 1 modulo `2^k`.
fn edgy_ring(width: usize, k: usize, (kernel, radices): Method, rng: &mut Generator) -> Ring {
    loop {
        let modulus = edgy(width - k, rng).shl(k).add(&Uint::one()).resize(width);
        if modulus != Uint::one() {
            return Ring::with_kernel(&modulus, k, kernel, radices);
        }
    }
}

pub(crate) fn big(value: &Uint) -> BoxedUint {
    (*value.to_boxed()).clone()
}

fn reduced(value: &BoxedUint, ring: &Ring) -> BoxedUint {
    value.rem_vartime(&NonZero::new(big(ring.modulus())).unwrap())
}

fn oracle_pow(ring: &Ring, base: &Uint, exponent: &Uint) -> BoxedUint {
    reduced(&big(base), ring).pow_mod(&big(exponent), &Odd::new(big(ring.modulus())).unwrap())
}

#[test]
fn integers_match_the_oracle() {
    let rng = &mut seeded(1);
    for _ in 0..2000 {
        let [width_a, width_b, shift] = [(); 3].map(|()| rng.next_u32() as usize % 700);
        let (a, b) = (edgy(width_a, rng), edgy(width_b, rng));
        let (x, y) = (big(&a).resize(2048), big(&b).resize(2048));
        let low = |value: BoxedUint, bits: usize| {
            value.bitand(&BoxedUint::max(2048).unbounded_shr_vartime(2048 - bits as u32))
        };
        assert_eq!(big(&a.add(&b)), x.wrapping_add(&y));
        assert_eq!(big(&a.mul(&b)), x.wrapping_mul(&y));
        assert_eq!(big(&a.wrapping_sub(&b)), low(x.wrapping_sub(&y), width_a));
        assert_eq!(big(&a.shl(shift)), x.shl(shift as u32));
        assert_eq!(big(&a.shr(shift)), x.shr(shift as u32));
        assert_eq!(big(&a.resize(shift)), low(x.clone(), shift));
        assert_eq!(a.checked_resize(shift).is_some(), x.bit_width() as usize <= shift);
        assert_eq!(a.bit_length_vartime(), x.bit_width() as usize);
        assert_eq!((bool::from(a.ct_lt(&b)), a == b), (x < y, x == y));
        assert_eq!(Uint::from_be_bytes(&a.to_be_bytes()), a);
        assert_eq!([0, 1].map(|bit| Uint::select(bit.into(), &a, &b)), [b.clone(), a.clone()]);
        if !bool::from(b.is_zero()) {
            let (quotient, rest) = a.div_rem(&b);
            assert!(quotient.mul(&b).add(&rest) == a && bool::from(rest.ct_lt(&b)));
        }
    }
}

#[test]
fn rows_match_the_oracle() {
    let rng = &mut seeded(2);
    for n in lengths().flat_map(|n| [n; 10]) {
        let (a, total, factor) = (edgy(64 * n, rng), edgy(64 * n, rng), edgy(64, rng));
        let product = big(&a).concatenating_mul(&big(&factor));
        let with_top =
            |low: &[u64], top| big(&Uint::from_limbs(&[low, &[top]].concat(), 64 * n + 64));
        let (factor, mut row) = (factor.limbs()[0], total.limbs().to_vec());

        let carry = limbs::add_mul_row(&mut row, a.limbs(), factor);
        assert_eq!(with_top(&row, carry), product.wrapping_add(big(&total)));
    }
}

#[test]
fn ring_operations_match_the_oracle() {
    let rng = &mut seeded(3);
    for (method, n) in lengths().flat_map(|n| methods().map(|method| (method, n))) {
        for round in 0..if n > 100 { 8 } else { 60 } {
            let width = 64 * n - if round % 3 == 2 { rng.next_u32() as usize % 60 } else { 0 };
            let k = if round % 2 == 0 { 1 } else { 1 + rng.next_u32() as usize % (width - 2) };
            let ring = edgy_ring(width, k, method, rng);
            let top = ring.modulus().wrapping_sub(&Uint::one());
            let a = if round % 5 == 0 { top } else { edgy(width * (1 + round % 3), rng) };
            let b = edgy(width, rng);
            let (x, y) = (ring.element(&a), ring.element(&b));
            let value = |element| big(&ring.value(&element));

            assert_eq!(value(x.clone()), reduced(&big(&a), &ring));
            assert_eq!(
                value(ring.mul(&x, &y)),
                reduced(&big(&a).concatenating_mul(&big(&b)), &ring)
            );
            assert_eq!(ring.square_times(&x, 1), ring.mul(&x, &x));
            assert_eq!(
                value(ring.add(&x, &y)),
                reduced(&big(&a).concatenating_add(big(&b)), &ring)
            );
            assert_eq!(ring.sub(&ring.add(&x, &y), &y), x);
        }
    }
}

#[test]
fn raw_products_match_the_oracle() {
    let rng = &mut seeded(4);
    for (kernel, n) in lengths().flat_map(|n| kernels().map(|kernel| (kernel, n))) {
        for _ in 0..30 {
            let (a, b) = (edgy(64 * n, rng), edgy(64 * n, rng));
            let (mut out, mut scratch) = (vec![u64::MAX; 2 * n], vec![u64::MAX; 2 * n]);
            kernel.karatsuba_mul(&mut out, a.limbs(), b.limbs(), &mut scratch);
            assert_eq!(big(&Uint::from_limbs(&out, 128 * n)), big(&a).concatenating_mul(&big(&b)));
            kernel.karatsuba_square(&mut out, a.limbs(), &mut scratch);
            assert_eq!(big(&Uint::from_limbs(&out, 128 * n)), big(&a).concatenating_mul(&big(&a)));
        }
    }
}

#[test]
fn unfit_moduli_are_refused() {
    for (modulus, k) in [(0, 1), (1, 1), (10, 1), (13, 3), (13, 64)] {
        assert!(Ring::with_two_adicity(&modulus.into(), k).is_none(), "{modulus}, {k}");
    }
    assert!(Ring::with_two_adicity(&13.into(), 2).is_some());
}

#[test]
fn powers_match_the_oracle() {
    let rng = &mut seeded(5);
    for (method, width) in methods().into_iter().flat_map(|m| [61, 300, 1100].map(|w| (m, w))) {
        for exponent_width in [0, 1, 2, 7, 63, 64, 65, 200, 575, 1900] {
            let ring = edgy_ring(width, 1, method, rng);
            let (a, b) = (edgy(width, rng), edgy(width, rng));
            let (x, y) = (ring.element(&a), ring.element(&b));
            let (e, f) = (edgy(exponent_width, rng), edgy(exponent_width / 3, rng));
            let [x_e, x_f, y_f] = [(&a, &e), (&a, &f), (&b, &f)].map(|(base, exponent)| {
                ring.element(&Uint::from_boxed(&oracle_pow(&ring, base, exponent), width))
            });
            assert_eq!(ring.pow(&x, &e), x_e);
            assert_eq!(ring.pow_vartime(&x, &e), x_e);
            assert_eq!(ring.powers(&x, [&e, &f]), [x_e.clone(), x_f.clone()]);

            let (teeth, blocks) =
                (1 + rng.next_u32() as usize % 9, 1 + rng.next_u32() as usize % 5);
            let comb = Comb::new(&ring, &x, exponent_width, teeth, blocks);
            let terms = [(Base::Comb(&comb), &e), (Base::Element(&y), &f), (Base::Comb(&comb), &f)];
            let expected = ring.mul(&ring.mul(&x_e, &y_f), &x_f);
            assert_eq!(ring.multi_pow(&terms), expected);
            assert_eq!(ring.multi_pow_vartime(&terms), expected);
        }
    }
}

#[test]
fn a_scan_finds_every_entry() {
    let rng = &mut seeded(6);
    for (method, n) in lengths().flat_map(|n| methods().map(|method| (method, n))) {
        let ring = edgy_ring(64 * n, 1, method, rng);
        let base = ring.element(&Uint::random(64 * n, rng));
        let (table, mut expected) = (Table::of_powers(&ring, &base, 7), ring.one().clone());
        for index in 0..7 {
            let mut found = ring.accumulator(ring.one());
            found.mul_entry(&table, index);
            assert_eq!(found.finish(), expected);
            expected = ring.mul(&expected, &base);
        }
    }
}

/// Tables of up to eight teeth are sliced wherever the CPU can, and larger ones never.
#[test]
fn a_comb_finds_every_entry_in_every_place_of_a_batch() {
    let rng = &mut seeded(12);
    let shapes = [(1, 2), (3, 4), (4, 5), (5, 9), (8, 2), (8, 13), (9, 3)];
    // A whole batch and a short one, or else one that is over half full.
    for ((teeth, limbs), spacing) in shapes.into_iter().flat_map(|it| [(it, 35), (it, 19)]) {
        let ring = edgy_ring(64 * limbs, 1, fastest(), rng);
        let base = ring.element(&Uint::random(64 * limbs, rng));
        let comb = Comb::new(&ring, &base, teeth * spacing, teeth, 1);
        for first in 0..1 << teeth {
            let bit = |at: usize| ((first + 37 * (at % spacing)) >> (at / spacing) & 1) as u64;
            let mut words = [0; 5];
            (0..teeth * spacing).for_each(|at| words[at / 64] |= bit(at) << (at % 64));
            let exponent = Uint::from_limbs(&words, teeth * spacing);
            let found = ring.multi_pow(&[(Base::Comb(&comb), &exponent)]);
            assert_eq!(found, ring.pow(&base, &exponent), "{teeth} teeth, from entry {first}");
        }
    }
}

#[test]
fn a_comb_within_a_budget_keeps_to_it_and_serves_every_width() {
    let rng = &mut seeded(13);
    let ring = edgy_ring(256, 1, fastest(), rng);
    let (base, block) = (ring.element(&Uint::random(256, rng)), 256 * 32);
    for (widths, bytes, blocks) in [
        (&[700][..], 0, 1),
        (&[700], 2 * block - 1, 1),
        (&[700], 2 * block, 2),
        (&[700], 9 * block, 3),
        (&[0, 1, 2, 399, 399, 700], 9 * block, 4),
        (&[255, 399, 700], 0, 1),
    ] {
        let comb = Comb::within(&ring, &base, widths, bytes);
        assert_eq!(comb.blocks.len(), blocks, "{widths:?} in {bytes}");
        for exponent in (0..=700).map(|width| edgy(width, rng)) {
            let (terms, expected) = ([(Base::Comb(&comb), &exponent)], ring.pow(&base, &exponent));
            assert_eq!(ring.multi_pow(&terms), expected);
            assert_eq!(ring.multi_pow_vartime(&terms), expected);
        }
    }
}

#[test]
fn blocks_end_at_a_width_only_where_that_pays() {
    // A peer's `h`: in `jl-compact` at 128 bits, and in `jl` at 256.
    assert_eq!(cheapest_spacings(&[432, 912, 1088, 1152], 9), [28, 28, 29, 29, 22, 8]);
    assert_eq!(cheapest_spacings(&[15_488, 15_744, 15_872, 15_880], 4), [496, 496, 496, 497]);
}

#[test]
fn every_small_logarithm_is_found() {
    let rng = &mut seeded(14);
    for (kernel, radices) in methods() {
        let modulus = Uint::random(200, rng).shl(1).add(&Uint::one());
        let ring = Ring::with_kernel(&modulus, 1, kernel, radices);
        let base = ring.element(&Uint::random(200, rng));
        let logarithms = Logarithms::new(&ring, &base, 260);
        for exponent in 0..=260 {
            assert_eq!(logarithms.find(&ring.pow(&base, &exponent.into())), exponent % 260);
        }
    }
}

#[test]
fn a_search_needs_both_limbs_to_match() {
    for kernel in kernels() {
        let lists: [&[u64]; 2] = [&[0, 7, 1, 1 << 63, 1, 0, 7, 0], &[0, 1, 8, 8, 1, 1, 8, 2]];
        assert_eq!(kernel.find(lists, [7, 8]), 6);
        assert_eq!(kernel.find(lists, [0, 8]), 0);
    }
}

#[test]
fn jacobi_symbols_match_the_oracle() {
    let rng = &mut seeded(7);
    let fixed = |value: &Uint| U1024::from_be_slice(&value.resize(1024).to_be_bytes());
    let mut seen = [0; 3];
    for _ in 0..3000 {
        let ring = edgy_ring(2 + rng.next_u32() as usize % 1022, 1, fastest(), rng);
        let value = edgy(rng.next_u32() as usize % 1024, rng);
        let expected =
            fixed(&value).jacobi_symbol_vartime(&Odd::new(fixed(ring.modulus())).unwrap());
        assert_eq!(ring.jacobi_vartime(&value), expected as i8);
        seen[(expected as i8 + 1) as usize] += 1;
    }
    assert!(seen.iter().all(|&count| count > 100), "{seen:?}");
}

#[test]
fn inverses_match_the_oracle() {
    let rng = &mut seeded(8);
    for n in lengths().filter(|&n| n <= 120).flat_map(|n| [n; 12]) {
        let ring = edgy_ring(64 * n, 1, fastest(), rng);
        let values = [edgy(64 * n, rng), edgy(1 + rng.next_u32() as usize % (64 * n), rng)];
        let expected = values.each_ref().map(|value| value.invert_mod(ring.modulus()));
        let expected = expected.map(|inverse| inverse.map(|inverse| ring.element(&inverse)));
        let elements = values.map(|value| ring.element(&value));
        assert_eq!(elements.each_ref().map(|element| ring.invert_vartime(element)), expected);
        assert_eq!(ring.invert_all_vartime(&elements), expected.into_iter().collect());
    }
}

#[test]
fn residues_combine_to_their_number() {
    let rng = &mut seeded(9);
    for widths in [[64, 64], [300, 130], [130, 300], [512, 512]] {
        let [p, q] =
            widths.map(|bits| prime::random_prime_vartime(bits, rng, &Progress::default()));
        let crt = Crt::new(Ring::new(&p).unwrap(), Ring::new(&q).unwrap()).unwrap();
        for _ in 0..20 {
            let number = edgy(1100, rng).rem(&p.mul(&q));
            assert_eq!(
                crt.combine(&crt.rings().each_ref().map(|ring| ring.element(&number))),
                number
            );
        }
        assert!(Crt::new(Ring::new(&p).unwrap(), Ring::new(&p.mul(&q)).unwrap()).is_none());
    }
}

#[test]
fn primes_have_the_shape_asked_for() {
    let rng = &mut seeded(10);
    let ticks = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let counter = ticks.clone();
    let progress = Progress::new(move |_| {
        counter.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    });
    for (bits, k, small) in [(256, 1, 64), (500, 130, 100), (768, 256, 128)] {
        let found = prime::factored_prime_vartime(bits, k, small, rng, &progress);
        let [f, g] = &found.factors;
        assert!([&found.prime, f, g].iter().all(|n| is_prime(Flavor::Any, &big(n))));
        assert_eq!(f.mul(g).shl(k).add(&Uint::one()), found.prime);
        assert_eq!(found.prime.shr(bits - 2), 3.into());
        assert!(g.bit_length_vartime() > small);
    }
    assert!(ticks.load(std::sync::atomic::Ordering::Relaxed) >= 6);
}
