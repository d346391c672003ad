//! What is particular to `cascade`. The other files run it with every protocol.

use quorate::{Curve, Local, Path, Protocol::Cascade, Scheme};

use crate::support::*;

#[test]
fn any_quorum_signs_a_batch_on_child_keys_in_two_rounds_for_each_signer() {
    let files = quick_key(2, 6);
    let paths = [Path::default(), "m/0/7".parse().unwrap()];
    let requests = [0, 1].map(|i| request(i).with_path(paths[i].clone()));
    for (numbers, rounds) in
        [([5, 2].as_slice(), 5), (&[6, 1, 4], 6), (&[2, 3, 5, 6], 8), (&[1, 2, 3, 4, 5, 6], 12)]
    {
        let signers = signers(&pick(&files, numbers));
        let (results, local) = run(&signers, |signer| signer.sign(Cascade, &requests)).unwrap();
        assert_eq!(local.rounds(), rounds);
        for (i, path) in paths.iter().enumerate() {
            let child = files[0].share().key().extended_public_key().derive(path).unwrap();
            results.iter().for_each(|own| assert_signs(child.public_key(), &message(i), &own[i]));
        }
    }
}

#[test]
fn three_sign_on_every_curve() {
    for &curve in Curve::ALL {
        let files = key(curve, 3, 3, Scheme::Ot);
        let message = quorate::Message::new(curve.hash(), b"pay Bob 5");
        let signed = Local::default().sign(&files, Cascade, &[quorate::Request::new(&message)]);
        assert_signs(public_key(&files), &message, &signed.unwrap()[0]);
    }
}

#[test]
fn a_signature_keeps_within_its_bytes() {
    for (scheme, limits) in [
        (Scheme::Jl, [12_500, 46_000]),
        (Scheme::JlCompact, [9_500, 36_000]),
        (Scheme::Ot, [145_000, 470_000]),
    ] {
        for (count, limit) in [3, 5].into_iter().zip(limits) {
            let mut local = Local::default();
            local
                .sign(&key(Curve::Secp256k1, count, count, scheme), Cascade, &[request(0)])
                .unwrap();
            assert!(local.bytes_sent() <= limit, "{scheme}, {count}: {}", local.bytes_sent());
        }
    }
}

#[test]
fn auto_never_picks_it() {
    assert!((2..=255).all(|signers| quorate::Protocol::Auto.resolve(signers) != Cascade));
}
