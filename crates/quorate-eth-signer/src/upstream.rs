//! The Ethereum node behind the signer. Its URL may hold an API key, so no message has any of it.

use std::{
    cmp::Reverse,
    error::Error,
    io,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use alloy_primitives::B256;
use base64ct::{Base64, Encoding};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    Request, Uri,
    body::Bytes,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    limits,
    params::Quantity,
    rpc::{Fault, INVALID_INPUT, Json, NO_SUCH_METHOD, UNAVAILABLE, present, to_json},
};

/// How long a node that is no simulator is taken to stay so.
const REAL_TIME: Duration = Duration::from_secs(60);

/// Shorter than servers keep an idle connection, so that a call does not race with its closing.
const IDLE_TIME: Duration = Duration::from_secs(2);

/// A shorter part of a URL is taken for a word such as `v3`, and not for a key.
const SECRET_LEN: usize = 8;
/// A shorter run of letters in a host's name is taken for a word, as in "execution reverted".
const HOST_WORD_LEN: usize = 16;

/// The Ethereum node behind the signer.
pub struct Upstream {
    transport: Transport,
    uri: Uri,
    authorization: Option<String>,
    secrets: Vec<String>,
    chain_id: u64,
    /// Whether it has named our chain since it was last out of reach.
    is_checked: AtomicBool,
    /// When it last denied being a simulator.
    found_real: Mutex<Option<Instant>>,
    calls: Semaphore,
}

/// Why an upstream cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    /// Its URL has another scheme, or is none.
    #[error("the upstream is not an http:// or https:// URL")]
    Url,
    /// Its certificate could not be checked.
    #[error("this machine has no root certificates")]
    NoRoots,
    /// It names another chain.
    #[error("{0}")]
    OtherChain(String),
    /// It does not say which chain it is on. It may be started later.
    #[error("{}", .0.escape_debug())]
    Down(String),
}

/// Plain HTTP must work on a machine that has no root certificates.
enum Transport {
    Plain(Client<HttpConnector, Full<Bytes>>),
    Tls(Client<HttpsConnector<HttpConnector>, Full<Bytes>>),
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default, deserialize_with = "present")]
    result: Option<Json>,
    error: Option<Fault>,
}

