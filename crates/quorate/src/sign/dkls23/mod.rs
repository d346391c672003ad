//! Doerner, Kondi, Lee and shelat, "Threshold ECDSA in Three Rounds", protocol 3.6, with Segev's
//! checks on the output.
//!
//! The signers get additive shares `u_i` of `k·φ` and `w_i` of `(m + r·x)·φ`, for a random mask `φ`,
//! and `s` is the ratio of the sums. The paper's round 2 has an MtA reply and a part that reveals the
//! nonce; a prepared run sends them apart.

use quorate_common::{Generator, Transcript, parallel};
use serde::{Deserialize, Serialize};

use super::{
    multiply::{Link, Rows},
    nonce::{ChildKey, Job, Nonce},
    precomputed::Rest,
    rounds::by_item,
    seat::{Links, Seat},
};
use crate::{
    Check, Error, PartyId, Signature,
    by_party::ByParty,
    error::gather,
    math::{Commitment, Ec, Opening, Point, Scalar},
    session::Mailbox,
};

/// `ψ = φ − χ` goes to every peer before its reply comes, so colluders learn the differences of their
/// `χ`. The cheaper request for a random input is shown to bear that for two of them, and no more.
const MOST_SIGNERS_WITH_RANDOM_REQUESTS: usize = 3;

/// One signer's state for one signature, until the nonce is revealed.
pub(super) struct Hidden<C: Ec> {
    /// `(k_i, x_i)`.
    inputs: [Scalar<C>; 2],
    phi: Scalar<C>,
    root_key: Point<C>,
    reveal: Reveal<C>,
    peers: ByParty<WithPeer<C>>,
}

struct WithPeer<C: Ec> {
    commitment: Commitment,
    site: Transcript,
    chi: Scalar<C>,
    /// Shares of the two products as sender; `d` holds those as receiver, once the reply is in.
    c: [Scalar<C>; 2],
    d: [Scalar<C>; 2],
    check: PairCheck<C>,
}

/// The part of round 2 for all signers.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
struct Reveal<C: Ec> {
    nonce: Opening<Point<C>>,
    public_share: Point<C>,
}

/// The part of round 2 for one peer.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
struct PairCheck<C: Ec> {
    gamma: [Point<C>; 2],
    psi: Scalar<C>,
}

/// One signer's state for one signature, with only round 3 to go.
pub(super) struct Revealed<C: Ec> {
    nonce: Nonce<C>,
    phi: Scalar<C>,
    u: Scalar<C>,
    v: Scalar<C>,
}

/// Round 3.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Share<C: Ec> {
    nonce: Point<C>,
    u: Scalar<C>,
    w: Scalar<C>,
}

/// What is under way between rounds 1 and 2.
struct Answered<C: Ec, M: Link> {
    items: Vec<Hidden<C>>,
    pending: ByParty<M::Pending>,
    replies: ByParty<M::Reply>,
}

pub(super) async fn sign<C: Ec, M: Link>(
    seat: &Seat<C, M>,
    mb: &mut Mailbox,
    jobs: &[Job<C>],
    rng: &mut Generator,
) -> Result<Vec<Signature>, Error> {
    let keys: Vec<_> = jobs.iter().map(|job| &job.key).collect();
    let revealed = rounds_1_and_2(seat, mb, &keys, rng).await?;
    round_3(&seat.links, mb, revealed, jobs).await
}

/// Holds back the opening, `X_i`, `Γ` and `ψ`.
pub(super) async fn prepare<C: Ec, M: Link>(
    seat: &Seat<C, M>,
    mb: &mut Mailbox,
    count: usize,
    rng: &mut Generator,
) -> Result<Vec<Hidden<C>>, Error> {
    let Answered { mut items, pending, replies } = round_1(seat, mb, count, rng).await?;
    let replies = mb.scatter(replies).await?;
    take_replies(seat, mb, &mut items, pending, &replies, rng)?;
    Ok(items)
}

impl<C: Ec> Rest<C> for Hidden<C> {
    type Output = Signature;

    async fn finish<M: Link>(
        self,
        links: &Links<M>,
        mb: &mut Mailbox,
        job: Job<C>,
    ) -> Result<Signature, Error> {
        let checks = self.peers.iter().map(|(&peer, with)| (peer, with.check.clone())).collect();
        let (reveals, checks) = mb.exchange(self.reveal.clone(), checks).await?;
        let revealed = self.check(links, &reveals, &checks, &job.key)?;
        Ok(round_3(links, mb, vec![revealed], &[job]).await?.swap_remove(0))
    }
}

