//! A new epoch, in three steps that a crash may separate: each member stores its share beside the
//! old one and signs for it; an old quorum endorses the result; and only with all those signatures
//! in hand does anyone erase anything.

use quorate::{Committee, KeyShare, Reshare};

use super::{
    Seat,
    drive::{Exposed, Parties},
    out_of_turn, wrong_verb,
};
use crate::{
    Code, Error, Identity,
    api::Purpose,
    api::{Action, Call, Certificate, Epoch, Hex, Id, Import, ParsedRequest},
    limits::SETUP_TIME,
    net::{Reply, Step},
    node::Core,
    store::Store,
};

impl Seat {
    pub(super) async fn deal(
        &mut self,
        call: Call,
        dealers: Vec<Identity>,
    ) -> Result<Reply, Error> {
        let (order, grant) = self.authorise(call.request).await?;
        let (members, mta) = order.action().committee().ok_or_else(wrong_verb)?;
        let mut nodes = [members, &dealers].concat();
        nodes.sort_unstable();
        nodes.dedup();
        Code::Invalid
            .unless(nodes == self.nodes, "the run's nodes are not those of the request")?;
        let (core, asked, coordinator) = (self.core.clone(), order.clone(), self.coordinator);
        let (is_member, is_dealer) = (members.contains(&core.me), dealers.contains(&core.me));

        let admitted = core.store(move |core, store| {
            let parent = match asked.action().handover() {
                Some(_) => Some(core.settle_parent(store, &asked, call.parent, coordinator)?),
                None => store.db.check_name_is_free(asked.action().name()).map(|()| None)?,
            };
            let old_share = parent.as_ref().filter(|_| is_dealer).map(|it| store.share(it));
            let old_share = old_share.transpose()?;
            store.db.admit(&asked, &grant).map(|_| (parent, old_share))
        });
        let (parent, old_share) = admitted.await?;
        Code::Invalid.unless(parent.is_some() || dealers.is_empty(), "a new key has no dealers")?;

        let patience = core.patience(nodes.len());
        if is_member {
            let Step::Warm = self.report(Reply::Done, patience).await? else {
                return Err(out_of_turn());
            };
            if let Some(parent) = &parent {
                core.make_spare(order.hash, mta, parent.info.curve()).await?;
            }
        }
        self.ready(Reply::Done, SETUP_TIME).await?;
        let (asked, invitees) = (order.clone(), members.to_vec());
        let begun = core.store(move |_, store| {
            store.db.begin(&asked, coordinator)?;
            if is_dealer {
                store.db.note_invitees(asked.action().name(), &invitees)
            } else {
                Ok(())
            }
        });
        begun.await?;

        let share = match (order.action(), &parent) {
            (Action::Import(import), _) => Some(self.open_import(import, &call.shares)?),
            (Action::Create(create), _) => {
                let committee = Committee::new(create.quorum, members.len())?;
                let parties: Parties =
                    committee.members().into_iter().zip(members.to_vec()).collect();
                let me = parties.iter().find(|(_, node)| **node == core.me).map(|(&me, _)| me);
                let (me, curve, run) = (me.ok_or_else(wrong_verb)?, create.curve, self.run());
                let start = move || quorate::keygen(curve, committee, me, &run.0);
                Some(self.drive_one(&parties, patience, Exposed::Never, start).await?)
            }
            (_, Some(parent)) => self.reshare(&order, parent, &dealers, old_share).await?,
            (_, None) => return Err(wrong_verb()),
        };

        let mut reply = match share {
            Some(share) => acknowledge(&core, &order, share).await?,
            None => Reply::Done,
        };
        if let Some(parent) = parent.filter(|_| is_dealer) {
            let Step::Endorse(certificate) = self.report(reply, patience).await? else {
                return Err(out_of_turn());
            };
            let request = order.hash;
            let endorsed =
                core.store(move |core, store| core.endorse(store, request, *certificate, &parent));
            reply = endorsed.await?;
        }
        let Step::Adopt(certificate) = self.report(reply, 2 * patience).await? else {
            return Err(out_of_turn());
        };
        core.store(move |core, store| core.adopt(store, &Epoch::parse(*certificate)?)).await?;
        Ok(Reply::Done)
    }

