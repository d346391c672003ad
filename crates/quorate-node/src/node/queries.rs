//! From a client's call to this node's signed answer.

use std::sync::Arc;

use super::{Core, compute};
use crate::{
    Code, Error, Identity, NodeStatus, PeerStatus,
    api::Purpose,
    api::{Action, Answer, Call, Certificate, Outcome, Signed},
    limits,
    store::Store,
};

impl Core {
    pub(super) async fn answer(self: &Arc<Self>, verb: &str, call: Call) -> Result<Signed, Error> {
        let (core, request) = (self.clone(), call.request.clone());
        let (order, grant) =
            compute(move || core.policy.authorise(request, crate::api::now_ms())).await??;
        let (client, action) = (order.client(), order.action());
        let problem = format!("the request is for /v1/{}", action.verb());
        Code::Invalid.unless(verb == action.verb(), problem)?;

        let outcome = match action.clone() {
            Action::Sign(sign) => Outcome::Signatures(self.lead_signing(&order, &sign).await?),
            Action::Export(export) => Outcome::Shares(self.lead_export(&order, &export).await?),
            Action::Key { name } if self.policy.may_see(client, &name) => {
                let found = self.store(move |_, store| store.db.certificate(&name)).await?;
                Outcome::Keys(found.into_iter().collect())
            }
            Action::Key { name } => {
                let problem = format!("no rule lets {} use {name}", grant.client);
                return Err(Code::Forbidden.because(problem));
            }
            Action::List { after } => {
                Outcome::Keys(self.store(move |core, store| core.list(store, client, after)).await?)
            }
            Action::Status {} => {
                let mut status = self.status().await?;
                status.stragglers.retain(|straggler| self.policy.may_see(client, &straggler.key));
                status.unfinished.retain(|key| self.policy.may_see(client, key));
                Outcome::Status(status)
            }
            Action::Create(_) | Action::Import(_) | Action::Refresh(_) | Action::Reshare(_) => {
                let members = action.committee().map_or(&[][..], |(members, _)| members);
                Outcome::Keys(vec![self.lead_dealing(&order, members, call).await?])
            }
        };
        if !matches!(action, Action::Key { .. } | Action::List { .. } | Action::Status {}) {
            let (key, client) = (action.name(), grant.client);
            tracing::info!(verb, key, client, request = %order.hash, "request carried out");
        }
        Ok(Signed::new(&self.key, Purpose::Answer, &Answer { request: order.hash, outcome }))
    }

    fn list(
        &self,
        store: &Store,
        client: Identity,
        mut after: String,
    ) -> Result<Vec<Certificate>, Error> {
        let mut page = Vec::new();
        while page.len() < limits::PAGE {
            let names = store.db.names_after(&after)?;
            let Some(last) = names.last() else { break };
            after.clone_from(last);
            let visible = names.iter().filter(|name| self.policy.may_see(client, name));
            for name in visible.take(limits::PAGE - page.len()) {
                page.extend(store.db.certificate(name)?);
            }
        }
        Ok(page)
    }

    pub(super) async fn status(self: &Arc<Self>) -> Result<NodeStatus, Error> {
        self.store(|core, store| {
            let standings = store.db.standings()?;
            let peer = |identity| {
                let standing = standings.iter().find(|standing| standing.peer == identity);
                PeerStatus::new(
                    identity,
                    core.mesh.stamp(identity).is_some(),
                    standing.is_some_and(|standing| standing.locked_out.is_some()),
                    standing.map_or(0, |standing| standing.silences),
                )
            };
            let mut status = NodeStatus::new(
                env!("CARGO_PKG_VERSION"),
                store.db.audit_head()?.1,
                core.importer.public_key(),
            );
            status.keys = store.db.count_keys()?;
            status.prepared_runs = core.pool.tickets();
            status.awaiting_approval = store.db.approvals()?.len() as u32;
            status.setting_up = core.workshop.is_busy();
            status.peers = core.config.peers.iter().map(|known| peer(known.identity)).collect();
            status.stragglers = store.db.stragglers()?;
            status.unfinished = store.db.unfinished()?;
            Ok(status)
        })
        .await
    }
}
