//! Child keys and addresses, against published figures and other implementations.

use bip32::{ChildNumber, Prefix, XPub};
use quorate::KeyInfo;

use crate::sandbox::{Run, Sandbox, unhex};

fn pubkey(sandbox: &Sandbox, options: &str) -> String {
    sandbox.ok(&format!("pubkey --share key/1.share {options}"))
}

/// BIP32's test vector 1, from m/0'/1/2' down.
#[test]
fn an_imported_xprv_keeps_its_place_and_derives_the_published_children() {
    let sandbox = Sandbox::new();
    let xprv = "xprv9z4pot5VBttmtdRTWfWQmoH1taj2axGVzFqSb8C9xaxKymcFzXBDptWmT7FwuEzG3ryjH4ktypQSAewRiNMjANTtpgP4mLTj34bhnZX7UiM";
    sandbox.import(xprv, "key", "").ok();
    let xpubs = [
        "xpub6D4BDPcP2GT577Vvch3R8wDkScZWzQzMMUm3PWbmWvVJrZwQY4VUNgqFJPMM3No2dFDFGTsxxpG5uJh7n7epu4trkrX7x7DogT5Uv6fcLW5",
        "xpub6FHa3pjLCk84BayeJxFW2SP4XRrFd1JYnxeLeU8EqN3vDfZmbqBqaGJAyiLjTAwm6ZLRQUMv1ZACTj37sR62cfN7fe5JnJ7dh8zL4fiyLHV",
        "xpub6H1LXWLaKsWFhvm6RVpEL9P4KfRZSW7abD2ttkWP3SSQvnyA8FSVqNTEcYFgJS2UaFcxupHiYkro49S8yGasTvXEYBVPamhGW6cFJodrTHy",
    ];
    for (path, xpub) in ["m", "m/2", "m/2/1000000000"].into_iter().zip(xpubs) {
        assert_eq!(pubkey(&sandbox, &format!("--format xpub --path {path}")), xpub);
    }
}

#[test]
fn a_wallet_derives_our_children_from_the_xpub() {
    let sandbox = Sandbox::with_key();
    let mut theirs: XPub = pubkey(&sandbox, "--format xpub").parse().unwrap();
    let mut path = String::from("m");
    for step in [0, 1, 2_147_483_647] {
        theirs = theirs.derive_child(ChildNumber::new(step, false).unwrap()).unwrap();
        path += &format!("/{step}");
        let xpub = pubkey(&sandbox, &format!("--format xpub --path {path}"));
        assert_eq!(xpub, theirs.to_string(Prefix::XPUB));
        let sign = format!("sign --share key/2.share --share key/3.share message --path {path}");
        assert_eq!(unhex(&sandbox.json(&sign)["public_key"]), theirs.to_bytes());
    }
    let shown = sandbox.json(&format!("pubkey --share key/3.share --format hex --path {path}"));
    assert_eq!(unhex(&shown["chain_code"]), theirs.attrs().chain_code);
    assert_eq!(unhex(&shown["value"]), theirs.to_bytes());
}

/// SLIP-10's test vector 1 for P-256, and its case in which the first try is out of range.
#[test]
fn p256_children_are_those_of_slip_10() {
    let ordinary = [
        "0359cf160040778a4b14c5f4d7b76e327ccc8c4a6086dd9451b7482b5a4972dda0",
        "98c7514f562e64e74170cc3cf304ee1ce54d6b6da4f880f313e8204c2a185318",
        "m/2/1000000000",
        "02216cd26d31147f72427a453c443ed2cde8a1e53c9cc44e5ddf739725413fe3f4",
        "b9b7b82d326bb9cb5b5b121066feea4eb93d5241103c9e7a18aad40f1dde8059",
    ];
    let retried = [
        "02519b5554a4872e8c9c1c847115363051ec43e93400e030ba3c36b52a3e70a5b7",
        "e94c8ebe30c2250a14713212f6449b20f3329105ea15b652ca5bdfc68f6c65c2",
        "m/33941",
        "0235bfee614c0d5b2cae260000bb1d0d84b270099ad790022c1ae0b2e782efe120",
        "9e87fe95031f14736774cd82f25fd885065cb7c358c1edf813c72af535e83071",
    ];
    for [key, code, path, child_key, child_code] in [ordinary, retried] {
        // No import format carries a P-256 chain code, so this is a stored 2-of-2 key.
        let stored = format!("0101020221{key}21{key}{code}{}", "00".repeat(6 + 33));
        let parent = KeyInfo::from_bytes(&hex::decode(stored).unwrap()).unwrap();
        let child = parent.extended_public_key().derive(&path.parse().unwrap()).unwrap();
        assert_eq!(child.public_key().to_string(), child_key);
        assert_eq!(hex::encode(child.chain_code()), child_code);
    }
}

#[test]
fn addresses_are_the_published_ones() {
    let sandbox = Sandbox::new();
    // BIP173's example is the generator's address.
    sandbox.import(format!("{:064x}", 1), "key", "").ok();
    assert_eq!(pubkey(&sandbox, "--format btc"), "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4");
    assert_eq!(pubkey(&sandbox, "--format eth"), "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf");
    // The account that the documentation of web3 libraries uses, with its EIP-55 checksum.
    let key = "0x4c0883a69102937d6231471b5dbb6204fe5129617082792ae468d01a3f362318";
    sandbox.import(key, "key", "").ok();
    assert_eq!(pubkey(&sandbox, "--format eth"), "0x2c7536E3605D9C16a7a3D7b1898e529396a65c23");
}

#[test]
fn ssh_keygen_finds_the_same_line_and_other_curves_have_no_coin_addresses() {
    for curve in ["p256", "p384", "p521"] {
        let sandbox = Sandbox::new();
        sandbox.keygen(curve, 2, 2, curve);
        std::fs::rename(sandbox.path(curve), sandbox.path("key")).unwrap();
        let theirs = sandbox.program("ssh-keygen", "-i -m PKCS8 -f key/public.pem").outcome().ok();
        assert_eq!(pubkey(&sandbox, "--format ssh"), theirs);
        for format in ["xpub", "eth", "btc"] {
            let line = format!("pubkey --share key/1.share --format {format}");
            sandbox.refuses(&line, 2, "only a secp256k1 key");
        }
        if curve != "p256" {
            sandbox.refuses("pubkey --share key/1.share --path m/0", 2, "no standard");
        }
    }
    Sandbox::with_key().refuses("pubkey --share key/1.share --format ssh", 2, "not on secp256k1");
}