    /// A refresh is a reshare to the same committee, which also serves a member that lost its share.
    async fn reshare(
        &mut self,
        order: &ParsedRequest,
        parent: &Epoch,
        dealers: &[Identity],
        old_share: Option<KeyShare>,
    ) -> Result<Option<KeyShare>, Error> {
        let to = parent.check_successor(order.action())?;
        let committee = Committee::new(to.quorum, to.members.len())?;
        let holders: Vec<_> =
            dealers.iter().map(|&it| parent.party(it)).collect::<Result<_, _>>()?;
        let plan = Reshare::new(&parent.info, &holders, committee, &self.run().0)?;

        let mut parties: Parties =
            committee.members().into_iter().zip(to.members.clone()).collect();
        let me = parties.iter().find(|(_, node)| **node == self.core.me).map(|(&me, _)| me);
        parties.extend(holders.iter().map(|holder| holder.as_dealer()).zip(dealers.to_vec()));
        let start = move || {
            let dealing = old_share.map(|share| plan.deal(&share));
            dealing.into_iter().chain(me.map(|me| plan.receive(me))).collect()
        };
        let patience = self.core.patience(self.nodes.len());
        Ok(self
            .drive(&parties, patience, Exposed::Never, start)
            .await?
            .into_iter()
            .flatten()
            .next())
    }

    fn open_import(&self, import: &Import, envelopes: &[Hex]) -> Result<KeyShare, Error> {
        let place = import.members.iter().position(|&member| member == self.core.me);
        let envelope = place.and_then(|place| envelopes.get(place).zip(import.shares.get(place)));
        let envelope =
            envelope.filter(|(sealed, hash)| Id::hash("sealed share", &[&sealed.0]) == **hash);
        let wrong = || Code::Untrusted.because("the share is not the one that the client sent");
        let share = self.core.importer.open(envelope.ok_or_else(wrong)?.0)?;
        if Some(share.party().number() - 1) == place { Ok(share) } else { Err(wrong()) }
    }
}

async fn acknowledge(
    core: &std::sync::Arc<Core>,
    order: &ParsedRequest,
    share: KeyShare,
) -> Result<Reply, Error> {
    let epoch = Epoch::unsigned(order, Hex(share.key().to_bytes()))?;
    core.store(move |core, store| {
        store.acknowledge(&epoch, share)?;
        let signature = core.key.sign(Purpose::Acknowledgement, &epoch.id.0);
        Ok(Reply::Acknowledged { key: epoch.certificate.key, signature })
    })
    .await
}

impl Core {
    /// The epoch that `order` replaces, which must be the current one here.
    fn settle_parent(
        &self,
        store: &mut Store,
        order: &ParsedRequest,
        certificate: Option<Certificate>,
        coordinator: Identity,
    ) -> Result<Epoch, Error> {
        let missing = Code::Invalid.because("the parent epoch's certificate is missing");
        let parent = Epoch::parse(certificate.ok_or(missing)?)?;
        parent.check_successor(order.action())?;
        parent.check_acknowledged(&self.config.cluster)?;
        // A node that is joining has nothing to lose, and only the administrator's word to go by.
        if self.adopt(store, &parent).is_err() && !store.db.holds_shares(parent.name())? {
            self.install(store, &parent)?;
        }
        self.expect_epoch(store, parent.name(), parent.id, coordinator)
    }

    fn endorse(
        &self,
        store: &Store,
        request: Id,
        certificate: Certificate,
        parent: &Epoch,
    ) -> Result<Reply, Error> {
        let epoch = Epoch::parse(certificate)?;
        Code::Untrusted
            .unless(epoch.request.hash == request, "that epoch is from another request")?;
        epoch.check_acknowledged(&self.config.cluster)?;
        epoch.check_follows(parent)?;
        store.db.endorse(&epoch, parent)?;
        Ok(Reply::Endorsed(self.key.sign(Purpose::Endorsement, &epoch.id.0)))
    }
}
