//! Three of five parties sign by cascade, from share files and in a cluster.

use crate::{
    cluster::processes::{CLIENT, Process},
    sandbox::{Sandbox, shares},
};

const README: &[u8] = include_bytes!("../../../../README.md");

#[test]
fn any_three_of_five_shares_sign_a_file_for_openssl() {
    let sandbox = Sandbox::new();
    sandbox.write("message", README);
    sandbox.keygen("key", 3, 5, "secp256k1");
    for signers in [&[1, 2, 3][..], &[5, 2, 4], &[1, 2, 3, 4, 5]] {
        sandbox.signs(&(shares("key", signers) + "--protocol cascade"), "key/public.pem");
    }
    let three = shares("key", &[1, 3, 5]);
    assert_eq!(sandbox.json(&format!("sign {three} message"))["protocol"], "dkls23");
    let two = shares("key", &[1, 3]);
    sandbox.refuses(&format!("sign {two} message --protocol cascade"), 1, "too few shares");
}

#[test]
fn five_nodes_sign_by_the_protocol_that_is_named_or_else_by_that_of_the_clients_file() {
    let sandbox = Sandbox::new();
    sandbox.write("message", README);
    let _dev = Process::dev(&sandbox, 5);
    let key = format!("{CLIENT} --name k");
    sandbox.ok(&format!("keygen {key} --quorum 3 --curve p256 --mta ot"));
    sandbox.write("k.pem", sandbox.ok(&format!("pubkey {key}")));
    let signs_by = |options: &str| {
        let report = sandbox.json(&format!("sign {key} {options} message --out signature"));
        sandbox.openssl("dgst -sha256 -verify k.pem -signature signature message");
        report["protocol"].clone()
    };
    assert_eq!(signs_by(""), "dkls23");
    assert_eq!(signs_by("--protocol cascade"), "cascade");

    let file = sandbox.text("c/client.toml");
    let choose = |name| sandbox.write("c/client.toml", format!("protocol = \"{name}\"\n{file}"));
    let adapter = format!("x509 request {key} --subject CN=example --out request.pem");
    choose("cascade");
    assert_eq!(signs_by(""), "cascade");
    assert_eq!(signs_by("--protocol auto"), "cascade");
    assert_eq!(signs_by("--protocol dkls23"), "dkls23");
    sandbox.ok(&adapter);
    sandbox.openssl("req -in request.pem -verify -noout");

    // No signature shows its protocol, but one for two signers shows by failing.
    choose("xax21");
    let refusal = sandbox.run(&adapter.replace("request.pem", "other.pem"));
    assert!(refusal.status == Some(1) && refusal.stderr.contains("xax21"), "{refusal:?}");

    choose("waterfall");
    let said = sandbox.run(&format!("sign {key} message")).fails(1, "client.toml");
    assert!(said.contains("must be one of") && said.contains("cascade"), "{said}");
}

#[test]
fn the_benchmark_shows_fewer_bytes_than_dkls23_in_more_rounds() {
    let sandbox = Sandbox::new();
    let [cascade, dkls23] = ["cascade", "dkls23"].map(|protocol| {
        sandbox.json(&format!("bench sign --protocol {protocol} --quorum 3 --mta ot --runs 1"))
    });
    assert_eq!(cascade["protocol"], "cascade");
    assert!(cascade["cpu_ms"].as_f64().unwrap() > 0.0, "{cascade}");
    assert!(cascade["bytes"].as_u64().unwrap() < dkls23["bytes"].as_u64().unwrap(), "{cascade}");
    assert!(cascade["rounds"].as_u64().unwrap() > dkls23["rounds"].as_u64().unwrap(), "{cascade}");
}

#[test]
fn the_help_says_that_it_has_had_no_outside_review() {
    for verb in ["sign", "bench sign"] {
        let help = Sandbox::new().ok(&format!("{verb} --help"));
        let line = help.lines().find(|line| line.contains("- cascade:")).unwrap();
        assert!(line.contains("our own") && line.contains("no outside review"), "{line}");
    }
}
