//! Master keys and phrases, judged by the `bip32` crate and by the figures that the BIPs publish.

use bip32::{Prefix, XPrv};
use quorate::{SecretKey, WalletPath};

use super::SECRET;
use crate::sandbox::{QUICK, Run, Sandbox, shares};

const SEED: [u8; 32] = [7; 32];

/// BIP84's example, with its first address and its first for change.
const PHRASE: &str = "abandon abandon abandon abandon abandon abandon abandon abandon abandon \
                      abandon abandon about";
const FIRST: &str = "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu";
const CHANGE: &str = "bc1q8c6fshw2dlwun7ekn9qwf37cu2rn755upcp6el";
const ACCOUNT: &str = "--path m/84h/0h/0h";

fn theirs(seed: &[u8], path: &str) -> XPrv {
    XPrv::derive_from_path(seed, &path.replace('h', "'").parse().unwrap()).unwrap()
}

fn xprv(path: &str) -> String {
    theirs(&SEED, path).to_string(Prefix::XPRV).to_string()
}

fn exported(sandbox: &Sandbox) -> String {
    sandbox.write("xprv", "");
    sandbox.ok(&format!("export {} --format xprv --out xprv --yes", shares("key", &[1, 2])));
    sandbox.text("xprv").trim_end().into()
}

#[test]
fn the_library_derives_what_a_wallet_does() {
    let master = SecretKey::from_seed(&SEED).unwrap();
    for path in ["m", "m/0", "m/84h/0h/0h", "m/44h/60h/0h/0/7", "m/2147483647h/2147483647/1h"] {
        let parsed: WalletPath = path.replace('h', "'").parse().unwrap();
        assert_eq!(parsed.to_string(), path);
        assert_eq!(*master.derive(&parsed).unwrap().to_xprv_vartime().unwrap(), xprv(path));
    }
    for bad in
        ["m/2147483648", "m/2147483648h", "m/84hh", "m/-1", "m//0", "", &"/0".repeat(256)[1..]]
    {
        assert!(bad.parse::<WalletPath>().is_err(), "{bad}");
    }
    assert!(SecretKey::from_seed(&[7; 15]).is_err() && SecretKey::from_seed(&[7; 65]).is_err());
}

#[test]
fn a_key_above_the_accounts_gets_a_warning_and_no_advice_to_destroy_it() {
    let sandbox = Sandbox::new();
    for (path, options, is_above) in [
        ("m", "", true),
        ("m/84h/0h", "", true),
        ("m", "--path m/84h", true),
        ("m/84h/0h/0h", "", false),
    ] {
        let outcome = sandbox.import(xprv(path), "key", &format!("{options} --json"));
        assert_eq!(outcome.stderr.contains("hardened steps"), is_above, "{outcome:?}");
        assert_eq!(outcome.stderr.contains("destroy"), !is_above, "{outcome:?}");
        assert_eq!(outcome.ok().contains("--path m/84h/0h/0h"), is_above);
    }
}

