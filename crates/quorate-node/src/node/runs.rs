//! Routes frames to the runs that are open, and drops whatever has no place in one.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, sleep_until},
};

use super::{Core, gossip, lock, seat};
use crate::{
    Code, Error, Identity,
    api::Id,
    config::Config,
    limits,
    net::{Frame, Incoming},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Coordinator,
    Participant,
}

struct Route {
    senders: Vec<Identity>,
    inbox: mpsc::Sender<Incoming>,
}

pub(super) struct Runs {
    routes: Mutex<HashMap<(Id, Role), Route>>,
    /// The tasks that each node may have us do at once. No peer can use up another's.
    slots: HashMap<Identity, Arc<Semaphore>>,
}

impl Runs {
    pub(super) fn new(config: &Config, me: Identity) -> Self {
        let nodes = config.peers.iter().map(|peer| peer.identity).chain([me]);
        let slots = nodes.map(|node| (node, Arc::new(Semaphore::new(limits::RUNS_PER_PEER))));
        Self { routes: Mutex::default(), slots: slots.collect() }
    }

    pub(super) fn is_idle(&self) -> bool {
        lock(&self.routes).is_empty()
    }

    pub(super) fn slot(&self, node: Identity) -> Result<OwnedSemaphorePermit, Error> {
        let slot = self.slots.get(&node).and_then(|slots| slots.clone().try_acquire_owned().ok());
        slot.ok_or_else(|| Code::Busy.because("it has too many open runs for this coordinator"))
    }

    fn deliver(&self, run: Id, role: Role, incoming: Incoming) {
        let routes = lock(&self.routes);
        if let Some(route) =
            routes.get(&(run, role)).filter(|it| it.senders.contains(&incoming.from))
        {
            _ = route.inbox.try_send(incoming);
        }
    }
}

/// One side's end of a run. While it exists, the run's frames are kept for it.
pub(super) struct Line {
    pub(super) core: Arc<Core>,
    pub(super) run: Id,
    role: Role,
    inbox: mpsc::Receiver<Incoming>,
    stamps: Vec<(Identity, u64)>,
}

/// Why nothing came.
pub(super) enum Silence {
    Lost(Identity),
    Late,
}

impl Line {
    pub(super) fn open(
        core: &Arc<Core>,
        run: Id,
        role: Role,
        senders: Vec<Identity>,
    ) -> Result<Self, Error> {
        let stamps = senders.iter().map(|&node| Ok((node, core.check_usable(node)?)));
        let stamps = stamps.collect::<Result<_, Error>>()?;
        let (sender, inbox) = mpsc::channel(limits::RUN_INBOX);
        let mut routes = lock(&core.runs.routes);
        Code::Replayed.unless(!routes.contains_key(&(run, role)), "that run is already open")?;
        routes.insert((run, role), Route { senders, inbox: sender });
        Ok(Self { core: core.clone(), run, role, inbox, stamps })
    }

    /// The next frame, unless `deadline` passes or the connection with one of `needed` breaks.
    pub(super) async fn next(
        &mut self,
        needed: &[Identity],
        deadline: Instant,
    ) -> Result<Incoming, Silence> {
        let (mesh, stamps) = (&self.core.mesh, &self.stamps);
        let is_lost = |&&(node, stamp): &&(Identity, u64)| {
            needed.contains(&node) && mesh.stamp(node) != Some(stamp)
        };
        tokio::select! {
            biased;
            // First, or a stream of useless frames would keep a run open for ever.
            () = sleep_until(deadline) => Err(Silence::Late),
            Some(incoming) = self.inbox.recv() => Ok(incoming),
            lost = mesh.until(|| stamps.iter().find(is_lost)) => Err(Silence::Lost(lost.0)),
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        lock(&self.core.runs.routes).remove(&(self.run, self.role));
    }
}

pub(super) async fn dispatch(core: Arc<Core>, mut frames: mpsc::UnboundedReceiver<Incoming>) {
    while let Some(incoming) = frames.recv().await {
        match incoming.frame {
            Frame::Data { run, .. } | Frame::Step { run, .. } | Frame::Leave { run } => {
                core.runs.deliver(run, Role::Participant, incoming);
            }
            Frame::Report { run, .. } => core.runs.deliver(run, Role::Coordinator, incoming),
            Frame::Invite(invitation) => seat::accept(&core, incoming.from, *invitation),
            // Whatever is dropped here is offered again.
            _ => _ = core.runs.slot(incoming.from).map(|it| gossip::hear(&core, incoming, it)),
        }
    }
}
