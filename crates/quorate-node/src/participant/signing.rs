//! Signing, and preparing to sign.

use std::sync::Arc;

use quorate::{KeyShare, Pairing, Pairings, Protocol, Request, Signer};
use quorate_api::{Action, Epoch, Hex, Id, Signed, check_name};
use quorate_store::SigningRecords;

use super::{
    Participant, ParticipantRun,
    drive::{Exposed, Parties},
    wrong_verb,
};
use crate::{
    Code, Error, Identity,
    admission::authorise,
    limits,
    pairing_setup::id_of,
    peers::Reply,
    pool::{PairingIds, PoolKey},
};

/// What this node needs in order to sign with some others.
struct SigningInputs {
    epoch: Arc<Epoch>,
    share: KeyShare,
    parties: Parties,
    /// In the order of the run's nodes.
    pairings: Vec<(Identity, Option<Pairing>)>,
}

impl Participant {
    pub(super) async fn sign(
        &self,
        run: &mut ParticipantRun,
        request: Signed,
        epoch: Id,
        prepared: Option<Id>,
    ) -> Result<Reply, Error> {
        let admission = authorise(&self.policy, request).await?;
        let Action::Sign(sign) = admission.request.action() else { return Err(wrong_verb()) };
        let coordinator = run.coordinator;
        let key = PoolKey::new(coordinator, &sign.name, epoch, run.nodes.clone(), sign.protocol);
        let inputs = self.load_inputs(&key).await?;
        inputs.epoch.check_public_key(&sign.public_key)?;

        let asked = admission.clone();
        let earlier = self.store.call(move |store| store.admit(&asked, Some(coordinator)));
        if let Some(signatures) = earlier.await? {
            return Ok(Reply::Signatures(signatures));
        }

        let prepared = prepared.filter(|_| key.serves(sign));
        let prepared = prepared.and_then(|id| self.pool.reserve(&key, inputs.pairing_ids(), id));
        let ready = Reply::Ready { pairings: inputs.pairing_ids(), prepared: prepared.is_some() };
        let all_prepared = run.ready(ready, self.peers.round_timeout(1)).await?;
        let (signer, asked) = (inputs.signer()?, admission.clone());
        if self.store.call(move |store| store.start_signing(&asked.request, coordinator)).await? {
            self.pool.note_use(key.clone(), inputs.pairing_ids());
        }

        // The library makes the signers agree on the request's hash, and on each digest and path.
        let mut requests = Vec::new();
        for item in &sign.items {
            let request = Request::for_digest(item.payload.digest()?).with_path(item.path.clone());
            requests.push(request.with_id(&admission.request.hash.0));
        }
        let (parties, timeout) = (&inputs.parties, self.peers.round_timeout(requests.len()));
        let (way, signatures) = match prepared.filter(|_| all_prepared) {
            Some(reserved) => {
                // It has no context, which a node of the first release would not agree to. It is bound
                // to the run that prepared it.
                let prepared = reserved.spend();
                let start = move || prepared.sign(&signer, &requests[0]);
                let signed =
                    run.drive_one(parties, timeout, Exposed::AfterPreparedReply, start).await;
                ("prepared", vec![signed.inspect_err(|_| self.pool.note_lost(&key, 1))?])
            }
            None => {
                let (signer, protocol) = (signer.with_context(&run.id().0), sign.protocol);
                let start = move || signer.sign(protocol, &requests);
                ("fresh", run.drive_one(parties, timeout, Exposed::AfterReply, start).await?)
            }
        };

        self.metrics.count_signatures(way, signatures.len());
        let signatures: Vec<_> = signatures.iter().map(|it| Hex(it.to_raw())).collect();
        let (asked, made) = (admission.clone(), signatures.clone());
        self.store.call(move |store| store.record_signatures(&asked.request, &made)).await?;
        Ok(Reply::Signatures(signatures))
    }

    pub(super) async fn prepare(
        &self,
        run: &mut ParticipantRun,
        name: &str,
        epoch: Id,
        protocol: Protocol,
        count: usize,
    ) -> Result<Reply, Error> {
        check_name(name)?;
        let is_small = (1..=limits::REFILL_BATCH).contains(&count);
        Code::Invalid.unless(is_small, "that is too many runs to prepare at once")?;
        let key = PoolKey::new(run.coordinator, name, epoch, run.nodes.clone(), protocol);
        self.pool.allow_preparing(&key, count).inspect_err(|error| {
            if error.code() == Code::RateLimited {
                let peers: Vec<_> = run.others().map(|peer| self.peers.name(peer)).collect();
                tracing::warn!(key = name, peers = peers.join(", "), %error, "refused to prepare runs");
                self.metrics.count_pool_refusal();
            }
        })?;
        let inputs = self.load_inputs(&key).await?;
        let ready = Reply::Ready { pairings: inputs.pairing_ids(), prepared: false };
        run.ready(ready, self.peers.round_timeout(1)).await?;

        let (signer, protocol) = (inputs.signer()?.with_context(&run.id().0), key.protocol);
        let (start, timeout) =
            (move || signer.prepare(protocol, count), self.peers.round_timeout(count));
        let runs = run.drive_one(&inputs.parties, timeout, Exposed::AfterReply, start).await;
        let runs = runs.inspect_err(|_| self.pool.note_lost(&key, count))?;
        let ids = runs.iter().filter_map(|run| run.id().try_into().ok().map(Id)).collect();
        self.pool.deposit(&key, &inputs.pairing_ids(), runs);
        Ok(Reply::Prepared(ids))
    }

    async fn load_inputs(&self, key: &PoolKey) -> Result<SigningInputs, Error> {
        // An outside coordinator could start one signer alone, and make the others look silent.
        Code::Invalid.unless(key.signers.contains(&key.owner), "the coordinator must sign")?;
        let epoch = self.epochs.expect(&key.name, key.epoch, key.owner).await?;
        let is_quorum = key.signers.len() == epoch.quorum();
        Code::Invalid.unless(is_quorum, "the signers are not exactly a quorum")?;
        let parties = key.signers.iter().map(|&node| Ok((epoch.party(node)?, node)));
        let parties = parties.collect::<Result<_, Error>>()?;

        let (wanted, signers) = (epoch.clone(), key.signers.clone());
        let (me, limit) = (self.peers.me, self.peers.silence_limit);
        let SigningRecords { share, pairings, too_silent } =
            self.store.call(move |store| store.load_signing(&wanted, &signers, me, limit)).await?;
        if let Some(suspect) = too_silent {
            let why = "is among signers who keep falling silent after an MtA reply";
            return Err(self.peers.unavailable(suspect, why));
        }
        let pairings = key.signers.iter().copied().zip(pairings).collect();
        Ok(SigningInputs { epoch, share, parties, pairings })
    }
}

impl SigningInputs {
    fn pairing_ids(&self) -> PairingIds {
        self.pairings.iter().map(|(_, pairing)| pairing.as_ref().map(id_of)).collect()
    }

    fn signer(&self) -> Result<Signer, Error> {
        let by_party = |(node, pairing): &(Identity, Option<Pairing>)| {
            self.epoch.party(*node).ok().zip(pairing.clone())
        };
        let pairings: Pairings = self.pairings.iter().filter_map(by_party).collect();
        let signers: Vec<_> = self.parties.keys().copied().collect();
        Ok(Signer::new(&self.share, &pairings, &signers)?)
    }
}
