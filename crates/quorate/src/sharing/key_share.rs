use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use quorate_common::{
    Bytes, Transcript,
    codec::{self, DecodeError},
};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Committee, Curve, Error, ExtendedPublicKey, PartyId, PublicKey,
    by_party::ByParty,
    derivation::Chain,
    math::{Point, Scalar, Table, Use, evaluate_in_exponent},
};

const KEY_VERSION: u8 = 1;
const SHARE_VERSION: u8 = 1;
const SEEDS_VERSION: u8 = 1;

/// The length of a seed that two parties share.
pub(super) const SEED_LEN: usize = 32;

/// All that is public about a split key in one epoch. It holds no secret, though its chain code
/// links the key's children.
#[derive(Clone, PartialEq, Eq)]
pub struct KeyInfo {
    extended: ExtendedPublicKey,
    committee: Committee,
    epoch: Epoch,
    /// Feldman's commitment to the sharing, which gives everyone's public share.
    coefficients: Vec<Bytes>,
    table: KeyTable,
}

/// Multiples of the public key, made on first use and shared by clones. It is no part of equality.
#[derive(Clone, Default)]
struct KeyTable(Arc<OnceLock<Arc<Table>>>);

impl PartialEq for KeyTable {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for KeyTable {}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Epoch {
    pub(super) number: u32,
    pub(super) id: [u8; 32],
}

#[derive(Serialize, Deserialize)]
struct StoredKey {
    curve: Curve,
    parties: u8,
    coefficients: Vec<Bytes>,
    chain: Chain,
    epoch: Epoch,
}

impl KeyInfo {
    /// No coefficient is the identity.
    pub(super) fn new(
        committee: Committee,
        coefficients: &[Point],
        chain: Chain,
        epoch: Epoch,
    ) -> Self {
        let extended = ExtendedPublicKey { key: PublicKey::from_point(coefficients[0]), chain };
        let coefficients = coefficients.iter().map(|point| point.to_bytes().into()).collect();
        Self { extended, committee, epoch, coefficients, table: KeyTable::default() }
    }

    /// The key's curve.
    pub fn curve(&self) -> Curve {
        self.public_key().curve()
    }

    /// The public key, which no refresh or reshare changes.
    pub fn public_key(&self) -> &PublicKey {
        self.extended.public_key()
    }

    /// The public key with its chain code, for deriving children.
    pub fn extended_public_key(&self) -> &ExtendedPublicKey {
        &self.extended
    }

    /// The quorum and the number of parties.
    pub fn committee(&self) -> Committee {
        self.committee
    }

    /// 0 for a new key, and one more after each refresh or reshare.
    pub fn epoch(&self) -> u32 {
        self.epoch.number
    }

    /// A hash of the run that made this epoch. Two refreshes of one epoch have the same number, but
    /// different identifiers.
    pub fn epoch_id(&self) -> &[u8] {
        &self.epoch.id
    }

    /// The information, after a format version.
    pub fn to_bytes(&self) -> Vec<u8> {
        let [_, parties] = self.committee.to_bytes();
        let (curve, chain, coefficients) = (self.curve(), self.chain(), self.coefficients.clone());
        codec::encode(&(
            KEY_VERSION,
            StoredKey { curve, parties, coefficients, chain, epoch: self.epoch },
        ))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let read = |stored: StoredKey| {
            let committee =
                Committee::new(stored.coefficients.len(), stored.parties.into()).ok()?;
            let points =
                stored.coefficients.iter().map(|bytes| Point::from_bytes(stored.curve, bytes));
            let points: Vec<_> = points.collect::<Option<_>>()?;
            let key = Self::new(committee, &points, stored.chain, stored.epoch);
            // Only compressed points are stored.
            (key.coefficients == stored.coefficients).then_some(key)
        };
        codec::decode_versioned(KEY_VERSION, bytes)
            .and_then(|stored| read(stored).ok_or(DecodeError::Malformed))
            .map_err(Error::reading("key information"))
    }

    pub(super) fn chain(&self) -> Chain {
        self.extended.chain
    }

    /// For verifying ECDSA signatures under the key itself.
    pub(crate) fn table(&self) -> Arc<Table> {
        let build = || Arc::new(Table::new(&self.public_key().point(), Use::Many));
        self.table.0.get_or_init(build).clone()
    }

    pub(crate) fn encoded_coefficients(&self) -> &[Bytes] {
        &self.coefficients
    }

    pub(crate) fn coefficients(&self) -> Vec<Point> {
        let decode = |bytes: &Bytes| Point::from_checked_bytes(self.curve(), bytes);
        self.coefficients.iter().map(decode).collect()
    }

