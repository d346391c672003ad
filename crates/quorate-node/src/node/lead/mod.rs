//! Coordinating a run: picking live nodes, inviting them, and trying others if they fail.

mod life_cycle;
mod signing;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

pub(super) use signing::refill;
use tokio::{
    sync::{Notify, Semaphore},
    time::{Instant, timeout},
};

use super::{
    Core, lock,
    runs::{Line, Role, Silence},
};
use crate::{
    Code, Error, Identity,
    api::random,
    api::{Epoch, Id},
    limits::{self, SETUP_TIME},
    net::{Frame, Invitation, Job, Reply, Step},
};

/// How long to wait for a peer that may be about to connect, as after a restart.
const CONNECTING: Duration = Duration::from_millis(1500);

/// How often one request is tried again after a run has failed or a pairing was mended.
const SETBACKS: usize = 4;

/// What a coordinator keeps between requests.
pub(super) struct Desk {
    signing: Semaphore,
    /// Wakes the task that refills the pool.
    signed: Notify,
    /// When each peer last let a run down.
    failures: Mutex<HashMap<Identity, Instant>>,
}

impl Default for Desk {
    fn default() -> Self {
        let signing = Semaphore::new(limits::SIGNING as usize);
        Self { signing, signed: Notify::new(), failures: Mutex::default() }
    }
}

/// The coordinator's end of one run. Dropping it calls off whatever has yet to start.
struct Lead {
    line: Line,
    nodes: Vec<Identity>,
}

impl Lead {
    fn invite(core: &Arc<Core>, mut nodes: Vec<Identity>, job: Job) -> Result<Self, Error> {
        nodes.sort_unstable();
        nodes.dedup();
        let invitation = Invitation { nonce: Id(random()), nodes: nodes.clone(), job };
        let line = Line::open(core, invitation.run(core.me), Role::Coordinator, nodes.clone())?;
        for &node in &nodes {
            core.mesh.send(node, Frame::Invite(invitation.clone().into()));
        }
        Ok(Self { line, nodes })
    }

    fn tell(&self, nodes: &[Identity], step: &Step) {
        for &node in nodes {
            self.line.core.mesh.send(node, Frame::Step { run: self.line.run, step: step.clone() });
        }
    }

    /// One reply from each of `nodes`, or the first failure among them.
    async fn gather(
        &mut self,
        nodes: &[Identity],
        patience: Duration,
    ) -> Result<BTreeMap<Identity, Reply>, Error> {
        let (core, deadline) = (self.line.core.clone(), Instant::now() + patience);
        let (mut replies, mut missing) = (BTreeMap::new(), nodes.to_vec());
        // A peer is named before this node itself, which is probably waiting for it.
        missing.sort_by_key(|&node| node == core.me);
        while let Some(&first) = missing.first() {
            let incoming = self.line.next(&missing, deadline).await.map_err(|why| match why {
                Silence::Lost(node) => core.unavailable(node, "was cut off during the run"),
                Silence::Late => core.unavailable(first, "timed out"),
            })?;
            let from = incoming.from;
            match incoming.frame {
                Frame::Report { result: Ok(reply), .. } if missing.contains(&from) => {
                    missing.retain(|&node| node != from);
                    replies.insert(from, reply);
                }
                Frame::Report { result: Err(error), .. } if missing.contains(&from) => {
                    // Only this node's own errors say whom else to blame.
                    let node = error.node.unwrap_or(from);
                    return Err(error.said_by(&core.name(from)).caused_by(node));
                }
                _ => {}
            }
        }
        Ok(replies)
    }

    /// Tells everyone `step`, if there is one, and waits for all their replies.
    async fn round(
        &mut self,
        step: Option<Step>,
        patience: Duration,
    ) -> Result<BTreeMap<Identity, Reply>, Error> {
        step.inspect(|step| self.tell(&self.nodes, step));
        self.gather(&self.nodes.clone(), patience).await
    }

    fn nonsense(&self, node: Identity) -> Error {
        self.line.core.unavailable(node, "gave a reply that makes no sense")
    }
}

impl Drop for Lead {
    fn drop(&mut self) {
        self.tell(&self.nodes, &Step::Cancel);
    }
}

