//! Signing, and preparing to sign.

use std::time::Duration;

use quorate::{KeyShare, Pairing, Pairings, Protocol, Request, Signer};

use super::{
    Seat,
    drive::{Exposed, Parties},
    pairing::id_of,
    wrong_verb,
};
use crate::{
    Code, Error, Identity,
    api::{Action, Epoch, Hex, Id, Signed, check_name},
    limits,
    net::Reply,
    node::{Core, pool::Label},
    store::{Store, Suite},
};

/// What this node needs in order to sign with some others.
struct Kit {
    epoch: Epoch,
    share: KeyShare,
    parties: Parties,
    /// In the order of the run's nodes.
    pairings: Vec<Option<Pairing>>,
    label: Label,
}

impl Kit {
    fn load(core: &Core, store: &mut Store, label: Label) -> Result<Self, Error> {
        // An outside coordinator could start one signer alone, and make the others look silent.
        Code::Invalid.unless(label.signers.contains(&label.owner), "the coordinator must sign")?;
        let epoch = core.expect_epoch(store, &label.name, label.epoch, label.owner)?;
        let is_quorum = label.signers.len() == epoch.quorum();
        Code::Invalid.unless(is_quorum, "the signers are not exactly a quorum")?;
        core.check_not_silent(store, &label.signers)?;
        let parties = label.signers.iter().map(|&node| Ok((epoch.party(node)?, node)));
        let parties = parties.collect::<Result<_, Error>>()?;
        let pairings = label.signers.iter().map(|&node| store.pairing(&Suite::of(&epoch), node));
        let pairings = pairings.collect::<Result<_, _>>()?;
        Ok(Self { share: store.share(&epoch)?, epoch, parties, pairings, label })
    }

    fn pairing_ids(&self) -> Vec<Option<Id>> {
        self.pairings.iter().map(|pairing| pairing.as_ref().map(id_of)).collect()
    }

    fn signer(&self, run: Id) -> Result<Signer, Error> {
        let with = |(&node, pairing): (&Identity, &Option<Pairing>)| {
            self.epoch.party(node).ok().zip(pairing.clone())
        };
        let pairings: Pairings =
            self.label.signers.iter().zip(&self.pairings).filter_map(with).collect();
        let signers: Vec<_> = self.parties.keys().copied().collect();
        Ok(Signer::new(&self.share, &pairings, &signers)?.with_context(&run.0))
    }
}

impl Core {
    /// Refuses signers whose runs have broken off too often, and names the likeliest cause.
    fn check_not_silent(&self, store: &Store, signers: &[Identity]) -> Result<(), Error> {
        let peers: Vec<_> = signers.iter().copied().filter(|&node| node != self.me).collect();
        if !store.db.is_too_silent(&peers, self.config.silence_limit)? {
            return Ok(());
        }
        let standings = store.db.standings()?.into_iter().filter(|it| peers.contains(&it.peer));
        let suspect = standings.max_by_key(|it| it.silences).map_or(self.me, |it| it.peer);
        Err(self
            .unavailable(suspect, "is among signers who keep falling silent after an MtA reply"))
    }

    /// How long one round of `items` signatures may take.
    pub(in crate::node) fn patience(&self, items: usize) -> Duration {
        self.config.stall_time() + Duration::from_secs(items.saturating_sub(1) as u64)
    }
}

