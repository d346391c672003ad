//! Taking part in a run. Nothing that a coordinator says is believed: each job checks its own
//! authority, against this node's policy and store.

mod dealing;
mod drive;
mod export;
mod pairing;
mod signing;

use std::{collections::VecDeque, sync::Arc, time::Duration};

pub(super) use pairing::Workshop;
use tokio::time::Instant;

use super::{
    Core, compute,
    runs::{Line, Role, Silence},
};
use crate::{
    Code, Error, Identity,
    api::{Id, ParsedRequest, Signed, now_ms},
    limits,
    net::{Frame, Incoming, Invitation, Job, Reply, Step},
};
use quorate_policy::Grant;

/// This node's place in one run.
struct Seat {
    core: Arc<Core>,
    line: Line,
    coordinator: Identity,
    /// Sorted, and with this node among them.
    nodes: Vec<Identity>,
    /// Messages that came before the coordinator's word to start.
    early: VecDeque<Incoming>,
    /// The nodes that have given up.
    left: Vec<Identity>,
    started_ms: i64,
}

pub(super) fn accept(core: &Arc<Core>, coordinator: Identity, invitation: Invitation) {
    let (core, run) = (core.clone(), invitation.run(coordinator));
    let Invitation { nodes, job, .. } = invitation;
    let seated = core.runs.slot(coordinator).and_then(|slot| {
        core.check_running()?;
        let is_plain = nodes.is_sorted_by(|a, b| a < b) && nodes.contains(&core.me);
        Code::Invalid.unless(is_plain, "the run's nodes are out of order, or lack this one")?;
        let senders = nodes.iter().copied().chain([coordinator]).collect();
        Ok((slot, Line::open(&core, run, Role::Participant, senders)?))
    });
    let (slot, line) = match seated {
        Ok(seated) => seated,
        Err(error) => {
            return core.mesh.send(coordinator, Frame::Report { run, result: Err(error) });
        }
    };
    tokio::spawn(async move {
        let (early, left, started_ms) = (VecDeque::new(), Vec::new(), now_ms());
        let mut seat = Seat { core, line, coordinator, nodes, early, left, started_ms };
        let result = match job {
            Job::Sign { request, epoch, prepared } => seat.sign(request, epoch, prepared).await,
            Job::Prepare { name, epoch, count } => seat.prepare(name, epoch, count).await,
            Job::Pair { name, epoch } => seat.pair(name, epoch).await,
            Job::Deal { call, dealers } => seat.deal(*call, dealers).await,
            Job::Export { request, epoch } => seat.export(request, epoch).await,
        };
        if let Err(error) = &result {
            let (coordinator, code) = (seat.core.name(coordinator), error.code());
            let error = error.clone().said_by(&seat.core.config.name);
            tracing::info!(%run, coordinator, ?code, %error, "left a run");
            seat.peers().for_each(|peer| seat.core.mesh.send(peer, Frame::Leave { run }));
        }
        drop(slot);
        seat.core.mesh.send(coordinator, Frame::Report { run, result });
    });
}

impl Seat {
    fn run(&self) -> Id {
        self.line.run
    }

    fn peers(&self) -> impl Iterator<Item = Identity> {
        self.nodes.iter().copied().filter(|&node| node != self.core.me)
    }

    async fn authorise(&self, request: Signed) -> Result<(ParsedRequest, Grant), Error> {
        let core = self.core.clone();
        compute(move || core.policy.authorise(request, crate::api::now_ms())).await?
    }

    /// Reports to the coordinator, and waits for its next step.
    async fn report(&mut self, reply: Reply, patience: Duration) -> Result<Step, Error> {
        let coordinator = self.coordinator;
        self.core.mesh.send(coordinator, Frame::Report { run: self.run(), result: Ok(reply) });
        // The coordinator may itself be waiting that long for another node.
        let deadline = Instant::now() + 2 * patience;
        loop {
            let incoming = self.line.next(&[coordinator], deadline).await;
            let incoming = incoming.map_err(|silence| self.silent(coordinator, &silence))?;
            match incoming.frame {
                Frame::Step { step, .. } if incoming.from == coordinator => {
                    let is_cancelled = matches!(step, Step::Cancel);
                    Code::Unavailable.unless(!is_cancelled, "the run was called off")?;
                    return Ok(step);
                }
                Frame::Step { .. } => {}
                _ if self.early.len() < limits::RUN_INBOX => self.early.push_back(incoming),
                _ => {}
            }
        }
    }

    /// Reports that this node is ready, and waits until all are. Returns the step's `prepared`.
    async fn ready(&mut self, reply: Reply, patience: Duration) -> Result<bool, Error> {
        match self.report(reply, patience).await? {
            Step::Go { prepared } => Ok(prepared),
            _ => Err(out_of_turn()),
        }
    }

    fn silent(&self, node: Identity, silence: &Silence) -> Error {
        match *silence {
            Silence::Lost(lost) => self.core.unavailable(lost, "was cut off during the run"),
            Silence::Late => self.core.unavailable(node, "timed out during the run"),
        }
    }
}

fn out_of_turn() -> Error {
    Code::Invalid.because("the coordinator's step is out of turn")
}

fn wrong_verb() -> Error {
    Code::Invalid.because("the request is not for this kind of run")
}
