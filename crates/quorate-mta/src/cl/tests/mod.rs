mod keys;
mod messages;

use std::sync::{Arc, LazyLock};

use k256::{
    ProjectivePoint, Scalar,
    elliptic_curve::{Curve, PrimeField, group::GroupEncoding},
};
use quorate_arith::Uint;
use quorate_common::{Bytes, Progress, codec, testing::seeded};

use super::{
    Cl,
    cipher::{PublicKey, SecretKey},
    group::Group,
};
use crate::{
    Anchor, Context, Input, Modulus, Mta, PairingKey, Residue, Scheme, error::failed_check,
    pair_locally,
};

static Q: LazyLock<Modulus> = LazyLock::new(order::<k256::Secp256k1>);

/// A receiver and a sender, without the `Pairing` that would retire them at the first cheat.
static PARTIES: LazyLock<[Cl; 2]> = LazyLock::new(|| {
    let keys = [1, 2].map(|seed| Arc::new(SecretKey::generate(group(), &mut seeded(seed))));
    [(0, 1), (1, 0)].map(|(me, peer)| Cl {
        key: keys[me].clone(),
        peer: PublicKey::decode(&group(), &keys[peer].public.bytes).unwrap(),
    })
});

fn order<C: Curve>() -> Modulus {
    Modulus::new(crypto_bigint::Encoding::to_be_bytes(C::ORDER.as_ref()).as_ref()).unwrap()
}

/// Derives on one thread, since others may be waiting for [`PARTIES`].
fn group() -> Arc<Group> {
    quorate_common::parallel::on_one_thread(|| Group::derive(&Q, &Progress::default()))
}

fn cx() -> Context<'static> {
    Context::new(b"run", b"receiver", b"sender", &Q)
}

/// The encoding of `(a, a, ·)`, or of `(a, -a, ·)`, for which `t = g = 1`.
fn ambiguous_form(a: &Uint, negated: bool) -> Bytes {
    let (group, q) = (group(), Uint::from_be_bytes(&Q.to_bytes()));
    let t_width = group.p.mul(&q).mul(&q).mul(&q).bit_length_vartime().div_ceil(4);
    let k = 2 * u64::from(negated);
    let body = a.shl(t_width + 3).add(&(0b1100 | k).into());
    let length = group.encode(group.h.base()).len();
    [&[0, 1], &body.resize(8 * (length - 2)).to_be_bytes()[..]].concat().into()
}

/// One form for each way of being refused, with the name of the check.
fn malformed_forms() -> Vec<(Bytes, &'static str)> {
    let q = Uint::from_be_bytes(&Q.to_bytes());
    let honest = group().encode(group().h.base());
    vec![
        (Bytes::default(), "cl.form-encoding"),
        (honest[1..].into(), "cl.form-encoding"),
        (vec![0; honest.len()].into(), "cl.form-encoding"),
        (vec![0xff; honest.len()].into(), "cl.form-encoding"),
        (ambiguous_form(&7.into(), false), "cl.form-discriminant"),
        (ambiguous_form(&1.into(), true), "cl.form-reduced"),
        (ambiguous_form(&q, false), "cl.form-primitive"),
        // The form of order 2, with which a false proof would pass whenever e is even.
        (ambiguous_form(&q.mul(&q).mul(&q), false), "cl.form-square"),
    ]
}

/// An integer field too short, padded, enormous, and with its spare top bits set if it has any.
fn out_of_range(field: &[u8], width: usize) -> Vec<Bytes> {
    let mut values = vec![field[1..].to_vec(), [&[0], field].concat(), vec![1; 1 << 16]];
    if !width.is_multiple_of(8) {
        values.push([&[field[0] | 1 << (width % 8)], &field[1..]].concat());
    }
    values.into_iter().map(Bytes::from).collect()
}

fn flipped(field: &[u8]) -> Bytes {
    let mut bytes = field.to_vec();
    *bytes.last_mut().unwrap() ^= 1;
    bytes.into()
}

/// A sum of integer fields, as long as the first.
fn plus(field: &[u8], addend: &[u8]) -> Bytes {
    let sum = Uint::from_be_bytes(field).add(&Uint::from_be_bytes(addend));
    super::proofs::write(&sum.resize(8 * field.len()))
}

