//! The scheme under test, and what the tests share.

use elliptic_curve::{
    CurveArithmetic, FieldBytes, Group, PrimeField, ProjectivePoint, Scalar, group::GroupEncoding,
};
use quorate_common::{Bytes, codec, testing::seeded};
use quorate_mta::{
    Anchor, Check, Context, Error, Input, Level, Modulus, Mta, Pairing, Reply, Request, Residue,
    Scheme, rand_core::CryptoRng, testing,
};

#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub scheme: Scheme,
    pub level: Level,
}

/// How many alterations a test tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Sample,
    Sweep,
}

/// A stored pairing: version, key's name, pairing's name, and the scheme's own part.
pub type StoredPairing = (u8, [u8; 16], [u8; 32], Bytes);

impl Subject {
    pub fn modulus(self) -> Modulus {
        testing::modulus(self.level)
    }

    /// Two halves that no other call's failures retire.
    pub fn pair(self) -> (Pairing, Pairing) {
        testing::pairings(self.scheme, &self.modulus())
    }

    /// Whether an MtA takes a few milliseconds at most, at any level.
    pub fn is_quick(self) -> bool {
        self.scheme == Scheme::Ot
    }

    /// Whether set-up takes seconds.
    pub fn pairs_slowly(self) -> bool {
        matches!(self.scheme, Scheme::JlCommitted | Scheme::Paillier) || self.level > Level::Bits128
    }

    /// Another scheme.
    pub fn foreign(self) -> Self {
        match self.scheme {
            Scheme::Ot => Self { scheme: Scheme::Jl, level: Level::Bits128 },
            _ => Self { scheme: Scheme::Ot, ..self },
        }
    }

    /// `logarithm·G`, on the curve whose order is [`modulus`](Self::modulus).
    pub fn anchor(self, logarithm: &Residue) -> Box<dyn Anchor> {
        match self.level {
            Level::Bits128 => Point::<k256::Secp256k1>::boxed(self.modulus(), logarithm),
            Level::Bits192 => Point::<p384::NistP384>::boxed(self.modulus(), logarithm),
            _ => Point::<p521::NistP521>::boxed(self.modulus(), logarithm),
        }
    }
}

struct Point<C: CurveArithmetic> {
    q: Modulus,
    point: ProjectivePoint<C>,
}

impl<C: CurveArithmetic<ProjectivePoint: GroupEncoding>> Point<C> {
    fn boxed(q: Modulus, logarithm: &Residue) -> Box<dyn Anchor> {
        let point = ProjectivePoint::<C>::mul_by_generator(&Self::scalar(&q, logarithm));
        Box::new(Self { q, point })
    }

    fn scalar(q: &Modulus, value: &Residue) -> Scalar<C> {
        Scalar::<C>::from_repr(FieldBytes::<C>::try_from(&q.encode(value)[..]).unwrap()).unwrap()
    }
}

impl<C: CurveArithmetic<ProjectivePoint: GroupEncoding>> Anchor for Point<C> {
    fn combine(&self, g: &Residue, x: &Residue) -> Vec<u8> {
        let [g, x] = [g, x].map(|value| Self::scalar(&self.q, value));
        (ProjectivePoint::<C>::mul_by_generator(&g) + self.point * x).to_bytes().as_ref().to_vec()
    }
}

pub fn context(q: &Modulus) -> Context<'_> {
    Context::new(b"run", b"receiver", b"sender", q)
}

pub fn randoms<const N: usize>(q: &Modulus, seed: u64) -> [Residue; N] {
    let rng = &mut seeded(seed);
    std::array::from_fn(|_| q.random(rng))
}

/// A row of the sender's inputs, none with an anchor.
pub fn plain(values: &[Residue]) -> Vec<Input<'static>> {
    values.iter().map(|value| Input::new(value.clone(), None)).collect()
}

pub fn anchors<'a>(inputs: &[Vec<Input<'a>>]) -> Vec<Vec<Option<&'a dyn Anchor>>> {
    inputs.iter().map(|row| row.iter().map(Input::anchor).collect()).collect()
}

/// The receiver's inputs.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Chosen(&'a [Residue]),
    Random,
}

/// Runs a batch through its encodings, and asserts that any shares it ends with are right.
pub fn multiply(
    (receiver, sender): (&Pairing, &Pairing),
    q: &Modulus,
    wanted: Wanted<'_>,
    a: &[Vec<Input<'_>>],
    rng: &mut dyn CryptoRng,
) -> Result<(), Error> {
    let cx = context(q);
    let (request, pending, b) = match wanted {
        Wanted::Random => receiver.request_random(&cx, a.len(), rng)?,
        Wanted::Chosen(b) => {
            let (request, pending) = receiver.request_batch(&cx, b, rng)?;
            (request, pending, b.to_vec())
        }
    };
    let request = Request::from_bytes(&request.to_bytes())?;
    let (reply, alpha) = sender.respond_batch(&cx, &request, a, rng)?;
    let reply = Reply::from_bytes(&reply.to_bytes())?;
    let beta = receiver.finish_batch(&cx, pending, &reply, &anchors(a))?;
    assert_shares(q, a, &b, [&alpha, &beta]);
    Ok(())
}

/// One MtA of random inputs.
pub fn multiply_once(halves: (&Pairing, &Pairing), q: &Modulus, seed: u64) -> Result<(), Error> {
    multiply(halves, q, Wanted::Random, &[plain(&randoms::<1>(q, seed))], &mut seeded(!seed))
}

pub fn assert_shares(
    q: &Modulus,
    a: &[Vec<Input<'_>>],
    b: &[Residue],
    [alpha, beta]: [&[Vec<Residue>]; 2],
) {
    assert_eq!([b.len(), alpha.len(), beta.len()], [a.len(); 3]);
    for (i, row) in a.iter().enumerate() {
        assert_eq!([alpha[i].len(), beta[i].len()], [row.len(); 2]);
        for (j, a) in row.iter().enumerate() {
            let (alpha, beta) = (&alpha[i][j], &beta[i][j]);
            assert!([alpha, beta].iter().all(|share| q.decode(&q.encode(share)).is_some()));
            assert_eq!(q.add(alpha, beta), q.mul(a.value(), &b[i]), "wrong shares at {i}, {j}");
        }
    }
}

/// Asserts that `victim` blamed its peer and retired, and returns the failed check.
#[track_caller]
pub fn assert_refused<T>(victim: &Pairing, outcome: Result<T, Error>) -> Check {
    match outcome {
        Err(Error::Peer(check)) => {
            assert!(victim.is_retired(), "{} did not retire the pairing", check.name());
            check
        }
        other => panic!("expected a failed check, got {:?}", other.map(|_| "a result")),
    }
}

/// The same half under another pairing's name.
pub fn renamed(half: &Pairing) -> Pairing {
    let mut stored: StoredPairing = codec::decode(&half.to_bytes()).unwrap();
    stored.2[0] ^= 1;
    Pairing::from_bytes(half.key(), &codec::encode(&stored)).unwrap()
}

/// Up to `count` of `items`, in a seeded random order.
pub fn sample<T>(items: impl IntoIterator<Item = T>, count: usize, seed: u64) -> Vec<T> {
    let rng: &mut dyn CryptoRng = &mut seeded(seed);
    let mut keyed: Vec<_> = items.into_iter().map(|item| (rng.next_u64(), item)).collect();
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().take(count).map(|(_, item)| item).collect()
}
