//! Name constraints (RFC 5280, section 4.2.1.10). Where OpenSSL and Go read one differently, a name
//! must satisfy both.

use std::net::IpAddr;

use x509_cert::ext::pkix::{NameConstraints, name::GeneralName};

use super::{AltName, Name, subject};

/// Which reading of a subtree to take.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// Every verifier finds the name inside.
    Narrow,
    /// Some verifier does.
    Wide,
}

pub fn allow_name(constraints: &NameConstraints, name: &AltName) -> bool {
    // Under any constraints at all, Go refuses a URI that has no DNS name for its host.
    let is_hostless = matches!(name, AltName::Uri(_)) && name.uri_host().is_none();
    !is_hostless && allow(constraints, |base, reading| is_within(name, base, reading))
}

pub fn allow_subject(constraints: &NameConstraints, name: &Name) -> bool {
    name.is_empty()
        || allow(constraints, |base, _| match base {
            GeneralName::DirectoryName(base) => Some(subject::starts_with(name, base)),
            _ => None,
        })
}

/// `is_within` gives none for a subtree of another kind of name, which has no say.
fn allow(
    constraints: &NameConstraints,
    is_within: impl Fn(&GeneralName, Reading) -> Option<bool>,
) -> bool {
    let permitted = constraints.permitted_subtrees.iter().flatten();
    let permitted: Vec<_> =
        permitted.filter_map(|it| is_within(&it.base, Reading::Narrow)).collect();
    let mut excluded = constraints.excluded_subtrees.iter().flatten();
    (permitted.is_empty() || permitted.contains(&true))
        && !excluded.any(|subtree| is_within(&subtree.base, Reading::Wide) == Some(true))
}

fn is_within(name: &AltName, base: &GeneralName, reading: Reading) -> Option<bool> {
    let is_wide = reading == Reading::Wide;
    Some(match (name, base) {
        (AltName::Dns(host), GeneralName::DnsName(base)) => {
            let parent = base.as_str().split_once('.').map(|(_, parent)| parent);
            let wildcard = host.strip_prefix("*.").zip(parent);
            is_below(host, base.as_str(), true)
                || is_wide && wildcard.is_some_and(|(own, other)| own.eq_ignore_ascii_case(other))
        }
        (AltName::Email(address), GeneralName::Rfc822Name(base)) => {
            let (user, host) = address.rsplit_once('@')?;
            match base.as_str().rsplit_once('@') {
                Some((only, at)) => user == only && host.eq_ignore_ascii_case(at),
                None => is_below(host, base.as_str(), is_wide),
            }
        }
        (AltName::Uri(_), GeneralName::UniformResourceIdentifier(base)) => {
            is_below(name.uri_host()?, base.as_str(), is_wide)
        }
        (AltName::Ip(address), GeneralName::IpAddress(base)) => {
            let address = match address {
                IpAddr::V4(address) => address.octets().to_vec(),
                IpAddr::V6(address) => address.octets().to_vec(),
            };
            let (network, mask) = base.as_bytes().split_at(base.as_bytes().len() / 2);
            let mut bytes = address.iter().zip(network).zip(mask);
            address.len() == network.len() && bytes.all(|((a, b), mask)| (a ^ b) & mask == 0)
        }
        _ => return None,
    })
}

/// A `base` that starts with a dot stands for the hosts below it. Any other stands for itself, and
/// perhaps for those below it too.
fn is_below(host: &str, base: &str, has_subdomains: bool) -> bool {
    let (host, base) = (host.to_ascii_lowercase(), base.to_ascii_lowercase());
    host.strip_suffix(&base).is_some_and(|start| {
        let is_subdomain = base.is_empty() || start.ends_with('.');
        start.is_empty() || base.starts_with('.') || has_subdomains && is_subdomain
    })
}
