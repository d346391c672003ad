//! Keystores and phrases that ethers made.

use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

/// The value of a JavaScript expression, in which `ethers` is that package.
fn ethers(sandbox: &Sandbox, expression: &str) -> Value {
    let script = format!("const ethers = require('ethers'); JSON.stringify({expression})");
    serde_json::from_str(&sandbox.program("node", "-p").arg(script).outcome().ok()).unwrap()
}

fn address(sandbox: &Sandbox, path: &str) -> String {
    sandbox.ok(&format!("pubkey --share key/1.share --format eth --path {path}"))
}

#[test]
fn a_keystore_from_ethers_keeps_its_address() {
    let sandbox = Sandbox::new();
    // ethers normalises the ligature and the accent.
    let password = "ﬁance\u{301}e";
    let made = ethers(
        &sandbox,
        &format!(
            "(wallet => [wallet.address, wallet.encryptSync('{password}')])(
                ethers.HDNodeWallet.fromMnemonic(ethers.Mnemonic.fromEntropy(ethers.id('a'))))"
        ),
    );
    sandbox.write("password", password);
    let outcome = sandbox.import(made[1].as_str().unwrap(), "key", "--password-file password");
    // The file also holds the phrase, and so the wallet's other accounts.
    assert!(outcome.stderr.contains("keep it while"), "{outcome:?}");
    assert_eq!(address(&sandbox, "m"), made[0]);
}

#[test]
fn a_phrase_in_each_language_gives_the_address_that_ethers_does() {
    let sandbox = Sandbox::new();
    let made = ethers(
        &sandbox,
        "Object.values(ethers.wordlists).map((list, i) => {
            const entropy = ethers.dataSlice(ethers.id(list.locale), 0, 16 + 4 * (i % 5));
            const mnemonic = ethers.Mnemonic.fromEntropy(entropy, i % 2 ? 'パスワード é' : '', list);
            const {address} = ethers.HDNodeWallet.fromMnemonic(mnemonic);
            return [mnemonic.phrase.normalize('NFC'), mnemonic.password, address];
        })",
    );
    let made: Vec<[String; 3]> = serde_json::from_value(made).unwrap();
    assert_eq!(made.len(), 10);
    for [phrase, passphrase, expected] in made {
        sandbox.write("passphrase", &passphrase);
        let check =
            if passphrase.is_empty() { String::new() } else { format!("--expect {expected}") };
        let options = format!("--path m/44'/60'/0' --password-file passphrase {check}");
        let outcome = sandbox.import(&phrase, "key", &options);
        assert_eq!(outcome.stderr.contains(&expected), check.is_empty(), "{phrase}: {outcome:?}");
        assert_eq!(address(&sandbox, "m/0/0"), expected, "{phrase}");
    }
}
