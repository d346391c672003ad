//! Starts a node's parts, wires them together, and stops them.

use std::{fmt, fs::File, io, net::SocketAddr, sync::Arc, time::Duration};

use quorate_api::{IdentityKey, Recipient, server};
use quorate_store::Store;
use tokio::{
    net::TcpListener,
    runtime::Runtime,
    sync::mpsc::UnboundedReceiver,
    time::{sleep, timeout},
};

use crate::{
    Code, Directory, Error, Secret,
    blocking::SharedStore,
    config::Config,
    coordinator::Coordinator,
    epochs::Epochs,
    http::{self, HttpApi, Intake, StatusSource},
    limits,
    metrics::Metrics,
    pairing_setup::PairingSetup,
    participant::Participant,
    peers::{Frame, Incoming, Mesh, Peers, Role, Runs, Version},
    pool::Pool,
    shutdown::Shutdown,
};

/// How long a stopping node lets its requests and runs go on.
const GRACE: Duration = Duration::from_secs(10);

/// A running signer node, on threads of its own. Dropping it ends it as a crash would.
///
/// It logs through [`tracing`](https://docs.rs/tracing), and never logs a secret or a payload.
pub struct Node {
    runtime: Option<Runtime>,
    pub(crate) api: Arc<HttpApi>,
    runs: Arc<Runs>,
    _claim: File,
}

impl Node {
    /// Opens the store, listens, and starts to connect to the peers. Call it outside any async
    /// runtime.
    pub fn start(directory: &Directory, secret: &Secret) -> Result<Self, Error> {
        let config = Config::open(&directory.config_path())?;
        let claim = directory.claim()?;
        let (store, key) = Store::open(&directory.store_path(), secret)?;
        let me = key.identity();
        Code::Invalid.unless(config.peer(me).is_none(), "a peer has this node's own identity")?;

        let runtime = Runtime::new().map_err(no_runtime)?;
        let (api, runs) =
            runtime.block_on(start_parts(&config, key.into(), SharedStore::new(store)))?;
        tracing::info!(node = config.name, identity = %me, "started");
        Ok(Self { runtime: Some(runtime), api, runs, _claim: claim })
    }

    /// Refuses new work, and waits up to ten seconds for what is under way.
    pub fn stop(self) {
        tracing::info!("stopping");
        self.api.shutdown.begin();
        let drained = async {
            while !(self.runs.is_idle() && self.api.intake.is_idle()) {
                sleep(Duration::from_millis(20)).await;
            }
            // The last frames and answers are still in their queues.
            sleep(Duration::from_millis(100)).await;
        };
        if let Some(runtime) = &self.runtime {
            _ = runtime.block_on(async { timeout(GRACE, drained).await });
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // A prime search cannot be interrupted, and is not waited for.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(Duration::from_secs(2));
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("identity", &self.api.peers.me).finish_non_exhaustive()
    }
}

async fn start_parts(
    config: &Config,
    key: Arc<IdentityKey>,
    store: SharedStore,
) -> Result<(Arc<HttpApi>, Arc<Runs>), Error> {
    let (peer_port, api_port) =
        (listen(config.peer_listen).await?, listen(config.api_listen).await?);
    let (policy, metrics) = (Arc::new(config.policy()?), Arc::new(Metrics::new()));
    let (shutdown, importer) = (Shutdown::default(), Recipient::new());
    let pool = Arc::new(Pool::new(config.pool_size as usize, config.silence_limit().runs));
    let setup = Arc::new(PairingSetup::new(store.clone()));

    let (mesh, frames) = Mesh::start(config, &key, peer_port, Version::LATEST);
    let peers =
        Arc::new(Peers::load(config, key.identity(), mesh, store.clone(), pool.clone()).await?);
    let runs = Arc::new(Runs::new(peers.clone()));
    let epochs = Arc::new(Epochs {
        cluster: config.cluster.clone(),
        key: key.clone(),
        store: store.clone(),
        peers: peers.clone(),
        pool: pool.clone(),
    });
    let coordinator =
        Arc::new(Coordinator::new(peers.clone(), runs.clone(), epochs.clone(), pool.clone()));
    let api = Arc::new(HttpApi {
        key: key.clone(),
        policy: policy.clone(),
        store: store.clone(),
        peers: peers.clone(),
        coordinator: coordinator.clone(),
        status: StatusSource {
            store: store.clone(),
            peers: peers.clone(),
            pool: pool.clone(),
            setup: setup.clone(),
            import_key: importer.public_key(),
        },
        metrics: metrics.clone(),
        intake: Intake::default(),
        shutdown: shutdown.clone(),
    });
    tokio::spawn(maintain(peers.clone(), store.clone()));
    tokio::spawn(epochs.clone().spread());
    tokio::spawn(coordinator.refill());
    let participant = Participant {
        policy,
        store,
        peers,
        runs: runs.clone(),
        epochs,
        pool,
        setup,
        metrics,
        importer,
        shutdown,
    };
    tokio::spawn(dispatch(frames, participant.into()));
    let tls = config.api_tls.then(|| server::api_acceptor(&key));
    tokio::spawn(server::serve(api_port, tls, http::router(api.clone()), limits::HTTP));
    Ok((api, runs))
}

/// Hands each frame to the part that it is for.
async fn dispatch(mut frames: UnboundedReceiver<Incoming>, participant: Arc<Participant>) {
    let Participant { runs, epochs, .. } = &*participant;
    while let Some(incoming) = frames.recv().await {
        match incoming.frame {
            Frame::Data { run, .. }
            | Frame::Pairing { run, .. }
            | Frame::Step { run, .. }
            | Frame::Leave { run } => {
                runs.deliver(run, Role::Participant, incoming);
            }
            Frame::Report { run, .. } => runs.deliver(run, Role::Coordinator, incoming),
            Frame::Invite(invitation) => participant.accept(incoming.from, *invitation),
            // Whatever is dropped here is offered again.
            Frame::Offer(_) | Frame::Holds { .. } | Frame::History(_) => {
                if let Ok(slot) = runs.slot(incoming.from) {
                    tokio::spawn(epochs.clone().hear(incoming, slot));
                }
            }
            Frame::Ping => {}
        }
    }
}

/// Notices what the operator has unlocked, and drops what has expired.
async fn maintain(peers: Arc<Peers>, store: SharedStore) {
    for tick in 0u64.. {
        let upkeep = async {
            peers.reload_lockouts().await?;
            if tick.is_multiple_of(60) {
                store.call(|store| store.forget_expired()).await?;
            }
            store.call(Store::scrub).await
        };
        if let Err(error) = upkeep.await {
            tracing::error!(%error, "upkeep failed");
        }
        sleep(Duration::from_secs(1)).await;
    }
}

fn no_runtime(cause: io::Error) -> Error {
    Code::Unavailable.because(format!("the node cannot run: {cause}"))
}

async fn listen(address: SocketAddr) -> Result<TcpListener, Error> {
    let listener = TcpListener::bind(address).await;
    listener
        .map_err(|cause| Code::Unavailable.because(format!("cannot listen on {address}: {cause}")))
}