impl Upstream {
    /// This connects to nothing yet.
    pub fn new(url: &str, chain_id: u64) -> Result<Self, UpstreamError> {
        let uri: Uri = url.parse().map_err(|_| UpstreamError::Url)?;
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIME);
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let transport = match uri.scheme_str() {
            Some("http") => Transport::Plain(builder.build(tcp)),
            Some("https") => {
                #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
                let provider = rustls::crypto::ring::default_provider();
                let tls = HttpsConnectorBuilder::new().with_provider_and_native_roots(provider);
                let tls = tls.map_err(|_| UpstreamError::NoRoots)?;
                Transport::Tls(builder.build(tls.https_only().enable_http1().wrap_connector(tcp)))
            }
            _ => return Err(UpstreamError::Url),
        };
        let authorization = user(&uri).map(|user| format!("Basic {}", basic(user)));
        let secrets = secrets(&uri);
        let (is_checked, calls) = (false.into(), Semaphore::new(limits::UPSTREAM_CALLS));
        let found_real = Mutex::default();
        Ok(Self { transport, uri, authorization, secrets, chain_id, is_checked, found_real, calls })
    }

    /// Asks which chain it is on.
    pub async fn greet(&self) -> Result<(), UpstreamError> {
        self.check_chain().await.map_err(|fault| match fault.code {
            INVALID_INPUT => UpstreamError::OtherChain(fault.message),
            _ => UpstreamError::Down(fault.message),
        })
    }

    /// anvil and Hardhat name each of their runs. Any other node is taken for a real one.
    pub(crate) async fn simulator_instance(&self) -> Result<Option<B256>, Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            instance_id: B256,
        }
        if self.found_real().is_some_and(|at| at.elapsed() < REAL_TIME) {
            return Ok(None);
        }
        self.check_chain().await?;
        if let Ok(Metadata { instance_id }) = self.ask("hardhat_metadata", json!([])).await {
            return Ok(Some(instance_id));
        }
        // Providers turn down an unknown method in many ways. What counts is that it is still up.
        self.check_chain().await?;
        *self.found_real() = Some(Instant::now());
        Ok(None)
    }

    fn found_real(&self) -> MutexGuard<'_, Option<Instant>> {
        self.found_real.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn call(
        &self,
        method: &str,
        params: Option<&RawValue>,
    ) -> Result<Json, Fault> {
        self.check_chain().await?;
        self.exchange(method, params).await
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, Fault> {
        let result = self.call(method, Some(&to_json(&params))).await?;
        serde_json::from_str(result.get())
            .map_err(|_| unavailable(format!("gave a malformed answer to {method}")))
    }

    async fn check_chain(&self) -> Result<(), Fault> {
        if self.is_checked.load(Relaxed) {
            return Ok(());
        }
        let answer = self.exchange("eth_chainId", None).await;
        let answer = answer.map_err(|fault| Fault { code: UNAVAILABLE, ..fault })?;
        let Quantity::<u64>(found) = serde_json::from_str(answer.get())
            .map_err(|_| unavailable("gave a malformed chain id".into()))?;
        if found != self.chain_id {
            let why = format!("the upstream is on chain {found}, not {}", self.chain_id);
            return Err(Fault::new(INVALID_INPUT, why));
        }
        self.is_checked.store(true, Relaxed);
        Ok(())
    }

    /// The call is written anew, so the upstream sees the method that was judged, and no header of
    /// the client's.
    async fn exchange(&self, method: &str, params: Option<&RawValue>) -> Result<Json, Fault> {
        let (method, params) = (to_json(&method), params.map_or("[]", RawValue::get));
        let call = format!(r#"{{"jsonrpc":"2.0","id":1,"method":{method},"params":{params}}}"#);
        let answer = timeout(limits::UPSTREAM_TIME, self.post(call)).await;
        match answer.unwrap_or_else(|_| Err("did not answer in time".into())) {
            Ok(Answer { error: Some(fault), .. }) => Err(self.scrubbed(fault)),
            Ok(Answer { result, .. }) => result.ok_or(unavailable("gave no result".into())),
            Err(why) => {
                self.is_checked.store(false, Relaxed);
                *self.found_real() = None;
                Err(unavailable(why))
            }
        }
    }

    async fn post(&self, call: String) -> Result<Answer, String> {
        let _turn = self.calls.acquire().await;
        let mut request = Request::post(&self.uri).header(CONTENT_TYPE, "application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(call.into()).map_err(|_| "has an unusable URL")?;
        let response = match &self.transport {
            Transport::Plain(client) => client.request(request),
            Transport::Tls(client) => client.request(request),
        };
        let response = response.await.map_err(|cause| out_of_reach(&cause))?;
        let (status, most) = (response.status(), limits::ANSWER_LEN);
        let body = Limited::new(response.into_body(), most).collect().await;
        let body = body.map_err(|cause| match cause.is::<LengthLimitError>() {
            true => format!("gave an answer of more than {most} bytes"),
            false => "broke off its answer".into(),
        })?;
        serde_json::from_slice(&body.to_bytes())
            .map_err(|_| format!("answered {status}, and not in JSON-RPC"))
    }

    /// Providers quote a key when they turn it down.
    fn scrubbed(&self, Fault { code, mut message, mut data }: Fault) -> Fault {
        // JSON can spell a text in many ways, so both sides are brought to one.
        let plain = data.as_ref().and_then(|data| serde_json::from_str::<Value>(data.get()).ok());
        let plain = plain.map(|data| data.to_string());
        for secret in &self.secrets {
            message = message.replace(secret, "[hidden]");
            let quoted = Value::from(&**secret).to_string();
            let escaped = &quoted[1..quoted.len() - 1];
            data.take_if(|_| plain.as_ref().is_none_or(|plain| plain.contains(escaped)));
        }
        Fault { code, message, data }
    }
}

/// Whether the error says that there is no such method, and not that it failed this time.
pub fn lacks_method(fault: &Fault) -> bool {
    // Besu has a code of its own for a method that is switched off.
    const NOT_ENABLED: i64 = -32604;
    let words = fault.message.to_ascii_lowercase();
    let denials = ["method not found", "does not exist", "not supported", "unsupported"];
    matches!(fault.code, NO_SUCH_METHOD | NOT_ENABLED)
        || words.contains("method") && denials.iter().any(|denial| words.contains(denial))
}

/// The `user:password` of a URL, still escaped.
fn user(uri: &Uri) -> Option<&str> {
    Some(uri.authority()?.as_str().rsplit_once('@')?.0)
}

/// The credentials of HTTP's Basic scheme.
fn basic(user: &str) -> String {
    let colon = if user.contains(':') { "" } else { ":" };
    Base64::encode_string(&Vec::from_iter(percent_decode_str(&format!("{user}{colon}"))))
}

/// The parts of a URL that may be keys, in each form that the upstream could quote, longest first.
pub fn secrets(uri: &Uri) -> Vec<String> {
    let (user, host) = (user(uri), uri.host().unwrap_or_default());
    // Some providers put the key in the host's name, which servers quote in lower case.
    let lowered = host.to_ascii_lowercase();
    let hosts = [host, &lowered].into_iter().flat_map(|host| host.split('.').chain([host]));
    let is_word =
        |it: &str| it.len() < HOST_WORD_LEN && it.bytes().all(|it| it.is_ascii_alphabetic());
    let parts = [user, Some(uri.path()), uri.query()].into_iter().flatten();
    let parts = parts.flat_map(|part| part.split(['/', '&', '=', ':']));
    let password = user.map(|user| user.split_once(':').map_or(user, |(_, password)| password));
    let mut secrets: Vec<_> = parts
        .chain(hosts.filter(|it| !is_word(it)))
        .filter(|part| part.len() >= SECRET_LEN)
        .chain(password.filter(|password| !password.is_empty()))
        .flat_map(|part| [part.to_owned(), percent_decode_str(part).decode_utf8_lossy().into()])
        .chain(user.map(|user| basic(user).trim_end_matches('=').into()))
        .collect();
    secrets.sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
    secrets.dedup();
    secrets
}

fn unavailable(why: String) -> Fault {
    Fault::new(UNAVAILABLE, format!("the upstream {why}"))
}

/// Gives only the kind of the cause, whose own words may name the host.
fn out_of_reach(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    match causes.filter_map(|cause| cause.downcast_ref::<io::Error>()).last() {
        Some(cause) if cause.to_string().contains("certificate") => {
            "has a certificate that is not trusted".into()
        }
        Some(cause) => format!("cannot be reached: {}", cause.kind()),
        None => "cannot be reached".into(),
    }
}

#[cfg(test)]
mod tests {
    fn secrets(url: &str) -> Vec<String> {
        super::secrets(&url.parse().unwrap())
    }

    #[test]
    fn a_long_label_of_the_host_is_a_secret() {
        let expected = ["ApiKey789.eth.test", "apikey789.eth.test", "ApiKey789", "apikey789"];
        assert_eq!(secrets("https://ApiKey789.eth.test/v3"), expected);
    }

    #[test]
    fn a_word_that_names_the_host_is_no_secret() {
        assert!(secrets("http://execution:8545").is_empty());
        assert_eq!(secrets("http://abcdefghijklmnop"), ["abcdefghijklmnop"]);
        assert_eq!(secrets("http://execution/password"), ["password"]);
    }
}
