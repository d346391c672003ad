//! Working ahead. Round 2 has an MtA reply and a part that reveals the nonce: a prepared run sends
//! them apart, and a presignature has sent both.

use quorate_common::Generator;

use super::{
    round_1, round_2, round_3,
    steps::{Hidden, Revealed},
};
use crate::{
    Error, Signature,
    math::Ec,
    session::Mailbox,
    sign::{
        links::Links,
        multiply::Link,
        nonce::{ChildKey, Job},
        precomputed::Rest,
        state::SignerState,
    },
};

/// Holds back the opening, `X_i`, `Γ` and `ψ`.
pub(in crate::sign) async fn prepare<C: Ec, M: Link>(
    signer: &SignerState<C, M>,
    mb: &mut Mailbox,
    count: usize,
    rng: &mut Generator,
) -> Result<Vec<Hidden<C>>, Error> {
    let (answered, replies) = round_1(signer, mb, count, rng).await?.answer(signer, mb, rng)?;
    let replies = mb.scatter(replies).await?;
    answered.finish(&signer.links, mb, &replies, rng)
}

impl<C: Ec> Rest<C> for Hidden<C> {
    type Output = Signature;

    async fn finish<M: Link>(
        self,
        links: &Links<M>,
        mb: &mut Mailbox,
        job: Job<C>,
        _: &mut Generator,
    ) -> Result<Signature, Error> {
        let checks = mb.peers().iter().map(|&peer| (peer, self.check_for(peer))).collect();
        let (reveals, checks) = mb.exchange(self.reveal(), checks).await?;
        let revealed = self.check(links, &reveals, &checks, &job.key)?;
        Ok(round_3(links, mb, vec![revealed], &[job]).await?.swap_remove(0))
    }
}

pub(in crate::sign) async fn presign<C: Ec, M: Link>(
    signer: &SignerState<C, M>,
    mb: &mut Mailbox,
    key: &ChildKey<C>,
    count: usize,
    rng: &mut Generator,
) -> Result<Vec<Revealed<C>>, Error> {
    let requested = round_1(signer, mb, count, rng).await?;
    round_2(signer, mb, requested, &vec![key; count], rng).await
}

impl<C: Ec> Rest<C> for Revealed<C> {
    type Output = Option<Signature>;

    async fn finish<M: Link>(
        self,
        links: &Links<M>,
        mb: &mut Mailbox,
        job: Job<C>,
        _: &mut Generator,
    ) -> Result<Option<Signature>, Error> {
        Ok(round_3(links, mb, vec![self], &[job]).await?.pop())
    }
}
