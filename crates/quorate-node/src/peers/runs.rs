//! Routes frames to the runs that are open, and drops whatever has no place in one.
//!
//! From each sender, a run reads the messages that one connection carried, in order and with no gap.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use quorate_api::Id;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, sleep_until},
};

use super::{Connection, Frame, Incoming, Peers, Version};
use crate::{Code, Error, Identity, limits, locks::lock};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Coordinator,
    Participant,
}

pub(crate) struct Runs {
    peers: Arc<Peers>,
    routes: Mutex<HashMap<(Id, Role), Route>>,
    /// The runs that each coordinator has opened last, the latest at the back.
    recent: Mutex<HashMap<Identity, VecDeque<Id>>>,
    /// The tasks that each node may have us do at once. No peer can use up another's.
    slots: HashMap<Identity, Arc<Semaphore>>,
}

struct Route {
    senders: HashMap<Identity, Sender>,
    /// The senders' quotas bound it.
    inbox: mpsc::UnboundedSender<Incoming>,
}

struct Sender {
    connection_id: u64,
    /// Its quota as a participant. Each sender has its own, so none can crowd out another.
    messages: Arc<Semaphore>,
    /// Its quota of steps or reports.
    control: Arc<Semaphore>,
    has_left: bool,
}

/// One side's end of a run. While it exists, the run's frames are kept for it.
pub(crate) struct RunChannel {
    pub(crate) run: Id,
    role: Role,
    runs: Arc<Runs>,
    inbox: mpsc::UnboundedReceiver<Incoming>,
    connections: Vec<(Identity, Connection)>,
}

/// Why nothing came.
pub(crate) enum Silence {
    Lost(Identity),
    Late,
}

impl Runs {
    pub(crate) fn new(peers: Arc<Peers>) -> Self {
        let nodes = peers.all().chain([peers.me]);
        let slots = nodes.map(|node| (node, Arc::new(Semaphore::new(limits::RUNS_PER_PEER))));
        Self { slots: slots.collect(), routes: Mutex::default(), recent: Mutex::default(), peers }
    }

    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.routes).is_empty()
    }

    pub(crate) fn slot(&self, node: Identity) -> Result<OwnedSemaphorePermit, Error> {
        let slot = self.slots.get(&node).and_then(|slots| slots.clone().try_acquire_owned().ok());
        slot.ok_or_else(|| Code::Busy.because("it has too many open runs for this coordinator"))
    }

    /// Opens a participant's end, unless `coordinator` has lately used `run` before.
    pub(crate) fn join(
        self: &Arc<Self>,
        run: Id,
        coordinator: Identity,
        nodes: &[Identity],
    ) -> Result<RunChannel, Error> {
        let mut recent = lock(&self.recent);
        let recent = recent.entry(coordinator).or_default();
        Code::Replayed.unless(!recent.contains(&run), "that run has been opened before")?;
        let channel = self.open(run, Role::Participant, &[nodes, &[coordinator]].concat())?;
        if recent.len() == limits::RECENT_RUNS {
            recent.pop_front();
        }
        recent.push_back(run);
        Ok(channel)
    }

    pub(crate) fn open(
        self: &Arc<Self>,
        run: Id,
        role: Role,
        senders: &[Identity],
    ) -> Result<RunChannel, Error> {
        let connections = senders.iter().map(|&node| Ok((node, self.peers.check_usable(node)?)));
        let connections: Vec<_> = connections.collect::<Result<_, Error>>()?;
        let senders = connections.iter().map(|&(node, connection)| {
            let [messages, control] = [limits::RUN_INBOX; 2].map(Semaphore::new).map(Arc::new);
            (node, Sender { connection_id: connection.id, messages, control, has_left: false })
        });
        let ((sender, inbox), mut routes) = (mpsc::unbounded_channel(), lock(&self.routes));
        Code::Replayed.unless(!routes.contains_key(&(run, role)), "that run is already open")?;
        routes.insert((run, role), Route { senders: senders.collect(), inbox: sender });
        Ok(RunChannel { run, role, runs: self.clone(), inbox, connections })
    }

    pub(crate) fn deliver(&self, run: Id, role: Role, mut incoming: Incoming) {
        let mut routes = lock(&self.routes);
        let Some(Route { senders, inbox }) = routes.get_mut(&(run, role)) else { return };
        let sender = senders.get_mut(&incoming.from);
        let Some(sender) = sender.filter(|it| it.connection_id == incoming.connection_id) else {
            return;
        };
        let quota = match incoming.frame {
            Frame::Step { .. } | Frame::Report { .. } => &sender.control,
            _ if sender.has_left => return,
            _ => &sender.messages,
        };
        match (quota.clone().try_acquire_owned(), &incoming.frame) {
            (Err(_), Frame::Step { .. } | Frame::Report { .. }) => return,
            // The one `Leave` needs no place. It also stands for a message that found none, or later
            // ones would be taken for that one.
            (_, Frame::Leave { .. }) | (Err(_), _) => {
                (sender.has_left, incoming.frame) = (true, Frame::Leave { run });
            }
            (Ok(permit), _) => incoming.permits.push(permit),
        }
        _ = inbox.send(incoming);
    }
}

impl RunChannel {
    /// The version of the run's connection with `node`.
    pub(crate) fn version(&self, node: Identity) -> Option<Version> {
        self.connections.iter().find(|(other, _)| *other == node).map(|(_, it)| it.version)
    }

    /// The next frame, unless `deadline` passes or the connection with one of `needed` breaks.
    pub(crate) async fn next(
        &mut self,
        needed: &[Identity],
        deadline: Instant,
    ) -> Result<Incoming, Silence> {
        let (mesh, connections) = (&self.runs.peers.mesh, &self.connections);
        let is_lost = |&&(node, connection): &&(Identity, Connection)| {
            needed.contains(&node) && mesh.connection(node) != Some(connection)
        };
        tokio::select! {
            biased;
            // First, or a stream of useless frames would keep a run open for ever.
            () = sleep_until(deadline) => Err(Silence::Late),
            Some(incoming) = self.inbox.recv() => Ok(incoming),
            lost = mesh.until(|| connections.iter().find(is_lost)) => Err(Silence::Lost(lost.0)),
        }
    }
}

impl Drop for RunChannel {
    fn drop(&mut self) {
        lock(&self.runs.routes).remove(&(self.run, self.role));
    }
}
