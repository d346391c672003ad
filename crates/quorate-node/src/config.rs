//! A node's configuration file.

use std::{net::SocketAddr, path::Path, time::Duration};

use quorate_api::{
    check_name,
    settings::{check_distinct, read_toml},
};
use quorate_policy::{AdminRules, KnownClient, Policy, Rule};
use quorate_store::SilenceLimit;
use serde::Deserialize;
use toml_edit::{DocumentMut, value};

use crate::{Code, Error, Identity, limits};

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
    silence_limit: u32,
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

fn ten() -> u32 {
    10
}

fn sixteen() -> u32 {
    16
}

impl Config {
    /// A commented configuration with no peers, clients or rules.
    pub(crate) fn template(cluster: &str, name: &str, identity: Identity) -> String {
        let mut settings: DocumentMut = TEMPLATE.parse().expect("the template is TOML");
        settings["cluster"] = value(cluster);
        settings["name"] = value(name);
        format!(
            "# A Quorate signer node. It reads this file when it starts.\n#\n\
             # Its identity, for the other nodes' and the clients' files:\n#   {identity}\n\n{settings}"
        )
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
        require(self.pool_size as usize <= limits::POOL_DEPTH, "pool_size is at most 64")?;
        require(self.stall_seconds >= 2, "stall_seconds is at least 2")?;
        require(self.silence_limit >= 1, "silence_limit is at least 1")?;
        require(self.peers.len() < limits::NODES, "a cluster has at most 32 nodes")?;
        check_distinct("peer", self.peers.iter().map(|peer| (&peer.name, peer.identity)))?;
        for Peer { name, address, .. } in &self.peers {
            require(*name != self.name, "a peer has this node's own name")?;
            let port = address.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
            require(port.is_some(), &format!("the address of {name} is not HOST:PORT"))?;
        }
        self.policy().map(drop)
    }

    pub(crate) fn policy(&self) -> Result<Policy, Error> {
        let admin =
            AdminRules { allow_export: self.allow_export, needs_approval: self.approve_admin };
        Policy::new(self.cluster.clone(), self.clients.clone(), self.rules.clone(), admin)
    }

    pub(crate) fn silence_limit(&self) -> SilenceLimit {
        let occasions = self.silence_limit;
        SilenceLimit { occasions, runs: occasions.saturating_mul(limits::RUNS_PER_SILENCE) }
    }

    pub(crate) fn stall_time(&self) -> Duration {
        Duration::from_secs(self.stall_seconds.into())
    }

    pub(crate) fn peer(&self, identity: Identity) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.identity == identity)
    }
}

#[cfg(test)]
mod tests {
    use quorate_api::Id;

    use super::*;

    #[test]
    fn the_template_quotes_its_values_and_keeps_its_comments() {
        let (cluster, identity) = ("a\"{name}", Identity(Id([7; 32])));
        let text = Config::template(cluster, "n", identity);
        let settings: DocumentMut = text.parse().unwrap();
        assert_eq!(
            [&settings["cluster"], &settings["name"]].map(|it| it.as_str()),
            [Some(cluster), Some("n")]
        );
        assert!(text.contains(&format!("\n#   {identity}\n")));
        assert!(TEMPLATE.lines().filter(|it| it.starts_with('#')).all(|it| text.contains(it)));
    }
}
