//! What one signer computes from its secrets, for one signature. All of it is constant-time.
//!
//! `x_i = d_in − e_in`, and `e_in` is public. So `d` and `χ` are as secret as the key share.

use quorate_common::{Generator, declassify, parallel};

use super::{
    messages::{Down, NewShare, NonceShare, Resharing, Reveal, Top, Up},
    public::{Ascent, Chain, Committed, Opened, Reshared, Statement},
};
use crate::{
    Check, Error, PartyId,
    by_party::ByParty,
    error::gather,
    math::{Commitment, Ec, Opening, Point, PointOrIdentity, Scalar},
    session::Mailbox,
    sign::{links::Links, multiply::Link, nonce::Job},
};

/// A signer's state until step 4. The MtAs fill it in, with `d_ij + c_ij = χ_ij·k_j`.
pub(in crate::sign) struct Products<C: Ec> {
    me: PartyId,
    x_i: Scalar<C>,
    /// `X_n`, and for P_n every `X_i`.
    pub(super) public_shares: ByParty<Point<C>>,
    pub(super) k: Scalar<C>,
    pub(super) reveal: Reveal<C>,
    pub(super) commitments: ByParty<Committed>,
    /// With each higher signer.
    pub(super) chi: ByParty<Scalar<C>>,
    pub(super) d: ByParty<Scalar<C>>,
    /// With each lower signer.
    pub(super) c: ByParty<Scalar<C>>,
}

/// A signer's state from step 4 on.
pub(super) struct Level<C: Ec> {
    me: PartyId,
    k: Scalar<C>,
    z: Scalar<C>,
}

/// Step 1: `Com(K_i, DL(K_i; G))`.
pub(super) fn commit_to_nonce<C: Ec>(
    mb: &Mailbox,
    item: usize,
    k: &Scalar<C>,
    rng: &mut Generator,
) -> (Commitment, Opening<NonceShare<C>>) {
    let (site, point) = (Committed::site(mb, mb.me(), item), Point::base(k).normalized());
    let proof = Statement::logarithm(site.clone(), point).prove(k, rng);
    Opening::commit(C::CURVE, &site, NonceShare { point: PointOrIdentity(point), proof }, rng)
}

impl<C: Ec> Products<C> {
    pub(super) fn new(
        me: PartyId,
        x_i: Scalar<C>,
        public_shares: ByParty<Point<C>>,
        k: Scalar<C>,
        nonce: Opening<NonceShare<C>>,
    ) -> Self {
        let (commitments, chi, d, c) = Default::default();
        let reveal = Reveal { nonce, gammas: Vec::new() };
        Self { me, x_i, public_shares, k, reveal, commitments, chi, d, c }
    }

    /// Step 3, the input check: `χ_ij·K_j = Γ_ij + d_ij·G`. Its verdict can depend on `χ_ij`.
    pub(super) fn check_inputs(
        &self,
        links: &Links<impl Link>,
        opened: &Opened<C>,
    ) -> Result<(), Error> {
        gather(parallel::map(&self.chi, |(&j, chi)| {
            let holds = opened.k(j) * chi == opened.gamma(self.me, j) + Point::base(&self.d[&j]);
            let holds = declassify(holds, "the input check passes");
            #[cfg(test)]
            let holds = holds || crate::tests::cheats::is_waived(Check::Consistency);
            links.verdict(j, Check::Consistency, holds.then_some(()))
        }))
    }

    /// Step 3: `Y_ij` with its proof, and `e_ij = d_ij − a_ij`.
    pub(super) fn reshare(&self, opened: &Opened<C>, rng: &mut Generator) -> Resharing<C> {
        let new_share = |(&j, chi): (&PartyId, &Scalar<C>)| {
            let y = Point::base(chi).normalized();
            let proof = opened.statement_for_y(self.me, j, y).prove(chi, rng);
            NewShare { y, proof, e: &self.d[&j] - self.a(j) }
        };
        let shares = self.chi.iter().map(new_share).collect();
        let ascent = opened.first_ascent();
        Resharing { shares, up: (ascent.j == self.me).then(|| step_up(ascent, &self.k, rng)) }
    }

    /// Step 4, the share check: `k_j·Y_ij = Γ_ij + e_ij·G + A_ij`. P_i has proved that it knows the
    /// logarithm of `Y_ij`, so the verdict tells it nothing.
    pub(super) fn check_shares(
        &self,
        reshared: &Reshared<C>,
        job: &Job<C>,
    ) -> Result<Level<C>, Error> {
        let j = self.me;
        let moved: Vec<_> = gather(parallel::map(&self.c, |(&i, c)| {
            let NewShare { y, e, .. } = reshared.share(i, j);
            let (moved, a) = (c + e, reshared.a(i, j).unwrap_or_else(|| self.public_shares[&i]));
            let holds = *y * &self.k == Point::base(&moved) + a;
            Check::Resharing.require_of(i, declassify(holds, "the share check passes"))?;
            Ok(moved)
        }))?;
        // P_n alone adds a child key's tweak.
        let is_top = self.chi.parties().is_empty();
        let own = if is_top { &self.x_i + &job.key.tweak } else { self.a(j).clone() };
        Ok(Level { me: j, k: self.k.clone(), z: own - moved.into_iter().sum::<Scalar<C>>() })
    }

    /// This signer's share at level `j`: `χ_(i,j+1)`, or `x_i` at the top.
    fn a(&self, j: PartyId) -> &Scalar<C> {
        self.chi.next_after(j).unwrap_or(&self.x_i)
    }
}

impl<C: Ec> Level<C> {
    /// Step 5.
    pub(super) fn step_up(&self, chain: &Chain<C>, rng: &mut Generator) -> Result<Up<C>, Error> {
        Ok(step_up(chain.ascent(self.me), &self.k, rng))
    }

    /// Step 6.
    pub(super) fn step_down(
        &self,
        chain: &Chain<C>,
        rng: &mut Generator,
    ) -> Result<Down<C>, Error> {
        self.step_down_under(chain.nonce_point, chain, rng)
    }

    /// Both of P_n's steps.
    pub(super) fn top(&self, chain: &Chain<C>, rng: &mut Generator) -> Result<Top<C>, Error> {
        let up = self.step_up(chain, rng)?;
        Ok(Top { down: self.step_down_under(up.point, chain, rng)?, up })
    }

    pub(super) fn step_down_under(
        &self,
        nonce_point: Point<C>,
        chain: &Chain<C>,
        rng: &mut Generator,
    ) -> Result<Down<C>, Error> {
        let s = (&chain.s + chain.nonce(nonce_point)?.r * &self.z) * self.k.invert()?;
        let key_proof = chain.key_statement(self.me).map(|it| it.prove(&self.k, rng));
        Ok(Down { s, key_proof })
    }
}

/// `R_j = k_j·R_(j−1)`.
fn step_up<C: Ec>(ascent: Ascent<C>, k: &Scalar<C>, rng: &mut Generator) -> Up<C> {
    let point = declassify((ascent.below * k).normalized(), "a broadcast");
    ascent.prove(point, k, rng)
}