#[test]
fn an_account_is_derived_before_it_is_split_and_exported_whole() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.import(xprv("m"), "key", &format!("{ACCOUNT} --json"));
    assert!(!outcome.stderr.contains("warning") && outcome.stderr.contains("keep it while"));
    let fingerprint = hex::encode(theirs(&SEED, "m").public_key().fingerprint());
    assert!(outcome.ok().contains(&format!(r#""origin":"{fingerprint}/84h/0h/0h""#)));
    assert_eq!(exported(&sandbox), xprv("m/84h/0h/0h"));

    let child = theirs(&SEED, "m/84h/0h/0h/0/5").public_key().to_bytes();
    let sign = format!("sign {} message", shares("key", &[1, 2]));
    assert_eq!(sandbox.json(&format!("{sign} --path m/0/5"))["public_key"], hex::encode(child));
    sandbox.refuses(&format!("{sign} --out xprv"), 1, "holds a key");

    sandbox.keygen("nist", 2, 2, "p256");
    let export = format!("export {} --format xprv --out new --yes", shares("nist", &[1, 2]));
    sandbox.refuses(&export, 2, "only a secp256k1 key has an xprv");
}

#[test]
fn a_path_always_starts_at_the_master_key() {
    let sandbox = Sandbox::new();
    for held in ["m/84h", "m/84h/0h/0h"] {
        assert!(
            sandbox
                .import(xprv(held), "key", ACCOUNT)
                .ok()
                .lines()
                .all(|it| !it.contains("origin"))
        );
        assert_eq!(exported(&sandbox), xprv("m/84h/0h/0h"));
    }
    for path in ["m/0/1", "m/84h/0h/1h"] {
        let outcome = sandbox.import(xprv("m/84h/0h/0h"), "key", &format!("--path {path}"));
        outcome.fails(2, "it is at depth 3, and its last step was 0h");
    }
    sandbox.import(SECRET, "key", ACCOUNT).fails(2, "only a key with a chain code");
}

#[test]
fn a_path_says_which_addresses_its_wallet_has() {
    use quorate::Caveat::*;
    for (path, caveats) in [
        ("m/84h/0h/0h", &[][..]),
        ("m/44h/60h/0h/0/0", &[]),
        ("m/44h/0h/0h", &[Legacy]),
        ("m/49h/1h/0h", &[NestedSegwit, Testnet]),
        ("m/48h/0h/0h/2h", &[Multisig]),
        ("m/86h/0h/0h", &[Taproot]),
        ("m/84h/0h", &[AboveAccounts]),
    ] {
        assert_eq!(path.parse::<WalletPath>().unwrap().caveats(), caveats, "{path}");
    }
}

#[test]
fn a_phrase_gives_the_same_account_however_it_was_written_down() {
    let sandbox = Sandbox::new();
    let numbered = PHRASE.split(' ').zip(1..).map(|(word, i)| format!("{i}. {word}\r\n")).collect();
    let untidy = format!("\u{feff}\"{}\"\n", PHRASE.to_uppercase().replace(' ', ",\u{a0}"));
    for phrase in [PHRASE.into(), numbered, untidy] {
        // The shares' passphrase is never taken for the phrase's.
        sandbox.write("phrase", phrase);
        _ = std::fs::remove_dir_all(sandbox.path("key"));
        let line = format!("import phrase {ACCOUNT} --quorum 2 --parties 2 --out key {QUICK}");
        let outcome = sandbox.command(&line).env("QUORATE_PASSPHRASE", "other").outcome();
        let warning = format!("with no BIP39 passphrase, this account's first address is {FIRST}");
        assert!(outcome.stderr.contains(&warning), "{outcome:?}");
        assert_eq!(sandbox.ok("pubkey --share key/1.share --path m/0/0 --format btc"), FIRST);
    }
    // BIP49's example.
    let said = sandbox.import(PHRASE, "key", "--path m/49h/1h/0h").stderr;
    assert!(said.contains("first address is 2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2"), "{said}");
}

#[test]
fn a_mistaken_phrase_is_explained_and_never_quoted() {
    let sandbox = Sandbox::new();
    let in_columns = (1..=6).map(|i| format!("{i} abandon\t{} abandon\n", i + 6));
    let in_columns = in_columns.collect::<String>().replace("12 abandon", "12 about");
    for (phrase, cause) in [
        (PHRASE.replace("about", "abuot"), "word 12 of the phrase is not one of BIP39's"),
        (PHRASE.replacen("abandon", "abandno", 1), "word 1 of the phrase"),
        (PHRASE.replace("about", "zoo"), "fails BIP39's checksum"),
        (PHRASE.replace(" about", ""), "has 11 words"),
        (in_columns, "are not numbered 1, 2, 3"),
    ] {
        let said = sandbox.import(phrase, "key", ACCOUNT).fails(1, cause);
        assert!(["aband", "abuot", "zoo"].iter().all(|word| !said.contains(word)), "{said}");
    }
    sandbox.import(PHRASE, "key", "").fails(2, "name one with --path");
}

#[test]
fn a_bip39_passphrase_is_checked_against_what_the_wallet_shows() {
    let sandbox = Sandbox::new();
    // BIP39 decomposes the accent.
    let [password, salt] = [PHRASE, "mnemonicse\u{301}same"].map(hex::encode);
    sandbox.openssl(&format!(
        "kdf -keylen 64 -binary -out seed -kdfopt digest:SHA512 -kdfopt iter:2048 \
         -kdfopt hexpass:{password} -kdfopt hexsalt:{salt} PBKDF2"
    ));
    let account = theirs(&sandbox.read("seed"), "m/84h/0h/0h");
    let expect = format!("--expect {}", account.public_key().to_string(Prefix::ZPUB));
    sandbox.write("right", "s\u{e9}same\n");
    sandbox.write("wrong", "sesame\n");
    let import = |options: &str| sandbox.import(PHRASE, "key", &format!("{ACCOUNT} {options}"));

    import("--password-file right").fails(2, "add --expect");
    for options in [format!("--password-file wrong {expect}"), expect.clone()] {
        import(&options).fails(1, "what --expect names");
        assert!(!sandbox.path("key").exists());
    }
    import(&format!("--password-file right {expect}")).ok();
    assert_eq!(exported(&sandbox), *account.to_string(Prefix::XPRV));

    let outcome = import(&format!("--expect {CHANGE}"));
    assert!(outcome.status == Some(0) && !outcome.stderr.contains("warning"), "{outcome:?}");
    import(&format!("--expect {}", &FIRST[..41])).fails(2, "is not an Ethereum address, a Bitcoin");
}

#[test]
fn an_expected_xpub_needs_its_chain_code_too() {
    let (sandbox, path) = (Sandbox::new(), "m/84h/0h/0h");
    let expect =
        |path| format!("--expect {}", theirs(&SEED, path).public_key().to_string(Prefix::XPUB));
    let (key, _) = SecretKey::parse(xprv(path).as_bytes(), None).unwrap();
    let mut altered: bitcoin::bip32::Xpriv = xprv(path).parse().unwrap();
    altered.chain_code = [7; 32].into();
    for file in [key.to_pem().to_string(), hex::encode(key.as_bytes()), altered.to_string()] {
        sandbox.import(file, "key", &expect(path)).fails(1, "without its chain code");
        assert!(!sandbox.path("key").exists());
    }
    sandbox.import(xprv(path), "key", &expect(path)).ok();
    sandbox.import(xprv(path), "parent", &expect("m/84h/0h/0h/0/3")).ok();
}