pub(super) async fn presign<C: Ec, M: Link>(
    seat: &Seat<C, M>,
    mb: &mut Mailbox,
    key: &ChildKey<C>,
    count: usize,
    rng: &mut Generator,
) -> Result<Vec<Revealed<C>>, Error> {
    rounds_1_and_2(seat, mb, &vec![key; count], rng).await
}

impl<C: Ec> Rest<C> for Revealed<C> {
    type Output = Option<Signature>;

    async fn finish<M: Link>(
        self,
        links: &Links<M>,
        mb: &mut Mailbox,
        job: Job<C>,
    ) -> Result<Option<Signature>, Error> {
        Ok(round_3(links, mb, vec![self], &[job]).await?.pop())
    }
}

/// Round 1, and the making of all that round 2 sends.
async fn round_1<C: Ec, M: Link>(
    seat: &Seat<C, M>,
    mb: &mut Mailbox,
    count: usize,
    rng: &mut Generator,
) -> Result<Answered<C, M>, Error> {
    let me = mb.me();

    // Commit to R_i, and ask each peer for products with a fresh χ.
    let all_k: Vec<_> = (0..count).map(|_| Scalar::<C>::random(rng)).collect();
    let commit = |(item, k)| {
        Opening::commit(C::CURVE, &mb.early_site(me, "R", item), Point::base(k).normalized(), rng)
    };
    let (commitments, openings): (Vec<_>, Vec<_>) = all_k.iter().enumerate().map(commit).unzip();
    let peers = mb.peers().iter().map(|&peer| (peer, ()));
    let (requests, (pending, all_chi)): (ByParty<_>, (ByParty<_>, ByParty<_>)) =
        seat.links.each::<C, _, _, _>(mb, peers, rng, |pair, (), rng| {
            let ((request, pending), chi) =
                if seat.signers.len() <= MOST_SIGNERS_WITH_RANDOM_REQUESTS {
                    pair.request_random(count, rng)?
                } else {
                    let chi: Vec<_> = (0..count).map(|_| Scalar::random(rng)).collect();
                    (pair.request(&chi, rng)?, chi)
                };
            Ok(((pair.peer, request), ((pair.peer, pending), (pair.peer, chi))))
        })?;
    let (commitments, requests) = mb.exchange_items(commitments, requests).await?;

    // Answer each request once, for both k_i and a rerandomised share x_i.
    let (x_i, root_key) = (seat.x_i(), seat.share.key().public_key().point());
    let with_share = |(item, k)| {
        let mut site = mb.run().clone();
        [k, &x_i + seat.share.zero_share(&seat.signers, site.append_number("item", item as u64))]
    };
    let inputs: Rows<C, 2> = all_k.into_iter().enumerate().map(with_share).collect();
    let (replies, all_c): (ByParty<_>, ByParty<_>) =
        seat.links.each(mb, requests, rng, |pair, request, rng| {
            let (reply, c) = pair.respond(&request, &inputs, [None; 2], rng)?;
            Ok(((pair.peer, reply), (pair.peer, c)))
        })?;

    let items = inputs.into_iter().zip(openings).enumerate();
    let items = parallel::map_random(items, rng, |(item, (inputs, nonce)), rng| {
        let phi = Scalar::random(rng);
        let with_peer = |&peer: &PartyId| {
            let (chi, c) = (all_chi[&peer][item].clone(), all_c[&peer][item].clone());
            let gamma = c.each_ref().map(|c| Point::base(c).normalized());
            let check = PairCheck { gamma, psi: &phi - &chi };
            let (commitment, site) =
                (commitments[item][&peer].clone(), mb.early_site(peer, "R", item));
            (peer, WithPeer { commitment, site, chi, c, d: [0, 0].map(Scalar::small), check })
        };
        let peers = mb.peers().iter().map(with_peer).collect();
        let reveal = Reveal { nonce, public_share: Point::base(&inputs[1]).normalized() };
        Hidden { inputs, phi, root_key, reveal, peers }
    });
    Ok(Answered { items, pending, replies })
}

