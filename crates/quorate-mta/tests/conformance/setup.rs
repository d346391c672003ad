//! Pairing with a peer whose messages are not what they should be.

use quorate_common::testing::seeded;
use quorate_mta::{
    Error, Level, Pairing, PairingKey, Progress, Scheme, Setup, SetupMessage, SetupStep,
    rand_core::CryptoRng,
};

use crate::{
    subject::{Depth, Subject, multiply_once},
    tamper::alterations,
};

const NAMES: [&[u8]; 2] = [b"one", b"two"];

fn start(key: &PairingKey, side: usize, rng: &mut dyn CryptoRng) -> (Setup, SetupMessage) {
    Setup::start(key, b"run", NAMES[side], NAMES[1 - side], rng, &Progress::default()).unwrap()
}

/// An honest set-up: both halves, and what the second party sent.
fn record(keys: [&PairingKey; 2]) -> (Pairing, Pairing, Vec<SetupMessage>) {
    let ([first, second], mut sent) = (&mut [seeded(0), seeded(1)], Vec::new());
    let (mut one, mut two) = (start(keys[0], 0, first), start(keys[1], 1, second));
    loop {
        let steps = [one.0.advance(&two.1, first), two.0.advance(&one.1, second)];
        sent.push(two.1);
        match steps.map(Result::unwrap) {
            [SetupStep::Continue(a, to_two), SetupStep::Continue(b, to_one)] => {
                (one, two) = ((a, to_two), (b, to_one));
            }
            [SetupStep::Done(one), SetupStep::Done(two)] => return (one, two, sent),
            _ => panic!("the parties disagree on the number of rounds"),
        }
    }
}

/// The first party of [`record`] again, hearing `messages`.
fn replay<'a>(
    key: &PairingKey,
    messages: impl Iterator<Item = &'a SetupMessage>,
) -> Result<Pairing, Error> {
    let rng = &mut seeded(0);
    let mut setup = start(key, 0, rng).0;
    for message in messages {
        match setup.advance(message, rng)? {
            SetupStep::Continue(next, _) => setup = next,
            SetupStep::Done(pairing) => return Ok(pairing),
        }
    }
    panic!("an altered message added a round");
}

pub fn altered(subject: Subject, depth: Depth) {
    let each_round = match (depth, subject.pairs_slowly()) {
        (Depth::Sample, false) => 8,
        (Depth::Sweep, false) => 200,
        (Depth::Sample, true) => 1,
        (Depth::Sweep, true) => 8,
    };
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let (honest, peer, sent) = record([one.key(), two.key()]);
    assert_eq!(honest.id(), peer.id());
    assert_ne!(honest.id(), one.id());
    multiply_once((&honest, &peer), &q, 2).unwrap();
    multiply_once((&peer, &honest), &q, 3).unwrap();

    for (round, message) in sent.iter().enumerate() {
        let altered = alterations(message, message.to_bytes(), SetupMessage::from_bytes, 4);
        for altered in altered.take(each_round) {
            let heard = sent[..round].iter().chain([&altered]).chain(&sent[round + 1..]);
            match replay(one.key(), heard) {
                Err(Error::Peer(_)) => {}
                Err(other) => panic!("round {round}: {other:?}"),
                // Any valid point is a possible base OT. The halves then fail at their first use.
                Ok(victim) if subject.scheme == Scheme::Ot => {
                    assert_ne!(victim.id(), peer.id());
                    assert!(matches!(multiply_once((&peer, &victim), &q, 5), Err(Error::Peer(_))));
                }
                Ok(_) => panic!("round {round}: an altered key or proof was accepted"),
            }
        }
    }
}

pub fn other_terms(subject: Subject) {
    let rng = &mut seeded(6);
    let key = subject.pair().0.key().clone();
    let outcome = Setup::start(&key, b"run", b"same", b"same", rng, &Progress::default());
    assert!(matches!(outcome, Err(Error::Usage(_))));

    // The other side is always an OT key: of another level, if that is the subject's scheme too.
    let level = if subject.scheme == Scheme::Ot { Level::Bits192 } else { subject.level };
    let other = Subject { scheme: Scheme::Ot, level }.pair().1;
    let ((one, to_two), (two, to_one)) = (start(&key, 0, rng), start(other.key(), 1, rng));
    for outcome in [one.advance(&to_one, rng), two.advance(&to_two, rng)] {
        assert!(matches!(outcome, Err(Error::Peer(check)) if check.name() == "mta.setup-terms"));
    }
}
