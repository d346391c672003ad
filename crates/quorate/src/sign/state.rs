use std::marker::PhantomData;

use quorate_common::{Generator, Transcript, parallel};

use super::{
    MAX_BATCH, Protocol, dkls18, dkls23, gg18, ln18,
    multiply::{Link, Pair},
    nonce::{ChildKey, Job},
    precomputed::{Prepared, Presignature},
    xax21,
};
use crate::{
    Check, Error, KeyShare, PartyId, Path, Request, Session, Signature, Term,
    by_party::ByParty,
    error::gather,
    math::{Ec, Point, Scalar, evaluate_in_exponent, lagrange},
    session::{Mailbox, Terms},
};

/// Room for one item's MtA messages: oblivious transfer on P-521 needs the most, about 0.8 MB.
const MTA_MESSAGE_LEN: usize = 1 << 20;

/// A signer's links to its fellow signers.
#[derive(Clone)]
pub(super) struct Links<M>(pub(super) ByParty<M>);

impl<M: Link> Links<M> {
    pub(super) fn with<'a, C: Ec>(&'a self, mb: &'a Mailbox, peer: PartyId) -> Pair<'a, C, M> {
        Pair::new(mb, &self.0[&peer], peer)
    }

    /// Does `work` with each peer's part of `parts`, in parallel.
    pub(super) fn each<C: Ec, T: Send, R: Send, All: FromIterator<R>>(
        &self,
        mb: &Mailbox,
        parts: impl IntoIterator<Item = (PartyId, T)>,
        rng: &mut Generator,
        work: impl Fn(Pair<'_, C, M>, T, &mut Generator) -> Result<R, Error> + Send + Sync,
    ) -> Result<All, Error> {
        gather(parallel::map_random(parts, rng, |(peer, part), rng| {
            work(self.with(mb, peer), part, rng)
        }))
    }

    /// A failed check in any run must stop this one before it releases more.
    pub(super) fn check_standing(&self) -> Result<(), Error> {
        match self.0.iter().find(|(_, link)| link.is_retired()) {
            Some((&peer, _)) => Err(Error::Retired(peer)),
            None => Ok(()),
        }
    }

    /// Settles a check on `peer` whose outcome may tell it something about a secret. After one has
    /// failed, all verdicts on that pairing are alike, in every run and thread.
    pub(super) fn verdict<T>(
        &self,
        peer: PartyId,
        check: Check,
        passed: Option<T>,
    ) -> Result<T, Error> {
        let link = &self.0[&peer];
        match passed {
            Some(value) if !link.is_retired() => Ok(value),
            None if link.retire() => Err(check.retire(peer)),
            _ => Err(Error::Retired(peer)),
        }
    }

    /// Adds what a run of `count` items over these links needs to `terms`.
    pub(super) fn terms(&self, terms: Terms, count: usize) -> Result<Terms, Error> {
        if !(1..=MAX_BATCH).contains(&count) {
            return Err(Error::Input(format!("a batch has 1 to {MAX_BATCH} items, not {count}")));
        }
        self.check_standing()?;
        let ids = self.0.iter().map(|(&peer, link)| (peer, link.id().to_vec()));
        Ok(terms.with_pairings(ids.collect()).allowing(count * MTA_MESSAGE_LEN))
    }
}

/// One signer among a quorum, with everything that its protocols read.
#[derive(Clone)]
pub(crate) struct Seat<C, M> {
    pub(super) share: KeyShare,
    pub(super) signers: Vec<PartyId>,
    pub(super) links: Links<M>,
    context: Vec<u8>,
    curve: PhantomData<C>,
}

impl<C: Ec, M: Link> Seat<C, M> {
    /// `links` has an entry for each other signer.
    pub(crate) fn new(share: KeyShare, links: ByParty<M>, context: &[u8]) -> Self {
        let mut signers: Vec<_> = links.parties().iter().copied().chain([share.party()]).collect();
        signers.sort_unstable();
        Self { share, signers, links: Links(links), context: context.to_vec(), curve: PhantomData }
    }

