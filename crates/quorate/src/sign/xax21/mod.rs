//! Xue, Au, Xie, Yuen and Cui, "Efficient Online-friendly Two-Party ECDSA Signature", section 4.
//!
//! P1 has the lower number. P2 is the MtA's receiver. The offline phase reshares the key so that
//!
//! ```text
//! x = x1'·(k2 + r1) + x2'        k = k1·(k2 + r1)
//! ```
//!
//! and P2 then needs one scalar to let P1 finish. The three ways of signing send the same values,
//! and differ in when they send them.

mod judge;

use quorate_common::{Generator, Transcript, declassify};
use serde::{Deserialize, Serialize};

pub(super) use self::judge::{judge, speaker};
use super::{
    links::Links,
    multiply::{Link, RandomRequest},
    nonce::{ChildKey, Job, Nonce},
    precomputed::Rest,
    rounds::exactly,
    state::SignerState,
};
use crate::{
    Check, Error, PartyId, Signature,
    math::{Commitment, Opening, Point, Proof, Relation, Scalar, Table, Use},
    session::{Body, Mailbox},
};

/// `R1` or `R2`, with a proof of its logarithm.
#[derive(Clone, Serialize, Deserialize)]
struct NonceShare {
    point: Point,
    proof: Proof,
}

/// What P1 sends beside its MtA reply.
#[derive(Serialize, Deserialize)]
struct Resharing {
    q1_new: Point,
    r1: Scalar,
    cc: Scalar,
}

/// P1 after the MtA, before it has seen `R2`.
pub(super) struct P1 {
    x1_new: Scalar,
    k1: Scalar,
    k1_inverse: Scalar,
    /// `r1`, and `r1·G`.
    r1: (Scalar, Point),
    own_share: NonceShare,
    commitment: Commitment,
    their_site: Transcript,
}

/// P2 after the MtA, before it has used `R1`.
pub(super) struct P2 {
    x2_new: Scalar,
    /// `k2 + r1`.
    k2: Scalar,
    k2_inverse: Scalar,
    opening: Opening<NonceShare>,
    their_site: Transcript,
}

pub(super) enum Role {
    P1(Box<P1>),
    P2(Box<P2>),
}

pub(super) async fn sign<M: Link>(
    signer: &SignerState<M>,
    mb: &mut Mailbox,
    jobs: &[Job],
    rng: &mut Generator,
) -> Result<Vec<Signature>, Error> {
    if mb.me() < mb.peer() {
        let states = p1_offline(signer, mb, jobs.len(), nonce_shares, rng).await?;
        p1_online(&signer.links, mb, &states, jobs).await
    } else {
        let (states, shares) = p2_offline(signer, mb, jobs.len(), rng).await?;
        p2_online(&signer.links, mb, states, shares, jobs).await
    }
}

/// Holds back `R1` and the opening of `R2`.
pub(super) async fn prepare<M: Link>(
    signer: &SignerState<M>,
    mb: &mut Mailbox,
    count: usize,
    rng: &mut Generator,
) -> Result<Vec<Role>, Error> {
    if mb.me() < mb.peer() {
        let states = p1_offline(signer, mb, count, |_| (), rng).await?;
        Ok(states.into_iter().map(Box::new).map(Role::P1).collect())
    } else {
        let (states, ()) = p2_offline(signer, mb, count, rng).await?;
        Ok(states.into_iter().map(Box::new).map(Role::P2).collect())
    }
}

impl Rest for Role {
    type Output = Signature;

    async fn finish<M: Link>(
        self,
        links: &Links<M>,
        mb: &mut Mailbox,
        job: Job,
        _: &mut Generator,
    ) -> Result<Signature, Error> {
        let mut signatures = match self {
            Self::P1(state) => {
                let states = [*state];
                mb.send(&nonce_shares(&states));
                p1_online(links, mb, &states, &[job]).await?
            }
            Self::P2(state) => {
                let shares = mb.receive().await?;
                p2_online(links, mb, vec![*state], shares, &[job]).await?
            }
        };
        Ok(signatures.swap_remove(0))
    }
}

/// The paper's whole offline phase.
pub(super) async fn presign<M: Link>(
    signer: &SignerState<M>,
    mb: &mut Mailbox,
    key: &ChildKey,
    count: usize,
    rng: &mut Generator,
) -> Result<Vec<(Role, Nonce)>, Error> {
    let peer = mb.peer();
    if mb.me() < peer {
        let states = p1_offline(signer, mb, count, nonce_shares, rng).await?;
        let openings = mb.receive_items(count).await?;
        let ready = |(state, opening): (P1, _)| {
            let nonce = state.nonce(&opening, key, peer)?;
            Ok((Role::P1(Box::new(state)), nonce.ahead()))
        };
        states.into_iter().zip(openings).map(ready).collect()
    } else {
        let (states, shares) = p2_offline(signer, mb, count, rng).await?;
        let nonces = states.iter().zip(exactly(count, peer, shares)?);
        let nonces = nonces.map(|(state, share)| state.nonce(&share, key, peer));
        let nonces: Vec<_> = nonces.collect::<Result<_, _>>()?;
        mb.send(&states.iter().map(|state| &state.opening).collect::<Vec<_>>());
        Ok(states.into_iter().map(Box::new).map(Role::P2).zip(nonces).collect())
    }
}

