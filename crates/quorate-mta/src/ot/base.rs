//! The base OTs of one direction: Masny and Rindal, "Endemic Oblivious Transfer", over
//! Diffie-Hellman.
//!
//! The roles are the reverse of the MtA's. Its sender *chooses*, with the bits of Δ, and its receiver
//! *offers* two seeds in each transfer. Both pass the transcript of the chooser's side.

use std::marker::PhantomData;

use elliptic_curve::{
    AffinePoint, CurveArithmetic, Field, FieldBytes, Group, PrimeField, ProjectivePoint, Scalar,
    group::GroupEncoding, point::AffineCoordinates,
};
use hash2curve::{ExpandMsg, ExpandMsgXmd, MapToCurve};
use quorate_common::{Bytes, Progress, Transcript, parallel};
use rand_core::CryptoRng;
use sha2::{Sha256, Sha384, Sha512};
use subtle::ConditionallySelectable;
use zeroize::Zeroizing;

use super::{
    bits::{Secret, bit, secret},
    extension::{ReceiverSeeds, SenderSeeds},
    params::Params,
};
use crate::{Check, Error, Level};

pub(super) const POINT: Check =
    Check::new("ot.base-point", "the peer's base OT holds an invalid point or the identity");

const STAGE: &str = "running base OTs";

/// Two compressed points for each transfer.
pub(super) type Points = Vec<[Bytes; 2]>;

/// What the chooser keeps until the offer comes.
pub(crate) struct Choice {
    delta: Secret<u8>,
    z: Vec<Bytes>,
    u: Points,
}

/// The three steps, on the curve of a level.
pub(super) trait BaseOt {
    fn choose(&self, rng: &mut dyn CryptoRng) -> (Choice, Points);
    fn offer(&self, u: &Points, rng: &mut dyn CryptoRng) -> Result<(ReceiverSeeds, Points), Error>;
    fn take(&self, choice: Choice, b: &Points) -> Result<SenderSeeds, Error>;
}

pub(super) fn base_ot(
    params: Params,
    transcript: Transcript,
    progress: &Progress,
) -> Box<dyn BaseOt> {
    macro_rules! on {
        ($curve:ty, $hash:ty, $suite:literal) => {
            Box::new(Endemic::<$curve, ExpandMsgXmd<$hash>> {
                params,
                transcript,
                progress: progress.clone(),
                domain: concat!("quorate/1 ot base with ", $suite),
                suite: PhantomData,
            })
        };
    }
    match params.level {
        Level::Bits128 => on!(k256::Secp256k1, Sha256, "secp256k1_XMD:SHA-256_SSWU_RO_"),
        Level::Bits192 => on!(p384::NistP384, Sha384, "P384_XMD:SHA-384_SSWU_RO_"),
        Level::Bits256 => on!(p521::NistP521, Sha512, "P521_XMD:SHA-512_SSWU_RO_"),
    }
}

struct Endemic<C, X> {
    params: Params,
    transcript: Transcript,
    progress: Progress,
    /// RFC 9380's domain separation tag.
    domain: &'static str,
    suite: PhantomData<fn(C, X)>,
}

impl<C, X> BaseOt for Endemic<C, X>
where
    C: MapToCurve<ProjectivePoint: GroupEncoding>,
    X: ExpandMsg<C::SecurityLevel>,
{
    /// Step 1: U_{1−c} is random, and U_c = z·G − HG(i, c, U_{1−c}).
    fn choose(&self, rng: &mut dyn CryptoRng) -> (Choice, Points) {
        let mut delta = secret(0, self.params.row_bytes());
        rng.fill_bytes(&mut delta);
        let transfers = parallel::map_random(0..self.params.columns(), rng, |i, rng| {
            let c = bit(&delta, i);
            let (z, z_g) = Self::key_pair(rng);
            let (_, mut other) = Self::key_pair(rng);
            let mut chosen = z_g - self.hash_to_curve(i, c, &encode::<C>(&other));
            ProjectivePoint::<C>::conditional_swap(&mut chosen, &mut other, c.into());
            self.progress.tick(STAGE);
            (
                Bytes::from(&Zeroizing::new(z.to_repr())[..]),
                [encode::<C>(&chosen), encode::<C>(&other)],
            )
        });
        let (z, u): (_, Points) = transfers.into_iter().unzip();
        (Choice { delta, z, u: u.clone() }, u)
    }

    /// Step 2: B_v = w_v·G, and seed v comes from w_v·(U_v + HG(i, v, U_{1−v})).
    fn offer(&self, u: &Points, rng: &mut dyn CryptoRng) -> Result<(ReceiverSeeds, Points), Error> {
        let points = self.decode_all(u)?;
        let transfers = parallel::map_random(points.iter().enumerate(), rng, |(i, points), rng| {
            let w = [Self::key_pair(rng), Self::key_pair(rng)];
            let b = w.each_ref().map(|(_, b)| encode::<C>(b));
            let seeds = [0, 1].map(|v| {
                let key = points[v] + self.hash_to_curve(i, v as u8, &u[i][1 - v]);
                self.seed(i, v as u8, &u[i], &b, key * *w[v].0)
            });
            self.progress.tick(STAGE);
            (seeds, b)
        });
        let (seeds, b): (Vec<_>, _) = transfers.into_iter().unzip();
        Ok((ReceiverSeeds([0, 1].map(|v| self.join(seeds.iter().map(|pair| &pair[v])))), b))
    }

    /// Step 3: seed c comes from z·B_c.
    fn take(&self, choice: Choice, b: &Points) -> Result<SenderSeeds, Error> {
        let points = self.decode_all(b)?;
        let seeds = parallel::map(points.iter().enumerate(), |(i, [b_0, b_1])| {
            let c = bit(&choice.delta, i);
            let mut repr = Zeroizing::new(FieldBytes::<C>::default());
            repr.copy_from_slice(&choice.z[i]);
            let z = Zeroizing::new(Scalar::<C>::from_repr(*repr).unwrap_or(Scalar::<C>::ZERO));
            let b_c = ProjectivePoint::<C>::conditional_select(b_0, b_1, c.into());
            self.progress.tick(STAGE);
            self.seed(i, c, &choice.u[i], &b[i], b_c * *z)
        });
        Ok(SenderSeeds { delta: choice.delta, seeds: self.join(seeds.iter()) })
    }
}

