//! An HTTP/1.1 server that bounds what a client can make it hold or wait for.

mod tls;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
pub use tls::{api_acceptor, peer_acceptor, peer_connector};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

/// The limits on connections. Those on requests and their bodies are the router's to keep.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A connection beyond these is closed at once.
    pub connections: usize,
    /// At least 8 KiB.
    pub headers_len: usize,
    /// For a TLS handshake, a request's headers, or a client that reads nothing.
    pub read_time: Duration,
}

/// Serves `router` until this future is dropped, which closes `listener` and leaves the open
/// connections to finish.
pub async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    limits: Limits,
) -> Infallible {
    let room = Arc::new(Semaphore::new(limits.connections));
    loop {
        let stream = accept(&listener).await;
        let Ok(place) = room.clone().try_acquire_owned() else { continue };
        let (router, tls) = (router.clone(), tls.clone());
        tokio::spawn(async move {
            match tls {
                None => serve_connection(stream, router, limits).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(limits.read_time, tls.accept(stream)).await {
                        serve_connection(stream, router, limits).await;
                    }
                }
            }
            drop(place);
        });
    }
}

/// The next connection. A failure, such as running out of descriptors, passes.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                _ = stream.set_nodelay(true);
                return stream;
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    limits: Limits,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.read_time);
    http.max_buf_size(limits.headers_len);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(limits.read_time));
    let (stream, service) = (TokioIo::new(Box::pin(stream)), TowerToHyperService::new(router));
    _ = http.serve_connection(stream, service).await;
}