    /// Says why shares of `self` and `other` cannot work together, if they cannot.
    fn check_same(&self, other: &Self) -> Result<(), Error> {
        let (first, second) = (self.epoch(), other.epoch());
        Err(Error::Input(if self == other {
            return Ok(());
        } else if self.public_key() != other.public_key() {
            "the shares belong to different keys".into()
        } else if first != second {
            format!(
                "the shares are from different epochs of the key ({first} and {second}): a refresh \
                 or reshare replaces all of them"
            )
        } else {
            format!("the shares are from two different splits of the key, both at epoch {first}")
        }))
    }
}

impl fmt::Debug for KeyInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyInfo")
            .field("public_key", self.public_key())
            .field("committee", &self.committee)
            .field("epoch", &self.epoch())
            .finish_non_exhaustive()
    }
}

/// One party's share of a key. Any protocol signs with it, over any MtA.
///
/// Its clones share one copy of the secret, which is wiped when the last is dropped. Store it in a
/// [`ShareFile`](crate::ShareFile).
#[derive(Clone)]
pub struct KeyShare(Arc<Inner>);

struct Inner {
    key: KeyInfo,
    party: PartyId,
    secret: Bytes,
    /// One for each other party, who holds the same.
    seeds: ByParty<Bytes>,
}

#[derive(Serialize, Deserialize)]
struct StoredShare {
    party: u8,
    secret: Bytes,
    key: Bytes,
}

impl KeyShare {
    pub(super) fn new(key: KeyInfo, party: PartyId, secret: Bytes, seeds: ByParty<Bytes>) -> Self {
        Self(Arc::new(Inner { key, party, secret, seeds }))
    }

    /// What is public about the key.
    pub fn key(&self) -> &KeyInfo {
        &self.0.key
    }

    /// Whose share this is.
    pub fn party(&self) -> PartyId {
        self.0.party
    }

    pub(crate) fn secret(&self) -> Scalar {
        Scalar::from_bytes(self.key().curve(), &self.0.secret)
            .expect("checked when the share was made")
    }

    /// The share that a cheat pretends to hold.
    #[cfg(test)]
    pub(crate) fn with_secret(&self, secret: &Scalar) -> Self {
        Self::new(self.key().clone(), self.party(), secret.to_bytes(), self.0.seeds.clone())
    }

    /// This party's term of a sharing of zero among `parties`, fresh for each `site`.
    pub(crate) fn zero_share(&self, parties: &[PartyId], site: &Transcript) -> Scalar {
        let curve = self.key().curve();
        let term = |peer: &PartyId| {
            let pad =
                Scalar::hash(curve, site.clone().append("zero seed", self.0.seeds.get(peer)?));
            Some(if self.party() > *peer { pad } else { -&pad })
        };
        Scalar::sum(curve, parties.iter().filter_map(term))
    }

    /// The holders of `shares`, sorted, if they are a quorum of one key in one epoch.
    pub(crate) fn check_quorum(shares: &[&Self]) -> Result<Vec<PartyId>, Error> {
        let first = shares.first().ok_or(Error::Input("no shares are given".into()))?;
        shares.iter().try_for_each(|share| first.key().check_same(share.key()))?;
        let parties: Vec<_> = shares.iter().map(|share| share.party()).collect();
        first.key().committee().check_quorum(&parties)
    }

    /// The share's and the seeds' sections of a share file.
    pub(crate) fn to_sections(&self) -> [Zeroizing<Vec<u8>>; 2] {
        let [_, party] = self.party().to_bytes();
        let (secret, key) = (self.0.secret.clone(), self.key().to_bytes().into());
        let seeds: Vec<_> = self.0.seeds.values().collect();
        [
            codec::encode_secret(&(SHARE_VERSION, StoredShare { party, secret, key })),
            codec::encode_secret(&(SEEDS_VERSION, seeds)),
        ]
    }

    pub(crate) fn from_sections(share: &[u8], seeds: &[u8]) -> Result<Self, Error> {
        let unreadable = Error::reading("key share");
        let stored: StoredShare =
            codec::decode_versioned(SHARE_VERSION, share).map_err(&unreadable)?;
        let seeds: Vec<Bytes> =
            codec::decode_versioned(SEEDS_VERSION, seeds).map_err(&unreadable)?;
        let key = KeyInfo::from_bytes(&stored.key)?;

        let mut peers = key.committee().members();
        let position = peers.iter().position(|party| party.number() == stored.party.into());
        let party = peers.remove(position.ok_or(unreadable(DecodeError::Malformed))?);
        if seeds.len() != peers.len() || seeds.iter().any(|seed| seed.len() != SEED_LEN) {
            return Err(unreadable(DecodeError::Malformed));
        }
        let public = evaluate_in_exponent(&key.coefficients(), party);
        let secret = Scalar::from_bytes(key.curve(), &stored.secret);
        if secret.is_none_or(|secret| Point::base(&secret) != public) {
            return Err(Error::Stored("the key share does not match its public key".into()));
        }
        Ok(Self::new(key, party, stored.secret, peers.into_iter().zip(seeds).collect()))
    }
}

impl fmt::Debug for KeyShare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyShare")
            .field("party", &self.party())
            .field("key", self.key())
            .finish_non_exhaustive()
    }
}
