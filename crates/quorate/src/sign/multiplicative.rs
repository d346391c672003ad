use std::fmt;

use quorate_common::{
    Bytes, Generator, Transcript,
    codec::{self, DecodeError},
};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{
    dkls18,
    multiply::Link,
    nonce::{ChildKey, Job},
    seat::{Links, describe},
    signer::serving,
};
use crate::{
    Committee, Curve, Error, Pairings, PartyId, PublicKey, Request, Session, Signature, Term,
    math::{Ec, Opening, Point, Proof, Relation, Scalar, with_curve},
    session::{Mailbox, Terms, system_rng},
};

const VERSION: u8 = 1;

/// One of two factors of a key, for the 2-of-2 form of DKLs18, which its authors have superseded.
///
/// It is here for comparison with the paper. It signs by no other protocol, and has no child keys,
/// refresh or export: for a key that matters, use a [`KeyShare`](crate::KeyShare).
#[derive(Clone)]
pub struct MultiplicativeShare {
    party: PartyId,
    secret: Bytes,
    public_key: PublicKey,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    curve: Curve,
    party: u8,
    secret: Bytes,
    public_key: Bytes,
}

impl MultiplicativeShare {
    /// Starts the side of party `me`, 1 or 2, in making a key. It takes three messages.
    pub fn keygen(curve: Curve, me: PartyId) -> Result<Session<Self>, Error> {
        with_curve!(curve, C => Self::start_keygen::<C>(me, system_rng()?))
    }

    /// Whose share this is.
    pub fn party(&self) -> PartyId {
        self.party
    }

    /// The public key.
    pub fn public_key(&self) -> &PublicKey {
        &self.public_key
    }

    /// Starts a run that gives both parties a signature for each of `requests`.
    pub fn sign(
        &self,
        pairings: &Pairings,
        requests: &[Request],
    ) -> Result<Session<Vec<Signature>>, Error> {
        let curve = self.public_key.curve();
        let pairing = serving(pairings, self.peer(), curve)?;
        with_curve!(curve, C => self.start_signing::<C>(pairing, requests, system_rng()?))
    }

    /// The share, which is secret, after a format version.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let (curve, [_, party]) = (self.public_key.curve(), self.party.to_bytes());
        let (secret, public_key) = (self.secret.clone(), self.public_key.as_bytes().into());
        codec::encode_secret(&(VERSION, Stored { curve, party, secret, public_key }))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let read = |Stored { curve, party, secret, public_key }| {
            with_curve!(curve, C => Scalar::<C>::from_bytes(&secret).map(drop))?;
            let party = both().into_iter().find(|member| member.number() == party.into())?;
            Some(Self {
                party,
                secret,
                public_key: PublicKey::from_bytes(curve, &public_key).ok()?,
            })
        };
        codec::decode_versioned(VERSION, bytes)
            .and_then(|stored| read(stored).ok_or(DecodeError::Malformed))
            .map_err(Error::reading("multiplicative share"))
    }

    pub(crate) fn start_keygen<C: Ec>(me: PartyId, rng: Generator) -> Result<Session<Self>, Error> {
        Committee::new(2, 2)?.check_member(me)?;
        Session::start(Terms::new("dkls18 keygen", C::CURVE, me, &both()), rng, keygen::<C>)
    }

    pub(crate) fn start_signing<C: Ec>(
        &self,
        link: impl Link,
        requests: &[Request],
        rng: Generator,
    ) -> Result<Session<Vec<Signature>>, Error> {
        if requests.iter().any(|request| !request.path.steps().is_empty()) {
            return Err(Error::Input("a key with multiplicative shares has no child keys".into()));
        }
        let root = ChildKey { point: self.public_key.point::<C>(), tweak: Scalar::small(0) };
        let jobs: Vec<_> =
            requests.iter().map(|request| Job::under(root.clone(), &request.digest)).collect();
        let key = dkls18::Key::Multiplicative(Scalar::reduce(&self.secret));

        let links = Links([(self.peer(), link)].into());
        let terms = Terms::new("dkls18 2-of-2 sign", C::CURVE, self.party, &both())
            .with(
                Term::Key,
                Transcript::new("key").append("public key", self.public_key.as_bytes()),
            )
            .with(Term::Request, &describe(requests));
        links.clone().start(links.terms(terms, jobs.len())?, rng, |mut mb, mut rng| async move {
            dkls18::sign(&links, key, &mut mb, &jobs, &mut rng).await
        })
    }

    fn peer(&self) -> PartyId {
        both()[2 - self.party.number()]
    }
}

fn both() -> Vec<PartyId> {
    Committee::new(2, 2).expect("2-of-2 is a committee").members()
}

/// Alice commits to `X_A` with its proof, Bob sends `X_B` with its proof, and Alice opens.
async fn keygen<C: Ec>(mut mb: Mailbox, mut rng: Generator) -> Result<MultiplicativeShare, Error> {
    let (me, peer, x) = (mb.me(), mb.peer(), Scalar::<C>::random(&mut rng));
    let own = Point::base(&x).normalized();
    let mut proved =
        |site: &Transcript| (own, Relation::logarithm(own).prove(site, [&x], &mut rng));
    let verified = |site: &Transcript, (point, proof): &(Point<C>, Proof<C>)| {
        Relation::logarithm(*point).verify(site, proof, peer).map(|()| *point)
    };
    let theirs = if me < peer {
        let site = mb.early_site(me, "X", 0);
        let (commitment, opening) = Opening::commit(C::CURVE, &site, proved(&site), &mut rng);
        mb.send(&commitment);
        let bob = mb.receive().await?;
        let bob = verified(&mb.site(peer, "X", 0), &bob)?;
        mb.send(&opening);
        bob
    } else {
        let commitment = mb.receive().await?;
        mb.send(&proved(&mb.site(me, "X", 0)));
        let (opening, site): (Opening<_>, _) = (mb.receive().await?, mb.early_site(peer, "X", 0));
        verified(&site, opening.open(C::CURVE, &site, &commitment, peer)?)?
    };
    Ok(MultiplicativeShare {
        party: me,
        secret: x.to_bytes(),
        public_key: PublicKey::from_point(theirs * &x),
    })
}

impl fmt::Debug for MultiplicativeShare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MultiplicativeShare")
            .field("party", &self.party)
            .field("public_key", &self.public_key)
            .finish_non_exhaustive()
    }
}
