//! Who can sign, and what exactly is signed.

use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use sha2::{Digest, Sha256};

use crate::sandbox::{CURVES, MESSAGE, Run, Sandbox, shares, unhex};

pub const PROTOCOLS: [&str; 6] = ["xax21", "dkls23", "gg18", "ln18", "dkls18", "cascade"];

/// Has OpenSSL verify the file `signature` on a bare digest.
fn openssl_accepts(sandbox: &Sandbox, key: &str, digest: &[u8]) {
    sandbox.write("digest", digest);
    sandbox.openssl(&format!("pkeyutl -verify -pubin -inkey {key} -in digest -sigfile signature"));
}

#[test]
fn openssl_and_quorate_verify_each_other_on_every_curve_with_every_hash() {
    let sandbox = Sandbox::new();
    sandbox.write("hello", "hello world");
    let keccak = "47173285a8d7341e5e972fc677286384f802f8ef42a5ec5f03bbfa254cb01fad";
    let twice = hex::encode(Sha256::digest(Sha256::digest("hello world")));
    for ((curve, _), (own, width)) in
        CURVES.into_iter().zip([("sha256", 32), ("sha256", 32), ("sha384", 48), ("sha512", 66)])
    {
        sandbox.keygen(curve, 2, 2, curve);
        let (both, key) = (shares(curve, &[1, 2]), format!("{curve}/public.pem"));
        let sign = |options: &str| sandbox.json(&format!("sign {both} --out signature {options}"));
        let verify = format!("verify --key {key} --signature signature hello");
        sandbox.ok(&format!("export {both} --out {curve}.pem --yes"));

        for hash in ["sha256", "sha384", "sha512"] {
            assert_eq!(sign(&format!("hello --hash {hash}"))["hash"], hash);
            sandbox.openssl(&format!("dgst -{hash} -verify {key} -signature signature hello"));
            sandbox.openssl(&format!("dgst -{hash} -sign {curve}.pem -out signature hello"));
            sandbox.ok(&format!("{verify} --hash {hash}"));
        }
        for (hash, digest) in [("keccak256", keccak), ("sha256d", &twice)] {
            sign(&format!("hello --hash {hash}"));
            openssl_accepts(&sandbox, &key, &hex::decode(digest).unwrap());
        }
        for (format, len) in [("raw", 2 * width), ("recoverable", 2 * width + 1)] {
            let signed = sign(&format!("hello --format {format}"));
            let bytes = sandbox.read("signature");
            assert_eq!((bytes.len(), &signed["hash"]), (len, &own.into()));
            assert_eq!(bytes[..2 * width], [unhex(&signed["r"]), unhex(&signed["s"])].concat());
            sandbox.ok(&verify);
        }
    }
}

#[test]
fn a_digest_at_or_above_the_order_is_reduced() {
    let sandbox = Sandbox::with_key();
    let order = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";
    for digest in [&"ff".repeat(32), order, &"00".repeat(32)] {
        for protocol in PROTOCOLS {
            let options = format!("--digest {digest} --protocol {protocol} --out signature");
            sandbox.ok(&format!("sign {} {options}", shares("key", &[1, 2])));
            openssl_accepts(&sandbox, "key/public.pem", &hex::decode(digest).unwrap());
        }
    }
}

#[test]
fn p521_takes_a_64_byte_digest_unshifted_and_refuses_66_bytes() {
    let sandbox = Sandbox::new();
    sandbox.keygen("p521", 2, 2, "p521");
    let sign = format!("sign {} --out signature --digest", shares("p521", &[1, 2]));
    sandbox.ok(&format!("{sign} {}", "f1".repeat(64)));
    openssl_accepts(&sandbox, "p521/public.pem", &[0xf1; 64]);
    sandbox.refuses(&format!("{sign} {}", "f1".repeat(66)), 2, "has 64 bytes, not 66");
}

