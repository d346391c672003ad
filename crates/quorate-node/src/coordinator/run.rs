//! The coordinator's end of one run.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use quorate_api::{Id, random};
use tokio::time::Instant;

use crate::{
    Error, Identity,
    peers::{Frame, Invitation, Job, Peers, Reply, Role, RunChannel, Runs, Silence, Step},
};

pub(super) type Replies = BTreeMap<Identity, Reply>;

/// Dropping it calls off whatever has yet to start.
pub(super) struct CoordinatedRun {
    peers: Arc<Peers>,
    channel: RunChannel,
    /// Sorted.
    pub(super) nodes: Vec<Identity>,
}

impl CoordinatedRun {
    pub(super) fn invite(
        peers: Arc<Peers>,
        runs: &Arc<Runs>,
        mut nodes: Vec<Identity>,
        job: Job,
    ) -> Result<Self, Error> {
        nodes.sort_unstable();
        nodes.dedup();
        let invitation = Invitation { nonce: Id(random()), nodes: nodes.clone(), job };
        let channel = runs.open(invitation.run(peers.me), Role::Coordinator, &nodes)?;
        for &node in &nodes {
            peers.send(node, Frame::Invite(invitation.clone().into()));
        }
        Ok(Self { peers, channel, nodes })
    }

    pub(super) fn tell(&self, nodes: &[Identity], step: &Step) {
        for &node in nodes {
            self.peers.send(node, Frame::Step { run: self.channel.run, step: step.clone() });
        }
    }

    /// One reply from each of `nodes`, or the first failure among them.
    pub(super) async fn gather(
        &mut self,
        nodes: &[Identity],
        timeout: Duration,
    ) -> Result<Replies, Error> {
        let (peers, deadline) = (&self.peers, Instant::now() + timeout);
        let (mut replies, mut missing) = (Replies::new(), nodes.to_vec());
        // A peer is named before this node itself, which is probably waiting for it.
        missing.sort_by_key(|&node| node == peers.me);
        while let Some(&first) = missing.first() {
            let incoming =
                self.channel.next(&missing, deadline).await.map_err(|why| match why {
                    Silence::Lost(node) => peers.unavailable(node, "was cut off during the run"),
                    Silence::Late => peers.unavailable(first, "timed out"),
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
                    return Err(error.said_by(&peers.name(from)).caused_by(node));
                }
                _ => {}
            }
        }
        Ok(replies)
    }

    /// Tells everyone `step`, if there is one, and waits for all their replies.
    pub(super) async fn round(
        &mut self,
        step: Option<Step>,
        timeout: Duration,
    ) -> Result<Replies, Error> {
        step.inspect(|step| self.tell(&self.nodes, step));
        self.gather(&self.nodes.clone(), timeout).await
    }

    pub(super) fn nonsense(&self, node: Identity) -> Error {
        self.peers.unavailable(node, "gave a reply that makes no sense")
    }
}

impl Drop for CoordinatedRun {
    fn drop(&mut self) {
        self.tell(&self.nodes, &Step::Cancel);
    }
}
