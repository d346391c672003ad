//! A message is good in one place only.

use quorate_common::testing::seeded;
use quorate_mta::{Context, Modulus, Mta};

use crate::subject::{Subject, assert_refused, context, randoms, renamed};

/// Contexts that differ from the usual one in run, index, an identity, or direction.
fn elsewhere(q: &Modulus) -> [Context<'_>; 5] {
    [
        Context::new(b"another run", b"receiver", b"sender", q),
        context(q).with_index(1),
        Context::new(b"run", b"someone else", b"sender", q),
        Context::new(b"run", b"receiver", b"someone else", q),
        Context::new(b"run", b"sender", b"receiver", q),
    ]
}

pub fn requests(subject: Subject) {
    let (q, rng) = (subject.modulus(), &mut seeded(1));
    let (cx, a) = (context(&q), randoms::<1>(&q, 2));
    let (request, ..) = subject.pair().0.request_random(&cx, 1, rng).unwrap();
    for other in elsewhere(&q) {
        let sender = subject.pair().1;
        assert_refused(&sender, sender.respond(&other, &request, &a, rng));
    }
    // Reflected to its author, and sent on another pairing.
    for sender in [subject.pair().0, renamed(&subject.pair().1)] {
        assert_refused(&sender, sender.respond(&cx, &request, &a, rng));
    }
    subject.pair().1.respond(&cx, &request, &a, rng).unwrap();
}

pub fn replies(subject: Subject) {
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let (cx, a) = (context(&q), randoms::<1>(&q, 3));
    let (request, pending, _) = one.request_random(&cx, 1, &mut seeded(4)).unwrap();
    let (reply, _) = two.respond(&cx, &request, &a, &mut seeded(5)).unwrap();
    one.finish(&cx, pending, &reply, 1).unwrap();

    // With the same seed the request has the same secrets, so only its binding can tell.
    let others = elsewhere(&q).map(|other| (subject.pair().0, other, 4));
    let more = [(renamed(&one), cx, 4), (subject.pair().1, cx, 4), (subject.pair().0, cx, 6)];
    for (receiver, cx, seed) in others.into_iter().chain(more) {
        let (_, pending, _) = receiver.request_random(&cx, 1, &mut seeded(seed)).unwrap();
        assert_refused(&receiver, receiver.finish(&cx, pending, &reply, 1));
    }
}