/// What one request has learnt about the nodes that it might use.
#[derive(Default)]
struct Search {
    refused: Vec<Identity>,
    reasons: Vec<Error>,
    setbacks: usize,
    mended: Vec<[Identity; 2]>,
}

impl Search {
    /// `count` usable nodes out of `candidates`, those that `is_preferred` first.
    async fn pick(
        &self,
        core: &Core,
        candidates: &[Identity],
        count: usize,
        is_preferred: impl Fn(Identity) -> bool,
    ) -> Result<Vec<Identity>, Error> {
        let mut willing = candidates.to_vec();
        willing.retain(|node| !self.refused.contains(node));
        let failures = lock(&core.desk.failures).clone();
        willing.sort_by_key(|&it| (!is_preferred(it), it != core.me, failures.get(&it).copied()));
        let enough = || {
            let usable = willing.iter().copied().filter(|&node| core.check_usable(node).is_ok());
            Some(usable.take(count).collect::<Vec<_>>()).filter(|nodes| nodes.len() == count)
        };
        let could_be = willing.iter().filter(|&&node| core.check_standing(node).is_ok()).count();
        if could_be >= count
            && self.setbacks <= SETBACKS
            && let Ok(nodes) = timeout(CONNECTING, core.mesh.until(enough)).await
        {
            return Ok(nodes);
        }
        let absent = willing.iter().filter_map(|&node| core.check_usable(node).err());
        let reasons: Vec<_> = self.reasons.iter().cloned().chain(absent).collect();
        let needed = format!("it takes {count} of {} nodes", candidates.len());
        Err(Error::all(&needed, &reasons))
    }

    /// A node would not start: the next try is without it. If it is this one, there is none.
    async fn note_refusal(&mut self, core: &Core, error: Error) -> Result<(), Error> {
        if !self.await_certificates(&error).await {
            let node = error.node.filter(|&node| node != core.me).ok_or_else(|| error.clone())?;
            lock(&core.desk.failures).insert(node, Instant::now());
            self.exclude(node, error);
        }
        Ok(())
    }

    /// Pauses if `error` means that certificates are on their way, and says whether it did.
    async fn await_certificates(&mut self, error: &Error) -> bool {
        let is_worth_it = error.code() == Code::Stale && self.setbacks < SETBACKS;
        if is_worth_it {
            self.setbacks += 1;
            tokio::time::sleep(Duration::from_millis(50) * self.setbacks as u32).await;
        }
        is_worth_it
    }

    /// Two nodes that still disagree after mending are no accident, so others are tried first.
    fn note_unpaired(&mut self, core: &Core, pairs: &[[Identity; 2]]) {
        for &node in pairs.iter().filter(|pair| self.mended.contains(pair)).flatten() {
            lock(&core.desk.failures).insert(node, Instant::now());
        }
        self.mended.extend(pairs);
    }

    fn exclude(&mut self, node: Identity, reason: Error) {
        self.refused.push(node);
        self.reasons.push(reason);
    }

    /// A run broke off. Whoever it names goes to the back of the queue, but may have been a bystander.
    fn note_failure(&mut self, core: &Core, error: Error) {
        if let Some(node) = error.node {
            lock(&core.desk.failures).insert(node, Instant::now());
        }
        self.setbacks += 1;
        self.reasons.push(error);
    }
}

impl Core {
    /// Has two members of a key set up their pairing. That goes on even if the caller stops waiting.
    async fn pair(self: &Arc<Self>, epoch: &Epoch, mut nodes: [Identity; 2]) -> Result<(), Error> {
        nodes.sort_unstable();
        let (core, turn) = (self.clone(), self.workshop.pairs.take(nodes).await);
        let job = Job::Pair { name: epoch.name().into(), epoch: epoch.id };
        let paired = tokio::spawn(async move {
            let (_turn, mut lead) = (turn, Lead::invite(&core, nodes.into(), job)?);
            lead.round(None, core.patience(1)).await?;
            lead.round(Some(Step::Go { prepared: false }), SETUP_TIME).await.map(drop)
        });
        paired.await.map_err(|_| Code::Aborted.because("the pairing was cut off"))?
    }
}
