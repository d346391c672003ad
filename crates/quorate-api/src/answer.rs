use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Certificate, Hex, Id};
use crate::{Identity, limits};

/// What a node signs in reply.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    /// The hash of the request, so that no answer can be played again.
    pub request: Id,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// For `list`, a page in order of name. For `key` and for a new epoch, one certificate.
    Keys(Vec<Certificate>),
    /// `r‖s` for each item.
    Signatures(Vec<Hex>),
    /// Each member's sealed share.
    Shares(Vec<Hex>),
    Status(NodeStatus),
}

/// How one node sees itself and its peers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct NodeStatus {
    /// The release that it runs.
    pub version: String,
    /// The keys of which it stores a share.
    pub keys: u32,
    /// The prepared runs that are ready for requests sent to it.
    pub prepared_runs: usize,
    /// The requests that wait for its operator.
    pub awaiting_approval: u32,
    /// Whether it is searching for primes or setting up a pairing.
    pub setting_up: bool,
    /// Its peers.
    pub peers: Vec<PeerStatus>,
    /// Up to 100 cases of a peer that has yet to confirm a key's latest epoch.
    pub stragglers: Vec<Straggler>,
    /// Up to 100 keys with a refresh or reshare that it endorsed, and that may yet take effect.
    pub unfinished: Vec<String>,
    /// The hash of the last entry in its audit log.
    pub audit_head: String,
    /// The X25519 key to seal an imported share to. It changes at each start.
    #[doc(hidden)]
    pub import_key: Hex,
}

/// How a node sees one peer.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct PeerStatus {
    /// The peer.
    pub identity: Identity,
    /// Whether the two are connected.
    pub connected: bool,
    /// Whether the node refuses to work with it.
    pub locked_out: bool,
    /// How often a run with it has broken off after an MtA reply.
    pub silences: u32,
}

/// A node that may still hold a share of an earlier epoch, or not know of a new key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Straggler {
    /// The key's name.
    pub key: String,
    /// The node.
    pub node: Identity,
}

impl NodeStatus {
    /// That of a node with no keys and no peers.
    #[doc(hidden)]
    pub fn new(version: &str, audit_head: Id, import_key: Hex) -> Self {
        Self {
            version: version.into(),
            keys: 0,
            prepared_runs: 0,
            awaiting_approval: 0,
            setting_up: false,
            peers: Vec::new(),
            stragglers: Vec::new(),
            unfinished: Vec::new(),
            audit_head: audit_head.to_string(),
            import_key,
        }
    }

    /// With a node's text made safe for a terminal.
    #[doc(hidden)]
    pub fn tidied(mut self) -> Self {
        let keys = self.stragglers.iter_mut().map(|straggler| &mut straggler.key);
        for text in
            keys.chain(&mut self.unfinished).chain([&mut self.version, &mut self.audit_head])
        {
            *text = text.chars().filter(char::is_ascii_graphic).take(limits::NAME_LEN).collect();
        }
        self
    }
}

impl PeerStatus {
    #[doc(hidden)]
    pub fn new(identity: Identity, connected: bool, locked_out: bool, silences: u32) -> Self {
        Self { identity, connected, locked_out, silences }
    }
}

impl Straggler {
    #[doc(hidden)]
    pub fn new(key: String, node: Identity) -> Self {
        Self { key, node }
    }
}
