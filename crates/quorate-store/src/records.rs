//! What the operations take and give.

use std::num::NonZeroU32;

use alloy_primitives::U256;
use quorate::{KeyShare, Pairing};
use quorate_api::{Epoch, Id, Identity, ParsedRequest, Straggler};

/// A request that the caller's policy allows, with the conditions that the store is to keep.
#[derive(Clone, Debug)]
pub struct Admission {
    /// The request.
    pub request: ParsedRequest,
    /// The client's name.
    pub client: String,
    /// What the audit log says that it asks for.
    pub summary: String,
    /// What the operator is shown, if it must wait for approval.
    pub approval: Option<String>,
    /// All are made, or none.
    pub charges: Vec<Charge>,
}

/// What a request uses up.
#[derive(Clone, Debug)]
pub enum Charge {
    /// Signatures by the request's client with its key.
    Rate {
        /// How many it asks for.
        signatures: u32,
        /// The most in any window.
        limit: u32,
        /// The window's length.
        seconds: NonZeroU32,
    },
    /// An amount out of a daily budget.
    Budget {
        /// Names the budget.
        account: Vec<u8>,
        /// What the request may cost.
        amount: U256,
        /// The most in any day.
        per_day: U256,
        /// Puts an amount in words, for a refusal.
        show: fn(U256) -> String,
    },
}

/// When runs with one set of peers have broken off too often.
#[derive(Clone, Copy, Debug)]
pub struct SilenceLimit {
    /// Runs that were open together make one occasion.
    pub occasions: u32,
    /// The runs, over all occasions.
    pub runs: u32,
}

/// What a signing run needs from the store.
pub struct SigningRecords {
    /// This node's share.
    pub share: KeyShare,
    /// The pairing with each of the signers that were asked about.
    pub pairings: Vec<Option<Pairing>>,
    /// If these signers have reached the limit of silences, the one with the most.
    pub too_silent: Option<Identity>,
}

/// What a node has of one key.
#[derive(Debug)]
pub struct Holding {
    /// The highest certificate.
    pub current: Option<Epoch>,
    /// Whether it has a share from before `current`, or any share if there is no certificate.
    pub has_older_share: bool,
}

/// The store's part of a node's status.
#[derive(Debug)]
pub struct Summary {
    /// The keys of which it holds a share.
    pub keys: u32,
    /// The requests that wait for the operator.
    pub awaiting_approval: u32,
    /// The peers against which it holds anything.
    pub standings: Vec<Standing>,
    /// A page of the peers that have yet to confirm an epoch.
    pub stragglers: Vec<Straggler>,
    /// A page of the keys with a successor that it has endorsed, but seen no certificate for.
    pub unfinished: Vec<String>,
    /// The hash of the audit log's last entry.
    pub audit_head: Id,
}

/// A request that waits for a node's operator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// The request's hash, in hex.
    pub request: String,
    /// The client's name.
    pub client: String,
    /// What it asks for.
    pub description: String,
    /// When it expires, in milliseconds since 1970.
    pub expires_ms: i64,
}

/// One entry of a node's audit log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditEntry {
    /// Its place, counted from 1.
    pub number: i64,
    /// A JSON object with `version`, `number`, `time_ms`, `event` and `details`.
    pub json: String,
    /// The hash of the log up to here, in hex.
    pub hash: String,
}

/// What a node holds against a peer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Standing {
    /// The peer.
    pub peer: Identity,
    /// How often a run with it has broken off after an MtA reply.
    pub silences: u32,
    /// Why it is locked out, if it is.
    pub locked_out: Option<String>,
}
