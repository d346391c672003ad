//! Passes certificates on, until every old and new member of a key has confirmed the latest.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use tokio::sync::OwnedSemaphorePermit;

use super::Core;
use crate::{
    Code, Error, Identity,
    api::{Certificate, Epoch, Rank},
    limits,
    net::{Frame, Incoming, Word},
    store::Store,
};

const PERIOD: Duration = Duration::from_millis(250);

impl Core {
    /// Takes a certificate from anyone. It must continue a key that this node knows, or be the first
    /// of a key that it has acknowledged.
    pub(super) fn adopt(&self, store: &mut Store, epoch: &Epoch) -> Result<(), Error> {
        if store.db.epoch(epoch.id)?.is_some() {
            return Ok(());
        }
        epoch.check_acknowledged(&self.config.cluster)?;
        let unknown = || Code::Stale.because("it lacks the epoch that comes before");
        match epoch.parent() {
            Some(parent) => epoch.check_endorsed(&store.db.epoch(parent)?.ok_or_else(unknown)?)?,
            None => epoch.party(self.me).map(drop)?,
        }
        self.install(store, epoch)
    }

    /// Stores a certificate that has been checked.
    pub(super) fn install(&self, store: &mut Store, epoch: &Epoch) -> Result<(), Error> {
        if store.adopt(epoch, self.me)? {
            self.pool.clear();
            self.needs_scrub.store(true, SeqCst);
            self.scrub(store)?;
        }
        tracing::info!(key = epoch.name(), epoch = epoch.info.epoch(), "epoch certified");
        Ok(())
    }
}

/// Offers each connected peer a few of the certificates that it has yet to confirm, in rotation.
pub(super) async fn spread(core: Arc<Core>) {
    let mut places = HashMap::<Identity, String>::new();
    loop {
        tokio::time::sleep(PERIOD).await;
        let peers = core.config.peers.iter().map(|peer| peer.identity);
        for peer in peers.filter(|&peer| core.mesh.stamp(peer).is_some()) {
            let after = places.remove(&peer).unwrap_or_default();
            let offered = core.store(move |core, store| {
                let mut names = store.db.unconfirmed(peer, &after)?;
                for name in &names {
                    store.db.current(name)?.inspect(|epoch| core.offer(peer, epoch));
                }
                Ok(names.pop())
            });
            match offered.await {
                Ok(last) => places.extend(last.map(|name| (peer, name))),
                Err(error) => tracing::error!(%error, "cannot offer certificates"),
            }
        }
    }
}

pub(super) fn hear(core: &Arc<Core>, incoming: Incoming, slot: OwnedSemaphorePermit) {
    let (core, from) = (core.clone(), incoming.from);
    tokio::spawn(async move {
        let heard = core.store(move |core, store| {
            let (incoming, _slot) = (incoming, slot);
            match incoming.frame {
                Frame::Offer(certificate) => offered(core, store, from, *certificate),
                Frame::History(certificates) => catch_up(core, store, certificates),
                Frame::Holds { name, word } => told(core, store, from, &name, word),
                _ => Ok(()),
            }
        });
        if let Err(error) = heard.await {
            tracing::debug!(peer = core.name(from), %error, "a certificate was not taken");
        }
    });
}

fn offered(
    core: &Core,
    store: &mut Store,
    from: Identity,
    offer: Certificate,
) -> Result<(), Error> {
    let epoch = Epoch::parse(offer)?;
    let (name, adopted) = (epoch.name(), core.adopt(store, &epoch));
    let word = match store.db.current(name)? {
        Some(current) => {
            if adopted.is_ok() && epoch.rank < current.rank {
                send_history(core, store, from, name, epoch.info.epoch())?;
            }
            match store.db.holds_older_share(&current)? && epoch.rank <= current.rank {
                true => Word::Unerased,
                false => Word::Epoch { number: current.info.epoch(), rank: current.rank },
            }
        }
        None if store.db.holds_shares(name)? => Word::Share,
        None => Word::Nothing,
    };
    core.mesh.send(from, Frame::Holds { name: name.into(), word });
    adopted
}

fn told(core: &Core, store: &Store, from: Identity, name: &str, word: Word) -> Result<(), Error> {
    let Some(current) = store.db.current(name)? else { return Ok(()) };
    match word {
        Word::Share => send_history(core, store, from, name, 0),
        Word::Epoch { number, rank } if rank < current.rank => {
            send_history(core, store, from, name, number)
        }
        Word::Unerased => Ok(()),
        _ => store.db.confirm(from, name),
    }
}

/// Only to a node that has had a part in the key: a certificate holds the chain code.
fn send_history(
    core: &Core,
    store: &Store,
    to: Identity,
    name: &str,
    from: u32,
) -> Result<(), Error> {
    if store.db.has_involved(name, to)? {
        // It may be on a branch that lost, and so lack some epochs below its own.
        let lowest = Rank::floor(from.saturating_sub(limits::HISTORY as u32 / 2));
        core.mesh.send(to, Frame::History(store.db.history(name, &lowest)?));
    }
    Ok(())
}

/// One certificate that is refused does not spoil those after it.
fn catch_up(core: &Core, store: &mut Store, history: Vec<Certificate>) -> Result<(), Error> {
    let adopt = |certificate| core.adopt(store, &Epoch::parse(certificate)?);
    let results: Vec<_> = history.into_iter().take(limits::HISTORY).map(adopt).collect();
    results.into_iter().collect()
}
