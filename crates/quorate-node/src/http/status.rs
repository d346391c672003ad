//! How this node sees itself and its peers.

use std::sync::Arc;

use quorate_api::Hex;

use crate::{
    Error, NodeStatus, PeerStatus, blocking::SharedStore, pairing_setup::PairingSetup,
    peers::Peers, pool::Pool,
};

pub(crate) struct StatusSource {
    pub(crate) store: SharedStore,
    pub(crate) peers: Arc<Peers>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) setup: Arc<PairingSetup>,
    pub(crate) import_key: Hex,
}

impl StatusSource {
    pub(super) async fn read(&self) -> Result<NodeStatus, Error> {
        let stored = self.store.call(|store| store.summary()).await?;
        let peer = |identity| {
            let standing = stored.standings.iter().find(|standing| standing.peer == identity);
            let locked_out = standing.is_some_and(|standing| standing.locked_out.is_some());
            let silences = standing.map_or(0, |standing| standing.silences);
            PeerStatus::new(identity, self.peers.is_connected(identity), locked_out, silences)
        };
        let version = env!("CARGO_PKG_VERSION");
        let mut status = NodeStatus::new(version, stored.audit_head, self.import_key.clone());
        status.peers = self.peers.all().map(peer).collect();
        status.prepared_runs = self.pool.tickets();
        status.setting_up = self.setup.is_busy();
        (status.keys, status.awaiting_approval) = (stored.keys, stored.awaiting_approval);
        (status.stragglers, status.unfinished) = (stored.stragglers, stored.unfinished);
        Ok(status)
    }
}
