//! The journal, across crashes, restarts, chains and signers.

use std::{fs, io::Write, net::TcpStream, sync::Arc, thread};

use alloy_primitives::B256;
use serde_json::json;

use super::{
    chain::{Chain, Mishap, coded_error},
    nonces::authorizing,
    server::{SEND, Server},
};
use crate::{
    cluster::processes::eventually,
    sandbox::{Sandbox, fixture, shares},
};

const FILE: &str = "state/quorate/eth-1/journal.sqlite";

#[test]
fn a_returned_hash_keeps_its_nonces_after_a_crash() {
    let chain = Chain::start(1);
    let mut server = Server::start(&chain.option());
    let first = server.pay(json!({}));
    let account = server.account();
    let second = server.pay(authorizing(&server, &account, &[2]));
    server.process.kill();

    let other = Chain::start(1);
    let server = server.beside(&other.option());
    assert_eq!(server.ok("eth_getTransactionCount", json!([account, "pending"])), "0x3");
    eventually("both are sent again", || other.hash(0) == first && other.hash(1) == second);
    assert_eq!(server.pay(json!({})), other.hash(3));
}

#[test]
fn a_crash_during_a_send_neither_pays_unasked_nor_leaves_a_gap() {
    for (accepts, nonces) in [(false, &[0][..]), (true, &[0, 2])] {
        let chain = Chain::start(1);
        let mut server = Server::start(&chain.option());
        let params = server.payment(authorizing(&server, &server.account(), &[1]));
        let call =
            json!({ "jsonrpc": "2.0", "id": 1, "method": SEND, "params": params }).to_string();
        chain.state().next_send = Some(Mishap::Stall { accepts });
        let mut client = TcpStream::connect(&server.address).unwrap();
        let head = format!("POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}", call.len());
        client.write_all(format!("{head}\r\n\r\n{call}").as_bytes()).unwrap();
        eventually("it is being sent", || chain.calls("eth_sendRawTransaction") == 1);
        server.process.kill();

        server.beside(&chain.option()).pay(json!({}));
        assert_eq!(chain.nonces(), nonces);
    }
}

#[test]
fn two_signers_on_one_machine_take_turns() {
    let chain = Chain::start(1);
    chain.state().count = Some(0);
    let first = Server::start(&chain.option());
    let second = first.beside(&chain.option());
    thread::scope(|scope| {
        for server in [&first, &second].repeat(5) {
            scope.spawn(|| server.pay(json!({})));
        }
    });
    assert_eq!(chain.nonces(), Vec::from_iter(0..10));
}

#[test]
fn a_transaction_is_sent_again_only_to_its_own_chain() {
    let start = |id, instance: Option<u8>| {
        let chain = Chain::start(id);
        chain.state().instance = instance.map(B256::repeat_byte);
        chain
    };
    let sandbox = Arc::new(Sandbox::with_key());
    // A fork, the real chain, another run of the fork, and another chain.
    for (id, instance) in [(1, Some(1)), (1, None), (1, Some(2)), (5, None)] {
        let chain = start(id, instance);
        let options = format!("{} {}", shares("key", &[1, 3]), chain.option());
        let hash = Server::on_chain(sandbox.clone(), id, &options).pay(json!({}));
        assert_eq!((chain.hash(0), chain.nonces()), (hash, vec![0]), "{id} {instance:?}");
    }
}

#[test]
fn a_fork_that_fails_to_name_its_run_is_not_taken_for_the_real_chain() {
    let fork = Chain::start(1);
    fork.state().instance = Some(B256::repeat_byte(1));
    let mut server = Server::start(&fork.option());
    let error = |code, words| coded_error(code, words).unwrap();
    for probe in [
        (None, String::new()),
        (Some(502), "<html>".into()),
        (Some(503), error(-32601, "method not found")),
        (Some(429), error(-32000, "method not allowed")),
        (Some(403), error(-32000, "rate limit reached")),
        (Some(200), error(-32005, "method not available now")),
        (Some(200), error(-32603, "method handler crashed")),
        (Some(200), error(-32000, "busy")),
        (Some(200), json!({ "result": null }).to_string()),
        (Some(200), json!({ "result": { "instanceId": B256::ZERO } }).to_string()),
    ] {
        fork.state().next_probe = Some(probe);
        server.refuses(SEND, server.payment(json!({})), -32002, "whether it is a fork");
    }
    assert_eq!(server.pay(json!({})), fork.hash(0));
    server.process.kill();

    let real = Chain::start(1);
    let hash = server.beside(&real.option()).pay(json!({ "value": 1 }));
    assert_eq!((real.hash(0), real.nonces()), (hash, vec![0]));
}

