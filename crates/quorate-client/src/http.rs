//! HTTP to one node, over pinned TLS or on loopback.

use std::{
    error::Error,
    io, iter,
    pin::Pin,
    task::{Context, Poll},
};

use http_body_util::{BodyExt, Full, Limited};
use hyper::{Method, Request, StatusCode, Uri, body::Bytes, header::CONTENT_TYPE};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo},
};
use quorate_api::{limits, tls};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::TlsConnector;

const IDLE_CONNECTIONS: usize = 32;

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

pub(crate) struct Http {
    origin: String,
    pooled: Client<Connector, Full<Bytes>>,
    /// Makes a new connection for each request.
    unpooled: Client<Connector, Full<Bytes>>,
}

impl Http {
    /// `address` is `HOST:PORT`.
    pub(crate) fn new(address: &str, tls: Option<TlsConnector>) -> Self {
        let origin = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let connector = Connector { address: address.into(), tls };
        let keeping = |idle| {
            let mut builder = Client::builder(TokioExecutor::new());
            builder.pool_max_idle_per_host(idle).build(connector.clone())
        };
        Self { origin, pooled: keeping(IDLE_CONNECTIONS), unpooled: keeping(0) }
    }

    pub(crate) async fn fetch(
        &self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> io::Result<(StatusCode, Bytes)> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.origin));
        let request = request.header(CONTENT_TYPE, "application/json").body(Full::new(body));
        let request = request.map_err(io::Error::other)?;
        let response = match self.pooled.request(request.clone()).await {
            // The node may have closed every idle connection. A request is safe to send twice.
            Err(error) if !error.is_connect() => self.unpooled.request(request).await,
            response => response,
        };
        let (head, body) = response.map_err(|error| root_cause(&error))?.into_parts();
        let body = Limited::new(body, limits::ANSWER_LEN).collect().await;
        Ok((head.status, body.map_err(io::Error::other)?.to_bytes()))
    }
}

/// hyper's own message names only the stage that failed.
fn root_cause(error: &dyn Error) -> io::Error {
    let causes = iter::successors(Some(error), |&error| error.source());
    io::Error::other(causes.last().unwrap_or(error).to_string())
}

/// Unlike hyper's connectors, it has one time limit for the lookup, TCP and TLS together.
#[derive(Clone)]
struct Connector {
    address: String,
    tls: Option<TlsConnector>,
}

impl Connector {
    async fn connect(self) -> io::Result<Stream> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        let stream = TokioIo::new(stream);
        Ok(match self.tls {
            Some(tls) => tls.connect(tls::any_name(), TokioIo::new(stream)).await?.into(),
            None => stream.into(),
        })
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = Stream;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let connecting = timeout(limits::READ_TIME, self.clone().connect());
        Box::pin(async { connecting.await? })
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
        sync::mpsc,
        thread,
    };

    use super::*;

    /// Answers the first request on each connection with `len` bytes. At a second, it reports that
    /// and hangs up.
    fn server(len: usize) -> (Http, mpsc::Receiver<()>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let http = Http::new(&listener.local_addr().unwrap().to_string(), None);
        let (report, reports) = mpsc::channel();
        let serve = move |stream: std::net::TcpStream| {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let mut requests = lines.filter(String::is_empty);
            requests.next()?;
            let answer = format!("HTTP/1.1 200 OK\r\ncontent-length: {len}\r\n\r\n");
            (&stream).write_all((answer + &"x".repeat(len)).as_bytes()).ok()?;
            requests.next()?;
            report.send(()).ok()
        };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        (http, reports)
    }

    async fn get(http: &Http) -> Result<usize, String> {
        let response = http.fetch(Method::GET, "/healthz", Bytes::new()).await;
        response.map(|(_, body)| body.len()).map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn a_request_that_dies_with_an_idle_connection_is_sent_on_a_new_one() {
        let (http, hang_ups) = server(2);
        for _ in 0..3 {
            let answers = tokio::join!(get(&http), get(&http), get(&http));
            assert_eq!(answers, (Ok(2), Ok(2), Ok(2)));
            assert_eq!(get(&http).await, Ok(2));
        }
        assert!(hang_ups.try_recv().is_ok(), "no connection was used again");
    }

    #[tokio::test]
    async fn an_answer_has_a_limit() {
        assert_eq!(get(&server(limits::ANSWER_LEN).0).await, Ok(limits::ANSWER_LEN));
        let too_long = get(&server(limits::ANSWER_LEN + 1).0).await;
        assert_eq!(too_long, Err("length limit exceeded".into()));
    }

    #[tokio::test]
    async fn a_handshake_that_stalls_is_given_up() {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let tls = tls::connector("ab".repeat(32).parse().unwrap());
        let http = Http::new(&silent.local_addr().unwrap().to_string(), Some(tls));
        assert_eq!(get(&http).await, Err("timed out".into()));
    }
}
