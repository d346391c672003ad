//! What an error from `eth_sendRawTransaction` means. Nodes share no codes for these, so their words
//! decide, compared in lower case and without spaces.

use crate::rpc::{Fault, INTERNAL, UNAVAILABLE};

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// The node has these very bytes.
    Known,
    /// The node has judged the transaction and turned it down.
    Refused,
    /// A proxy may have passed it on and then given up waiting, or tried a second node.
    Unclear,
}

const KNOWN: &[&str] = &["already known", "already imported"];

/// The transaction may itself be what took the nonce.
const NONCE_TAKEN: &[&str] = &["nonce too low", "old nonce", "replacement"];

const REFUSED: &[&str] = &[
    // Words that several nodes use.
    "base fee",
    "fee cap",
    "fee too low",
    "gas limit",
    "gas price below",
    "insufficient funds",
    "intrinsic gas",
    "nonce too high",
    "type not supported",
    "underpriced",
    // geth
    "account limit exceeded",
    "already reserved",
    "at least one authorization",
    "exceeds the configured cap",
    "floor data gas",
    "future transaction tries to replace pending",
    "gapped-nonce",
    "gas uint64 overflow",
    "higher than max fee per gas",
    "in-flight transaction limit",
    "invalid sender",
    "max initcode size",
    "nonce has max value",
    "oversized",
    "txpool is full",
    // Besu
    "chainId not supported",
    "exceeds account balance",
    "exceeds max fee per gas",
    "initial sync is still in progress",
    "invalid transaction type",
    "invalid transaction with a lower nonce",
    "nonce is too distant",
    "not authorized to send transactions",
    "plugin has marked the transaction",
    "size exceeds the maximum",
    "wrong chainId",
];

/// Besu gives these the code that others use for a timeout.
const REFUSED_AS_UNAVAILABLE: &[&str] = &["invalid signature", "transaction pool not enabled"];

impl Verdict {
    pub fn of(fault: &Fault) -> Self {
        let plain = |text: &str| text.to_ascii_lowercase().replace([' ', '_'], "");
        let words = plain(&fault.message);
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(&plain(phrase)));
        match fault.code {
            // Besu's phrase is also part of "unknown transaction".
            _ if says(KNOWN) || words.starts_with("knowntransaction") => Self::Known,
            UNAVAILABLE if says(REFUSED_AS_UNAVAILABLE) => Self::Refused,
            UNAVAILABLE | INTERNAL => Self::Unclear,
            _ if says(REFUSED) && !says(NONCE_TAKEN) => Self::Refused,
            _ => Self::Unclear,
        }
    }
}
