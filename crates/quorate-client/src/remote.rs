//! One node, as a client reaches it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use hyper::{Method, StatusCode, body::Bytes};
use quorate_api::{
    Answer, Call, Code, Error, Identity, Outcome, ParsedRequest, Purpose, Signed, tls,
};
use tokio::time::{sleep, timeout};

use super::{file::PinnedNode, http::Http};

/// How often a node that is taking long is asked whether it is still there.
const PULSE: Duration = Duration::from_secs(10);

pub(crate) struct Remote {
    pub(super) name: String,
    pub(super) identity: Identity,
    http: Http,
}

impl Remote {
    pub(super) fn new(PinnedNode { name, identity, url }: PinnedNode) -> Result<Self, Error> {
        let (scheme, address) = url.trim_end_matches('/').split_once("://").unwrap_or_default();
        let has_port = address.rsplit_once(':').is_some_and(|(_, it)| it.parse::<u16>().is_ok());
        let is_loopback = address.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback());
        Code::Invalid.unless(
            has_port && (scheme == "https" || scheme == "http" && is_loopback),
            format!("the url of {name} must be https://HOST:PORT, or http://127.0.0.1:PORT"),
        )?;
        let tls = (scheme == "https").then(|| tls::connector(identity));
        Ok(Self { name, identity, http: Http::new(address, tls) })
    }

    pub(super) fn late(&self) -> Error {
        Code::Unavailable.because("it did not answer in time").said_by(&self.name)
    }

    /// What this node, and no other, has signed in answer to this request, and no other.
    pub(super) fn ask(
        self: &Arc<Self>,
        request: &ParsedRequest,
        call: &Call,
    ) -> impl Future<Output = Result<Outcome, Error>> + use<> {
        let (node, hash) = (self.clone(), request.hash);
        let path = format!("/v1/{}", request.action().verb());
        let body = Bytes::from(serde_json::to_vec(call).expect("it is a plain struct"));
        async move {
            let response = tokio::select! {
                response = node.http.fetch(Method::POST, &path, body) => response,
                () = node.frozen() => return Err(node.late()),
            };
            let lost = |cause| Code::Unavailable.because(format!("it cannot be reached: {cause}"));
            let outcome = response.map_err(lost).and_then(|(status, body)| {
                if status != StatusCode::OK {
                    let other = |_| Code::Unavailable.because(format!("it answered {status}"));
                    return Err(serde_json::from_slice(&body).unwrap_or_else(other));
                }
                let signed = serde_json::from_slice::<Signed>(&body).ok();
                let signed =
                    signed.filter(|it| it.signer == node.identity && it.verifies(Purpose::Answer));
                let answer = signed.and_then(|it| serde_json::from_str::<Answer>(&it.body).ok());
                let answer = answer.filter(|answer| answer.request == hash);
                let forged = Code::Untrusted.because("it did not sign an answer to this request");
                answer.map(|answer| answer.outcome).ok_or(forged)
            });
            outcome.map_err(|error| error.said_by(&node.name))
        }
    }

    /// Ends when the node stops answering even the simplest question.
    async fn frozen(&self) {
        loop {
            sleep(PULSE).await;
            let health = self.http.fetch(Method::GET, "/healthz", Bytes::new());
            if timeout(PULSE, health).await.is_err() {
                return;
            }
        }
    }
}
