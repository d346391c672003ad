//! What each client may have signed, as this node's operator decides.

use std::{fmt, str::FromStr};

use quorate::Path;
use serde::Deserialize;

use crate::{
    Code, Error, Item,
    api::{check_name, text},
};

/// The first rule that matches a client and a key decides. With none, the answer is no.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub(crate) clients: Vec<String>,
    keys: Vec<KeyPattern>,
    #[serde(default = "messages_only")]
    payloads: Vec<PayloadKind>,
    #[serde(default = "root_only")]
    paths: Vec<Pattern>,
    pub(crate) rate: Option<Rate>,
    #[serde(default)]
    pub(crate) approval: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PayloadKind {
    Message,
    Digest,
}

/// At most `signatures` in any `seconds`, for each client and key.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rate {
    pub(crate) signatures: u32,
    pub(crate) seconds: std::num::NonZeroU32,
}

/// A name, or the start of one and `*`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct KeyPattern(String);

#[derive(Clone, Debug, Deserialize)]
struct Pattern(#[serde(with = "text")] PathPattern);

/// `*` stands for one step, and a final `**` for any number.
#[derive(Clone, Debug, Default)]
struct PathPattern {
    steps: Vec<Option<u32>>,
    is_open: bool,
}

fn messages_only() -> Vec<PayloadKind> {
    vec![PayloadKind::Message]
}

fn root_only() -> Vec<Pattern> {
    vec![Pattern(PathPattern::default())]
}

impl Rule {
    pub(crate) fn covers(&self, client: &str, key: &str) -> bool {
        let matches = |KeyPattern(pattern): &KeyPattern| match pattern.strip_suffix('*') {
            Some(start) => key.starts_with(start),
            None => key == pattern,
        };
        self.clients.iter().any(|name| name == client) && self.keys.iter().any(matches)
    }

    pub(crate) fn check(&self, Item { payload, path }: &Item) -> Result<(), Error> {
        let kind = payload.kind();
        let problem = format!("the policy does not allow {kind} with this key");
        Code::Forbidden.unless(self.payloads.contains(&kind), problem)?;
        let is_allowed = self.paths.iter().any(|pattern| pattern.0.matches(path));
        Code::Forbidden.unless(is_allowed, format!("the policy does not allow the path {path}"))
    }
}

impl fmt::Display for PayloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Message => "messages",
            Self::Digest => "raw digests",
        })
    }
}

impl TryFrom<String> for KeyPattern {
    type Error = Error;

    fn try_from(pattern: String) -> Result<Self, Error> {
        if pattern != "*" {
            check_name(pattern.strip_suffix('*').unwrap_or(&pattern))?;
        }
        Ok(Self(pattern))
    }
}

impl PathPattern {
    fn matches(&self, path: &Path) -> bool {
        let (steps, wanted) = (path.steps(), self.steps.len());
        (steps.len() == wanted || self.is_open && steps.len() > wanted)
            && self.steps.iter().zip(steps).all(|(own, &step)| own.is_none_or(|own| own == step))
    }
}

impl FromStr for PathPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = || Code::Invalid.because("a path pattern looks like m, m/0/* or m/1/**");
        let fixed = text.strip_suffix("/**").unwrap_or(text);
        let mut parts = fixed.split('/');
        parts.next().filter(|&root| root == "m").ok_or_else(wrong)?;
        let step = |part: &str| match part {
            "*" => Ok(None),
            _ => part.parse().map(Some).map_err(|_| wrong()),
        };
        Ok(Self { steps: parts.map(step).collect::<Result<_, _>>()?, is_open: fixed != text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_patterns_match_whole_steps() {
        let cases = [
            ("m", "m", true),
            ("m", "m/0", false),
            ("m/0/*", "m/0/7", true),
            ("m/0/*", "m/0", false),
            ("m/0/*", "m/1/7", false),
            ("m/0/*", "m/0/7/1", false),
            ("m/1/**", "m/1", true),
            ("m/1/**", "m/1/2/3", true),
            ("m/1/**", "m/12", false),
            ("m/1/**", "m", false),
        ];
        for (pattern, path, expected) in cases {
            let found = pattern.parse::<PathPattern>().unwrap().matches(&path.parse().unwrap());
            assert_eq!(found, expected, "{pattern} and {path}");
        }
        for pattern in ["", "0/1", "m/**/1", "m/0'", "m/"] {
            assert!(pattern.parse::<PathPattern>().is_err(), "{pattern}");
        }
    }
}
