//! Fees and nonces, before an upstream that lags, refuses, forgets and hangs up.

use std::{
    thread,
    time::{Duration, Instant},
};

use alloy_consensus::Transaction;
use alloy_primitives::B256;
use quorate_cli::Uncounted;
use serde_json::{Value, json};

use super::{
    chain::{Chain, Lookup, Mishap},
    server::{BOB, Server},
};

const SEND: &str = "eth_sendTransaction";

fn start() -> (Chain, Server, Value) {
    let chain = Chain::start(1);
    let server = Server::start(&chain.option());
    let payment = json!([{ "from": server.account(), "to": BOB }]);
    (chain, server, payment)
}

#[test]
fn gas_and_fees_are_filled_in_to_suit_the_chain() {
    let (chain, server, payment) = start();
    let send = |field: &str, value: &str| {
        let mut payment = payment.clone();
        payment[0][field] = value.into();
        let hash = server.ok(SEND, payment);
        let sent = chain.state().pool.values().flatten().last().unwrap().clone();
        assert_eq!(hash, json!(sent.tx_hash()));
        (sent.gas_limit(), sent.max_fee_per_gas(), sent.max_priority_fee_per_gas())
    };
    assert_eq!(send("value", "0x1"), (21_000, 22, Some(2)));
    assert_eq!(send("gas", "0x6000"), (0x6000, 22, Some(2)));
    assert_eq!(send("maxFeePerGas", "0x1"), (21_000, 1, Some(1)));
    assert_eq!(send("maxPriorityFeePerGas", "0x5"), (21_000, 25, Some(5)));
    assert_eq!(send("gasPrice", "0x3"), (21_000, 3, None));
    chain.state().has_base_fee = false;
    assert_eq!(send("value", "0x1"), (21_000, 9, None));
}

#[test]
fn concurrent_sends_get_consecutive_nonces_though_the_count_lags() {
    let (chain, server, payment) = start();
    chain.state().count = Some(0);
    thread::scope(|scope| {
        (0..12).for_each(|_| drop(scope.spawn(|| server.ok(SEND, payment.clone()))))
    });
    assert_eq!(chain.nonces(), Vec::from_iter(0..12));
    assert_eq!(chain.state().methods.iter().filter(|it| it.contains("sendRaw")).count(), 12);

    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": SEND, "params": payment });
    let answers = server.post(&json!([call, call, call]).to_string());
    for (place, sent) in chain.state().pool.values().flatten().skip(12).enumerate() {
        assert_eq!(answers[place]["result"], json!(sent.tx_hash()));
    }
    assert_eq!(chain.nonces().len(), 15);
}

#[test]
fn no_failure_leaves_a_gap_or_pays_twice() {
    let (chain, server, payment) = start();
    let expect = |count: u64| assert_eq!(chain.nonces(), Vec::from_iter(0..count));
    let befall = |mishap| chain.state().next_send = Some(mishap);
    befall(Mishap::Refuse("insufficient funds"));
    let said = server.refuses(SEND, payment.clone(), -32000, "insufficient funds");
    assert!(!said.contains("may yet be mined"), "{said}");
    befall(Mishap::HangUp);
    server.refuses(SEND, payment.clone(), -32002, "may yet be mined");
    server.ok("eth_signTransaction", payment.clone());
    server.ok(SEND, payment.clone());
    expect(1);

    for (count, mishap) in
        [(2, Mishap::AcceptAndHangUp), (3, Mishap::AcceptButSay("nonce too low"))]
    {
        befall(mishap);
        server.ok(SEND, payment.clone());
        expect(count);
    }

    // The upstream drops a transaction, and the client sends it again.
    chain.state().pool.remove(&1);
    let mut again = payment.clone();
    again[0]["nonce"] = "0x1".into();
    server.ok(SEND, again);
    expect(3);

    // The account is used elsewhere: first in plain sight, then just after we asked.
    chain.state().pool.insert(3, None);
    server.ok(SEND, payment.clone());
    chain.state().pool.insert(5, None);
    chain.state().count = Some(5);
    server.refuses(SEND, payment.clone(), -32000, "nonce too low");
    expect(6);
    chain.state().count = None;
    server.ok(SEND, payment.clone());
    expect(7);

    // A nonce that the client chose is never changed.
    let mut chosen = payment;
    chosen[0]["nonce"] = "0x6".into();
    server.refuses(SEND, chosen, -32000, "nonce too low");
    expect(7);
}

