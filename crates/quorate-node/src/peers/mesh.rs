//! One connection with each peer, kept alive. Of two nodes, the one with the lower identity dials.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    convert::Infallible,
    io,
    sync::Arc,
    time::Duration,
};

use quorate_api::{
    IdentityKey, random,
    server::{accept, peer_acceptor, peer_connector},
    tls,
};
use quorate_common::codec;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, watch},
    task::AbortHandle,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use zeroize::Zeroizing;

use super::{Frame, Version};
use crate::{
    Identity,
    config::{Config, Peer},
    limits,
};

const PING: Duration = Duration::from_millis(500);
const BACK_OFF: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];

pub(crate) struct Incoming {
    pub(crate) from: Identity,
    pub(crate) connection_id: u64,
    pub(crate) frame: Frame,
    /// The frame's places in its sender's quotas, for as long as it is kept.
    pub(crate) permits: Vec<OwnedSemaphorePermit>,
}

/// One connection with a peer. While it stays the same, no frame is lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Connection {
    pub(crate) id: u64,
    pub(crate) version: Version,
}

/// A node's connection with itself.
const OWN: Connection = Connection { id: 0, version: Version::LATEST };

pub(crate) struct Mesh {
    me: Identity,
    /// Each peer's name and its quota, which outlasts a connection.
    peers: HashMap<Identity, (String, Arc<Semaphore>)>,
    links: watch::Sender<BTreeMap<Identity, Link>>,
    incoming: mpsc::UnboundedSender<Incoming>,
    stall_time: Duration,
}

type Queued = (Zeroizing<Vec<u8>>, OwnedSemaphorePermit);

struct Link {
    connection: Connection,
    queue: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    close: Arc<Notify>,
}

impl Mesh {
    pub(crate) fn start(
        config: &Config,
        key: &IdentityKey,
        listener: TcpListener,
        latest: Version,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Incoming>) {
        let (incoming, receiver) = mpsc::unbounded_channel();
        let entry = |peer: &Peer| {
            (peer.identity, (peer.name.clone(), Arc::new(Semaphore::new(limits::QUEUE_LEN))))
        };
        let mesh = Arc::new(Self {
            me: key.identity(),
            peers: config.peers.iter().map(entry).collect(),
            links: watch::Sender::default(),
            incoming,
            stall_time: config.stall_time(),
        });
        let acceptor = peer_acceptor(key, mesh.peers.keys().copied().collect(), latest.offer());
        tokio::spawn(mesh.clone().listen(listener, acceptor));
        for peer in config.peers.iter().filter(|peer| peer.identity > mesh.me) {
            let connector = peer_connector(key, peer.identity, latest.offer());
            tokio::spawn(mesh.clone().dial(peer.clone(), connector));
        }
        (mesh, receiver)
    }

    pub(crate) fn connection(&self, node: Identity) -> Option<Connection> {
        if node == self.me {
            Some(OWN)
        } else {
            self.links.borrow().get(&node).map(|link| link.connection)
        }
    }

    /// Waits until `holds`, which is asked again whenever a connection comes or goes.
    pub(crate) async fn until<T>(&self, mut holds: impl FnMut() -> Option<T>) -> T {
        let mut links = self.links.subscribe();
        loop {
            if let Some(found) = holds() {
                return found;
            }
            _ = links.changed().await;
        }
    }

    /// Never waits. A peer that does not keep up loses its connection, and one that is too old for the
    /// frame does not get it.
    pub(crate) fn send(&self, to: Identity, frame: Frame) {
        if to == self.me {
            _ = self.incoming.send(Incoming {
                from: to,
                connection_id: OWN.id,
                frame,
                permits: Vec::new(),
            });
            return;
        }
        let bytes = codec::encode_secret(&frame);
        if let Some(link) = self.links.borrow().get(&to)
            && frame.version() <= link.connection.version
        {
            match link.room.clone().try_acquire_many_owned(weight(bytes.len())) {
                Ok(room) => _ = link.queue.send((bytes, room)),
                Err(_) => link.close.notify_one(),
            }
        }
    }

    async fn listen(self: Arc<Self>, listener: TcpListener, acceptor: TlsAcceptor) {
        let mut handshakes = VecDeque::<AbortHandle>::new();
        loop {
            let stream = accept(&listener).await;
            handshakes.retain(|handshake| !handshake.is_finished());
            if handshakes.len() >= limits::HANDSHAKES {
                handshakes.pop_front().inspect(|oldest| oldest.abort());
            }
            let (mesh, handshake) = (self.clone(), acceptor.accept(stream));
            let task = tokio::spawn(async move {
                let Ok(Ok(stream)) = timeout(limits::READ_TIME, handshake).await else { return };
                let version = Version::agreed(stream.get_ref().1.alpn_protocol());
                let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
                if let Some(peer) = chain.first().and_then(tls::identity_in) {
                    tokio::spawn(async move { mesh.serve(peer, version, stream).await });
                }
            });
            handshakes.push_back(task.abort_handle());
        }
    }