    pub(crate) fn sign(
        self,
        protocol: Protocol,
        requests: &[Request],
        rng: Generator,
    ) -> Result<Session<Vec<Signature>>, Error> {
        let protocol = self.choose(protocol)?;
        let terms = self.terms(protocol, "sign", requests.len(), &describe(requests))?;
        let jobs = requests.iter().map(|request| Job::new(self.share.key(), request));
        let jobs: Vec<_> = jobs.collect::<Result<_, _>>()?;
        Session::start(terms, rng, |mut mb, mut rng| async move {
            let (mb, rng) = (&mut mb, &mut rng);
            match protocol {
                Protocol::Xax21 => xax21::sign(&self, mb, &jobs, rng).await,
                Protocol::Gg18 => gg18::sign(&self, mb, &jobs, rng).await,
                Protocol::Ln18 => ln18::sign(&self, mb, &jobs, rng).await,
                Protocol::Dkls18 => {
                    dkls18::sign(&self.links, dkls18::Key::Additive(self.x_i()), mb, &jobs, rng)
                        .await
                }
                Protocol::Dkls23 | Protocol::Auto => dkls23::sign(&self, mb, &jobs, rng).await,
            }
        })
    }

    pub(crate) fn prepare(
        self,
        protocol: Protocol,
        count: usize,
        rng: Generator,
    ) -> Result<Session<Vec<Prepared>>, Error> {
        let protocol = self.choose_precomputable(protocol)?;
        let terms = self.terms(protocol, "prepare", count, &Transcript::new("no request"))?;
        Session::start(terms, rng, |mut mb, mut rng| async move {
            Ok(match protocol {
                Protocol::Xax21 => {
                    let states = xax21::prepare(&self, &mut mb, count, &mut rng).await?;
                    Prepared::wrap(&self, &mb, states)
                }
                _ => {
                    let states = dkls23::prepare(&self, &mut mb, count, &mut rng).await?;
                    Prepared::wrap(&self, &mb, states)
                }
            })
        })
    }

    pub(crate) fn presign(
        self,
        protocol: Protocol,
        path: &Path,
        count: usize,
        rng: Generator,
    ) -> Result<Session<Vec<Presignature>>, Error> {
        let protocol = self.choose_precomputable(protocol)?;
        let mut purpose = Transcript::new("path");
        let terms =
            self.terms(protocol, "presign", count, purpose.append_value("steps", path.steps()))?;
        let key = ChildKey::new(self.share.key(), path)?;
        Session::start(terms, rng, |mut mb, mut rng| async move {
            Ok(match protocol {
                Protocol::Xax21 => {
                    let states = xax21::presign(&self, &mut mb, &key, count, &mut rng).await?;
                    Presignature::wrap(&self, &mb, &key, states)
                }
                _ => {
                    let states = dkls23::presign(&self, &mut mb, &key, count, &mut rng).await?;
                    Presignature::wrap(&self, &mb, &key, states)
                }
            })
        })
    }

    /// This signer's additive share of the key.
    pub(super) fn x_i(&self) -> Scalar<C> {
        lagrange::<C>(self.share.party(), &self.signers) * self.share.secret()
    }

    /// Each of `signers`' additive share times `G`.
    pub(super) fn public_shares(&self, signers: &[PartyId]) -> ByParty<Point<C>> {
        let coefficients = self.share.key().coefficients::<C>();
        let weighted = |&signer: &PartyId| {
            let weight = lagrange(signer, &self.signers);
            (signer, evaluate_in_exponent(&coefficients, signer).mul_vartime(&weight))
        };
        signers.iter().map(weighted).collect()
    }

    fn choose(&self, protocol: Protocol) -> Result<Protocol, Error> {
        let (committee, signers) = (self.share.key().committee(), self.signers.len());
        let problem = match protocol.resolve(signers) {
            protocol if !protocol.is_two_party() || signers == 2 => return Ok(protocol),
            _ if committee.quorum() > 2 => format!("and cannot sign with a {committee} key"),
            _ => format!("not for {signers}"),
        };
        Err(Error::Input(format!("{protocol} is for two signers, {problem}: use dkls23")))
    }

    fn choose_precomputable(&self, protocol: Protocol) -> Result<Protocol, Error> {
        match self.choose(protocol)? {
            protocol @ (Protocol::Xax21 | Protocol::Dkls23) => Ok(protocol),
            other => {
                Err(Error::Input(format!("only xax21 and dkls23 can work ahead, not {other}")))
            }
        }
    }

    fn terms(
        &self,
        protocol: Protocol,
        way: &str,
        count: usize,
        request: &Transcript,
    ) -> Result<Terms, Error> {
        let name = format!("{protocol} {way} {count}");
        let terms = Terms::new(&name, C::CURVE, self.share.party(), &self.signers);
        let terms = terms.with_key(self.share.key()).with_context(&self.context);
        self.links.terms(terms.with(Term::Request, request), count)
    }
}

pub(super) fn describe(requests: &[Request]) -> Transcript {
    let mut transcript = Transcript::new("requests");
    requests.iter().for_each(|request| request.append_to(&mut transcript));
    transcript
}
