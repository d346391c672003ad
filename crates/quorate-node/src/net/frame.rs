//! What nodes send each other. A frame never says who sent it: the connection does.
//!
//! Frames hold each variant's position: add new ones at the end.

use quorate::PartyId;
use quorate_common::{Bytes, codec};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Identity,
    api::{Call, Certificate, Hex, Id, Rank, Signed},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Frame {
    /// A message of the library's. It comes first, so its first byte is 0: only it may be long.
    Data {
        run: Id,
        from: Address,
        to: Address,
        bytes: Bytes,
    },
    Ping,
    Invite(Box<Invitation>),
    /// From a run's coordinator.
    Step {
        run: Id,
        step: Step,
    },
    /// To a run's coordinator.
    Report {
        run: Id,
        result: Result<Reply, Error>,
    },
    /// The sender has given the run up.
    Leave {
        run: Id,
    },
    /// The sender's latest certificate of a key.
    Offer(Box<Certificate>),
    /// The reply to an offer.
    Holds {
        name: String,
        word: Word,
    },
    /// Certificates for a node that is behind, lowest first. There is no reply.
    History(Vec<Certificate>),
}

/// Asks a node to take part in a run. The coordinator has no authority: each job carries its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Invitation {
    pub(crate) nonce: Id,
    pub(crate) nodes: Vec<Identity>,
    pub(crate) job: Job,
}

impl Invitation {
    /// Each node works this out itself, so nodes that were invited to different things never meet.
    pub(crate) fn run(&self, coordinator: Identity) -> Id {
        Id::hash("run", &[&coordinator.0.0, &codec::encode(self)])
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    Sign {
        request: Signed,
        epoch: Id,
        prepared: Option<Id>,
    },
    Prepare {
        name: String,
        epoch: Id,
        count: usize,
    },
    /// Two members of a key set up a pairing, unless they have one.
    Pair {
        name: String,
        epoch: Id,
    },
    /// Create, import, refresh or reshare.
    Deal {
        call: Box<Call>,
        dealers: Vec<Identity>,
    },
    Export {
        request: Signed,
        epoch: Id,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Do the slow work that needs no peer.
    Warm,
    /// Everyone is ready. `prepared` says whether all have the prepared run that was named.
    Go {
        prepared: bool,
    },
    Endorse(Box<Certificate>),
    Adopt(Box<Certificate>),
    /// It has no effect while a protocol runs, or a coordinator could make a signer look silent.
    Cancel,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Done,
    /// A signer's pairing with each of the run's nodes, and whether it has the prepared run.
    Ready {
        pairings: Vec<Option<Id>>,
        prepared: bool,
    },
    Signatures(Vec<Hex>),
    Prepared(Vec<Id>),
    Acknowledged {
        key: Hex,
        signature: Hex,
    },
    Endorsed(Hex),
    Share(Hex),
}

/// What a node has of a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Word {
    /// Neither a share nor a certificate.
    Nothing,
    /// A share, but no certificate yet.
    Share,
    Epoch {
        number: u32,
        rank: Rank,
    },
    /// The certificate but not its share, so it has kept an older one.
    Unerased,
}

/// A [`PartyId`] on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Address {
    is_dealer: bool,
    number: usize,
}

impl From<PartyId> for Address {
    fn from(party: PartyId) -> Self {
        Self { is_dealer: party.is_dealer(), number: party.number() }
    }
}
