//! A mock Ethereum node with one account, which can be told to misbehave.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use alloy_consensus::{Transaction, TxEnvelope};
use alloy_eips::eip2718::Decodable2718;
use alloy_primitives::hex;
use serde_json::{Value, json};

pub struct Chain {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub id: u64,
    /// By nonce. `None` was sent from elsewhere.
    pub pool: BTreeMap<u64, Option<TxEnvelope>>,
    /// What it gives for the count, in place of the truth.
    pub count: Option<u64>,
    pub has_base_fee: bool,
    pub lookup: Lookup,
    pub next_send: Option<Mishap>,
    /// A method that fails, and the length of its error's message.
    pub long_error: Option<(&'static str, usize)>,
    pub methods: Vec<String>,
    pub last_head: String,
}

/// How it answers when asked for a transaction.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lookup {
    #[default]
    Works,
    Fails,
    Lags,
}

pub enum Mishap {
    Refuse(&'static str),
    AcceptButSay(&'static str),
    AcceptButFail(i64, &'static str),
    AcceptAndHangUp,
    HangUp,
}

impl Chain {
    pub fn start(id: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(Mutex::new(State { id, has_base_fee: true, ..State::default() }));
        let shared = state.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|it| _ = converse(it, &shared))
        });
        Self { address, state }
    }

    pub fn option(&self) -> String {
        format!("--upstream http://{}", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn nonces(&self) -> Vec<u64> {
        self.state().pool.keys().copied().collect()
    }
}

fn converse(stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n");
    let len = head.lines().find_map(|line| line.strip_prefix("content-length: "))?;
    let call: Value = serde_json::from_reader(reader.take(len.parse().ok()?)).ok()?;
    let body = {
        let mut state = state.lock().unwrap();
        state.last_head = head;
        state.answer(call["method"].as_str()?, &call["params"])?
    };
    let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", body.len());
    (&stream).write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()
}

fn error(message: &str) -> Option<String> {
    coded_error(-32000, message)
}

fn coded_error(code: i64, message: &str) -> Option<String> {
    Some(json!({ "id": 1, "error": { "code": code, "message": message, "data": [7] } }).to_string())
}

impl State {
    fn answer(&mut self, method: &str, params: &Value) -> Option<String> {
        self.methods.push(method.into());
        if let Some((_, len)) = self.long_error.filter(|(failing, _)| *failing == method) {
            return error(&format!("intrinsic gas {}", "a".repeat(len)));
        }
        let result = match method {
            "eth_chainId" => json!(format!("{:#x}", self.id)),
            "eth_estimateGas" => json!("0x5208"),
            "eth_gasPrice" => json!("0x9"),
            "eth_maxPriorityFeePerGas" => json!("0x2"),
            "eth_getBlockByNumber" => {
                json!({ "baseFeePerGas": self.has_base_fee.then_some("0xa") })
            }
            "eth_getTransactionCount" => {
                let free = (0..).find(|nonce| !self.pool.contains_key(nonce));
                json!(format!("{:#x}", self.count.or(free)?))
            }
            "eth_getTransactionByHash" if self.lookup == Lookup::Fails => return error("busy"),
            "eth_getTransactionByHash" if self.lookup == Lookup::Lags => Value::Null,
            "eth_getTransactionByHash" => {
                let mut known = self.pool.values().flatten();
                json!(known.find(|it| json!(it.tx_hash()) == params[0]).map(|_| json!({})))
            }
            "eth_sendRawTransaction" => return self.take(&hex::decode(params[0].as_str()?).ok()?),
            "test_long" => json!("a".repeat(params[0].as_u64()? as usize)),
            "test_complain" => return error(&self.last_head),
            "test_quote" => {
                let error = json!({ "code": -32000, "message": params[0], "data": params });
                return Some(json!({ "id": 1, "error": error }).to_string().replace('/', "\\/"));
            }
            "test_page" => return Some(format!("<html>{}</html>", self.last_head)),
            "test_hangUp" => return None,
            _ => params.clone(),
        };
        Some(json!({ "jsonrpc": "2.0", "id": 1, "result": result }).to_string())
    }

    fn take(&mut self, raw: &[u8]) -> Option<String> {
        let (transaction, mishap) =
            (TxEnvelope::decode_2718_exact(raw).ok()?, self.next_send.take());
        match mishap {
            Some(Mishap::Refuse(why)) => return error(why),
            Some(Mishap::HangUp) => return None,
            _ if self.pool.contains_key(&transaction.nonce()) => return error("nonce too low"),
            _ => {}
        }
        let answer = json!({ "id": 1, "result": transaction.tx_hash() }).to_string();
        self.pool.insert(transaction.nonce(), Some(transaction));
        match mishap {
            Some(Mishap::AcceptButSay(words)) => error(words),
            Some(Mishap::AcceptButFail(code, words)) => coded_error(code, words),
            Some(_) => None,
            None => Some(answer),
        }
    }
}
