//! Getting a request signed, and keeping the pool full.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use quorate::Protocol;
use tokio::time::{sleep, timeout};

use super::{Lead, Search};
use crate::{
    Code, Error, Identity,
    api::{Epoch, Hex, ParsedRequest, Sign},
    limits,
    net::{Job, Reply, Step},
    node::{Core, compute, pool::Label},
};

/// More than any protocol has.
const ROUNDS: u32 = 12;

/// How long the pool waits after a request, so that it does not slow the answer or a burst.
const LULL: Duration = Duration::from_millis(20);

/// Why one try gave no signatures.
enum Miss {
    Refused(Error),
    Failed(Error),
    Unpaired(Vec<[Identity; 2]>),
}

impl Core {
    pub(in crate::node) async fn lead_signing(
        self: &Arc<Self>,
        order: &ParsedRequest,
        sign: &Sign,
    ) -> Result<Vec<Hex>, Error> {
        let mut search = Search::default();
        loop {
            let weight = limits::SIGNING.min(sign.items.len() as u32);
            let turn = self.desk.signing.acquire_many(weight).await;
            let epoch = self.current(&sign.name).await?;
            epoch.party(self.me)?;
            let signers = search.pick(self, &epoch.members, epoch.quorum(), |_| true).await?;
            let tried = self.try_signing(order, sign, &epoch, signers).await;
            drop(turn);
            if let Err(Miss::Unpaired(pairs)) = &tried {
                search.note_unpaired(self, pairs);
            }
            match tried {
                Ok(signatures) => {
                    self.desk.signed.notify_one();
                    return Ok(signatures);
                }
                Err(Miss::Failed(error))
                    if error.code() == Code::Invalid && error.node == Some(self.me) =>
                {
                    return Err(error);
                }
                Err(Miss::Failed(error)) => search.note_failure(self, error),
                Err(Miss::Refused(error)) => search.note_refusal(self, error).await?,
                Err(Miss::Unpaired(pairs)) => match self.mend(&epoch, pairs).await {
                    Ok(()) => search.setbacks += 1,
                    Err(error) if error.code() == Code::Busy => {
                        search.note_refusal(self, error).await?
                    }
                    Err(error) => search.note_failure(self, error),
                },
            }
        }
    }

    async fn try_signing(
        self: &Arc<Self>,
        order: &ParsedRequest,
        sign: &Sign,
        epoch: &Epoch,
        mut signers: Vec<Identity>,
    ) -> Result<Vec<Hex>, Miss> {
        signers.sort_unstable();
        let count = signers.len();
        let label = Label { owner: self.me, name: sign.name.clone(), epoch: epoch.id, signers };
        let suits_pool =
            sign.items.len() == 1 && sign.protocol.resolve(count) == Protocol::Auto.resolve(count);
        let ticket = if suits_pool { self.pool.take_ticket(&label) } else { None };
        let job = Job::Sign { request: order.signed.clone(), epoch: epoch.id, prepared: ticket };
        let mut lead = Lead::invite(self, label.signers.clone(), job).map_err(Miss::Refused)?;
        let replies = lead.round(None, self.patience(1)).await.map_err(Miss::Refused)?;

        // A signer that has already carried this request out gives what it made then.
        for (&node, reply) in &replies {
            if let Reply::Signatures(earlier) = reply {
                let (sign, info, earlier) = (sign.clone(), epoch.info.clone(), earlier.clone());
                let check =
                    move || sign.verified(info.extended_public_key(), &earlier).map(|_| earlier);
                return compute(check)
                    .await
                    .flatten()
                    .map_err(|_| Miss::Refused(lead.nonsense(node)));
            }
        }
        let prepared = lead.check_ready(&replies)?;
        if ticket.is_some() && !prepared {
            // A signer has restarted, and has lost the rest of the shelf too.
            self.pool.discard(&label);
        }

        lead.tell(&label.signers, &Step::Go { prepared });
        let own = lead.gather(&[self.me], ROUNDS * self.patience(sign.items.len())).await;
        match own.map_err(Miss::Failed)?.remove(&self.me) {
            Some(Reply::Signatures(signatures)) => Ok(signatures),
            _ => Err(Miss::Failed(lead.nonsense(self.me))),
        }
    }

    /// Sets up the missing pairings, but does not keep a request waiting for a long prime search.
    async fn mend(self: &Arc<Self>, epoch: &Epoch, pairs: Vec<[Identity; 2]>) -> Result<(), Error> {
        for pair @ [first, second] in pairs {
            let peer = if first == self.me { second } else { first };
            let slow = |_| {
                let names = format!("{} and {}", self.name(first), self.name(second));
                Code::Busy
                    .because(format!("{names} are still setting up their pairing"))
                    .caused_by(peer)
            };
            timeout(self.patience(1), self.pair(epoch, pair)).await.map_err(slow)??;
        }
        Ok(())
    }

    async fn prepare(self: &Arc<Self>, label: &Label, count: usize) -> Result<(), Error> {
        let job = Job::Prepare { name: label.name.clone(), epoch: label.epoch, count };
        let mut lead = Lead::invite(self, label.signers.clone(), job)?;
        let replies = lead.round(None, self.patience(1)).await?;
        Code::Stale.unless(lead.check_ready(&replies).is_ok(), "the signers are not paired")?;
        let go = Some(Step::Go { prepared: false });
        match lead.round(go, ROUNDS * self.patience(count)).await?.remove(&self.me) {
            Some(Reply::Prepared(ids)) => self.pool.add_tickets(label, ids),
            _ => return Err(lead.nonsense(self.me)),
        }
        Ok(())
    }
}

impl Lead {
    /// Checks that every two signers have the same pairing. Returns whether all have the prepared run.
    fn check_ready(&self, replies: &BTreeMap<Identity, Reply>) -> Result<bool, Miss> {
        let (mut rows, mut all_prepared) = (Vec::new(), true);
        for (&node, reply) in replies {
            match reply {
                Reply::Ready { pairings, prepared } if pairings.len() == replies.len() => {
                    all_prepared &= prepared;
                    rows.push(pairings);
                }
                _ => return Err(Miss::Refused(self.nonsense(node))),
            }
        }
        let pairs = (0..rows.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
        let unpaired = pairs.filter(|&(i, j)| rows[i][j].is_none() || rows[i][j] != rows[j][i]);
        let unpaired: Vec<_> = unpaired.map(|(i, j)| [self.nodes[i], self.nodes[j]]).collect();
        if unpaired.is_empty() { Ok(all_prepared) } else { Err(Miss::Unpaired(unpaired)) }
    }
}

/// Prepares runs for the quorums in use, whenever this node has no request to coordinate.
pub(in crate::node) async fn refill(core: Arc<Core>) {
    loop {
        core.desk.signed.notified().await;
        sleep(LULL).await;
        while let Some((label, count)) = core.pool.shortage(core.me, core.config.pool_size as usize)
        {
            if core.desk.signing.available_permits() < limits::SIGNING as usize {
                sleep(LULL).await;
            } else if let Err(error) = core.prepare(&label, count).await {
                tracing::info!(key = label.name, %error, "cannot prepare runs");
                core.pool.rest(&label);
            }
        }
    }
}
