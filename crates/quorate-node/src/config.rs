//! A node's configuration, and the decisions that follow from it alone.

use std::{collections::BTreeSet, net::SocketAddr, path::Path, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Code, Error, Identity,
    api::{Action, Order, Signed, check_name},
    ethereum::Spending,
    files::read_text,
    identity::Purpose,
    limits,
    policy::{self, Rate, Rule},
};

const TEMPLATE: &str = include_str!("node.toml");

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) cluster: String,
    pub(crate) name: String,
    pub(crate) peer_listen: SocketAddr,
    pub(crate) api_listen: SocketAddr,
    #[serde(default)]
    pub(crate) api_tls: bool,
    #[serde(default = "sixteen")]
    pub(crate) pool_size: u32,
    #[serde(default = "ten")]
    stall_seconds: u32,
    #[serde(default = "sixteen")]
    pub(crate) silence_limit: u32,
    #[serde(default)]
    allow_export: bool,
    #[serde(default)]
    approve_admin: bool,
    #[serde(default, rename = "peer")]
    pub(crate) peers: Vec<Peer>,
    #[serde(default, rename = "client")]
    clients: Vec<KnownClient>,
    #[serde(default, rename = "rule")]
    rules: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) identity: Identity,
    pub(crate) address: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownClient {
    name: String,
    identity: Identity,
    #[serde(default)]
    admin: bool,
}

/// The conditions on which the policy allows a request.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    pub(crate) client: String,
    pub(crate) rate: Option<Rate>,
    pub(crate) spending: Option<Spending>,
    pub(crate) approval: bool,
}

fn ten() -> u32 {
    10
}

fn sixteen() -> u32 {
    16
}

impl Config {
    /// A commented configuration with no peers, clients or rules.
    pub(crate) fn template(cluster: &str, name: &str, identity: Identity) -> String {
        let text = TEMPLATE.replace("{cluster}", cluster).replace("{name}", name);
        text.replace("{identity}", &identity.to_string())
    }

    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        read_toml(path, Self::check)
    }

    fn check(&self) -> Result<(), Error> {
        let require = |holds, problem: &str| Code::Invalid.unless(holds, problem);
        check_name(&self.cluster)?;
        check_name(&self.name)?;
        require(
            self.api_tls || self.api_listen.ip().is_loopback(),
            "api_listen is not a loopback address, which needs api_tls = true",
        )?;
        require(self.pool_size as usize <= limits::SHELF_DEPTH, "pool_size is at most 64")?;
        require(self.stall_seconds >= 2, "stall_seconds is at least 2")?;
        require(self.silence_limit >= 1, "silence_limit is at least 1")?;
        require(self.peers.len() < limits::NODES, "a cluster has at most 32 nodes")?;
        check_distinct("peer", self.peers.iter().map(|peer| (&peer.name, peer.identity)))?;
        check_distinct("client", self.clients.iter().map(|it| (&it.name, it.identity)))?;
        for Peer { name, address, .. } in &self.peers {
            require(*name != self.name, "a peer has this node's own name")?;
            let port = address.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
            require(port.is_some(), &format!("the address of {name} is not HOST:PORT"))?;
        }
        policy::check_no_way_around(&self.rules)?;
        self.rules.iter().flat_map(|rule| &rule.clients).try_for_each(|name| {
            let is_known = self.clients.iter().any(|client| client.name == *name);
            require(is_known, &format!("a rule names {name:?}, which is not a [[client]]"))
        })
    }

    pub(crate) fn stall_time(&self) -> Duration {
        Duration::from_secs(self.stall_seconds.into())
    }

    pub(crate) fn peer(&self, identity: Identity) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.identity == identity)
    }

    /// Checks a request's signature, time and cluster, and then the policy. Every node that takes
    /// part does this for itself.
    pub(crate) fn authorise(&self, signed: Signed) -> Result<(Order, Grant), Error> {
        let client = self.client(signed.signer)?;
        let problem = "the client's signature does not match the request";
        Code::Unauthenticated.unless(signed.verifies(Purpose::Request), problem)?;
        let order = Order::parse(signed)?;
        let problem = "the request is for another cluster";
        Code::Unauthenticated.unless(order.request.cluster == self.cluster, problem)?;
        order.request.check_time()?;

        let (rate, spending, approval) = match order.action() {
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
                let is_allowed = self.allow_export || !matches!(action, Action::Export(_));
                Code::Forbidden.unless(is_allowed, "export is turned off")?;
                (None, None, self.approve_admin)
            }
        };
        Ok((order, Grant { client: client.name.clone(), rate, spending, approval }))
    }

    /// A chain code links all of a key's children, so not every client may see every key.
    pub(crate) fn may_see(&self, client: Identity, key: &str) -> bool {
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

pub(crate) fn read_toml<T: DeserializeOwned>(
    path: &Path,
    check: impl FnOnce(&T) -> Result<(), Error>,
) -> Result<T, Error> {
    let wrong = |cause: String| Code::Invalid.because(format!("{}: {cause}", path.display()));
    let text = read_text(path, limits::SETTINGS_LEN)?;
    // The parser's own report quotes the file, which may be a key given by mistake.
    let value = toml::from_str(&text).map_err(|cause| {
        let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        wrong(format!("line {}: {}", before.matches('\n').count() + 1, cause.message()))
    })?;
    check(&value).map_err(|cause| wrong(cause.to_string()))?;
    Ok(value)
}

pub(crate) fn check_distinct<'a>(
    what: &str,
    entries: impl IntoIterator<Item = (&'a String, Identity)>,
) -> Result<(), Error> {
    let (mut names, mut identities) = (BTreeSet::new(), BTreeSet::new());
    entries.into_iter().try_for_each(|(name, identity)| {
        check_name(name)?;
        let is_new = names.insert(name) && identities.insert(identity);
        Code::Invalid.unless(is_new, format!("the {what} {name} repeats a name or an identity"))
    })
}