impl Rest for (Role, Nonce) {
    type Output = Option<Signature>;

    async fn finish<M: Link>(
        self,
        links: &Links<M>,
        mb: &mut Mailbox,
        job: Job,
        _: &mut Generator,
    ) -> Result<Option<Signature>, Error> {
        match self {
            (Role::P1(state), nonce) => {
                let s2 = mb.receive().await?;
                let signature = nonce.signature(&job.m, &state.s(&nonce, &s2));
                links.verdict(mb.peer(), Check::Signature, signature).map(Some)
            }
            (Role::P2(state), nonce) => {
                mb.send(&state.s2(&nonce, &job));
                Ok(None)
            }
        }
    }
}

/// Steps 1 and 3, as far as the consistency equation. `Extra` is what else P1 sends in step 2.
async fn p2_offline<M: Link, Extra: Body>(
    signer: &SignerState<M>,
    mb: &mut Mailbox,
    count: usize,
    rng: &mut Generator,
) -> Result<(Vec<P2>, Extra), Error> {
    let (me, p1) = (mb.me(), mb.peer());

    // Step 1: commit to R2, and request a product with k2.
    let RandomRequest { request, pending, inputs: all_k2 } =
        signer.links.with(mb, p1).request_random(count, rng)?;
    let commit = |(item, k2)| {
        let site = mb.early_site(me, "R2", item);
        Opening::commit(mb.curve(), &site, NonceShare::new(&site, k2, rng), rng)
    };
    let (commitments, openings): (Vec<_>, Vec<_>) = all_k2.iter().enumerate().map(commit).unzip();
    mb.send(&(request, commitments));

    // Step 3: check that P1 reshared its own share, with the input that it used in the MtA.
    let (reply, resharings, extra): (_, Vec<Resharing>, _) = mb.receive().await?;
    let resharings = exactly(count, p1, resharings)?;
    let shares = signer.links.with(mb, p1).finish(pending, &reply, count, [None])?;
    let (x2, q1) = (signer.x_i(), signer.public_shares(&[p1])[&p1]);
    let mut states = Vec::new();
    for (item, opening) in openings.into_iter().enumerate() {
        let (Resharing { q1_new, r1, cc }, [t_b]) = (&resharings[item], &shares[item]);
        let (k2, moved) = (&all_k2[item] + r1, t_b + cc);
        let consistent = Point::base(&moved) == *q1_new * &k2 - q1;
        let consistent = declassify(consistent, "the consistency check passes");
        signer.links.verdict(p1, Check::Consistency, consistent.then_some(()))?;
        let their_site = mb.site(p1, "R1", item);
        states.push(P2 { x2_new: &x2 - moved, k2_inverse: k2.invert()?, k2, opening, their_site });
    }
    Ok((states, extra))
}

/// Step 2.
async fn p1_offline<M: Link, Extra: Serialize>(
    signer: &SignerState<M>,
    mb: &mut Mailbox,
    count: usize,
    extra: impl FnOnce(&[P1]) -> Extra,
    rng: &mut Generator,
) -> Result<Vec<P1>, Error> {
    let (me, p2) = (mb.me(), mb.peer());
    let (request, commitments): (_, Vec<Commitment>) = mb.receive().await?;
    let commitments = exactly(count, p2, commitments)?;

    // x1' hides x1. r1 is drawn only now, or P2 could pick k2 = −r1 and read x1.
    let inputs: Vec<_> = (0..count).map(|_| [Scalar::random(mb.curve(), rng)]).collect();
    let (reply, shares) = signer.links.with(mb, p2).respond(&request, &inputs, [None], rng)?;
    let x1 = signer.x_i();
    let (mut states, mut resharings) = (Vec::new(), Vec::new());
    for (item, ([x1_new], commitment)) in inputs.into_iter().zip(commitments).enumerate() {
        let (r1, k1, [t_a]) =
            (Scalar::random(mb.curve(), rng), Scalar::random(mb.curve(), rng), &shares[item]);
        let (q1_new, cc) = (Point::base(&x1_new).normalized(), t_a + &x1_new * &r1 - &x1);
        r1.declassify("a broadcast");
        resharings.push(Resharing { q1_new, cc, r1: r1.clone() });
        let r1 = (r1.clone(), Point::base_vartime(&r1));
        let own_share = NonceShare::new(&mb.site(me, "R1", item), &k1, rng);
        let (k1_inverse, their_site) = (k1.invert()?, mb.early_site(p2, "R2", item));
        states.push(P1 { x1_new, k1, k1_inverse, r1, own_share, commitment, their_site });
    }
    mb.send(&(reply, resharings, extra(&states)));
    Ok(states)
}