#[test]
fn a_message_is_hashed_whole_whatever_its_length() {
    let sandbox = Sandbox::with_key();
    let messages = [vec![], vec![7; 32], vec![7; 33], [vec![7; 32], vec![8]].concat()];
    for (i, message) in messages.iter().enumerate() {
        sandbox.write(&format!("m{i}"), message);
        sandbox.ok(&format!("sign {} m{i} --out s{i}", shares("key", &[1, 2])));
    }
    for (i, j) in (0..4).flat_map(|i| (0..4).map(move |j| (i, j))) {
        let outcome = sandbox.run(&format!("verify --key key/public.pem --signature s{i} m{j}"));
        let expected = if i == j { (Some(0), "valid\n") } else { (Some(1), "invalid\n") };
        assert_eq!((outcome.status, outcome.stdout.as_str()), expected);
    }
    let invalid = sandbox.run("verify --key key/public.pem --signature s2 m3 --json");
    assert!(invalid.status == Some(1) && invalid.stdout.contains(r#""valid":false"#));
}

#[test]
fn the_output_says_who_hashed_and_the_key_is_recovered() {
    let sandbox = Sandbox::new();
    let key = unhex(&sandbox.keygen("key", 2, 2, "secp256k1")["public_key"]);
    sandbox.write("text", "hello world");
    sandbox.write("hex", hex::encode("hello world"));
    let keccak = "--digest 47173285a8d7341e5e972fc677286384f802f8ef42a5ec5f03bbfa254cb01fad";

    let sign = format!("sign {} --hash keccak256 --format recoverable", shares("key", &[1, 2]));
    let digests = ["text", "hex", keccak, "message"].map(|subject| {
        let outcome = sandbox.run(&format!("{sign} {subject}"));
        let said = if subject == keccak { "no hash applied" } else { "the keccak256 hash" };
        assert!(outcome.stderr.contains(said), "{outcome:?}");
        let bytes = hex::decode(outcome.ok()).unwrap();

        let signed = sandbox.json(&format!("{sign} {subject}"));
        assert_eq!(signed["hash"].is_null(), subject == keccak);
        assert_eq!(signed["recovery_id"], unhex(&signed["signature"])[64]);
        let (digest, id) = (unhex(&signed["digest"]), RecoveryId::from_byte(bytes[64]).unwrap());
        let signature = Signature::from_slice(&bytes[..64]).unwrap();
        let recovered = VerifyingKey::recover_from_prehash(&digest, &signature, id).unwrap();
        assert_eq!(*recovered.to_sec1_bytes(), *key);
        assert_eq!(unhex(&signed["public_key"]), key);
        digest
    });
    assert!(digests[0] == digests[2] && digests[0] != digests[1]);
}

#[test]
fn standard_input_is_signed_byte_for_byte() {
    let sandbox = Sandbox::with_key();
    let mut sign = sandbox.command(&format!("sign {} - --json", shares("key", &[1, 2])));
    let signed = sign.stdin(std::fs::File::open(sandbox.path("message")).unwrap()).outcome().ok();
    assert!(signed.contains(&hex::encode(Sha256::digest(MESSAGE))), "{signed}");
}

#[test]
fn a_signature_sent_to_standard_output_is_appended() {
    let sandbox = Sandbox::with_key();
    let sign = format!("sign {} message --format raw --out /dev/stdout", shares("key", &[1, 2]));
    sandbox.shell(&format!("printf log > log; \"$QUORATE\" {sign} >> log")).ok();
    sandbox.write("signature", sandbox.read("log").strip_prefix(b"log").unwrap());
    sandbox.ok("verify --key key/public.pem --signature signature message");
}

#[test]
fn exactly_the_stated_quorum_signs() {
    let sandbox = Sandbox::new();
    for (quorum, parties) in [(2, 2), (2, 3), (3, 3)] {
        let key = format!("{quorum}of{parties}");
        sandbox.keygen(&key, quorum, parties, "secp256k1");
        sandbox.signs(&shares(&key, &[1, 2, 3][..quorum]), &format!("{key}/public.pem"));
        // The message is endless: the refusal comes before it is read.
        let fewer = format!("sign {} /dev/zero", shares(&key, &[1, 2][..quorum - 1]));
        sandbox.refuses(&fewer, 1, &format!("needs {quorum}, not {}", quorum - 1));
    }
}

#[test]
fn every_quorum_signs_in_any_order_and_so_do_more() {
    let sandbox = Sandbox::with_key();
    for signers in [&[1, 2][..], &[2, 1], &[1, 3], &[3, 1], &[2, 3], &[3, 2], &[3, 1, 2]] {
        sandbox.signs(&shares("key", signers), "key/public.pem");
    }
    sandbox.signs(&(shares("key", &[3, 1, 2]) + "--protocol xax21"), "key/public.pem");

    sandbox.keygen("wide", 3, 5, "secp256k1");
    for set in (0u8..32).filter(|set| set.count_ones() >= 3) {
        let mut signers: Vec<_> = (1..=5).filter(|party| set >> (party - 1) & 1 == 1).collect();
        signers.rotate_left(usize::from(set) % 3);
        sandbox.signs(&shares("wide", &signers), "wide/public.pem");
    }
    for protocol in ["xax21", "dkls18"] {
        let sign = format!("sign {} message --protocol {protocol}", shares("wide", &[1, 2, 3]));
        sandbox.refuses(&sign, 1, "is for two signers");
    }
}

#[test]
fn every_protocol_signs_with_a_path() {
    let sandbox = Sandbox::new();
    for curve in ["secp256k1", "p256"] {
        sandbox.keygen(curve, 2, 3, curve);
        let child = sandbox.ok(&format!("pubkey --share {curve}/2.share --path m/0/2147483647"));
        assert_ne!(child, sandbox.text(&format!("{curve}/public.pem")).trim_end());
        sandbox.write("child.pem", child);
        for protocol in PROTOCOLS {
            for signers in [&[3, 1][..], &[1, 2, 3]] {
                let options = format!("--protocol {protocol} --path m/0/2147483647");
                sandbox.signs(&(shares(curve, signers) + &options), "child.pem");
            }
        }
    }
}
