//! Refresh, reshare and export keep the key.

use crate::sandbox::{Sandbox, shares};

/// Runs `line` into `out`, and expects the key in `key`, one epoch on.
fn renew(sandbox: &Sandbox, line: &str, out: &str) -> serde_json::Value {
    let report = sandbox.json(&format!("{line} --out {out} --unencrypted"));
    let xpub = |key| sandbox.ok(&format!("pubkey --share {key}/1.share --format xpub"));
    assert_eq!(xpub(out), xpub("key"));
    assert_eq!(sandbox.read(&format!("{out}/public.pem")), sandbox.read("key/public.pem"));
    assert_eq!(report["epoch"], 1);
    sandbox.refuses(
        &format!("sign --share key/1.share --share {out}/2.share message"),
        1,
        "epochs",
    );
    report
}

#[test]
fn refresh_keeps_the_key_and_the_mta_and_epochs_do_not_mix() {
    let sandbox = Sandbox::with_key();
    for (out, holders) in [("all", &[3, 2, 1][..]), ("two", &[3, 1])] {
        let report = renew(&sandbox, &format!("refresh {}", shares("key", holders)), out);
        assert_eq!((&report["mta"], &report["parties"]), (&"ot".into(), &3.into()));
        sandbox.signs(&shares(out, &[2, 3]), "key/public.pem");
    }
    sandbox.refuses("sign --share all/1.share --share two/2.share message", 1, "different splits");
    sandbox.signs(&shares("key", &[1, 2]), "key/public.pem");
}

#[test]
fn refresh_changes_the_mta_on_request_and_warns_of_cl() {
    let sandbox = Sandbox::new();
    sandbox.keygen("key", 2, 2, "secp256k1");
    let refresh = format!("refresh {} --mta cl --out new --unencrypted", shares("key", &[1, 2]));
    assert!(sandbox.run(&refresh).stderr.contains("not constant-time"));
    assert_eq!(sandbox.json("inspect new/1.share")["mta"], "cl");
    sandbox.signs(&shares("new", &[1, 2]), "key/public.pem");
}

#[test]
fn reshare_hands_the_key_to_any_committee() {
    let sandbox = Sandbox::with_key();
    for (dealers, quorum, parties) in [(&[2, 3][..], 2, 3), (&[1, 2, 3], 3, 4), (&[1, 2], 2, 2)] {
        let (out, old) = (format!("{quorum}of{parties}"), shares("key", dealers));
        let line = format!("reshare {old} --quorum {quorum} --parties {parties}");
        assert_eq!(renew(&sandbox, &line, &out)["mta"], "ot");
        let last: Vec<_> = (1..=parties).rev().take(quorum).collect();
        sandbox.signs(&shares(&out, &last), "key/public.pem");
        sandbox.refuses(&format!("sign {} message", shares(&out, &last[1..])), 1, "too few");
    }
}

#[test]
fn two_holders_replace_a_lost_share() {
    let sandbox = Sandbox::with_key();
    std::fs::remove_file(sandbox.path("key/2.share")).unwrap();
    renew(&sandbox, &format!("reshare {} --quorum 2 --parties 3", shares("key", &[1, 3])), "new");
    sandbox.signs(&shares("new", &[2, 3]), "key/public.pem");
}

#[test]
fn every_quorum_exports_the_same_key() {
    let sandbox = Sandbox::with_key();
    let keys = [("a", &[1, 2][..]), ("b", &[3, 2]), ("c", &[1, 2, 3])].map(|(out, holders)| {
        assert_eq!(sandbox.ok(&format!("export {} --out {out} --yes", shares("key", holders))), "");
        sandbox.text(out)
    });
    assert!(keys[0] == keys[1] && keys[0] == keys[2]);
    assert_eq!(sandbox.openssl("pkey -in a -pubout"), sandbox.text("key/public.pem").trim_end());
}

#[test]
fn inspect_shows_these_public_facts_and_no_others() {
    let sandbox = Sandbox::new();
    let made = sandbox.keygen("key", 2, 3, "p256");
    let epoch_id = &sandbox.json("inspect key/1.share")["epoch_id"];
    let expected = serde_json::json!({
        "public_key": made["public_key"], "curve": "p256", "quorum": 2, "parties": 3, "epoch": 0,
        "epoch_id": epoch_id, "party": 2, "mta": "ot", "paired_with": [1, 3], "encrypted": false,
    });
    assert_eq!(sandbox.json("inspect key/2.share"), expected);
    let table = sandbox.ok("inspect key/2.share");
    assert!(table.lines().count() == 10 && table.contains("paired with  1, 3"), "{table}");
}
