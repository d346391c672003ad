//! Coordinating a run: picking live nodes, inviting them, and trying others if they fail.

mod life_cycle;
mod run;
mod search;
mod signing;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use quorate_api::Epoch;
use run::CoordinatedRun;
use search::Search;
use tokio::{
    sync::{Notify, Semaphore},
    time::Instant,
};

use crate::{
    Code, Error, Identity,
    epochs::Epochs,
    limits::{self, SETUP_TIME},
    locks::KeyedMutex,
    peers::{Job, Peers, Runs, Step},
    pool::Pool,
};

const GO: Option<Step> = Some(Step::Go { prepared: false });

/// Gets clients' requests carried out. It has no authority, and touches no secret.
pub(crate) struct Coordinator {
    peers: Arc<Peers>,
    runs: Arc<Runs>,
    epochs: Arc<Epochs>,
    pool: Arc<Pool>,
    signing: Semaphore,
    /// Wakes the task that refills the pool.
    signed: Notify,
    /// When each peer last let a run down.
    failures: Mutex<HashMap<Identity, Instant>>,
    /// The pairings that it is having set up.
    pairs: KeyedMutex<[Identity; 2], ()>,
}

impl Coordinator {
    pub(crate) fn new(
        peers: Arc<Peers>,
        runs: Arc<Runs>,
        epochs: Arc<Epochs>,
        pool: Arc<Pool>,
    ) -> Self {
        let (signed, failures, pairs) = Default::default();
        let signing = Semaphore::new(limits::SIGNING as usize);
        Self { peers, runs, epochs, pool, signing, signed, failures, pairs }
    }

    fn invite(&self, nodes: Vec<Identity>, job: Job) -> Result<CoordinatedRun, Error> {
        CoordinatedRun::invite(self.peers.clone(), &self.runs, nodes, job)
    }

    /// Has two members of a key set up their pairing. That goes on even if the caller stops waiting.
    async fn pair(&self, epoch: &Epoch, mut nodes: [Identity; 2]) -> Result<(), Error> {
        nodes.sort_unstable();
        let (turn, timeout) = (self.pairs.lock(nodes).await, self.peers.round_timeout(1));
        let mut run =
            self.invite(nodes.into(), Job::Pair { name: epoch.name().into(), epoch: epoch.id })?;
        let paired = tokio::spawn(async move {
            let _turn = turn;
            run.round(None, timeout).await?;
            run.round(GO, SETUP_TIME).await.map(drop)
        });
        paired.await.map_err(|_| Code::Aborted.because("the pairing was cut off"))?
    }
}