struct Point(ProjectivePoint);

impl Point {
    fn of(a: &Residue) -> Self {
        Self(ProjectivePoint::GENERATOR * scalar(a))
    }
}

impl Anchor for Point {
    fn combine(&self, g: &Residue, x: &Residue) -> Vec<u8> {
        (Self::of(g).0 + self.0 * scalar(x)).to_bytes().to_vec()
    }
}

fn scalar(value: &Residue) -> Scalar {
    Scalar::from_repr(Q.encode(value).as_slice().try_into().unwrap()).unwrap()
}

#[test]
fn a_batch_of_edge_inputs_with_several_replies_and_anchors() {
    let ([receiver, sender], rng) = (&*PARTIES, &mut seeded(3));
    let values = [0.into(), 1.into(), Q.neg(&1.into()), Q.random(rng)];
    let points = values.each_ref().map(Point::of);
    let anchors: Vec<_> = (0..4).map(|j| (j != 1).then_some(&points[j] as &dyn Anchor)).collect();
    let row: Vec<_> = values.iter().zip(&anchors).map(|(a, x)| Input::new(a.clone(), *x)).collect();

    let (request, pending) = receiver.request_batch(&cx(), &values, rng).unwrap();
    let (reply, alpha) = sender.respond_batch(&cx(), &request, &vec![row; 4], rng).unwrap();
    let beta = receiver.finish_batch(&cx(), pending, &reply, &vec![anchors; 4]).unwrap();
    for (i, j) in (0..16).map(|cell| (cell / 4, cell % 4)) {
        assert_eq!(Q.add(&alpha[i][j], &beta[i][j]), Q.mul(&values[i], &values[j]));
    }
}

#[test]
fn one_mta_fits_1450_bytes() {
    let ([receiver, sender], rng) = (&*PARTIES, &mut seeded(4));
    let (request, _) = receiver.request(&cx(), &1.into(), rng).unwrap();
    let (reply, _) = sender.respond(&cx(), &request, &[1.into()], rng).unwrap();
    assert!(codec::encode(&(request, reply)).len() <= 1450);
}

/// Sets up through the public interface, multiplies once, and returns the offset of the group.
fn multiplies_modulo(q: &Modulus) -> u32 {
    let (rng, silent) = (&mut seeded(5), &Progress::default());
    let [first, second] = [(); 2].map(|()| PairingKey::generate(Scheme::Cl, q, rng, silent));
    let (receiver, sender) = pair_locally(&first, &second, rng, silent).unwrap();
    let (a, b, cx) = (q.random(rng), q.random(rng), Context::new(b"run", b"1", b"2", q));
    let (request, pending) = receiver.request(&cx, &b, rng).unwrap();
    let (reply, alpha) = sender.respond(&cx, &request, std::slice::from_ref(&a), rng).unwrap();
    let beta = receiver.finish(&cx, pending, &reply, 1).unwrap();
    assert_eq!(q.add(&alpha[0], &beta[0]), q.mul(&a, &b));

    let group = Group::derive(q, silent);
    let fundamental = group.p.mul(&Uint::from_be_bytes(&q.to_bytes()));
    assert_eq!(fundamental.bit_length_vartime(), group.sizes.discriminant);
    group.offset
}

// Stored keys and running peers rely on these offsets never changing.
#[test]
fn the_groups_of_the_256_bit_curves() {
    assert_eq!([&Q, &order::<p256::NistP256>()].map(multiplies_modulo), [3158, 13548]);
}

#[test]
#[ignore = "slow: searches for primes of 3214 and 5450 bits"]
fn the_groups_of_the_larger_curves() {
    let orders = [&order::<p384::NistP384>(), &order::<p521::NistP521>()];
    assert_eq!(orders.map(multiplies_modulo), [3761, 23997]);
}

/// `2^128 + 51`: hardly any `p` of `n - 129` bits would give a product of `n` bits.
#[test]
fn the_least_prime_that_a_modulus_may_be() {
    let q = Uint::power_of_two(128).add(&51.into());
    multiplies_modulo(&Modulus::new(&q.to_be_bytes()).unwrap());
}
