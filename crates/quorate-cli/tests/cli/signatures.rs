//! Cases that take hundreds of signatures, or parties who differ, and so go through the library.

use k256::ecdsa::{self, RecoveryId, VerifyingKey};
use quorate::{
    Check, Committee, Curve, Error, Hash, Local, Message, Protocol, Request, Scheme, ShareFile,
    Signature, Signer, Term,
};

use crate::sandbox::Sandbox;

fn keygen() -> Vec<ShareFile> {
    Local::default().keygen(Curve::Secp256k1, Committee::new(2, 2).unwrap(), Scheme::Ot).unwrap()
}

fn message(number: usize) -> Message {
    Message::new(Hash::Sha256, number.to_string().as_bytes())
}

fn sign(
    files: &[ShareFile],
    protocol: Protocol,
    numbers: std::ops::Range<usize>,
) -> Vec<Signature> {
    let requests: Vec<_> = numbers.map(|number| Request::new(&message(number))).collect();
    Local::default().sign(files, protocol, &requests).unwrap()
}

#[test]
fn s_is_low_and_the_recovery_id_finds_the_key_in_every_protocol() {
    let files = keygen();
    for &protocol in &Protocol::ALL[1..] {
        let signatures = sign(&files, protocol, 0..64);
        for (number, signature) in signatures.iter().enumerate() {
            let bytes = signature.to_recoverable().unwrap();
            let theirs = ecdsa::Signature::from_slice(&bytes[..64]).unwrap();
            assert!(theirs == theirs.normalize_s() && bytes[64] < 2, "{protocol}");
            let (message, id) = (message(number), RecoveryId::from_byte(bytes[64]).unwrap());
            let key = VerifyingKey::recover_from_prehash(message.digest().as_bytes(), &theirs, id);
            assert_eq!(
                *key.unwrap().to_sec1_bytes(),
                *files[0].share().key().public_key().as_bytes()
            );
        }
    }
}

#[test]
fn short_and_long_integers_keep_their_width_and_are_minimal_in_der() {
    let (sandbox, files) = (Sandbox::new(), keygen());
    sandbox.write("key.pem", files[0].share().key().public_key().to_pem());
    let mut wanted: Vec<fn(&Signature) -> bool> = vec![
        |signature| signature.r()[0] == 0 && signature.r()[1] < 0x80,
        |signature| signature.s()[0] == 0 && signature.s()[1] < 0x80,
        |signature| signature.r()[0] >= 0x80,
    ];
    // The rarest shape is one signature in 512: all 32,768 miss it with a chance of e^-64.
    let batches = (0..512).flat_map(|i| sign(&files, Protocol::Xax21, 64 * i..64 * (i + 1)));
    for (number, signature) in batches.enumerate() {
        let Some(shape) = wanted.iter().position(|has| has(&signature)) else { continue };
        let (der, raw) = (signature.to_der(), signature.to_raw());
        assert_eq!((raw.len(), signature.to_recoverable().unwrap().len()), (64, 65));
        assert_eq!(Signature::parse(Curve::Secp256k1, &der).unwrap().to_raw(), raw);
        assert_eq!(Signature::parse(Curve::Secp256k1, &raw).unwrap().to_der(), der);

        // OpenSSL refuses DER that is not minimal.
        sandbox.write("message", number.to_string());
        sandbox.write("der", der);
        sandbox.write("raw", raw);
        sandbox.openssl("dgst -sha256 -verify key.pem -signature der message");
        sandbox.ok("verify --key key.pem --signature der message");
        sandbox.ok("verify --key key.pem --signature raw message");
        _ = wanted.swap_remove(shape);
        if wanted.is_empty() {
            return;
        }
    }
    panic!("{} shapes never came up", wanted.len());
}

#[test]
fn signers_who_disagree_on_the_path_stop_at_once_and_ban_nobody() {
    let files = keygen();
    let parties = files[0].share().key().committee().members();
    for &protocol in &Protocol::ALL[1..] {
        let sessions = files.iter().zip(["m/0/1", "m/0/2"]).map(|(file, path)| {
            let request = Request::new(&message(0)).with_path(path.parse().unwrap());
            let signer = Signer::new(file.share(), file.pairings(), &parties).unwrap();
            signer.sign(protocol, &[request]).unwrap()
        });
        let Err(Error::Abort(abort)) = Local::default().run(sessions.collect()) else {
            panic!("{protocol} did not abort");
        };
        assert_eq!((abort.round(), abort.check()), (1, Check::Disagreement(Term::Request)));
        assert!(abort.culprits().is_empty() && !abort.retires_pairings());
        assert_eq!(sign(&files, protocol, 0..1).len(), 1);
    }
}
