//! Coordinating an administrator's requests.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::{Lead, Search};
use crate::{
    Error, Identity,
    api::Purpose,
    api::{Call, Certificate, Endorsement, Epoch, Export, Hex, ParsedRequest},
    limits::SETUP_TIME,
    net::{Job, Reply, Step},
    node::Core,
};

const GO: Option<Step> = Some(Step::Go { prepared: false });

impl Core {
    /// Creates, imports, refreshes or reshares a key, and sets up its members' pairings.
    pub(in crate::node) async fn lead_dealing(
        self: &Arc<Self>,
        order: &ParsedRequest,
        members: &[Identity],
        call: Call,
    ) -> Result<Certificate, Error> {
        let parent = call.parent.clone().map(Epoch::parse).transpose()?;
        let mut search = Search::default();
        let (mut lead, epoch) = loop {
            Search::default().pick(self, members, members.len(), |_| true).await?;
            // A node that is leaving may be leaving for a reason.
            let stays = |node| members.contains(&node);
            let dealers = match &parent {
                Some(parent) => search.pick(self, &parent.members, parent.quorum(), stays).await?,
                None => Vec::new(),
            };
            let job = Job::Deal { call: call.clone().into(), dealers: dealers.clone() };
            let mut lead = Lead::invite(self, [members, &dealers].concat(), job)?;
            let Err(error) = lead.round(None, self.patience(lead.nodes.len())).await else {
                match self.certify(&mut lead, order, members, &dealers).await {
                    Ok(epoch) => break (lead, epoch),
                    Err(error) if error.node.is_none_or(stays) => return Err(error),
                    Err(error) => search.note_failure(self, error),
                }
                continue;
            };
            if !search.await_certificates(&error).await {
                // Even this node may have no share to deal from.
                let dealer = error.node.filter(|node| dealers.contains(node));
                search.exclude(dealer.ok_or_else(|| error.clone())?, error);
            }
        };

        // From here on the certificate spreads by itself, and pairings are made when first needed.
        let epoch = Arc::new(epoch);
        let adopt = Some(Step::Adopt(epoch.certificate.clone().into()));
        if let Err(error) = lead.round(adopt, self.patience(lead.nodes.len())).await {
            tracing::warn!(key = epoch.name(), %error, "a node has yet to take the new epoch");
        }
        for (i, &first) in members.iter().enumerate() {
            let mut pairings = JoinSet::new();
            for &second in &members[..i] {
                let (core, epoch) = (self.clone(), epoch.clone());
                pairings.spawn(async move { core.pair(&epoch, [first, second]).await });
            }
            for error in pairings.join_all().await.into_iter().filter_map(Result::err) {
                tracing::warn!(key = epoch.name(), %error, "a pairing is yet to be set up");
            }
        }
        Ok(epoch.certificate.clone())
    }

    /// Runs the dealing, and collects every member's signature and then the dealers'.
    async fn certify(
        &self,
        lead: &mut Lead,
        order: &ParsedRequest,
        members: &[Identity],
        dealers: &[Identity],
    ) -> Result<Epoch, Error> {
        let patience = self.patience(lead.nodes.len());
        lead.tell(members, &Step::Warm);
        lead.gather(members, SETUP_TIME).await?;

        let mut replies = lead.round(GO, 4 * patience).await?;
        let (mut keys, mut acknowledgements) = (Vec::new(), Vec::new());
        for &member in members {
            let Some(Reply::Acknowledged { key, signature }) = replies.remove(&member) else {
                return Err(lead.nonsense(member));
            };
            keys.push(key);
            acknowledgements.push(signature);
        }
        let mut epoch = Epoch::unsigned(order, keys.swap_remove(0))?;
        epoch.certificate.acknowledgements = acknowledgements;
        epoch.check_acknowledged(&self.config.cluster)?;

        lead.tell(dealers, &Step::Endorse(epoch.certificate.clone().into()));
        for (signer, reply) in lead.gather(dealers, patience).await? {
            match reply {
                Reply::Endorsed(signature)
                    if signer.signed(Purpose::Endorsement, &epoch.id.0, &signature) =>
                {
                    epoch.certificate.endorsements.push(Endorsement { signer, signature });
                }
                _ => return Err(lead.nonsense(signer)),
            }
        }
        Ok(epoch)
    }

    pub(in crate::node) async fn lead_export(
        self: &Arc<Self>,
        order: &ParsedRequest,
        export: &Export,
    ) -> Result<Vec<Hex>, Error> {
        let epoch = self.current(&export.name).await?;
        let all: Vec<_> = self.config.peers.iter().map(|it| it.identity).chain([self.me]).collect();
        let nodes = Search::default().pick(self, &all, all.len(), |_| true).await?;
        let job = Job::Export { request: order.signed.clone(), epoch: epoch.id };
        let mut lead = Lead::invite(self, nodes, job)?;
        lead.round(None, self.patience(1)).await?;
        let replies = lead.round(GO, 2 * self.patience(1)).await?;
        let share = |(node, reply)| match reply {
            Reply::Share(sealed) => Ok(sealed),
            _ => Err(lead.nonsense(node)),
        };
        replies.into_iter().filter(|(node, _)| epoch.members.contains(node)).map(share).collect()
    }
}