    async fn dial(self: Arc<Self>, peer: Peer, connector: TlsConnector) {
        let ([shortest, longest], mut last_failure) = (BACK_OFF, String::new());
        let mut pause = shortest;
        loop {
            let attempt = async {
                let stream = TcpStream::connect(&peer.address).await?;
                stream.set_nodelay(true)?;
                let mut stream = connector.connect(tls::any_name(), stream).await?;
                // Only a first frame, which is a ping, shows that the peer has accepted us.
                let len = stream.read_u32().await?;
                let is_ping = len == 1
                    && matches!(codec::decode(&[stream.read_u8().await?]), Ok(Frame::Ping));
                if is_ping { Ok(stream) } else { Err(io::Error::other("it did not greet us")) }
            };
            match timeout(limits::READ_TIME, attempt).await.unwrap_or_else(|late| Err(late.into()))
            {
                Ok(stream) => {
                    let version = Version::agreed(stream.get_ref().1.alpn_protocol());
                    self.serve(peer.identity, version, stream).await;
                    (pause, last_failure) = (shortest, String::new());
                }
                Err(cause) if cause.to_string() != last_failure => {
                    tracing::warn!(peer = peer.name, %cause, "cannot connect");
                    last_failure = cause.to_string();
                }
                Err(_) => {}
            }
            sleep(pause).await;
            pause = longest.min(2 * pause);
        }
    }

    async fn serve(&self, peer: Identity, version: Version, stream: impl AsyncRead + AsyncWrite) {
        let Some((name, quota)) = self.peers.get(&peer) else { return };
        let connection = Connection { id: u64::from_le_bytes(random()), version };
        let close = Arc::new(Notify::new());
        let (queue, queued) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(limits::QUEUE_LEN));
        self.links.send_modify(|links| {
            let replaced =
                links.insert(peer, Link { connection, queue, room, close: close.clone() });
            replaced.inspect(|link| link.close.notify_one());
        });
        tracing::info!(peer = name, ?version, "connected");

        let (reader, writer) = tokio::io::split(stream);
        let cause = tokio::select! {
            Err(cause) = self.read(peer, connection.id, quota, reader) => cause,
            Err(cause) = write(queued, writer) => cause,
            () = close.notified() => io::Error::other("it was replaced, or its queue was full"),
        };
        self.links.send_modify(|links| links.retain(|_, link| link.connection != connection));
        tracing::warn!(peer = name, %cause, "connection lost");
    }

    async fn read(
        &self,
        from: Identity,
        connection_id: u64,
        quota: &Arc<Semaphore>,
        mut reader: impl AsyncRead + Unpin,
    ) -> io::Result<Infallible> {
        loop {
            let mut start = [0; 5];
            self.fill(&mut reader, &mut start).await?;
            let [len @ .., kind] = start;
            let len = u32::from_be_bytes(len) as usize;
            let most = if kind == 0 { limits::DATA_FRAME_LEN } else { limits::CONTROL_FRAME_LEN };
            if !(1..=most).contains(&len) {
                return Err(io::Error::other(format!("a frame has {len} bytes, not 1 to {most}")));
            }
            let room = timeout(self.stall_time, quota.clone().acquire_many_owned(weight(len)));
            let permits = room.await?.into_iter().collect();
            let mut bytes = Zeroizing::new(vec![0; len]);
            bytes[0] = kind;
            self.fill(&mut reader, &mut bytes[1..]).await?;
            match codec::decode(&bytes).map_err(|_| io::Error::other("a frame is malformed"))? {
                Frame::Ping => {}
                frame => _ = self.incoming.send(Incoming { from, connection_id, frame, permits }),
            }
        }
    }

    /// A long frame may take its time, as long as it keeps coming.
    async fn fill(
        &self,
        reader: &mut (impl AsyncRead + Unpin),
        buffer: &mut [u8],
    ) -> io::Result<()> {
        for piece in buffer.chunks_mut(64 << 10) {
            timeout(self.stall_time, reader.read_exact(piece)).await??;
        }
        Ok(())
    }
}

async fn write(
    mut queued: mpsc::UnboundedReceiver<Queued>,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<Infallible> {
    let mut next: Option<Queued> = None;
    loop {
        let (frame, _room) = next.unzip();
        let frame = frame.unwrap_or_else(|| codec::encode_secret(&Frame::Ping));
        // A short frame goes out in one piece.
        let (head, tail) = frame.split_at(frame.len().min(limits::LEAST_FRAME_WEIGHT));
        let head = Zeroizing::new([&(frame.len() as u32).to_be_bytes(), head].concat());
        writer.write_all(&head).await?;
        writer.write_all(tail).await?;
        writer.flush().await?;
        next = match timeout(PING, queued.recv()).await {
            Ok(None) => return Err(io::Error::other("it was replaced")),
            Ok(frame) => frame,
            Err(_) => None,
        };
    }
}

fn weight(len: usize) -> u32 {
    len.max(limits::LEAST_FRAME_WEIGHT).try_into().unwrap_or(u32::MAX)
}