#[test]
fn a_payment_is_never_signed_again_with_another_nonce() {
    let (chain, server, payment) = start();
    for (count, lookup, words) in [
        (1, Lookup::Fails, "nonce too low"),
        (2, Lookup::Lags, "nonce too low"),
        (3, Lookup::Fails, "internal error"),
    ] {
        chain.state().lookup = lookup;
        chain.state().next_send = Some(Mishap::AcceptButSay(words));
        let said = server.refuses(SEND, payment.clone(), -32000, "may yet be mined");
        assert_eq!(chain.nonces(), Vec::from_iter(0..count));
        let hash = chain.state().pool.values().flatten().last().unwrap().tx_hash().to_string();
        assert!(said.contains(&format!("nonce {:#x}: transaction {hash}", count - 1)), "{said}");
    }
}

#[test]
fn only_a_nodes_verdict_is_a_certain_failure() {
    let (chain, server, payment) = start();
    chain.state().lookup = Lookup::Lags;
    for (code, words) in [
        (-32603, "internal error"),
        (-32603, "node 2: insufficient funds"),
        (-32000, "request timeout"),
        (-32000, "context deadline exceeded"),
        (-32000, "replacement transaction underpriced"),
    ] {
        chain.state().next_send = Some(Mishap::AcceptButFail(code, words));
        let said = server.refuses(SEND, payment.clone(), code, words);
        let hash = *chain.state().pool.values().flatten().last().unwrap().tx_hash();
        assert!(said.contains(&format!("{hash} may yet be mined")), "{said}");
    }
}

#[test]
fn a_nonce_is_not_used_again_while_the_upstream_may_only_lag() {
    let (chain, server, payment) = start();
    chain.state().count = Some(0);
    chain.state().lookup = Lookup::Lags;
    server.ok(SEND, payment.clone());
    server.ok(SEND, payment);
    assert_eq!(chain.nonces(), [0, 1]);
}

#[tokio::test]
async fn a_dropped_transactions_nonce_is_free_after_a_minute() {
    let (start, mut sent) = (Instant::now(), Uncounted::default());
    let at = |seconds| start + Duration::from_secs(seconds);
    sent.note(4, B256::repeat_byte(4), at(0));
    sent.note(5, B256::repeat_byte(5), at(30));
    for (seconds, answers, nonce) in [
        (59, [Some(false), Some(false)], 6),
        (60, [Some(false), Some(true)], 4),
        (89, [Some(true), Some(false)], 6),
        (90, [Some(true), Some(false)], 5),
        (90, [None, Some(true)], 6),
    ] {
        let knows = |hash: B256| async move { answers[usize::from(hash[0]) - 4] };
        assert_eq!(sent.next(4, at(seconds), knows).await, nonce, "{seconds} s, {answers:?}");
    }
}

#[test]
#[ignore = "slow: waits a minute"]
fn the_next_send_takes_the_nonce_of_one_that_the_upstream_dropped() {
    let (chain, server, payment) = start();
    server.ok(SEND, payment.clone());
    chain.state().pool.remove(&0);
    thread::sleep(Duration::from_secs(60));
    server.ok(SEND, payment);
    assert_eq!(chain.nonces(), [0]);
}

#[test]
fn the_upstreams_errors_count_towards_a_batchs_limit() {
    let (chain, server, payment) = start();
    let messages = |method: &str, failing| {
        chain.state().long_error = Some((failing, 9 << 20));
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": payment });
        let answers = server.post(&json!([call, call]).to_string());
        let messages =
            [0, 1].map(|at| answers[at]["error"]["message"].as_str().unwrap().to_owned());
        let cut = messages.iter().filter(|it| it.len() < 200 && it.contains("are too long"));
        assert_eq!(cut.count(), 1, "{method}, when {failing} fails");
        messages
    };
    for method in ["eth_signTransaction", SEND] {
        messages(method, "eth_estimateGas");
        messages(method, "eth_getTransactionCount");
    }
    messages(SEND, "eth_sendRawTransaction");
    chain.state().lookup = Lookup::Fails;
    assert!(messages(SEND, "eth_sendRawTransaction").iter().all(|it| it.ends_with("yet be mined")));
}
