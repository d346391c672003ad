//! Who may reach the signer, how much they may send, and what it tells about its upstream.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use serde_json::json;

use super::{chain::Chain, server::Server};
use crate::{
    cluster::processes::eventually,
    sandbox::{Sandbox, shares},
};

const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"eth_accounts"}"#;

#[test]
fn no_web_page_reaches_any_route() {
    let server = Server::start("--allow-host Signer.test");
    let sign = format!("POST /api/v1/eth1/sign/{}", server.account().as_str().unwrap());
    let routes = [
        ("POST /", CALL),
        ("GET /upcheck", ""),
        ("GET /healthcheck", ""),
        ("POST /reload", ""),
        ("GET /api/v1/eth1/publicKeys", ""),
        (&sign, r#"{"data":"0x01"}"#),
    ];
    for (route, body) in routes {
        for (headers, status) in [
            ("host: localhost:1\n", 200),
            ("host: [::1]:1\n", 200),
            ("host: signer.TEST\n", 200),
            ("host: localhost:1\norigin: http://localhost:1\n", 200),
            ("host: localhost\ncontent-type: application/x-www-form-urlencoded\n", 200),
            ("", 403),
            ("host: evil.test\n", 403),
            ("host: evil.test\norigin: http://evil.test\n", 403),
            ("host: localhost.evil.test\n", 403),
            ("host: 127.0.0.1.evil.test\n", 403),
            ("host: evil.test@localhost\n", 403),
            ("host: 0.0.0.0\n", 403),
            ("host: localhost\nhost: evil.test\n", 403),
            ("host: localhost\norigin: https://evil.test\n", 403),
            ("host: localhost\norigin: null\n", 403),
            ("host: localhost:1\norigin: http://localhost:2\n", 403),
            ("host: localhost\nsec-fetch-site: cross-site\n", 403),
            ("host: localhost\ncontent-type: Text/Plain; charset=utf-8\n", 403),
        ] {
            let response = server.raw(&format!("{route} HTTP/1.1\n{headers}"), body);
            assert_eq!(response.status, status, "{route} with {headers:?}: {response:?}");
        }
    }
    assert_eq!(server.raw("POST http://evil.test/ HTTP/1.1\nhost: localhost\n", CALL).status, 403);
    let preflight =
        server.raw("OPTIONS / HTTP/1.1\nhost: localhost\norigin: http://evil.test\n", "");
    assert!(preflight.status == 403 && !preflight.head.contains("access-control"), "{preflight:?}");
}

#[test]
fn bodies_batches_and_waits_are_bounded() {
    let mut server = Server::start("");
    let connect = |start: &str| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    };
    let head = "POST / HTTP/1.1\r\nhost: localhost\r\n";
    let (mut slow_head, mut slow_body) =
        (connect(head), connect(&format!("{head}content-length: 9\r\n\r\n[")));

    let padded = |len: usize| CALL.to_owned() + &" ".repeat(len - CALL.len());
    assert_eq!(server.http("POST /", &padded(1 << 20)).status, 200);
    assert_eq!(server.http("POST /", &padded((1 << 20) + 1)).status, 413);
    let batch = |len| server.post(&format!("[{}]", vec![CALL; len].join(",")));
    assert_eq!(batch(1000).as_array().unwrap().len(), 1000);
    assert_eq!(batch(1001)["error"]["code"], -32600);
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let call = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"eth_signTransaction","params":[{{"gas":{deep}}}]}}"#
    );
    assert_eq!(server.post(&call)["error"]["code"], -32602);

    let mut said = String::new();
    slow_head.read_to_string(&mut said).unwrap();
    slow_body.read_to_string(&mut said).unwrap();
    assert!(said.starts_with("HTTP/1.1 408"), "{said}");
    server.process.signal(&server.sandbox, "TERM");
    assert!(server.process.wait().success());
}

#[test]
fn requests_beyond_the_limit_are_turned_away_until_there_is_room() {
    let chain = Chain::start(1);
    let server = Server::start(&chain.option());
    let call = CALL.replace("eth_accounts", "eth_blockNumber");
    let request = format!(
        "POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{call}",
        call.len()
    );
    let (stalled, mut held) = (chain.state(), Vec::new());
    while server.http("GET /upcheck", "").status != 503 {
        assert!(held.len() < 400, "nothing is turned away");
        held.push(TcpStream::connect(&server.address).unwrap());
        held.last().unwrap().write_all(request.as_bytes()).unwrap();
    }
    drop(stalled);
    eventually("there is room", || server.http("GET /upcheck", "").status == 200);
}

