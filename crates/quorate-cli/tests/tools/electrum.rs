//! PSBTs that a real wallet writes. Electrum runs offline, and is handed its coin.

use bitcoin::{
    Address, NetworkKind, Psbt, Transaction, base58,
    bip32::{Xpriv, Xpub},
    consensus::encode::serialize_hex,
    secp256k1::Secp256k1,
};
use serde_json::{Value, json};

use crate::{
    sandbox::{Run, Sandbox},
    wallet::{PAYEE, Wallet, is_valid},
};

const SIGN: &str = "btc sign --share key/1.share --share key/2.share payment.psbt";

fn electrum(sandbox: &Sandbox, line: &str) -> String {
    sandbox.program("electrum", &format!("{line} --offline -D data -w wallet")).outcome().ok()
}

/// Pays the wallet's first address, and has it write `payment.psbt`, which has change.
fn pay(sandbox: &Sandbox) -> Psbt {
    let addresses: Vec<String> = serde_json::from_str(&electrum(sandbox, "listaddresses")).unwrap();
    let script = addresses[0].parse::<Address<_>>().unwrap().assume_checked().script_pubkey();
    let any = Wallet::watching(sandbox, "--share key/1.share").spending(&[(script, "m")]);
    let mut funding: Transaction = any.inputs[0].non_witness_utxo.clone().unwrap();
    // Else it would be a miner's reward, which cannot be spent yet.
    funding.input[0].previous_output = any.unsigned_tx.input[0].previous_output;
    funding.input[0].script_sig = vec![0x51].into();
    electrum(sandbox, &format!("addtransaction {}", serialize_hex(&funding)));
    let psbt = electrum(sandbox, &format!("payto {PAYEE} 0.0002 --fee 0.00001"));
    sandbox.write("payment.psbt", &psbt);
    psbt.parse().unwrap()
}

/// Signs, and returns the path of the change.
fn completes(sandbox: &Sandbox, options: &str) -> Value {
    let psbt = pay(sandbox);
    let report = sandbox.json(&format!("{SIGN} --finalize {options}"));
    assert!(is_valid(&psbt, report["transaction"].as_str().unwrap()));
    let mut outputs = report["outputs"].as_array().unwrap().iter();
    outputs.find(|output| output["address"] != PAYEE).unwrap()["our_path"].clone()
}

#[test]
fn a_wallet_that_has_only_our_address_or_xpub_is_served() {
    for (format, change) in [("btc", "m"), ("xpub", "m/1/0")] {
        let sandbox = Sandbox::with_key();
        let public = sandbox.ok(&format!("pubkey --share key/1.share --format {format}"));
        electrum(&sandbox, &format!("restore {public}"));
        assert_eq!(completes(&sandbox, ""), change);
    }
}

#[test]
fn electrum_and_a_split_key_share_a_multisig() {
    // SLIP-132's Zprv and Zpub for P2WSH, and its Yprv and Ypub for P2SH-P2WSH.
    for (private, public) in [(0x02aa_7a99_u32, 0x02aa_7ed3_u32), (0x0295_b005, 0x0295_b43f)] {
        let sandbox = Sandbox::with_key();
        let spell = |version: u32, key: [u8; 78]| {
            base58::encode_check(&[&version.to_be_bytes(), &key[4..]].concat())
        };
        let secret = Xpriv::new_master(NetworkKind::Main, &[7; 32]).unwrap();
        let cosigner = spell(public, Xpub::from_priv(&Secp256k1::new(), &secret).encode());
        let ours = spell(public, Wallet::watching(&sandbox, "--share key/1.share").xpub.encode());
        let wallet = json!({
            "seed_version": 17,
            "wallet_type": "2of2",
            "x1/": { "type": "bip32", "xpub": cosigner, "xprv": spell(private, secret.encode()) },
            "x2/": { "type": "bip32", "xpub": ours },
        });
        sandbox.write("wallet", wallet.to_string());
        assert_eq!(
            completes(&sandbox, &format!("--key-order sorted --cosigner {cosigner}")),
            "m/1/0"
        );
    }
}