#[test]
fn a_barred_method_means_a_real_chain_until_a_fork_takes_its_place() {
    let chain = Chain::start(1);
    let server = Server::start(&chain.option());
    let count = json!([server.account(), "pending"]);
    let barred = [
        (Some(403), "<html>".into()),
        (Some(200), coded_error(-32001, "rpc method is not whitelisted").unwrap()),
    ];
    for probe in barred.clone() {
        chain.state().next_probe = Some(probe);
        assert_eq!(server.ok("eth_getTransactionCount", count.clone()), "0x0");
    }
    chain.state().instance = Some(B256::repeat_byte(1));
    server.ok("eth_getTransactionCount", count.clone());
    for probe in barred {
        chain.state().next_probe = Some(probe);
        server.refuses("eth_getTransactionCount", count.clone(), -32002, "whether it is a fork");
    }
    server.pay(json!({}));
    {
        let mut state = chain.state();
        state.instance = None;
        state.pool.clear();
    }
    assert_eq!(server.ok("eth_getTransactionCount", count), "0x0");
}

#[test]
fn what_was_mined_is_not_replayed_on_a_chain_that_was_reset() {
    let chain = Chain::start(1);
    let mut server = Server::start(&chain.option());
    server.pay(json!({}));
    chain.state().mined = 1;
    chain.await_look();
    server.process.kill();
    let reset = Chain::start(1);
    assert_eq!(server.beside(&reset.option()).pay(json!({})), reset.hash(0));
}

#[test]
fn a_journal_of_version_1_opens() {
    let (sandbox, chain) = (Sandbox::new(), Chain::start(1));
    fs::create_dir_all(sandbox.path(FILE).parent().unwrap()).unwrap();
    sandbox.write(FILE, fs::read(fixture("eth-journal.sqlite")).unwrap());
    for share in ["1.share", "2.share"] {
        sandbox.write(share, fs::read(fixture("ot").join(share)).unwrap());
    }
    let options = format!("--share 1.share --share 2.share {}", chain.option());
    let server = Server::in_sandbox(sandbox, &options);
    assert_eq!(server.pay(json!({})), chain.hash(2));
    assert_eq!(chain.hash(0), "0xba5eae30a6b210b530991b0bcd34fbd89a30986ba7f0ae6273f199283223c074");
}

#[test]
fn a_journal_that_cannot_be_read_stops_the_start() {
    let chain = Chain::start(1);
    let mut server = Server::start(&chain.option());
    server.process.signal(&server.sandbox, "TERM");
    server.process.wait();
    let (sandbox, keys) = (&server.sandbox, shares("key", &[1, 3]));
    let line = format!("eth serve --chain-id 1 --listen 127.0.0.1:0 {keys} {}", chain.option());

    // SQLite keeps the user's version at this place in its header.
    let mut later = sandbox.read(FILE);
    assert_eq!(later[60..64], [0, 0, 0, 1]);
    later[63] = 2;
    for (bytes, words) in [(later, "version 2"), (vec![7; 4096], "not a database")] {
        sandbox.write(FILE, &bytes);
        assert!(sandbox.run(&line).fails(1, words).contains("journal.sqlite"));
        assert_eq!(sandbox.read(FILE), bytes);
    }
    sandbox.run(&format!("{line} --state-dir message")).fails(1, "cannot write in message");
}

#[test]
fn without_a_home_to_write_in_it_warns_and_keeps_transactions_in_memory() {
    let (sandbox, chain) = (Sandbox::with_key(), Chain::start(1));
    sandbox.write("state", "a file, where a folder should be");
    let options = format!("{} {}", shares("key", &[1, 3]), chain.option());
    let server = Server::in_sandbox(sandbox, &options);
    assert!(server.log().contains("give --state-dir"), "{}", server.log());
    chain.state().next_send = Some(Mishap::AnswerButDrop);
    let hash = server.pay(json!({}));
    eventually("it is sent again", || chain.hash(0) == hash);

    let named = server.beside(&format!("{} --state-dir file:a?mode=memory", chain.option()));
    assert!(named.sandbox.path("file:a?mode=memory/eth-1/journal.sqlite").exists());
    assert!(!named.log().contains("warning"), "{}", named.log());
}
