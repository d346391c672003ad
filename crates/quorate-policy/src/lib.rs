//! A node's policy: a function from a request to a refusal, or to its charges and the approval that
//! it needs. It reads no clock and no store.
//!
//! This crate is internal to Quorate, and nothing in it is stable.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used))]

mod ethereum;
mod patterns;
mod rule;

pub use ethereum::Spending;
use quorate_api::{
    Action, Code, Error, Identity, ParsedRequest, Purpose, Signed, settings::check_distinct,
};
pub use rule::{Rate, Rule};
use serde::Deserialize;

/// What one node's operator allows each client.
#[derive(Clone, Debug)]
pub struct Policy {
    cluster: String,
    clients: Vec<KnownClient>,
    rules: Vec<Rule>,
    admin: AdminRules,
}

/// One `[[client]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownClient {
    name: String,
    identity: Identity,
    #[serde(default)]
    admin: bool,
}

/// The conditions on administrators.
#[derive(Clone, Copy, Debug)]
pub struct AdminRules {
    /// Whether they may take a whole key out.
    pub allow_export: bool,
    /// Whether their requests wait for the operator.
    pub needs_approval: bool,
}

/// The conditions on which the policy allows a request.
#[derive(Clone, Debug)]
pub struct Grant {
    /// The client's name.
    pub client: String,
    /// The rate limit that its signatures count against.
    pub rate: Option<Rate>,
    /// What it takes out of the key's daily budget.
    pub spending: Option<Spending>,
    /// Whether it must wait for the operator.
    pub approval: bool,
}

impl Policy {
    /// Refuses rules that name no known client, or that leave a way around a limit.
    pub fn new(
        cluster: String,
        clients: Vec<KnownClient>,
        rules: Vec<Rule>,
        admin: AdminRules,
    ) -> Result<Self, Error> {
        check_distinct("client", clients.iter().map(|client| (&client.name, client.identity)))?;
        rule::check_no_way_around(&rules)?;
        for name in rules.iter().flat_map(|rule| &rule.clients) {
            let is_known = clients.iter().any(|client| client.name == *name);
            let problem = format!("a rule names {name:?}, which is not a [[client]]");
            Code::Invalid.unless(is_known, problem)?;
        }
        Ok(Self { cluster, clients, rules, admin })
    }

    /// Checks a request's signature, time and cluster, and then the policy. Every node that takes
    /// part does this for itself.
    pub fn authorise(&self, signed: Signed, now_ms: i64) -> Result<(ParsedRequest, Grant), Error> {
        let client = self.client(signed.signer)?;
        let problem = "the client's signature does not match the request";
        Code::Unauthenticated.unless(signed.verifies(Purpose::Request), problem)?;
        let request = ParsedRequest::parse(signed)?;
        let problem = "the request is for another cluster";
        Code::Unauthenticated.unless(request.content.cluster == self.cluster, problem)?;
        request.content.check_time(now_ms)?;

        let (rate, spending, approval) = match request.action() {
            Action::Key { .. } | Action::List { .. } | Action::Status {} => (None, None, false),
            Action::Sign(sign) => {
                let rule = self.rule(client, &sign.name).ok_or_else(|| {
                    let (client, key) = (&client.name, &sign.name);
                    Code::Forbidden.because(format!("no rule lets {client} sign with {key}"))
                })?;
                (rule.rate, rule.check(&sign.items)?, rule.approval)
            }
            action => {
                let problem = format!("only an administrator may {}", action.verb());
                Code::Forbidden.unless(client.admin, problem)?;
                let is_allowed = self.admin.allow_export || !matches!(action, Action::Export(_));
                Code::Forbidden.unless(is_allowed, "export is turned off")?;
                (None, None, self.admin.needs_approval)
            }
        };
        Ok((request, Grant { client: client.name.clone(), rate, spending, approval }))
    }

    /// A chain code links all of a key's children, so not every client may see every key.
    pub fn may_see(&self, client: Identity, key: &str) -> bool {
        self.client(client).is_ok_and(|client| client.admin || self.rule(client, key).is_some())
    }

    fn client(&self, identity: Identity) -> Result<&KnownClient, Error> {
        let found = self.clients.iter().find(|client| client.identity == identity);
        found.ok_or_else(|| Code::Unauthenticated.because(format!("{identity} is not a client")))
    }

    fn rule(&self, client: &KnownClient, key: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.covers(&client.name, key))
    }
}
