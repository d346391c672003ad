//! A returned hash keeps its nonces, and its transaction is sent until it is mined.

use alloy_eips::eip7702::Authorization;
use alloy_primitives::{B256, Signature, U256};
use serde_json::{Value, json};

use super::{
    chain::{Chain, Lookup, Mishap},
    server::{BOB, SEND, Server},
};
use crate::{
    cluster::processes::eventually,
    sandbox::{Sandbox, shares},
};

fn start() -> (Chain, Server) {
    let chain = Chain::start(1);
    let server = Server::start(&chain.option());
    (chain, server)
}

/// The field that carries `authority`'s authorizations with these nonces.
pub fn authorizing(server: &Server, authority: &Value, nonces: &[u64]) -> Value {
    let signed = nonces.iter().map(|&nonce| {
        let unsigned = Authorization { chain_id: U256::ONE, address: BOB.parse().unwrap(), nonce };
        let route = format!("POST /api/v1/eth1/sign/{}", authority.as_str().unwrap());
        let body = json!({ "data": unsigned.signature_hash(), "applyHash": false });
        let signature: Signature = server.http(&route, &body.to_string()).body.parse().unwrap();
        unsigned.into_signed(signature)
    });
    json!({ "authorizationList": Vec::from_iter(signed) })
}

fn pending_count(server: &Server, account: &Value) -> Value {
    server.ok("eth_getTransactionCount", json!([account, "pending"]))
}

#[test]
fn what_the_upstream_loses_is_sent_again_unasked() {
    let (chain, server) = start();
    chain.state().next_send = Some(Mishap::AnswerButDrop);
    let hashes = [1, 2, 3].map(|value| server.pay(json!({ "value": value })));
    assert_eq!([0, 1, 2].map(|nonce| chain.hash(nonce)), hashes);
    chain.state().pool.clear();
    eventually("all are back", || [0, 1, 2].map(|nonce| chain.hash(nonce)) == hashes);
}

#[test]
fn a_mined_transaction_outlasts_a_lagging_node_and_a_reorganization() {
    let (chain, server) = start();
    let hash = server.pay(json!({}));
    chain.state().mined = 1;
    chain.await_look();
    chain.state().count = Some(0);
    assert_eq!(pending_count(&server, &server.account()), "0x1");
    {
        let mut state = chain.state();
        (state.mined, state.count) = (0, None);
        state.pool.clear();
    }
    eventually("it is back", || chain.hash(0) == hash);
}

#[test]
fn a_replacement_is_sent_again_and_the_original_is_not() {
    let (chain, server) = start();
    server.pay(json!({ "value": 1 }));
    let cancellation = server.pay(json!({ "nonce": 0, "maxFeePerGas": 99 }));
    let low = server.payment(json!({ "nonce": 0, "value": 2 }));
    server.refuses(SEND, low, -32000, "nonce too low");
    chain.state().pool.clear();
    server.pay(json!({}));
    assert_eq!((chain.hash(0), chain.nonces()), (cancellation, vec![0, 1]));
}

#[test]
fn a_stuck_transaction_stops_later_ones_and_says_how_to_go_on() {
    let (chain, server) = start();
    let hash = server.pay(json!({}));
    {
        let mut state = chain.state();
        state.refusal = Some("insufficient funds");
        state.pool.clear();
    }
    let said = server.refuses(SEND, server.payment(json!({})), -32000, "with nonce 0x0");
    assert!(said.contains(hash.as_str().unwrap()) && said.contains("insufficient funds"), "{said}");
    eventually("it warns", || server.log().contains(hash.as_str().unwrap()));
    chain.state().refusal = None;
    server.pay(json!({}));
    assert_eq!((chain.hash(0), chain.nonces()), (hash, vec![0, 1]));
}

#[test]
fn a_gap_is_reported_and_the_next_send_fills_it() {
    let (chain, server) = start();
    let hash = server.pay(json!({ "nonce": 1 }));
    let warning = format!("{} waits for a transaction with nonce 0x0", hash.as_str().unwrap());
    eventually("it warns", || server.log().contains(&warning));
    for nonce in [0, 2] {
        assert_eq!(server.pay(json!({})), chain.hash(nonce));
    }
}

#[test]
fn a_send_that_failed_is_never_sent_again() {
    let (chain, server) = start();
    chain.state().next_send = Some(Mishap::HangUp);
    server.refuses(SEND, server.payment(json!({})), -32002, "may yet be mined");
    chain.await_look();
    assert_eq!(chain.calls("eth_sendRawTransaction"), 1);
    assert_eq!(server.pay(json!({ "value": 1 })), chain.hash(0));
}