async fn rounds_1_and_2<C: Ec, M: Link>(
    seat: &Seat<C, M>,
    mb: &mut Mailbox,
    keys: &[&ChildKey<C>],
    rng: &mut Generator,
) -> Result<Vec<Revealed<C>>, Error> {
    let Answered { mut items, pending, replies } = round_1(seat, mb, keys.len(), rng).await?;

    // Round 2. Its echo shows that all signers got the same commitments.
    let reveals = items.iter().map(|item| item.reveal.clone()).collect();
    let with_checks = |(peer, reply)| {
        let checks: Vec<_> = items.iter().map(|item| item.peers[&peer].check.clone()).collect();
        (peer, (reply, checks))
    };
    let direct = replies.into_iter().map(with_checks).collect();
    let (reveals, direct) = mb.exchange_items(reveals, direct).await?;
    let (replies, checks) =
        direct.into_iter().map(|(peer, (reply, checks))| ((peer, reply), (peer, checks))).unzip();

    let checks = by_item(keys.len(), checks)?;
    take_replies(seat, mb, &mut items, pending, &replies, rng)?;
    gather(parallel::map(items.into_iter().enumerate(), |(item, hidden)| {
        hidden.check(&seat.links, &reveals[item], &checks[item], keys[item])
    }))
}

fn take_replies<C: Ec, M: Link>(
    seat: &Seat<C, M>,
    mb: &Mailbox,
    items: &mut [Hidden<C>],
    pending: ByParty<M::Pending>,
    replies: &ByParty<M::Reply>,
    rng: &mut Generator,
) -> Result<(), Error> {
    let count = items.len();
    let all_d: ByParty<_> = seat.links.each(mb, pending, rng, |pair, pending, _| {
        Ok((pair.peer, pair.finish(pending, &replies[&pair.peer], count, [None; 2])?))
    })?;
    for (item, hidden) in items.iter_mut().enumerate() {
        hidden.peers.iter_mut().for_each(|(peer, with)| with.d = all_d[peer][item].clone());
    }
    Ok(())
}

impl<C: Ec> Hidden<C> {
    /// The checks that come before round 3, and the values of it that need no message.
    fn check(
        self,
        links: &Links<impl Link>,
        reveals: &ByParty<Reveal<C>>,
        checks: &ByParty<PairCheck<C>>,
        key: &ChildKey<C>,
    ) -> Result<Revealed<C>, Error> {
        // Each peer's MtA inputs are the logarithms of its R_j and X_j.
        let nonce_shares: Vec<_> = gather(parallel::map(&self.peers, |(&peer, with)| {
            let (Reveal { nonce, public_share }, PairCheck { gamma, .. }) =
                (&reveals[&peer], &checks[&peer]);
            let nonce = *nonce.open(C::CURVE, &with.site, &with.commitment, peer)?;
            let holds =
                |i: usize, point: Point<C>| point * &with.chi - gamma[i] == Point::base(&with.d[i]);
            let consistent = holds(0, nonce) & holds(1, *public_share);
            links.verdict(peer, Check::Consistency, consistent.then_some(nonce))
        }))?;
        let public_shares = reveals.values().map(|reveal| reveal.public_share);
        Check::PublicShares.require(public_shares.sum::<Point<C>>() == self.root_key)?;
        let nonce = nonce_shares.into_iter().sum::<Point<C>>() + *self.reveal.nonce.own_value();

        let mask = &self.phi + checks.values().map(|check| &check.psi).sum::<Scalar<C>>();
        let [u, v] = [0, 1].map(|i| {
            let cross_terms = self.peers.values().map(|with| &with.c[i] + &with.d[i]);
            &self.inputs[i] * &mask + cross_terms.sum::<Scalar<C>>()
        });
        // The φ_i add up to φ, so this moves the key by the child's tweak.
        let v = v + &key.tweak * &self.phi;
        Ok(Revealed { nonce: Nonce::new(nonce, key)?, phi: self.phi, u, v })
    }
}

async fn round_3<C: Ec, M: Link>(
    links: &Links<M>,
    mb: &mut Mailbox,
    items: Vec<Revealed<C>>,
    jobs: &[Job<C>],
) -> Result<Vec<Signature>, Error> {
    let share = |(Revealed { nonce, phi, u, v }, job): (Revealed<C>, &Job<C>)| {
        (Share { nonce: nonce.point, u, w: &job.m * phi + &nonce.r * v }, nonce)
    };
    let (shares, nonces): (Vec<_>, Vec<_>) = items.into_iter().zip(jobs).map(share).unzip();
    links.check_standing()?;
    let shares = mb.broadcast_items(shares).await?;

    // Output.
    let assemble = |(item, job): (usize, &Job<C>)| {
        let (shares, nonce) = (&shares[item], &nonces[item]);
        Check::Nonce.require(shares.values().all(|share| share.nonce == nonce.point))?;
        let u: Scalar<C> = shares.values().map(|share| &share.u).sum();
        let w: Scalar<C> = shares.values().map(|share| &share.w).sum();
        nonce.signature_vartime(&job.m, &(w * u.invert()?)).ok_or(Check::Signature.abort())
    };
    jobs.iter().enumerate().map(assemble).collect()
}
