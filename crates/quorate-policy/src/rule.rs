//! One `[[rule]]`, and the check that no rule gets around another.

use std::fmt;

use quorate_api::{Code, Content, Error, Item, Payload};
use serde::Deserialize;

use crate::{
    ethereum::{Limits, Spending},
    patterns::{KeyPattern, PathPattern},
};

/// The first rule that matches a client and a key decides. With none, the answer is no.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub(crate) clients: Vec<String>,
    keys: Vec<KeyPattern>,
    payloads: Option<Vec<PayloadKind>>,
    #[serde(default = "root_only")]
    paths: Vec<PathPattern>,
    pub(crate) rate: Option<Rate>,
    #[serde(default)]
    pub(crate) approval: bool,
    ethereum: Option<Limits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PayloadKind {
    Message,
    Digest,
    EthTransaction,
    EthMessage,
    EthTypedData,
}

/// At most `signatures` in any `seconds`, for each client and key.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    /// Each item of a batch counts.
    pub signatures: u32,
    /// The length of the window.
    pub seconds: std::num::NonZeroU32,
}

fn root_only() -> Vec<PathPattern> {
    vec![PathPattern::default()]
}

/// Refuses rules under which some client could get around the Ethereum limits on a key.
pub(crate) fn check_no_way_around(rules: &[Rule]) -> Result<(), Error> {
    for (number, rule) in (1..).zip(rules) {
        let Some(limits) = &rule.ethereum else { continue };
        Code::Invalid.unless(
            !rule.allows(PayloadKind::Message) && !rule.allows(PayloadKind::Digest),
            format!("rule {number} has Ethereum limits, which a message or a digest gets around"),
        )?;
        Code::Invalid.unless(
            rule.allows(PayloadKind::EthTypedData) != limits.typed_data.is_empty(),
            format!("rule {number} needs both eth_typed_data and a typed_data list, or neither"),
        )?;
        for (place, other) in rules.iter().enumerate() {
            let lack = match &other.ethereum {
                None => "Ethereum limits",
                Some(its) if its.max_per_day.is_none() && limits.max_per_day.is_some() => {
                    "max_per_day"
                }
                Some(_) => continue,
            };
            if let Some((client, keys)) = other.reach(&rule.keys, &rules[..place]) {
                return Err(Code::Invalid.because(format!(
                    "rule {} lets {client} use {keys} without the {lack} of rule {number}",
                    place + 1
                )));
            }
        }
    }
    Ok(())
}

impl Rule {
    /// `key` may also be a pattern, all of whose keys must then be covered.
    pub(crate) fn covers(&self, client: &str, key: &str) -> bool {
        self.clients.iter().any(|name| name == client) && self.keys.iter().any(|it| it.covers(key))
    }

    /// Returns what the items take out of the key's daily budget.
    pub fn check(&self, items: &[Item]) -> Result<Option<Spending>, Error> {
        for Item { payload, path } in items {
            let kind = PayloadKind::of(payload);
            let problem = format!("the policy does not allow {kind} with this key");
            Code::Forbidden.unless(self.allows(kind), problem)?;
            let is_allowed = self.paths.iter().any(|pattern| pattern.matches(path));
            let problem = format!("the policy does not allow the path {path}");
            Code::Forbidden.unless(is_allowed, problem)?;
        }
        self.ethereum.as_ref().map_or(Ok(None), |limits| limits.check(items))
    }

    fn allows(&self, kind: PayloadKind) -> bool {
        let listed = match (&self.payloads, &self.ethereum) {
            (Some(listed), _) => &listed[..],
            (None, Some(_)) => &[PayloadKind::EthTransaction],
            (None, None) => &[PayloadKind::Message],
        };
        // Each of Ethereum's payloads can be sent as a message under Keccak-256 anyway.
        listed.contains(&kind)
            || kind != PayloadKind::Digest && listed.contains(&PayloadKind::Message)
    }

    /// A client, and some of `keys`, for which this rule decides because no `earlier` one does.
    fn reach<'a>(&'a self, keys: &'a [KeyPattern], earlier: &[Self]) -> Option<(&'a str, &'a str)> {
        let shared = self.keys.iter().flat_map(|own| keys.iter().filter_map(|it| own.shared(it)));
        let mut pairs = shared.flat_map(|keys| self.clients.iter().map(move |it| (&**it, keys)));
        pairs.find(|(client, keys)| !earlier.iter().any(|rule| rule.covers(client, keys)))
    }
}

impl PayloadKind {
    fn of(payload: &Payload) -> Self {
        match payload.content() {
            Content::Message { .. } => Self::Message,
            Content::Digest { .. } => Self::Digest,
            Content::EthTransaction { .. } => Self::EthTransaction,
            Content::EthMessage { .. } => Self::EthMessage,
            Content::EthTypedData { .. } => Self::EthTypedData,
        }
    }
}

impl fmt::Display for PayloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Message => "messages",
            Self::Digest => "raw digests",
            Self::EthTransaction => "Ethereum transactions",
            Self::EthMessage => "Ethereum messages",
            Self::EthTypedData => "typed data",
        })
    }
}
