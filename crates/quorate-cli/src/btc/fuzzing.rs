//! PSBTs and origins, as one fixed key reads them.

use std::sync::LazyLock;

use bitcoin::{
    Amount, EcdsaSighashType, Network, NetworkKind, OutPoint, Psbt, PublicKey, Transaction, TxIn,
    TxOut, Witness,
    absolute::LockTime,
    bip32::{DerivationPath, Xpriv},
    psbt,
    secp256k1::Secp256k1,
    transaction::Version,
};
use quorate::{Committee, SecretKey};

use super::{Kind, Origin, Plan, PsbtFile, Rules, Wallet, descriptor};
use crate::fuzzing::{Reader, Seeds, check_shown, encodings, texts};

pub const READERS: &[Reader] = &[
    Reader { name: "PSBT", seeds: psbts, read: read_psbt },
    Reader { name: "descriptor origin", seeds: origins, read: read_origin },
];

/// An imported account key, so that an origin may start from it or pass through it.
static WALLET: LazyLock<Wallet> = LazyLock::new(|| {
    let xprv = derive("m/84h").to_string();
    let (key, _) = SecretKey::parse(xprv.as_bytes(), None).expect("it is an xprv");
    let shares = key.split(Committee::new(2, 2).expect("it is one")).expect("the key splits");
    let Ok(wallet) = Wallet::new(shares[0].key()) else { panic!("it is on secp256k1") };
    wallet
});

fn read_psbt(bytes: &[u8]) -> bool {
    let Ok(file) = PsbtFile::parse(bytes) else { return false };
    let rules = Rules {
        sighashes: vec![EcdsaSighashType::Single, EcdsaSighashType::NonePlusAnyoneCanPay],
        trusts_amounts: true,
        max_fee: Amount::MAX_MONEY,
        must_complete: false,
    };
    let Ok(plan) = Plan::new(&file.psbt, &WALLET, &rules) else { return false };
    plan.summary(Network::Bitcoin).split('\n').for_each(check_shown);
    plan.report(Network::Bitcoin);
    assert!(plan.to_sign.is_empty() || plan.transaction().is_none());

    let written = file.in_same_form(file.with(plan.new_fields()));
    let mut again = PsbtFile::parse(&written).expect("what we write is read").psbt;
    for (new, old) in again.inputs.iter_mut().zip(&file.psbt.inputs) {
        new.redeem_script.take_if(|_| old.redeem_script.is_none());
    }
    assert!(again == file.psbt, "a field was changed");
    true
}

fn read_origin(bytes: &[u8]) -> bool {
    let Ok(origin) = String::from_utf8_lossy(bytes).parse::<Origin>() else { return false };
    if let Ok(text) = descriptor(&WALLET, Kind::ShWpkh, Network::Signet, Some(&origin), 0) {
        check_shown(&text);
    }
    true
}

fn origins() -> Seeds {
    let own = format!("{}/84h", WALLET.xpub.parent_fingerprint);
    texts(&[&own, " [d34db33f/84'/0H/2147483647] ", "d34db33f/0"])
}

fn psbts() -> Seeds {
    let proven = spending(&[Kind::Wpkh, Kind::ShWpkh, Kind::Pkh]);
    // With no previous transaction, a coin can be altered without breaking a txid.
    let mut bare = spending(&[Kind::ShWpkh, Kind::Wpkh, Kind::Wpkh]);
    bare.inputs.iter_mut().for_each(|map| map.non_witness_utxo = None);
    let mut varied = bare.clone();
    varied.inputs[0].redeem_script = None;
    varied.inputs[0].sighash_type = Some(EcdsaSighashType::Single.into());
    varied.inputs[1].final_script_witness = Some(Witness::from_slice(&[[7_u8; 33]]));
    varied.inputs[2].bip32_derivation.values_mut().for_each(|origin| {
        *origin = (WALLET.xpub.fingerprint(), "m/0/2".parse().expect("it is a path"));
    });

    let mut signed = spending(&[Kind::Wpkh]);
    let mut seeds = encodings(&signed.to_string());
    seeds.push(signed.serialize_hex().into_bytes());
    signed.sign(&derive("m"), &Secp256k1::new()).expect("the master key signs");
    seeds.extend([proven, bare, varied, signed].iter().map(Psbt::serialize));
    seeds
}

/// Spends a coin of each of `kinds`, and has change of the first.
fn spending(kinds: &[Kind]) -> Psbt {
    let child = |path: &str| {
        let key = PublicKey::new(derive(path).private_key.public_key(&Secp256k1::new()));
        let steps: DerivationPath = path.parse().expect("it is a path");
        (key, (WALLET.xpub.parent_fingerprint, steps))
    };
    let pay = |sat, script_pubkey| TxOut { value: Amount::from_sat(sat), script_pubkey };
    let transaction = |input, output| Transaction {
        version: Version::TWO,
        lock_time: LockTime::ZERO,
        input,
        output,
    };
    let (change, origin) = child("m/84h/1/0");
    let outputs = vec![pay(500, Kind::Pkh.script(&change)), pay(400, kinds[0].script(&change))];
    let unsigned = transaction(Vec::new(), outputs);
    let mut psbt = Psbt::from_unsigned_tx(unsigned).expect("it is unsigned");
    psbt.outputs[1].bip32_derivation.insert(change.inner, origin);
    for (index, &kind) in kinds.iter().enumerate() {
        let (key, origin) = child(&format!("m/84h/0/{index}"));
        let coin = pay(1000, kind.script(&key));
        let previous = transaction(vec![TxIn::default()], vec![coin.clone()]);
        let previous_output = OutPoint::new(previous.compute_txid(), 0);
        psbt.unsigned_tx.input.push(TxIn { previous_output, ..TxIn::default() });
        psbt.inputs.push(psbt::Input {
            non_witness_utxo: Some(previous),
            witness_utxo: (kind != Kind::Pkh).then_some(coin),
            redeem_script: (kind == Kind::ShWpkh).then(|| Kind::Wpkh.script(&key)),
            bip32_derivation: [(key.inner, origin)].into(),
            ..Default::default()
        });
    }
    psbt
}

fn derive(path: &str) -> Xpriv {
    let master = Xpriv::new_master(NetworkKind::Main, &[7; 32]).expect("it is a seed");
    let path: DerivationPath = path.parse().expect("it is a path");
    master.derive_priv(&Secp256k1::new(), &path).expect("the child exists")
}