#[test]
fn it_does_not_start_with_arguments_that_cannot_work() {
    let (sandbox, chain) = (Sandbox::with_key(), Chain::start(5));
    sandbox.keygen("nist", 2, 3, "p256");
    let serve = |key, rest: &str| {
        sandbox.run(&format!("eth serve --listen 127.0.0.1:0 {} {rest}", shares(key, &[1, 2])))
    };
    serve("key", &format!("--chain-id 1 {}", chain.option())).fails(1, "on chain 5, not 1");
    serve("key", "--chain-id 0").fails(2, "--chain-id");
    serve("key", "--chain-id 1 --allow-host *").fails(2, "one host");
    serve("nist", "--chain-id 1").fails(2, "secp256k1");
    let said =
        serve("key", "--chain-id 1 --upstream ws://127.0.0.1/apikey123").fails(2, "https://");
    assert!(!said.contains("apikey123"));
    sandbox.refuses(
        "eth serve --chain-id 1 --listen 127.0.0.1:0 --share key/1.share",
        1,
        "too few shares",
    );
}

/// The share is missing, so that nothing is listened on whatever becomes of the address.
#[test]
fn an_address_beyond_loopback_needs_an_allowed_host() {
    let sandbox = Sandbox::new();
    let serve = |rest| format!("eth serve --chain-id 1 --share absent.share --listen {rest}");
    for open in ["0.0.0.0:0", "[::]:0"] {
        sandbox.refuses(&serve(open), 2, "--allow-host");
    }
    for allowed in ["127.0.0.2:0", "[::1]:0", "0.0.0.0:0 --allow-host signer.test"] {
        sandbox.refuses(&serve(allowed), 1, "absent.share");
    }
}

#[test]
fn the_upstream_gets_no_signing_and_gives_away_no_secret() {
    let chain = Chain::start(1);
    let url = format!("http://me:pass%20word@{}/v3/apikey123?token=apikey456", chain.address);
    let server = Server::start(&format!("--upstream {url}"));
    assert_eq!(
        server.ok("eth_call", json!([{ "a": null }, "latest"])),
        json!([{ "a": null }, "latest"])
    );
    let head = chain.state().last_head.clone();
    assert!(head.starts_with("POST /v3/apikey123?token=apikey456 "), "{head}");
    assert!(head.contains("Basic bWU6cGFzcyB3b3Jk") && !head.contains("me:pass"), "{head}");

    chain.state().methods.clear();
    for method in [
        "eth_signTypedData_v3",
        "ETH_SIGN",
        "eth_sendTransactionSync",
        "eth_sendUnsignedTransaction",
        "eea_sendTransaction",
        "personal_unlockAccount",
        "wallet_sendCalls",
    ] {
        server.refuses(method, json!([]), -32601, "neither supported nor passed");
    }
    assert!(chain.state().methods.is_empty());

    let said = [
        server.refuses("test_complain", json!([]), -32000, "POST /v3/[hidden]"),
        server.refuses("test_page", json!([]), -32002, "not in JSON-RPC"),
        server.refuses("test_long", json!([16 << 20]), -32002, "more than 16777216 bytes"),
        server.refuses("test_hangUp", json!([]), -32002, "cannot be reached"),
        server.log(),
    ];
    assert!(said[0].contains("host: [hidden]:"), "{said:?}");
    assert!(said[0].contains(r#""data":[7]"#) && !said.concat().contains("apikey"), "{said:?}");

    // What comes back after an outage may be another node.
    chain.state().id = 5;
    server.refuses("eth_blockNumber", json!([]), -32000, "on chain 5, not 1");
    chain.state().id = 1;
    let long = json!({ "jsonrpc": "2.0", "id": 1, "method": "test_long", "params": [9 << 20] });
    let answers = server.post(&json!([long, long]).to_string());
    let is_cut = |place: &usize| answers[*place]["error"]["code"] == -32005;
    assert_eq!((0..2).filter(is_cut).count(), 1);
}

#[test]
fn no_form_of_the_upstreams_password_is_passed_on() {
    let chain = Chain::start(1);
    let server = Server::start(&format!("--upstream http://me:p%2F%22w@{}", chain.address));
    server.refuses("test_complain", json!([]), -32000, "Basic [hidden]");
    for form in ["p%2F%22w", "p/\"w", "bWU6cC8idw"] {
        let error = &server.call("test_quote", json!([format!("bad {form}")]))["error"];
        assert_eq!(*error, json!({ "code": -32000, "message": "bad [hidden]" }));
    }
    assert_eq!(server.call("test_quote", json!(["a/b"]))["error"]["data"], json!(["a/b"]));
}
