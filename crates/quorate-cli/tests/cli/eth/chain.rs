//! A mock Ethereum node with one account, which mines only when told, and can be told to misbehave.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use alloy_consensus::{Transaction, TxEnvelope};
use alloy_eips::eip2718::Decodable2718;
use alloy_primitives::{B256, hex};
use serde_json::{Value, json};

use crate::cluster::processes::eventually;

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
    /// The count of mined transactions.
    pub mined: u64,
    /// What it names its run, as a simulator does.
    pub instance: Option<B256>,
    /// How it takes every transaction, unless `next_send` says otherwise.
    pub refusal: Option<&'static str>,
    /// A method that fails, with its error's code and message.
    pub failure: Option<(&'static str, i64, &'static str)>,
    /// The status and body for the next question about its run. With no status it hangs up.
    pub next_probe: Option<(Option<u16>, String)>,
    pub last_estimate: Value,
    pub has_base_fee: bool,
    pub lookup: Lookup,
    pub next_send: Option<Mishap>,
    /// A method that fails, and the length of its error's message.
    pub long_error: Option<(&'static str, usize)>,
    pub methods: Vec<String>,
    pub last_head: String,
    looks: usize,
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
    Refuse(i64, &'static str),
    /// geth does this when a transaction may fit its pool later.
    AnswerButDrop,
    /// It waits for the signer to end, with the transaction in its pool or not.
    Stall {
        accepts: bool,
    },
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

    /// The hash in the pool at `nonce`, or null.
    pub fn hash(&self, nonce: u64) -> Value {
        json!(self.state().pool.get(&nonce).and_then(|it| Some(*it.as_ref()?.tx_hash())))
    }

    pub fn calls(&self, method: &str) -> usize {
        self.state().methods.iter().filter(|it| *it == method).count()
    }

    /// Waits until the signer has looked at the chain of its own accord, from start to end.
    pub fn await_look(&self) {
        let before = self.state().looks;
        eventually("the signer has looked twice", || self.state().looks >= before + 2);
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
    let (status, body) = {
        let mut state = state.lock().unwrap();
        state.last_head = head;
        match state.next_probe.take_if(|_| call["method"] == "hardhat_metadata") {
            Some((status, body)) => (status?, body),
            None => (200, state.answer(call["method"].as_str()?, &call["params"])?),
        }
    };
    if body.is_empty() {
        return (&stream).read_to_end(&mut Vec::new()).ok().map(drop);
    }
    let head =
        format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}", body.len());
    (&stream).write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()
}

fn error(message: &str) -> Option<String> {
    coded_error(-32000, message)
}

pub fn coded_error(code: i64, message: &str) -> Option<String> {
    Some(json!({ "id": 1, "error": { "code": code, "message": message, "data": [7] } }).to_string())
}

impl State {
    fn answer(&mut self, method: &str, params: &Value) -> Option<String> {
        self.methods.push(method.into());
        if let Some((_, len)) = self.long_error.filter(|(failing, _)| *failing == method) {
            return error(&format!("intrinsic gas {}", "a".repeat(len)));
        }
        if let Some((_, code, words)) = self.failure.filter(|failure| failure.0 == method) {
            return coded_error(code, words);
        }
        let result = match method {
            "hardhat_metadata" if self.instance.is_none() => return coded_error(-32601, "no"),
            "hardhat_metadata" => json!({ "instanceId": self.instance }),
            "evm_revert" => json!(true),
            "eth_getTransactionCount" if params[1] == "latest" => {
                self.looks += 1;
                json!(format!("{:#x}", self.mined))
            }
            "eth_chainId" => json!(format!("{:#x}", self.id)),
            "eth_estimateGas" => {
                self.last_estimate = params[0].clone();
                json!("0x5208")
            }
            "eth_gasPrice" => json!("0x9"),
            "eth_maxPriorityFeePerGas" => json!("0x2"),
            "eth_getBlockByNumber" => {
                json!({ "baseFeePerGas": self.has_base_fee.then_some("0xa") })
            }
            "eth_getTransactionCount" => {
                let free = (self.mined..).find(|nonce| !self.pool.contains_key(nonce));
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
        let answer = json!({ "id": 1, "result": transaction.tx_hash() }).to_string();
        let outbids = |old: &TxEnvelope| transaction.max_fee_per_gas() > old.max_fee_per_gas();
        let old = self.pool.get(&transaction.nonce());
        let is_taken = old.is_some_and(|old| !old.as_ref().is_some_and(outbids));
        match mishap {
            None if self.refusal.is_some() => return error(self.refusal?),
            Some(Mishap::Refuse(code, why)) => return coded_error(code, why),
            Some(Mishap::AnswerButDrop) => return Some(answer),
            Some(Mishap::Stall { accepts: false }) => return Some(String::new()),
            Some(Mishap::HangUp) => return None,
            _ if is_taken => return error("nonce too low"),
            _ => {}
        }
        self.pool.insert(transaction.nonce(), Some(transaction));
        match mishap {
            Some(Mishap::AcceptButSay(words)) => error(words),
            Some(Mishap::AcceptButFail(code, words)) => coded_error(code, words),
            Some(Mishap::Stall { .. }) => Some(String::new()),
            Some(_) => None,
            None => Some(answer),
        }
    }
}