impl Seat {
    pub(super) async fn sign(
        &mut self,
        request: Signed,
        epoch: Id,
        prepared: Option<Id>,
    ) -> Result<Reply, Error> {
        let (order, grant) = self.authorise(request).await?;
        let Action::Sign(sign) = order.action().clone() else { return Err(wrong_verb()) };
        let (order, label) = (std::sync::Arc::new(order), self.label(&sign.name, epoch));
        let is_usual =
            sign.protocol.resolve(self.nodes.len()) == Protocol::Auto.resolve(self.nodes.len());
        let prepared = prepared.filter(|_| is_usual && sign.items.len() == 1);

        let (asked, public_key) = (order.clone(), sign.public_key.clone());
        let admitted = self.core.store(move |core, store| {
            let kit = Kit::load(core, store, label)?;
            let prepared =
                prepared.and_then(|id| core.pool.take(&kit.label, &kit.pairing_ids(), id));
            kit.epoch.check_public_key(&public_key)?;
            let earlier = store.db.admit(&asked, &grant)?;
            if earlier.is_none() {
                store.db.begin(&asked, kit.label.owner)?;
            }
            Ok((earlier, kit, prepared))
        });
        let (earlier, kit, prepared) = admitted.await?;
        if let Some(signatures) = earlier {
            return Ok(Reply::Signatures(signatures));
        }

        let ready = Reply::Ready { pairings: kit.pairing_ids(), prepared: prepared.is_some() };
        let all_prepared = self.ready(ready, self.core.patience(1)).await?;
        let (signer, asked, coordinator) =
            (kit.signer(self.run())?, order.clone(), self.coordinator);
        let is_first = self.core.store(move |_, store| {
            // A twin of this run may have signed while it waited.
            store.db.check_unsigned(&asked)?;
            store.db.earn_credit(&asked, coordinator)
        });
        if is_first.await? && self.core.config.pool_size > 0 {
            self.core.pool.note_use(kit.label.clone(), kit.pairing_ids());
        }

        // The library makes the signers agree on the request's hash, and on each digest and path.
        let mut requests = Vec::new();
        for item in sign.items {
            let request = Request::for_digest(item.payload.digest()?);
            requests.push(request.with_path(item.path).with_id(&order.hash.0));
        }
        let patience = self.core.patience(requests.len());
        let (way, signatures) = match prepared.filter(|_| all_prepared) {
            Some(run) => {
                let start = move || run.sign(&signer, &requests[0]);
                let signature =
                    self.drive_one(&kit.parties, patience, Exposed::AfterPreparedReply, start);
                ("prepared", vec![signature.await?])
            }
            None => {
                let start = move || signer.sign(sign.protocol, &requests);
                ("fresh", self.drive_one(&kit.parties, patience, Exposed::AfterReply, start).await?)
            }
        };

        self.core.metrics.count_signatures(way, signatures.len());
        let signatures: Vec<_> = signatures.iter().map(|it| Hex(it.to_raw())).collect();
        let noted = self.core.store(move |_, store| {
            store.db.note_signed(&order, &signatures).map(|()| Reply::Signatures(signatures))
        });
        noted.await
    }

    pub(super) async fn prepare(
        &mut self,
        name: String,
        epoch: Id,
        count: usize,
    ) -> Result<Reply, Error> {
        check_name(&name)?;
        let is_small = (1..=limits::REFILL_BATCH).contains(&count);
        Code::Invalid.unless(is_small, "that is too many runs to prepare at once")?;
        let label = self.label(&name, epoch);
        self.core.pool.spend_credit(&label, count)?;
        let kit = self.core.store(move |core, store| Kit::load(core, store, label)).await?;

        let ready = Reply::Ready { pairings: kit.pairing_ids(), prepared: false };
        self.ready(ready, self.core.patience(1)).await?;
        let (signer, patience) = (kit.signer(self.run())?, self.core.patience(count));
        let start = move || signer.prepare(Protocol::Auto, count);
        let runs = self.drive_one(&kit.parties, patience, Exposed::AfterReply, start).await?;
        let ids = runs.iter().filter_map(|run| run.id().try_into().ok().map(Id)).collect();
        self.core.pool.deposit(&kit.label, &kit.pairing_ids(), runs);
        Ok(Reply::Prepared(ids))
    }

    fn label(&self, name: &str, epoch: Id) -> Label {
        Label { owner: self.coordinator, name: name.into(), epoch, signers: self.nodes.clone() }
    }
}
