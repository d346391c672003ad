//! Seeded runs, byte for byte. The digests are this library's own output: they show that a run has
//! changed, even in a way that both parties agree on, and not that it is right.

use quorate_common::{Progress, testing::seeded};
use quorate_mta::{Input, Level, Mta, PairingKey, Scheme, pair_locally};
use sha2::{Digest, Sha256};

use crate::subject::{Subject, context, randoms};

/// SHA-256 of a set-up, a request and a reply with check.
fn digest(scheme: Scheme) -> String {
    let subject = Subject { scheme, level: Level::Bits128 };
    let (q, rng, silent) = (subject.modulus(), &mut seeded(1), &Progress::default());
    let [first, second] = [(); 2].map(|()| PairingKey::generate(scheme, &q, rng, silent));
    let (receiver, sender) = pair_locally(&first, &second, rng, silent).unwrap();

    let (cx, [a, b]) = (context(&q), randoms(&q, 2));
    let (request, _) = receiver.request(&cx, &b, rng).unwrap();
    let x = subject.anchor(&a);
    let inputs = [vec![Input::new(a, Some(&*x))]];
    let (reply, _) = sender.respond_batch(&cx, &request, &inputs, rng).unwrap();

    // A stored half holds the pairing's identifier, which hashes every set-up message.
    let halves = [receiver, sender].map(|half| half.to_bytes().to_vec());
    hex::encode(Sha256::digest([halves, [request.to_bytes(), reply.to_bytes()]].concat().concat()))
}

#[test]
fn a_seeded_ot_run_is_unchanged() {
    assert_eq!(
        digest(Scheme::Ot),
        "4a961b906de5f3344fb64658e0b8a6e4f1ca9cfb47e7c957038f5562cd0026dc"
    );
}

#[test]
fn a_seeded_cl_run_is_unchanged() {
    assert_eq!(
        digest(Scheme::Cl),
        "43e197a5a9dc8781ef77900132fa2f2a563d7860f4e0f03dc073cadb700429e0"
    );
}