impl<C, X> Endemic<C, X>
where
    C: MapToCurve<ProjectivePoint: GroupEncoding>,
    X: ExpandMsg<C::SecurityLevel>,
{
    fn key_pair(rng: &mut impl CryptoRng) -> (Zeroizing<Scalar<C>>, ProjectivePoint<C>) {
        let scalar = Zeroizing::new(Scalar::<C>::random(rng));
        let point = ProjectivePoint::<C>::mul_by_generator(&scalar);
        (scalar, point)
    }

    fn hash_to_curve(&self, i: usize, v: u8, point: &[u8]) -> ProjectivePoint<C> {
        let message = Zeroizing::new(self.branch(i, v).append("U", point).array::<64>("point"));
        hash2curve::hash_from_bytes::<C, X>(&[message.as_ref()], &[self.domain.as_bytes()])
            .expect("the tag and the output have valid lengths")
    }

    fn seed(
        &self,
        i: usize,
        v: u8,
        u: &[Bytes; 2],
        b: &[Bytes; 2],
        shared: ProjectivePoint<C>,
    ) -> Bytes {
        let mut transcript = self.branch(i, v);
        transcript.append_list("U", u).append_list("B", b);
        transcript.append("shared", &encode::<C>(&*Zeroizing::new(shared)));
        transcript.bytes("seed", self.params.row_bytes()).into()
    }

    fn branch(&self, i: usize, v: u8) -> Transcript {
        let mut transcript = self.transcript.clone();
        transcript.append_number("transfer", i as u64).append("branch", &[v]);
        transcript
    }

    fn decode_all(&self, points: &Points) -> Result<Vec<[ProjectivePoint<C>; 2]>, Error> {
        Check::SHAPE.require(points.len() == self.params.columns())?;
        let pairs = parallel::map(points, |[p, q]| Some([decode_vartime(p)?, decode_vartime(q)?]));
        pairs.into_iter().collect::<Option<_>>().ok_or(Error::Peer(POINT))
    }

    fn join<'a>(&self, seeds: impl Iterator<Item = &'a Bytes>) -> Secret<u8> {
        let mut joined = secret(0, self.params.columns() * self.params.row_bytes());
        for (slot, seed) in joined.chunks_exact_mut(self.params.row_bytes()).zip(seeds) {
            slot.copy_from_slice(seed);
        }
        joined
    }
}

/// The compressed form. The curves' own encoder looks up its tag, which would give a bit of a secret
/// point away.
fn encode<C: CurveArithmetic>(point: &ProjectivePoint<C>) -> Bytes {
    let affine: Zeroizing<AffinePoint<C>> = Zeroizing::new((*point).into());
    [&[2 | affine.y_is_odd().unwrap_u8()], &Zeroizing::new(affine.x())[..]].concat().into()
}

/// Reads a compressed point other than the identity.
fn decode_vartime<P: Group + GroupEncoding>(bytes: &[u8]) -> Option<P> {
    let mut repr = P::Repr::default();
    // The identity and SEC1's compact form have other tags.
    if bytes.len() != repr.as_ref().len() || !matches!(bytes, [2 | 3, ..]) {
        return None;
    }
    repr.as_mut().copy_from_slice(bytes);
    P::from_bytes(&repr).into()
}

#[cfg(test)]
mod tests {
    use quorate_common::testing::seeded;

    use super::*;

    fn endemic() -> Endemic<k256::Secp256k1, ExpandMsgXmd<Sha256>> {
        Endemic {
            params: Params { level: Level::Bits128 },
            transcript: Transcript::new("test"),
            progress: Progress::default(),
            domain: "test",
            suite: PhantomData,
        }
    }

    /// A receiver that knew Δ would have both pads of every transfer.
    #[test]
    fn every_byte_of_delta_is_random() {
        let deltas = [1, 2, 3].map(|seed| endemic().choose(&mut seeded(seed)).0.delta);
        for i in 0..16 {
            assert!(deltas.iter().any(|delta| delta[i] != deltas[0][i]), "byte {i}");
        }
    }

    /// Were the other point left out, the chooser could fit both of its points, and learn both seeds.
    #[test]
    fn the_hash_to_the_curve_covers_the_transfer_the_branch_and_the_other_point() {
        let hash = |i, v, point: &[u8]| endemic().hash_to_curve(i, v, point);
        for other in [hash(1, 0, b"one"), hash(0, 1, b"one"), hash(0, 0, b"two")] {
            assert_ne!(other, hash(0, 0, b"one"));
        }
    }
}
