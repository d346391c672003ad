//! A message altered on its way gives the right shares or a typed refusal.

use std::collections::HashMap;

use quorate_common::testing::{Edit, fields, seeded};
use quorate_mta::{Error, Input, Modulus, Mta, Pairing, Pending, Reply, Request, Residue};
use serde::Serialize;

use crate::subject::{
    Depth, Subject, anchors, assert_refused, assert_shares, context, randoms, sample,
};

/// `message` with each field edited in each way, in a seeded order that takes turns among fields of
/// different lengths, so that a short prefix meets each kind. Edits that do not decode are left out.
pub fn alterations<M: Serialize>(
    message: &M,
    bytes: Vec<u8>,
    decode: fn(&[u8]) -> Result<M, Error>,
    seed: u64,
) -> impl Iterator<Item = M> + use<M> {
    // The encoding starts with its format version.
    let fields = fields(&(0u8, message)).into_iter();
    let cases = fields.flat_map(|field| Edit::ALL.map(|edit| (field.clone(), edit)));
    let (mut cases, mut turns) = (sample(cases, usize::MAX, seed), HashMap::new());
    cases.sort_by_cached_key(|(field, _)| {
        *turns.entry(field.len()).and_modify(|turn| *turn += 1).or_insert(0)
    });
    cases.into_iter().filter_map(move |(field, edit)| {
        let mut altered = bytes.clone();
        edit.apply(&mut altered[field.clone()]);
        if altered == bytes {
            return None;
        }
        match decode(&altered) {
            Ok(message) => {
                println!("{edit:?} at {field:?}");
                Some(message)
            }
            Err(Error::Decode { .. }) => None,
            Err(other) => panic!("{edit:?} at {field:?}: {other:?}"),
        }
    })
}

fn budget(subject: Subject, depth: Depth) -> usize {
    if depth == Depth::Sweep || subject.is_quick() { usize::MAX } else { 12 }
}

/// The same request each time, for the input `b`.
fn request(receiver: &Pairing, q: &Modulus, b: &[Residue]) -> (Request, Pending) {
    receiver.request_batch(&context(q), b, &mut seeded(1)).unwrap()
}

pub fn requests(subject: Subject, depth: Depth) {
    let q = subject.modulus();
    let (cx, [a], b) = (context(&q), randoms(&q, 2), randoms::<1>(&q, 3));
    let a = [vec![Input::new(a, None)]];
    let (honest, _) = request(&subject.pair().0, &q, &b);
    let mut refusals = 0;
    let altered = alterations(&honest, honest.to_bytes(), Request::from_bytes, 4);
    for altered in altered.take(budget(subject, depth)) {
        let (receiver, sender) = subject.pair();
        let (victim, refusal) = match sender.respond_batch(&cx, &altered, &a, &mut seeded(5)) {
            Err(refusal) => (&sender, refusal),
            Ok((reply, alpha)) => {
                let (_, pending) = request(&receiver, &q, &b);
                match receiver.finish_batch(&cx, pending, &reply, &anchors(&a)) {
                    Err(refusal) => (&receiver, refusal),
                    Ok(beta) => {
                        assert_shares(&q, &a, &b, [&alpha, &beta]);
                        continue;
                    }
                }
            }
        };
        assert_refused::<()>(victim, Err(refusal));
        refusals += 1;
    }
    assert!(refusals > 0);
}

pub fn replies(subject: Subject, depth: Depth) {
    let q = subject.modulus();
    let (cx, [a], b) = (context(&q), randoms(&q, 6), randoms::<1>(&q, 7));
    let x = subject.anchor(&a);
    let a = [vec![Input::new(a, Some(&*x))]];
    let (receiver, sender) = subject.pair();
    let (sent, _) = request(&receiver, &q, &b);
    let (honest, alpha) = sender.respond_batch(&cx, &sent, &a, &mut seeded(8)).unwrap();
    let mut refusals = 0;
    let altered = alterations(&honest, honest.to_bytes(), Reply::from_bytes, 9);
    for altered in altered.take(budget(subject, depth)) {
        let receiver = subject.pair().0;
        let (again, pending) = request(&receiver, &q, &b);
        assert!(again.to_bytes() == sent.to_bytes(), "a request depends only on its generator");
        match receiver.finish_batch(&cx, pending, &altered, &anchors(&a)) {
            Ok(beta) => assert_shares(&q, &a, &b, [&alpha, &beta]),
            refusal => {
                assert_refused(&receiver, refusal);
                refusals += 1;
            }
        }
    }
    assert!(refusals > 0);
}
