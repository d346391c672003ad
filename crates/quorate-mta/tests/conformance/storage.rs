//! Keys and pairings on disk.

use quorate_common::{Bytes, codec, testing::seeded};
use quorate_mta::{DecodeError, Error, Mta, Pairing, PairingKey, Scheme};

use crate::subject::{
    Depth, StoredPairing, Subject, assert_refused, context, multiply_once, randoms, sample,
};

/// A stored key: version, name, scheme, modulus, and the scheme's own part.
type StoredKey = (u8, [u8; 16], Scheme, Bytes, Bytes);

fn load(key: &[u8], pairing: &[u8]) -> Result<Pairing, Error> {
    Pairing::from_bytes(&PairingKey::from_bytes(key)?, pairing)
}

pub fn round_trip(subject: Subject) {
    let (q, (one, two)) = (subject.modulus(), subject.pair());
    let (key, pairing) = (one.key().to_bytes(), one.to_bytes());
    let loaded = load(&key, &pairing).unwrap();
    assert_eq!((loaded.key().to_bytes(), loaded.to_bytes()), (key, pairing.clone()));
    assert_eq!((loaded.key().scheme(), loaded.key().level()), (subject.scheme, subject.level));
    assert_eq!(loaded.id(), two.id());
    multiply_once((&loaded, &two), &q, 1).unwrap();
    multiply_once((&two, &loaded), &q, 2).unwrap();

    assert!(matches!(Pairing::from_bytes(two.key(), &pairing), Err(Error::Usage(_))));
    let newer = |bytes: &[u8]| [&[2], &bytes[1..]].concat();
    let unknown = |what| Some(Error::Decode { what, cause: DecodeError::Version(2) });
    assert_eq!(Pairing::from_bytes(one.key(), &newer(&pairing)).err(), unknown("pairing"));
    assert_eq!(PairingKey::from_bytes(&newer(&one.key().to_bytes())).err(), unknown("pairing key"));
}

/// A cheat must not get a fresh try from each copy, whether it was loaded before or after.
pub fn retired_together(subject: Subject) {
    let (q, (one, two), rng) = (subject.modulus(), subject.pair(), &mut seeded(7));
    let (cx, a) = (context(&q), randoms::<1>(&q, 8));
    let reload = || load(&one.key().to_bytes(), &one.to_bytes()).unwrap();
    let (request, ..) = two.request_random(&cx, 1, rng).unwrap();
    let earlier = reload();
    assert!(!earlier.is_retired());

    assert_refused(&one, one.respond(&cx.with_index(1), &request, &a, rng));
    for copy in [earlier, reload()] {
        assert_eq!(copy.respond(&cx, &request, &a, rng).err(), Some(Error::Retired));
        assert!(!copy.retire(), "the failed check came first");
    }
    assert!(two.retire(), "the peer's half is its own");
}

/// Every proper prefix of `bytes`, and `bytes` with one more.
fn wrong_lengths(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).map(|len| bytes[..len].to_vec()).chain([[bytes, &[0]].concat()])
}

pub fn truncated(subject: Subject) {
    let half = subject.pair().0;
    let (key, pairing) = (half.key().to_bytes(), half.to_bytes());

    // The scheme's own part is also cut inside a container that is whole.
    let (version, id, scheme, modulus, inner): StoredKey = codec::decode(&key).unwrap();
    let rewrapped = sample(wrong_lengths(&inner), 64, 3).into_iter();
    let rewrapped = rewrapped.map(|inner| codec::encode(&(version, id, scheme, &modulus, inner)));
    for bytes in wrong_lengths(&key).chain(rewrapped) {
        assert!(matches!(PairingKey::from_bytes(&bytes), Err(Error::Decode { .. })));
    }

    let (version, key_id, id, inner): StoredPairing = codec::decode(&pairing).unwrap();
    let rewrapped = wrong_lengths(&inner)
        .map(|inner| codec::encode(&(version, key_id, id, Bytes::from(inner))));
    for bytes in wrong_lengths(&pairing).chain(rewrapped) {
        assert!(matches!(Pairing::from_bytes(half.key(), &bytes), Err(Error::Decode { .. })));
    }
}

/// What loads with one bit flipped must multiply rightly or not at all.
pub fn corrupted(subject: Subject, depth: Depth) {
    let (loads, mut uses) = match (depth, subject.is_quick()) {
        (Depth::Sample, true) => (40, usize::MAX),
        (Depth::Sweep, true) => (usize::MAX, 1500),
        (Depth::Sample, false) => (4, 1),
        (Depth::Sweep, false) => (100, 4),
    };
    let (q, half) = (subject.modulus(), subject.pair().0);
    let stored = [half.key().to_bytes(), half.to_bytes()];
    // While the original lives, one copy's failure could retire the next.
    let key = half.key().clone();
    drop(half);
    let (budget, mut refusals) = (uses, 0);
    for (file, original) in stored.iter().enumerate() {
        for at in sample(0..original.len(), loads, 4) {
            let mut bytes = original.clone();
            bytes[at] ^= 1 << (at % 8);
            let loaded = match file {
                0 => load(&bytes, &stored[1]),
                _ => Pairing::from_bytes(&key, &bytes),
            };
            match loaded {
                Err(Error::Decode { .. } | Error::Usage(_)) => refusals += 1,
                Err(other) => panic!("byte {at} of file {file}: {other:?}"),
                Ok(_) if uses == 0 => {}
                Ok(loaded) => {
                    uses -= 1;
                    let peer = subject.pair().1;
                    let outcome = multiply_once((&loaded, &peer), &q, 5)
                        .and_then(|()| multiply_once((&peer, &loaded), &q, 6));
                    refusals += usize::from(outcome.is_err());
                }
            }
        }
        uses = budget;
    }
    assert!(refusals > 0);
}