fn nonce_shares(states: &[P1]) -> Vec<NonceShare> {
    states.iter().map(|state| state.own_share.clone()).collect()
}

/// The end of step 3, and the online phase, in one message.
async fn p2_online<M: Link>(
    links: &Links<M>,
    mb: &mut Mailbox,
    states: Vec<P2>,
    shares: Vec<NonceShare>,
    jobs: &[Job],
) -> Result<Vec<Signature>, Error> {
    let shares = exactly(jobs.len(), mb.peer(), shares)?;
    let (mut nonces, mut message) = (Vec::new(), Vec::new());
    for ((state, share), job) in states.into_iter().zip(shares).zip(jobs) {
        let nonce = state.nonce(&share, &job.key, mb.peer())?;
        let s2 = state.s2(&nonce, job);
        message.push((state.opening, s2));
        nonces.push(nonce);
    }
    links.check_standing()?;
    mb.send(&message);
    mb.receive_signatures(jobs, &nonces).await
}

/// Step 4 and the online phase. P1 then passes on each `s`, once all have verified.
async fn p1_online<M: Link>(
    links: &Links<M>,
    mb: &mut Mailbox,
    states: &[P1],
    jobs: &[Job],
) -> Result<Vec<Signature>, Error> {
    let p2 = mb.peer();
    let message: Vec<(Opening<NonceShare>, Scalar)> = mb.receive_items(jobs.len()).await?;
    let assemble = |((state, (opening, s2)), job): ((&P1, &(_, _)), &Job)| {
        let nonce = state.nonce(opening, &job.key, p2)?;
        let s = state.s(&nonce, s2);
        let signature = links.verdict(p2, Check::Signature, nonce.signature(&job.m, &s))?;
        Ok((s, signature))
    };
    let (all_s, signatures): (Vec<_>, _) =
        states.iter().zip(&message).zip(jobs).map(assemble).collect::<Result<_, Error>>()?;
    mb.send(&all_s);
    Ok(signatures)
}

impl NonceShare {
    fn new(site: &Transcript, k: &Scalar, rng: &mut Generator) -> Self {
        let point = Point::base(k).normalized();
        Self { point, proof: Relation::logarithm(point).prove(site, [k], rng) }
    }

    /// A table of the point, if its proof holds. The proof and the nonce both multiply that point.
    fn verified(&self, site: &Transcript, sender: PartyId) -> Result<Table, Error> {
        let curve = self.point.curve();
        self.verified_plus(&(Scalar::small(curve, 0), Point::identity(curve)), site, sender)
    }

    /// The same, but the table is of the point plus `r1·G`.
    fn verified_plus(
        &self,
        (r1, r1_point): &(Scalar, Point),
        site: &Transcript,
        sender: PartyId,
    ) -> Result<Table, Error> {
        let table = Table::new(&(self.point + *r1_point), Use::Few);
        Relation::verify_logarithm(self.point, (&table, r1), site, &self.proof, sender)?;
        Ok(table)
    }
}

impl P1 {
    /// `R = k1·(R2 + r1·G)`.
    fn nonce(
        &self,
        opening: &Opening<NonceShare>,
        key: &ChildKey,
        p2: PartyId,
    ) -> Result<Nonce, Error> {
        let share = opening.open(self.k1.curve(), &self.their_site, &self.commitment, p2)?;
        Nonce::product(share.verified_plus(&self.r1, &self.their_site, p2)?, &self.k1, key)
    }

    /// `s = (s2 + r·x1')/k1`. It stays secret until it has verified.
    fn s(&self, nonce: &Nonce, s2: &Scalar) -> Scalar {
        (s2 + &nonce.r * &self.x1_new) * &self.k1_inverse
    }
}

impl P2 {
    /// `R = (k2 + r1)·R1`.
    fn nonce(&self, share: &NonceShare, key: &ChildKey, p1: PartyId) -> Result<Nonce, Error> {
        Nonce::new(share.verified(&self.their_site, p1)?.mul(&self.k2), key)
    }

    /// `s2 = (m + r·x2')/(k2 + r1)`. P2 alone adds a child key's tweak.
    fn s2(&self, nonce: &Nonce, job: &Job) -> Scalar {
        (&job.m + &nonce.r * (&self.x2_new + &job.key.tweak)) * &self.k2_inverse
    }
}
