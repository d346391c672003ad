//! Origins that are made up or left out.

use bitcoin::{Psbt, bip32::DerivationPath};
use serde_json::{Value, json};

use super::{
    SIGN, completes, sign,
    wallet::{KINDS, script},
    with_wallet,
};

fn clear_origins(psbt: &mut Psbt) {
    psbt.inputs.iter_mut().for_each(|map| map.bip32_derivation.clear());
    psbt.outputs.iter_mut().for_each(|map| map.bip32_derivation.clear());
}

#[test]
fn the_last_steps_of_any_origin_lead_to_our_key() {
    let (sandbox, wallet) = with_wallet();
    // No scan reaches these.
    for path in ["m/0/20000", "m/7", "m/1/2/3/4/5/6/7/8"] {
        let mut psbt = wallet.spending(&[(script("wpkh", wallet.child(path).0), path)]);
        let (own, steps) = wallet.child(path).1;
        for (fingerprint, start) in [
            ([0; 4].into(), "m/84h/0h/0h"),
            ([0; 4].into(), "m"),
            (own, "m/84h/0h/0h"),
            (own, "m/5"),
        ] {
            let origin = (fingerprint, start.parse::<DerivationPath>().unwrap().extend(&steps));
            psbt.inputs[0].bip32_derivation.values_mut().for_each(|old| old.clone_from(&origin));
            completes(&sandbox, SIGN, &psbt);
        }
    }
}

#[test]
fn inputs_and_change_are_found_with_a_wrong_origin_or_none() {
    let (sandbox, wallet) = with_wallet();
    let mut swapped = wallet.psbt(&KINDS);
    swapped.inputs[0].bip32_derivation = swapped.inputs[1].bip32_derivation.clone();
    let wrong: DerivationPath = "m/0/9h".parse().unwrap();
    swapped.outputs[1].bip32_derivation.values_mut().for_each(|origin| origin.1 = wrong.clone());
    let mut bare = wallet.psbt(&["wpkh", "sh-wpkh", "pkh", "pkh-long"]);
    clear_origins(&mut bare);
    bare.inputs[1].redeem_script = None;
    for psbt in [swapped, bare] {
        let report = completes(&sandbox, SIGN, &psbt);
        assert_eq!(report["outputs"][0]["our_path"], Value::Null);
        assert_eq!(report["outputs"][1]["our_path"], "m/1/0");
    }
}

#[test]
fn a_scan_reaches_the_ten_thousandth_address_and_no_further() {
    let (sandbox, wallet) = with_wallet();
    let coins = ["m/1/9999", "m/0/10000"].map(|path| (script("wpkh", wallet.child(path).0), path));
    let mut psbt = wallet.spending(&coins);
    psbt.unsigned_tx.output[1].script_pubkey = script("wpkh", wallet.child("m/1/9998").0);
    clear_origins(&mut psbt);
    let report = sign(&sandbox, SIGN, &psbt);
    assert_eq!(report["signed_inputs"], json!([0]));
    assert_eq!(
        report["remarks"],
        json!(["Input 1 is left alone: no key of ours was found for it."])
    );
    assert_eq!(report["outputs"][1]["our_path"], "m/1/9998");
}

#[test]
fn a_wallet_of_one_address_gets_its_change_back_there() {
    let (sandbox, wallet) = with_wallet();
    let address = sandbox.ok("pubkey --share key/1.share --format btc");
    let own = address.parse::<bitcoin::Address<_>>().unwrap().assume_checked().script_pubkey();
    let mut psbt = wallet.spending(&[(own.clone(), "m"), (own.clone(), "m")]);
    psbt.unsigned_tx.output[1].script_pubkey = own;
    clear_origins(&mut psbt);
    assert_eq!(completes(&sandbox, SIGN, &psbt)["outputs"][1]["our_path"], "m");
}

#[test]
fn dust_at_a_hidden_path_does_not_make_that_path_change() {
    let (sandbox, wallet) = with_wallet();
    let coins =
        ["m/1/1987654321", "m/0/0"].map(|path| (script("wpkh", wallet.child(path).0), path));
    let mut psbt = wallet.spending(&coins);
    psbt.unsigned_tx.output[1].script_pubkey = coins[0].0.clone();
    let mut disguised = psbt.clone();
    disguised.inputs[1].final_script_sig = Some(Default::default());
    let mut unproven = wallet.spending(&coins[..1]);
    unproven.unsigned_tx.output[1].script_pubkey = coins[0].0.clone();
    unproven.inputs[0].non_witness_utxo = None;
    for psbt in [psbt, disguised, unproven] {
        let report = sign(&sandbox, &format!("{SIGN} --dry-run"), &psbt);
        assert_eq!(report["outputs"][1].get("our_path"), Some(&Value::Null));
        assert!(report["remarks"].to_string().contains("its index is too high"), "{report}");
    }
}