#[test]
fn a_client_that_counts_and_sends_for_itself_is_covered_too() {
    let (chain, server) = start();
    let raw = server.ok("eth_signTransaction", server.payment(json!({})));
    chain.state().count = Some(0);
    chain.state().next_send = Some(Mishap::AnswerButDrop);
    let hash = server.ok("eth_sendRawTransaction", json!([raw]));
    assert_eq!(pending_count(&server, &server.account()), "0x1");
    assert_eq!(pending_count(&server, &json!(BOB)), "0x0");
    eventually("it is sent again", || chain.hash(0) == hash);
}

#[test]
fn each_valid_authorization_of_the_sender_uses_a_nonce() {
    let (chain, server) = start();
    let me = server.account();
    for (nonces, next) in [(&[1][..], "0x2"), (&[3, 3, 4, 9], "0x5"), (&[5], "0x6")] {
        server.pay(authorizing(&server, &me, nonces));
        assert_eq!(pending_count(&server, &me), next);
    }

    // The mirror image of a signature has the same key, and the chain skips it.
    let mut high = authorizing(&server, &me, &[7]);
    let entry = &mut high["authorizationList"][0];
    let order = "0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";
    let [order, s] = [order, entry["s"].as_str().unwrap()].map(|it| it.parse::<U256>().unwrap());
    entry["s"] = json!(order - s);
    entry["yParity"] = json!(if entry["yParity"] == "0x0" { "0x1" } else { "0x0" });
    server.pay(high);
    server.pay(json!({}));
    assert_eq!(chain.nonces(), [0, 2, 5, 6, 7]);
}

#[test]
fn no_transaction_is_sent_that_would_void_another_or_be_void() {
    let (chain, server) = start();
    let me = server.account();
    let delegation = server.pay(authorizing(&server, &me, &[1]));
    let inside = server.payment(json!({ "nonce": 1 }));
    server.refuses(SEND, inside, -32000, delegation.as_str().unwrap());

    let payment = server.pay(json!({ "nonce": 3 }));
    let over = server.payment(authorizing(&server, &me, &[3]));
    server.refuses(SEND, over, -32000, payment.as_str().unwrap());
    assert_eq!(chain.nonces(), [0, 3]);
}

#[test]
fn after_a_delegation_is_cancelled_the_chain_decides_the_next_nonce() {
    for count in [1, 2] {
        let (chain, server) = start();
        server.pay(authorizing(&server, &server.account(), &[1]));
        server.pay(json!({ "nonce": 0, "maxFeePerGas": 99 }));
        server.refuses(SEND, server.payment(json!({})), -32002, "the next nonce is unknown");
        chain.state().mined = count;
        assert_eq!(server.pay(json!({})), chain.hash(count));
    }
}

#[test]
fn an_unanswered_delegation_that_arrived_uses_its_nonces() {
    let (chain, server) = start();
    let delegation = server.payment(authorizing(&server, &server.account(), &[1]));
    chain.state().lookup = Lookup::Fails;
    chain.state().next_send = Some(Mishap::AcceptAndHangUp);
    server.refuses(SEND, delegation, -32002, "may yet be mined");
    chain.state().lookup = Lookup::Works;
    assert_eq!(server.pay(json!({})), chain.hash(2));
}

#[test]
fn an_authorization_that_another_account_carries_uses_only_its_signers_nonce() {
    let (sandbox, chain) = (Sandbox::with_key(), Chain::start(1));
    sandbox.keygen("second", 2, 2, "secp256k1");
    let keys = shares("key", &[1, 2]) + &shares("second", &[1, 2]);
    let server = Server::in_sandbox(sandbox, &format!("{keys} {}", chain.option()));
    let [sponsor, authority] =
        serde_json::from_value(server.ok("eth_accounts", json!([]))).unwrap();
    chain.state().count = Some(0);
    server.pay(authorizing(&server, &authority, &[0, 1]));
    assert_eq!([&sponsor, &authority].map(|it| pending_count(&server, it)), ["0x1", "0x2"]);

    let payment = server.pay(json!({ "from": authority }));
    let over = server.payment(authorizing(&server, &authority, &[2]));
    server.refuses(SEND, over, -32000, payment.as_str().unwrap());
}

#[test]
fn what_a_simulator_reverts_on_request_is_forgotten() {
    for (instance, next) in [(Some(B256::repeat_byte(1)), "0x0"), (None, "0x1")] {
        let (chain, server) = start();
        chain.state().instance = instance;
        server.pay(json!({}));
        chain.state().count = Some(0);
        server.ok("evm_revert", json!(["0x1"]));
        assert_eq!(pending_count(&server, &server.account()), next);
    }
}
