//! The HTTP API: its routes, and its limits on requests, bytes and time.

mod answers;
mod openapi;
mod status;

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::{Body, HttpBody, to_bytes},
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use quorate_api::{IdentityKey, Signed};
use quorate_policy::Policy;
pub(crate) use status::StatusSource;
use tokio::{
    sync::{Mutex, Semaphore},
    time::timeout,
};

use crate::{
    Code, Error,
    blocking::{SharedStore, compute},
    coordinator::Coordinator,
    limits,
    metrics::Metrics,
    peers::Peers,
    shutdown::Shutdown,
};

const JSON: &str = "application/json";
const METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) struct HttpApi {
    /// Signs the answers.
    pub(crate) key: Arc<IdentityKey>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) store: SharedStore,
    pub(crate) peers: Arc<Peers>,
    pub(crate) coordinator: Arc<Coordinator>,
    pub(crate) status: StatusSource,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) intake: Intake,
    pub(crate) shutdown: Shutdown,
}

/// Room for the requests in hand. One that finds none is refused at once.
pub(crate) struct Intake {
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    /// Pages that anyone may ask for join the store's queue one at a time.
    pages: Mutex<()>,
}

impl Default for Intake {
    fn default() -> Self {
        let [requests, bytes] = [limits::REQUESTS, limits::BODIES_LEN].map(Semaphore::new);
        Self { requests: requests.into(), bytes: bytes.into(), pages: Mutex::default() }
    }
}

impl Intake {
    pub(crate) fn is_idle(&self) -> bool {
        self.requests.available_permits() == limits::REQUESTS
    }
}

pub(crate) fn router(api: Arc<HttpApi>) -> Router {
    let metrics = async |State(api): State<Arc<HttpApi>>| {
        let _turn = api.intake.pages.lock().await;
        page(METRICS, api.status.read().await.map(|status| api.metrics.page(&status, &api.peers)))
    };
    let mut router = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(async || page(JSON, Ok(openapi::document()))))
        .fallback(async || page(JSON, Err(Code::NotFound.because("there is no such route"))));
    for (verb, _) in openapi::VERBS {
        let handler = move |State(api), body| handle(api, verb, body);
        router = router.route(&format!("/v1/{verb}"), post(handler));
    }
    router.with_state(api)
}

async fn ready(State(api): State<Arc<HttpApi>>) -> Response {
    let _turn = api.intake.pages.lock().await;
    let checks = async {
        api.shutdown.check_running()?;
        api.store.call(|store| store.check_readable()).await?;
        let has_peer = api.peers.all().any(|peer| api.peers.check_usable(peer).is_ok());
        Code::Unavailable.unless(has_peer, "it has no peer to work with").map(|()| "ready\n".into())
    };
    page("text/plain", checks.await)
}

async fn handle(api: Arc<HttpApi>, verb: &'static str, body: Body) -> Response {
    let (started, answer) = (Instant::now(), take(api.clone(), verb, body).await);
    let answer = answer.map_err(|error| error.said_by(&api.peers.name(api.peers.me)));
    if let Err(error) = &answer {
        tracing::info!(verb, code = ?error.code(), %error, "request refused");
    }
    let response = page(JSON, answer.map(|signed| to_json(&signed)));
    api.metrics.count_request(verb, response.status().as_u16(), started.elapsed());
    response
}

async fn take(api: Arc<HttpApi>, verb: &'static str, body: Body) -> Result<Signed, Error> {
    api.shutdown.check_running()?;
    let most = limits::BODY_LEN;
    let too_large = || Code::TooLarge.because(format!("a request has at most {most} bytes"));
    let len = body.size_hint().exact().unwrap_or(most as u64);
    if len > most as u64 {
        return Err(too_large());
    }
    let busy = |_| Code::Busy.because("it has too many requests in hand");
    let place = api.intake.requests.clone().try_acquire_owned().map_err(busy)?;
    let room = api.intake.bytes.clone().try_acquire_many_owned(len as u32).map_err(busy)?;
    let bytes = timeout(limits::READ_TIME, to_bytes(body, most)).await;
    let bytes = bytes.map_err(|_| Code::TooSlow.because("the request's body took over 5 s"))?;
    let bytes = bytes.map_err(|_| too_large())?;

    // A client that hangs up must not cut a run short: its peers would count that as silence.
    let work = tokio::spawn(async move {
        let _held = (place, room);
        let call = compute(move || serde_json::from_slice(&bytes)).await?;
        let call =
            call.map_err(|why| Code::Invalid.because(format!("the call is malformed: {why}")));
        api.answer(verb, call?).await
    });
    work.await.map_err(|_| Code::Aborted.because("the request was cut off"))?
}

fn page(kind: &'static str, content: Result<String, Error>) -> Response {
    match content {
        Ok(content) => ([(CONTENT_TYPE, kind)], content).into_response(),
        Err(error) => {
            let status = StatusCode::from_u16(error.code().http_status()).expect("it is a status");
            (status, [(CONTENT_TYPE, JSON)], to_json(&error)).into_response()
        }
    }
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is a plain struct")
}
