//! One node, as a client reaches it.

use std::{
    error::Error as _,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, StatusCode,
    body::Bytes,
    client::conn::http1::{self, SendRequest},
    header::{CONTENT_TYPE, HOST},
};
use hyper_util::rt::TokioIo;
use quorate_api::{
    Answer, Call, Code, Error, Identity, Outcome, ParsedRequest, Purpose, Signed, limits, tls,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_rustls::TlsConnector;

use super::file::PinnedNode;

const IDLE_CONNECTIONS: usize = 32;

/// How often a node that is taking long is asked whether it is still there.
const PULSE: Duration = Duration::from_secs(10);

type Connection = SendRequest<Full<Bytes>>;

pub(crate) struct Remote {
    pub(super) name: String,
    pub(super) identity: Identity,
    address: String,
    tls: Option<TlsConnector>,
    idle: Mutex<Vec<Connection>>,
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
        Ok(Self { name, identity, address: address.into(), tls, idle: Mutex::default() })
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
                response = node.fetch(Method::POST, &path, body) => response,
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
            if timeout(PULSE, self.fetch(Method::GET, "/healthz", Bytes::new())).await.is_err() {
                return;
            }
        }
    }

    async fn fetch(
        &self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> io::Result<(StatusCode, Bytes)> {
        let request = Request::builder().method(method).uri(path).header(HOST, &self.address);
        let request = request.header(CONTENT_TYPE, "application/json").body(Full::new(body));
        let request = request.map_err(io::Error::other)?;
        // The node may have closed an idle connection. A request is safe to send twice.
        let idle = std::iter::from_fn(|| self.idle().pop()).find(|it| !it.is_closed());
        if let Some(connection) = idle
            && let Ok(response) = self.exchange(connection, request.clone()).await
        {
            return Ok(response);
        }
        self.exchange(timeout(limits::READ_TIME, self.connect()).await??, request).await
    }

    async fn exchange(
        &self,
        mut connection: Connection,
        request: Request<Full<Bytes>>,
    ) -> io::Result<(StatusCode, Bytes)> {
        connection.ready().await.map_err(broken)?;
        let (head, body) = connection.send_request(request).await.map_err(broken)?.into_parts();
        let body = Limited::new(body, limits::ANSWER_LEN).collect().await;
        let body = body.map_err(io::Error::other)?.to_bytes();
        let mut idle = self.idle();
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok((head.status, body))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn connect(&self) -> io::Result<Connection> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => converse(tls.connect(tls::any_name(), stream).await?).await,
            None => converse(stream).await,
        }
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<Connection> {
    let (connection, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(broken)?;
    tokio::spawn(driver);
    Ok(connection)
}

/// hyper's own message often hides the cause.
fn broken(error: hyper::Error) -> io::Error {
    io::Error::other(error.source().map_or_else(|| error.to_string(), ToString::to_string))
}
