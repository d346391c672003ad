use quorate_common::{Transcript, codec, testing::seeded};
use quorate_jl::Uint;

use super::{Q, SCHEMES, cx, parties, random_inputs};
use crate::{Level, Mta, Scheme, backend::Spec, jl::Profile, testing};

#[test]
fn every_profile_has_the_documented_widths() {
    // ã, α' and N; then the compact r0 and r.
    for (level, [factor, offset, modulus, s], [short, compact]) in [
        (Level::Bits128, [432, 879, 4608, 48], [256, 912]),
        (Level::Bits192, [656, 1327, 7680, 80], [384, 1392]),
        (Level::Bits256, [905, 1825, 15360, 128], [512, 1929]),
    ] {
        for scheme in SCHEMES {
            let profile = Profile::of(&Spec { scheme, modulus: testing::modulus(level) });
            let (single, batch) = (profile.reply(1), profile.reply(256));
            assert_eq!(profile.parameters.challenge_bits(), level.bits() as usize);
            assert_eq!([single.factor, single.offset], [factor, offset]);
            let expected = match scheme {
                Scheme::JlCompact => [short, compact, compact + 8],
                _ => [modulus, modulus + s, modulus + s],
            };
            assert_eq!(
                [profile.request_randomness(), single.randomness, batch.randomness],
                expected
            );
        }
    }
}

#[test]
fn messages_have_the_documented_lengths() {
    for (scheme, expected) in SCHEMES.into_iter().zip([2657, 1644, 3841]) {
        let ([receiver, sender], rng) = (parties(scheme), &mut seeded(1));
        let (request, _) = receiver.request(&cx(), &1.into(), rng).unwrap();
        let (reply, _) = sender.respond(&cx(), &request, &[1.into()], rng).unwrap();
        assert_eq!(codec::encode(&(request, reply)).len(), expected, "{scheme}");
    }
}

/// Randomness that is cut short, or a value dropped from a challenge on both sides, changes these.
#[test]
fn a_seeded_batch_is_pinned() {
    let digests = SCHEMES.map(|scheme| {
        let ([receiver, sender], rng) = (parties(scheme), &mut seeded(3));
        let (request, _) = receiver.request_batch(&cx(), &[1.into(), 2.into()], rng).unwrap();
        let (reply, _) =
            sender.respond_batch(&cx(), &request, &random_inputs(2, 2, rng), rng).unwrap();
        hex::encode(
            Transcript::new("pin").append_value("sent", &(request, reply)).bytes("digest", 8),
        )
    });
    assert_eq!(digests, ["3671492c7c99b82b", "46b04d3ebab0ceb3", "ff25ef88336a870f"]);
}

#[test]
fn the_lift_the_mask_and_the_randomness_are_fresh_and_fill_their_widths() {
    let ([receiver, sender], rng) = (parties(Scheme::JlCompact), &mut seeded(2));
    let longest = |values: &[Uint]| {
        assert!((0..values.len()).all(|i| !values[..i].contains(&values[i])), "a value repeats");
        values.iter().map(Uint::bit_length_vartime).max().unwrap()
    };

    let lifted: Vec<_> = (0..12).map(|_| sender.lift(&Q, &5.into(), rng)).collect();
    assert!(lifted.iter().all(|value| Q.reduce(&value.to_be_bytes()) == 5.into()));
    assert_eq!(longest(&lifted), 432);

    let (_, pending) = receiver.request_batch(&cx(), &vec![0.into(); 12], rng).unwrap();
    let randomness: Vec<_> =
        pending.openings.iter().map(|opening| opening.randomness().clone()).collect();
    assert_eq!(longest(&randomness), 256);

    // With b = 0, each plaintext is the mask itself.
    let (request, _) = receiver.request(&cx(), &0.into(), rng).unwrap();
    let (reply, _) = sender.respond(&cx(), &request, &vec![5.into(); 12], rng).unwrap();
    let key = &receiver.own.secret;
    let read = |bytes: &[u8]| quorate_jl::Ciphertext::from_bytes(key.public(), bytes).unwrap();
    let masks: Vec<_> =
        reply.iter().map(|answer| key.decrypt(&read(&answer.ciphertext)).unwrap()).collect();
    assert_eq!(longest(&masks), 879);
}
