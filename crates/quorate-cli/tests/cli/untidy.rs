//! Input as people bring it gives the same result as the clean form, or a named error.

use k256::ecdsa::Signature;
use quorate::{
    Curve, PublicKey, SecretKey,
    mta::rand_core::{Rng, SeedableRng},
};

use crate::sandbox::{QUICK, Run, Sandbox, base58, shares, unhex};

/// A text file after editors, shells and mail programs have had it.
fn saved(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}\r\n").encode_utf16().flat_map(unit).collect()
    };
    let lines = |each: fn(&str) -> String| text.lines().map(each).collect::<String>().into();
    vec![
        text.trim_end().into(),
        format!("\u{feff}\n\n{text}\n\n").into(),
        lines(|line| format!("{line}\r\n")),
        lines(|line| format!("{line}\r")),
        lines(|line| format!("\t{line}\u{a0} \n")),
        lines(|line| format!("{line} ")),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ]
}

fn spelled(bytes: &[u8]) -> Vec<String> {
    let (hex, pairs) = (hex::encode(bytes), bytes.iter().map(|byte| format!("{byte:02x}")));
    let pairs: Vec<_> = pairs.collect();
    let upper = hex.to_uppercase();
    vec![format!("0x{hex}"), format!("0X{upper}"), upper, pairs.join(" "), pairs.join(":"), hex]
}

#[test]
fn keys_survive_editors() {
    let sandbox = Sandbox::new();
    let with_parameters = sandbox.openssl("ecparam -name secp256k1 -genkey");
    assert!(with_parameters.starts_with("-----BEGIN EC PARAMETERS-----"));
    sandbox.write("original", &with_parameters);
    let public = sandbox.openssl("pkey -in original -pubout") + "\n";
    let (key, _) = SecretKey::parse(with_parameters.as_bytes(), None).unwrap();
    let secret = hex::encode(key.as_bytes());

    let mut texts = spelled(key.as_bytes());
    texts.push(format!("Bag Attributes\n  name: café\n{}Keep safe!", *key.to_pem()));
    texts.push(base58(&format!("80{secret}01")));
    texts.push(base58(&format!("0488ade4{}00{secret}", "00".repeat(41))));
    texts.push(with_parameters + "\n" + &public);
    let latin1 = [b"cl\xe9\n", key.to_pem().as_bytes()].concat();
    for file in texts.iter().flat_map(|text| saved(text)).chain([latin1]) {
        let parsed = SecretKey::parse(&file, None).map(|(key, _)| key.public_key().to_pem());
        assert_eq!(parsed.as_ref(), Ok(&public), "{}", file.escape_ascii());
    }
    sandbox.openssl("pkey -in original -pubout -outform DER -out der");
    for file in saved(&format!("Our key\n{public}")).into_iter().chain([sandbox.read("der")]) {
        assert_eq!(PublicKey::parse(&file).as_ref(), Ok(key.public_key()));
    }
}

#[test]
fn signatures_verify_in_every_form_with_a_low_or_a_high_s() {
    let sandbox = Sandbox::with_key();
    let signed = sandbox.json(&format!("sign {} message", shares("key", &[1, 2])));
    let low = Signature::from_der(&unhex(&signed["signature"])).unwrap();
    let high = Signature::from_scalars(low.r(), -low.s()).unwrap();
    let id = signed["recovery_id"].as_u64().unwrap() as u8;
    let verify = |file: &[u8]| {
        sandbox.write("signature", file);
        sandbox.run("verify --key key/public.pem --signature signature message")
    };
    for (signature, id) in [(low, id), (high, id ^ 1)] {
        let ending = |end: &[u8]| [&signature.to_bytes(), end].concat();
        let der = signature.to_der().as_bytes().to_vec();
        for bytes in [der, ending(&[]), ending(&[id]), ending(&[27 + id])] {
            assert_eq!(verify(&bytes).ok(), "valid");
            assert_eq!(verify(format!("0x{}\r\n", hex::encode(&bytes)).as_bytes()).ok(), "valid");
            let clean = quorate::Signature::parse(Curve::Secp256k1, &bytes);
            for file in spelled(&bytes).iter().flat_map(|text| saved(text)) {
                assert_eq!(quorate::Signature::parse(Curve::Secp256k1, &file), clean);
            }
        }
        let other_key = verify(&ending(&[id ^ 1]));
        assert!(other_key.status == Some(1) && other_key.stderr.contains("recovery id"));
        verify(&ending(b"\n")).fails(1, "must end in 0, 1, 27 or 28");
        verify(&ending(b"\r\n")).fails(1, "its 66 bytes are not DER, raw");
    }
    verify(&[0; 64]).fails(1, "zero or too large");
    verify(b"").fails(1, "is empty");
}

#[test]
fn digests_and_paths_may_be_spelled_in_any_usual_way() {
    let sandbox = Sandbox::with_key();
    let sign = format!("sign {} --json --digest", shares("key", &[1, 2]));
    for digest in spelled(&[0xab; 32]) {
        let signed = sandbox.command(&sign).arg(digest + "\n").outcome().ok();
        assert!(signed.contains(&format!(r#""digest":"{}""#, "ab".repeat(32))), "{signed}");
    }
    let [plain, others @ ..] = ["m/0/1", "M/0/1", "0/1"]
        .map(|path| sandbox.json(&format!("pubkey --share key/1.share --path {path}")));
    assert!(others.iter().all(|other| *other == plain));
}

#[test]
fn file_names_may_have_spaces_and_accents() {
    let sandbox = Sandbox::new();
    let script = format!(
        r#"set -e; cp message "lettre d'été"
        "$QUORATE" keygen --quorum 2 --parties 2 {QUICK} --out "ma clé"
        "$QUORATE" sign --share "ma clé/1.share" --share "ma clé/2.share" "lettre d'été" --out "é é"
        openssl dgst -sha256 -verify "ma clé/public.pem" -signature "é é" message"#
    );
    assert!(sandbox.shell(&script).ok().ends_with("Verified OK"));
}

#[test]
fn a_damaged_key_file_is_refused_or_gives_the_same_key() {
    let mut rng = quorate_common::Generator::seed_from_u64(7);
    let (key, _) = SecretKey::parse("5a".repeat(32).as_bytes(), None).unwrap();
    let secret = hex::encode(key.as_bytes());
    let xprv = base58(&format!("0488ade4{}00{secret}", "00".repeat(41)));
    for good in [key.to_pem().to_string(), base58(&format!("80{secret}01")), xprv] {
        for at in 0..good.len() {
            let mut changed = good.clone().into_bytes();
            changed[at] = rng.next_u32() as u8;
            for file in [&changed[..], &good.as_bytes()[..at], &good.as_bytes()[at..]] {
                if let Ok((found, _)) = SecretKey::parse(file, None) {
                    assert_eq!(found.public_key(), key.public_key());
                }
                assert!(PublicKey::parse(file).is_err());
            }
        }
    }
}

#[test]
fn the_library_has_the_same_size_limits() {
    let larger = |limit: usize| vec![b'0'; limit + 1];
    let errors = [
        SecretKey::parse(&larger(SecretKey::MAX_FILE_LEN), None).unwrap_err(),
        PublicKey::parse(&larger(PublicKey::MAX_FILE_LEN)).unwrap_err(),
        quorate::Signature::parse(Curve::P256, &larger(quorate::Signature::MAX_FILE_LEN))
            .unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("larger than")), "{errors:?}");
}
