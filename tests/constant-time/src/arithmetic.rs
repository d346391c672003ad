//! The kernels, the table scans and what is built on them. Each operand is the only secret in turn.

use quorate_arith::{Base, Comb, Crt, Element, Logarithms, Ring, Table, Uint};
use quorate_common::Generator;

use crate::{
    case::{case, reached},
    taint::{public_rng, secret},
};

pub fn run() {
    let rng = &mut public_rng();
    case("integers: sum, difference, product, shifts, comparison and selection", || integers(rng));
    case("integers: division and inversion", || division(rng));
    case("rings: product, square, sum and difference", || rings(rng, false));
    case("rings whose modulus is 1 modulo a power of two", || rings(rng, true));
    case("table scans", || scans(rng));
    case("small logarithms", || logarithms(rng));
    case("powers, by windows and by combs", || powers(rng));
    case("Chinese remainders", || remainders(rng));
}

/// In limbs: every shape of a kernel's blocks, then lengths in use, which take Karatsuba's method.
fn lengths() -> impl Iterator<Item = usize> {
    (1..=17).chain([24, 36, 48, 60, 72, 96, 120, 240])
}

/// Copies of `values`, in each of which another one is secret.
fn each_secret<const N: usize>(values: [Uint; N]) -> [[Uint; N]; N] {
    std::array::from_fn(|i| {
        let mut values = values.clone();
        values[i] = secret(&values[i]);
        values
    })
}

/// A number of exactly `width` bits that is 1 modulo `2^k`.
fn modulus(width: usize, k: usize, rng: &mut Generator) -> Uint {
    let low = Uint::random(width - k - 1, rng).shl(k).add(&Uint::one());
    low.add(&Uint::power_of_two(width - 1)).resize(width)
}

fn ring(width: usize, rng: &mut Generator) -> Ring {
    Ring::new(&modulus(width, 1, rng)).expect("the modulus is odd")
}

fn reached_element(ring: &Ring, element: &Element) {
    reached(ring.value(element).limbs());
}

fn integers(rng: &mut Generator) {
    for width in lengths().map(|limbs| 64 * limbs) {
        for [a, b] in each_secret([(); 2].map(|()| Uint::random(width, rng))) {
            let (less, sum) = (a.ct_lt(&b), a.add(&b).resize(width));
            let larger = Uint::select(less, &b, &a);
            let shifted = Uint::from_be_bytes(&sum.shl(67).shr(67).to_be_bytes());
            for result in [&sum, &a.wrapping_sub(&b), &a.mul(&b), &larger, &shifted] {
                reached(result.limbs());
            }
            reached(&[less, sum.is_zero(), sum.fits(7), sum.bit(7)]);
        }
    }
}

fn division(rng: &mut Generator) {
    for width in [64, 128, 1280, 2304] {
        for [a, b] in each_secret([Uint::random(2 * width, rng), modulus(width, 1, rng)]) {
            let (quotient, remainder) = a.div_rem(&b);
            reached(quotient.resize(width).limbs());
            reached(remainder.limbs());
        }
    }
    // Two is a unit modulo an odd number, and m + 1 is one modulo 2m.
    let odd = modulus(511, 1, rng);
    let pairs = [[Uint::from(2), odd.clone()], [odd.shl(1).add(&Uint::one()), odd.shl(1)]];
    for [a, m] in pairs.into_iter().flat_map(each_secret) {
        reached(a.invert_mod(&m).expect("it is a unit").limbs());
    }
}

fn rings(rng: &mut Generator, sparse: bool) {
    for limbs in lengths().filter(|&limbs| !sparse || limbs > 1) {
        let (width, k) = (64 * limbs, if sparse { 64 * (limbs / 2) } else { 1 });
        let values = [Uint::random(width, rng), Uint::random(width, rng), modulus(width, k, rng)];
        for [a, b, m] in each_secret(values) {
            let ring = Ring::with_two_adicity(&m, k).expect("the modulus has that form");
            let (a, b) = (ring.element(&a), ring.element(&b));
            let sum = ring.add(&a, &b);
            for result in [&sum, &ring.sub(&a, &b), &ring.mul(&a, &b), &ring.square_times(&sum, 1)]
            {
                reached_element(&ring, result);
            }
        }
    }
}

fn scans(rng: &mut Generator) {
    for width in lengths().map(|limbs| 64 * limbs) {
        let ring = ring(width, rng);
        for [base, index] in each_secret([Uint::random(width, rng), Uint::from(2)]) {
            let table = Table::of_powers(&ring, &ring.element(&base), 5);
            let mut product = ring.accumulator(ring.one());
            product.mul_entry(&table, index.limbs()[0]);
            reached_element(&ring, product.get());
        }
    }
}

/// Which power is sought, and then the modulus with all of them.
fn logarithms(rng: &mut Generator) {
    for [modulus, exponent] in each_secret([modulus(256, 1, rng), Uint::from(5)]) {
        let ring = Ring::new(&modulus).expect("the modulus is odd");
        let base = ring.element(&3.into());
        reached(&[Logarithms::new(&ring, &base, 64).find(&ring.pow(&base, &exponent)) as u8]);
    }
}

fn powers(rng: &mut Generator) {
    let ring = ring(256, rng);
    // One width for each size of window.
    for width in [4, 24, 80, 320, 1800, 2304] {
        let exponent = modulus(width, 1, rng);
        for [base, exponent] in each_secret([Uint::random(256, rng), exponent.clone()]) {
            let base = ring.element(&base);
            let combs = [
                Comb::new(&ring, &base, width, 6, 3),
                Comb::within(&ring, &base, &[width / 3, width], 0),
            ];
            reached_element(&ring, &ring.pow(&base, &exponent));
            for comb in &combs {
                reached_element(&ring, &ring.multi_pow(&[(Base::Comb(comb), &exponent)]));
            }
            reached_element(&ring, &ring.powers(&base, [&exponent])[0]);
        }
        // Only the exponent has to be public here.
        let base = ring.element(&secret(&Uint::random(256, rng)));
        reached_element(&ring, &ring.pow_vartime(&base, &exponent));
    }
}

fn remainders(rng: &mut Generator) {
    let p = modulus(512, 2, rng);
    let q = p.add(&2.into()).resize(512);
    for [p, q, value] in each_secret([p, q, Uint::random(1000, rng)]) {
        let [p, q] = [p, q].map(|modulus| Ring::new(&modulus).expect("the modulus is odd"));
        let crt = Crt::new(p, q).expect("neighbouring odd numbers are coprime");
        reached(crt.combine(&crt.rings().each_ref().map(|ring| ring.element(&value))).limbs());
    }
}
