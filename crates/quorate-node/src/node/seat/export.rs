//! Handing a share to an administrator, if every node is willing.

use tokio::time::Instant;

use super::{Seat, wrong_verb};
use crate::{
    Code, Error,
    api::{Action, Id, Signed, seal},
    net::Reply,
};

impl Seat {
    pub(super) async fn export(&mut self, request: Signed, epoch: Id) -> Result<Reply, Error> {
        let (order, grant) = self.authorise(request).await?;
        let Action::Export(export) = order.action().clone() else { return Err(wrong_verb()) };
        let (asked, coordinator, nodes) = (order.clone(), self.coordinator, self.nodes.clone());
        let admitted = self.core.store(move |core, store| {
            // Members alone would not do: a reshare could first leave out those that object.
            let has_all = core.config.peers.iter().all(|peer| nodes.contains(&peer.identity));
            Code::Forbidden.unless(has_all, "an export needs every node of the cluster")?;
            let mut share = None;
            if store.db.current(&export.name)?.is_some_and(|it| it.members.contains(&core.me)) {
                let epoch = core.expect_epoch(store, &export.name, epoch, coordinator)?;
                epoch.check_public_key(&export.public_key)?;
                share = Some(store.share(&epoch)?);
            }
            store.db.admit(&asked, &grant).map(|_| share)
        });
        let (share, patience) = (admitted.await?, self.core.patience(1));
        self.ready(Reply::Done, patience).await?;

        // Each node hears the others' consent from themselves, and not through the coordinator.
        let mut missing: Vec<_> = self.peers().collect();
        let (address, deadline) = (quorate::PartyId::new(1)?.into(), Instant::now() + patience);
        missing.iter().for_each(|&peer| self.say(peer, address, address, &[]));
        while !missing.is_empty() {
            let consent = self.hear(&missing, deadline).await?;
            missing.retain(|&peer| peer != consent.node);
        }

        let Some(share) = share else { return Ok(Reply::Done) };
        tracing::warn!(key = order.action().name(), "exporting a share");
        let sealed = self.core.store(move |_, store| {
            store.db.begin(&order, coordinator)?;
            store.db.note_exported(&order)?;
            seal(&export.recipient, share)
        });
        sealed.await.map(Reply::Share)
    }
}
