//! Protocols, MtAs and curves in combination, judged by the `openssl` program.

use std::{fs, path::PathBuf, process::Command};

use quorate::{Curve, Hash, Local, Message, Protocol, Request, Scheme};

use crate::support::*;

fn openssl_accepts(curve: Curve, scheme: Scheme, protocol: Protocol, hash: Hash) {
    let files = key(curve, 2, 2, scheme);
    let name = format!("{curve} {scheme} {protocol} {hash}");
    let message = Message::new(hash, name.as_bytes());
    let signature =
        Local::default().sign(&files, protocol, &[Request::new(&message)]).unwrap().remove(0);

    let folder: PathBuf =
        [env!("CARGO_TARGET_TMPDIR"), &format!("{} {name}", std::process::id())].iter().collect();
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("key.pem"), public_key(&files).to_pem()).unwrap();
    fs::write(folder.join("signature"), signature.to_der()).unwrap();
    let verifies = |text: &str| {
        fs::write(folder.join("message"), text).unwrap();
        let arguments = [
            "dgst",
            &format!("-{hash}"),
            "-verify",
            "key.pem",
            "-signature",
            "signature",
            "message",
        ];
        Command::new("openssl")
            .args(arguments)
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(verifies(&name) && !verifies("another message"), "{name}");
    fs::remove_dir_all(&folder).unwrap();
}

#[test]
fn every_protocol_signs_over_every_mta_on_secp256k1() {
    for &scheme in Scheme::ALL {
        for &protocol in &Protocol::ALL[1..] {
            openssl_accepts(Curve::Secp256k1, scheme, protocol, Hash::Sha256);
        }
    }
}

#[test]
fn every_protocol_signs_on_every_curve() {
    for &curve in &Curve::ALL[1..] {
        for &protocol in &Protocol::ALL[1..] {
            openssl_accepts(curve, Scheme::Ot, protocol, curve.hash());
        }
    }
}

#[test]
fn digests_longer_and_shorter_than_the_order_sign() {
    for &curve in Curve::ALL {
        for hash in [Hash::Sha256, Hash::Sha384, Hash::Sha512] {
            openssl_accepts(curve, Scheme::Ot, Protocol::Auto, hash);
        }
    }
}

#[test]
fn every_mta_signs_on_p256() {
    Scheme::ALL
        .iter()
        .for_each(|&scheme| openssl_accepts(Curve::P256, scheme, Protocol::Auto, Hash::Sha256));
}

#[test]
#[ignore = "slow: moduli of 7680 and 15360 bits"]
fn every_mta_signs_on_p384_and_p521() {
    for curve in [Curve::P384, Curve::P521] {
        Scheme::ALL
            .iter()
            .for_each(|&scheme| openssl_accepts(curve, scheme, Protocol::Auto, curve.hash()));
    }
}
