//! Finding out what a name stands for, without trusting any one node.

use std::{collections::BTreeMap, fmt, sync::atomic::Ordering::Relaxed, time::Duration};

use quorate::{KeyInfo, Scheme};
use quorate_api::{Action, Certificate, Code, Epoch, Error, Hex, Identity, Outcome};
use tokio::time::{Instant, timeout_at};

use super::{Client, QUERY_TIME, beside_the_point};

/// Once a quorum has vouched for a key, how long the other nodes get to report a later epoch.
pub(super) const STRAGGLING: Duration = Duration::from_millis(300);

/// A key in a cluster. An administrator asked for it, all its members have signed its public key and
/// chain code, and a quorum of them have just said that they hold it.
///
/// It stays good for signing after a refresh or reshare.
#[derive(Clone)]
pub struct Key(pub(crate) Epoch);

impl Key {
    /// Its name in the cluster.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Its public key, chain code, quorum and epoch.
    pub fn info(&self) -> &KeyInfo {
        &self.0.info
    }

    /// The MtA that it signs over.
    pub fn mta(&self) -> Scheme {
        self.0.mta
    }

    /// The nodes that hold its shares, party 1 first.
    pub fn members(&self) -> &[Identity] {
        &self.0.members
    }

    /// Takes `epoch` on trust, for tests.
    #[doc(hidden)]
    pub fn unchecked(epoch: Epoch) -> Self {
        Self(epoch)
    }

    #[doc(hidden)]
    pub fn epoch(&self) -> &Epoch {
        &self.0
    }

    #[doc(hidden)]
    pub fn public_key_hex(&self) -> Hex {
        self.info().public_key().as_bytes().into()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("name", &self.name()).field("info", self.info()).finish()
    }
}

/// What the nodes have said about one name, each with a valid certificate.
#[derive(Default)]
pub(super) struct Testimony(Vec<(Epoch, Vec<Identity>)>);

impl Testimony {
    /// The highest epoch that a quorum of its members have reached. One of them is honest, and will
    /// pass its certificate on.
    pub(super) fn key(&self) -> Result<Option<Key>, Error> {
        let same_key =
            |a: &Epoch, b: &Epoch| a.info.extended_public_key() == b.info.extended_public_key();
        let epochs = || self.0.iter().map(|(epoch, _)| epoch);
        let reaches =
            |held: &Epoch, epoch: &Epoch| same_key(held, epoch) && held.rank >= epoch.rank;
        let vouched = || epochs().filter(|epoch| self.is_held(epoch, |held| reaches(held, epoch)));
        let best = vouched().max_by_key(|epoch| &epoch.rank);
        if let Some(best) = best.filter(|best| vouched().any(|other| !same_key(other, best))) {
            return Err(Code::Conflict.because(format!("two keys are named {}", best.name())));
        }
        Ok(best.cloned().map(Key))
    }

    /// What `witnesses` have said, if anything.
    pub(super) fn by(&self, witnesses: &[Identity]) -> Option<Self> {
        let said = self.0.iter().filter_map(|(epoch, nodes)| {
            let nodes: Vec<_> = nodes.iter().copied().filter(|it| witnesses.contains(it)).collect();
            (!nodes.is_empty()).then(|| (epoch.clone(), nodes))
        });
        Some(Self(said.collect())).filter(|testimony| !testimony.0.is_empty())
    }

    /// Whether a quorum of `epoch`'s members hold something that `counts`.
    pub(super) fn is_held(&self, epoch: &Epoch, counts: impl Fn(&Epoch) -> bool) -> bool {
        let holds = |member: &&Identity| {
            self.0.iter().any(|(held, nodes)| nodes.contains(member) && counts(held))
        };
        epoch.members.iter().filter(holds).count() >= epoch.quorum()
    }
}

impl Client {
    /// The key with this name.
    pub async fn key(&self, name: &str) -> Result<Key, Error> {
        let (testimony, reasons) = self.inquire(name, |it| matches!(it.key(), Ok(Some(_)))).await?;
        testimony.key()?.ok_or_else(|| match reasons.iter().all(|it| it.code() == Code::NotFound) {
            true if testimony.0.is_empty() => {
                Code::NotFound.because(format!("there is no key named {name}"))
            }
            _ => Error::all(&format!("too few nodes vouch for the key {name}"), &reasons),
        })
    }

    /// Asks every node about `name`, and stops soon after what they say `suffices`.
    pub(super) async fn inquire(
        &self,
        name: &str,
        suffices: impl Fn(&Testimony) -> bool,
    ) -> Result<(Testimony, Vec<Error>), Error> {
        let mut asked = self.ask_all(&self.issue(Action::Key { name: name.into() }, QUERY_TIME)?);
        let (mut names, mut reasons, mut heard) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut deadline = Instant::now() + 2 * QUERY_TIME;
        while let Ok(Some(Ok((index, outcome)))) = timeout_at(deadline, asked.join_next()).await {
            let node = &self.nodes[index];
            let noted = outcome.and_then(|outcome| {
                let Outcome::Keys(mut found) = outcome else { return Err(beside_the_point()) };
                let found = found.pop().ok_or(Code::NotFound.because("it has no such key"))?;
                let is_asked_for = self.note(&mut names, node.identity, found)? == name;
                if is_asked_for { Ok(()) } else { Err(beside_the_point()) }
            });
            match noted {
                Ok(()) => heard.push(index),
                Err(error) => reasons.push(error.said_by(&node.name)),
            }
            if names.get(name).is_some_and(&suffices) {
                deadline = deadline.min(Instant::now() + STRAGGLING);
            }
        }
        if let Some(&first) =
            heard.iter().min().filter(|_| !heard.contains(&self.favourite.load(Relaxed)))
        {
            self.favourite.store(first, Relaxed);
        }
        Ok((names.remove(name).unwrap_or_default(), reasons))
    }

    /// Checks a certificate that `node` holds, and files it under its name, which is returned.
    pub(super) fn note(
        &self,
        names: &mut BTreeMap<String, Testimony>,
        node: Identity,
        certificate: Certificate,
    ) -> Result<String, Error> {
        let epoch = Epoch::parse(certificate)?;
        let name = epoch.name().to_owned();
        let known = names.get_mut(&name).into_iter().flat_map(|testimony| &mut testimony.0);
        if let Some((_, nodes)) = known.into_iter().find(|(known, _)| known.id == epoch.id) {
            nodes.push(node);
            return Ok(name);
        }
        self.check(&epoch)?;
        names.entry(name.clone()).or_default().0.push((epoch, vec![node]));
        Ok(name)
    }

    pub(super) fn check(&self, epoch: &Epoch) -> Result<(), Error> {
        epoch.check_acknowledged(&self.cluster)?;
        let problem = format!("{} was asked for by someone who is not in admins", epoch.name());
        Code::Untrusted.unless(self.admins.contains(&epoch.request.client()), problem)
    }
}
