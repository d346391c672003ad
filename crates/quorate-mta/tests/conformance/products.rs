//! Honest parties end with shares of the product.

use quorate_common::testing::seeded;
use quorate_mta::{Input, Level, MAX_REPLIES, Modulus, Mta, Residue, Scheme, testing};

use crate::{
    modulus::{P256_ORDER, prime_after, prime_before},
    subject::{Subject, Wanted, assert_refused, context, multiply, multiply_once, plain, randoms},
};

pub fn edge_inputs(subject: Subject) {
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let edges = [Residue::from(0), Residue::from(1), q.neg(&Residue::from(1))];
    let a = vec![plain(&edges); edges.len()];
    multiply((&one, &two), &q, Wanted::Chosen(&edges), &a, &mut seeded(1)).unwrap();
}

pub fn both_directions(subject: Subject) {
    let (q, (one, two), rng) = (subject.modulus(), subject.pair(), &mut seeded(2));
    assert_eq!(one.id(), two.id());
    let (cx, [a, b]) = (context(&q), randoms(&q, 3));
    let shares = [(&one, &two), (&two, &one)].map(|(receiver, sender)| {
        let (request, pending) = receiver.request(&cx, &b, rng).unwrap();
        let (reply, alpha) = sender.respond(&cx, &request, std::slice::from_ref(&a), rng).unwrap();
        let beta = receiver.finish(&cx, pending, &reply, 1).unwrap();
        assert_eq!(q.add(&alpha[0], &beta[0]), q.mul(&a, &b));
        alpha
    });
    assert_ne!(shares[0], shares[1], "equal inputs must give fresh shares");
}

/// A receiver may repeat itself, and the difference of two replies must tell it nothing.
pub fn answered_twice(subject: Subject) {
    let (q, (one, two), rng) = (subject.modulus(), subject.pair(), &mut seeded(12));
    let (cx, a) = (context(&q), randoms::<1>(&q, 13));
    let (request, ..) = one.request_random(&cx, 1, rng).unwrap();
    let [first, second] = [(); 2].map(|()| two.respond(&cx, &request, &a, rng).unwrap());
    assert!(first.0.to_bytes() != second.0.to_bytes(), "the replies are the same");
    assert_ne!(first.1, second.1);
}

pub fn random_batch(subject: Subject) {
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let count = if subject.is_quick() { 11 } else { 2 };
    let a: Vec<_> = (0..count).map(|i| plain(&randoms::<1>(&q, i))).collect();
    multiply((&one, &two), &q, Wanted::Random, &a, &mut seeded(99)).unwrap();
}

pub fn most_replies(subject: Subject) {
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let a = [plain(&randoms::<MAX_REPLIES>(&q, 4))];
    multiply((&one, &two), &q, Wanted::Random, &a, &mut seeded(5)).unwrap();
}

/// The level's smallest and largest primes, on the same pairing. A class group serves one prime.
pub fn other_primes(subject: Subject) {
    if subject.scheme == Scheme::Cl {
        let q = Modulus::new(&hex::decode(P256_ORDER).unwrap()).unwrap();
        let (one, two) = testing::pairings(Scheme::Cl, &q);
        assert!(!one.key().serves(&subject.modulus()));
        return multiply_once((&one, &two), &q, 6).unwrap();
    }
    let below = match subject.level {
        Level::Bits128 => 128,
        Level::Bits192 => 256,
        _ => 384,
    };
    let (one, two) = subject.pair();
    for q in [prime_after(below), prime_before(subject.level.modulus_bits())] {
        let largest = [q.neg(&Residue::from(1))];
        let a = [plain(&largest)];
        multiply((&one, &two), &q, Wanted::Chosen(&largest), &a, &mut seeded(6)).unwrap();
    }
}

/// Inputs with and without check, side by side.
pub fn right_points(subject: Subject) {
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let [a, b, c, d] = randoms(&q, 7);
    let (x, y) = (subject.anchor(&a), subject.anchor(&d));
    let inputs = [
        vec![Input::new(a, Some(&*x)), Input::new(b, None)],
        vec![Input::new(c, None), Input::new(d, Some(&*y))],
    ];
    multiply((&one, &two), &q, Wanted::Random, &inputs, &mut seeded(8)).unwrap();
}

/// The receiver's input is zero, which a sender could guess and which hides a wrong product.
pub fn wrong_points(subject: Subject) {
    let (q, rng) = (subject.modulus(), &mut seeded(9));
    let (cx, [a]) = (context(&q), randoms(&q, 10));
    let (right, wrong) = (subject.anchor(&a), subject.anchor(&q.add(&a, &Residue::from(1))));
    for claimed in [Some(&*wrong), Some(&*right), None] {
        let (receiver, sender) = subject.pair();
        let (request, pending) = receiver.request(&cx, &Residue::from(0), rng).unwrap();
        let inputs = [vec![Input::new(a.clone(), claimed)]];
        let (reply, _) = sender.respond_batch(&cx, &request, &inputs, rng).unwrap();
        let outcome = receiver.finish_batch(&cx, pending, &reply, &[vec![Some(&*wrong)]]);
        assert_refused(&receiver, outcome);
    }
}

/// One MtA, for levels where one is all that there is time for.
pub fn largest_inputs(subject: Subject) {
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let largest = [q.neg(&Residue::from(1))];
    let x = subject.anchor(&largest[0]);
    let a = [vec![Input::new(largest[0].clone(), Some(&*x))]];
    multiply((&one, &two), &q, Wanted::Chosen(&largest), &a, &mut seeded(11)).unwrap();
}
