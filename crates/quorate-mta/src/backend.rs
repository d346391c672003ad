//! What a family of MtAs provides, and the one list of families.

use std::sync::Arc;

use quorate_common::{Bytes, Progress, Transcript};
use rand_core::CryptoRng;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Level, Modulus, Mta, Scheme};

/// One party's half of a pairing, in one family. It serves as receiver and as sender.
///
/// [`Pairing`](crate::Pairing) checks the caller's arguments first: the modulus is served, residues
/// are below it, and rows are equally long and within the limits. It also retires the pairing on any
/// [`Error::Peer`]. The back end checks all that comes from the peer, list lengths included. A cheating
/// receiver can make a context repeat, so a reply's secrecy must rest on the sender's own randomness.
pub(crate) trait Backend: Mta + Sized {
    /// A party's long-term secret, shared by its pairings with all peers.
    type Key: Send + Sync;
    /// A party's state between rounds of set-up.
    type Setup: Send;
    /// What each party sends in each round of set-up.
    type SetupMessage: Serialize + DeserializeOwned + Send + Sync;

    fn generate(spec: &Spec, rng: &mut dyn CryptoRng, progress: &Progress) -> Self::Key;

    /// The container adds the format version, here and in [`store`](Self::store).
    fn store_key(key: &Self::Key) -> Bytes;

    fn load_key(spec: &Spec, bytes: &[u8]) -> Option<Self::Key>;

    /// Begins set-up. Both parties do the same, sending one message each per round.
    fn start(
        key: &Arc<Self::Key>,
        cx: &SetupContext,
        rng: &mut dyn CryptoRng,
    ) -> (Self::Setup, Self::SetupMessage);

    /// Takes the peer's message of this round.
    fn advance(
        setup: Self::Setup,
        cx: &SetupContext,
        message: &Self::SetupMessage,
        rng: &mut dyn CryptoRng,
    ) -> Result<Step<Self>, Error>;

    /// Everything but the party's own key.
    fn store(&self) -> Bytes;

    /// Repeats the cheap checks of set-up, but not its proofs.
    fn load(key: &Arc<Self::Key>, bytes: &[u8]) -> Option<Self>;
}

pub(crate) enum Step<B: Backend> {
    Continue(B::Setup, B::SetupMessage),
    Done(B),
}

/// What a key was made for.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub(crate) scheme: Scheme,
    /// Only a class group depends on this prime. The other families must use its level alone.
    pub(crate) modulus: Modulus,
}

impl Spec {
    pub(crate) fn level(&self) -> Level {
        self.modulus.level()
    }

    pub(crate) fn serves(&self, modulus: &Modulus) -> bool {
        match self.scheme {
            Scheme::Cl => *modulus == self.modulus,
            _ => modulus.level() == self.level(),
        }
    }

    /// Equal for two keys exactly when they can pair.
    pub(crate) fn terms(&self) -> Bytes {
        let modulus = if self.scheme == Scheme::Cl { self.modulus.to_bytes() } else { Vec::new() };
        quorate_common::codec::encode(&(self.scheme, self.level().bits(), modulus)).into()
    }
}

/// What ties one set-up to its place.
pub(crate) struct SetupContext {
    pub(crate) spec: Spec,
    /// Holds fresh randomness from both parties.
    pub(crate) run: Bytes,
    pub(crate) me: Bytes,
    pub(crate) peer: Bytes,
    pub(crate) progress: Progress,
}

impl SetupContext {
    /// A transcript for what this party proves or sends; the peer's [`theirs`](Self::theirs).
    pub(crate) fn ours(&self, domain: &str) -> Transcript {
        self.transcript(domain, &self.me, &self.peer)
    }

    /// A transcript for what the peer proves or sends.
    pub(crate) fn theirs(&self, domain: &str) -> Transcript {
        self.transcript(domain, &self.peer, &self.me)
    }

    fn transcript(&self, domain: &str, from: &[u8], to: &[u8]) -> Transcript {
        let mut transcript = Transcript::new(domain);
        transcript
            .append("terms", &self.spec.terms())
            .append("run", &self.run)
            .append("from", from)
            .append("to", to);
        transcript
    }
}

/// Declares an enum with a variant for each family, holding `$member` of that family's back end.
/// Messages hold a variant's position: add new families at the end.
macro_rules! per_family {
    ($(#[$attribute:meta])* enum $name:ident($member:ident)) => {
        $(#[$attribute])*
        pub(crate) enum $name {
            Jl($member<$crate::jl::JoyeLibert>),
            Paillier($member<$crate::paillier::Paillier>),
            Ot($member<$crate::ot::Ot>),
            Cl($member<$crate::cl::Cl>),
        }
    };
}

/// Evaluates `$body` with `$B` as the back end of `$scheme`. Inside it, `wrap!(Enum, value)` builds
/// that family's variant of a [`per_family`] enum, `own!` opens one of ours, and `received!` tries to
/// open one of the peer's.
macro_rules! with_backend {
    ($scheme:expr, $B:ident => $body:expr) => {
        match $scheme {
            $crate::Scheme::Jl | $crate::Scheme::JlCompact | $crate::Scheme::JlCommitted => {
                with_backend!(@ Jl, $crate::jl::JoyeLibert, $B, $body)
            }
            $crate::Scheme::Paillier => with_backend!(@ Paillier, $crate::paillier::Paillier, $B, $body),
            $crate::Scheme::Ot => with_backend!(@ Ot, $crate::ot::Ot, $B, $body),
            $crate::Scheme::Cl => with_backend!(@ Cl, $crate::cl::Cl, $B, $body),
        }
    };
    (@ $variant:ident, $backend:ty, $B:ident, $body:expr) => {{
        #[allow(dead_code)]
        type $B = $backend;
        #[allow(unused_macros)]
        macro_rules! wrap {
            ($family:ident, $value:expr) => { $family::$variant($value.into()) };
        }
        #[allow(unused_macros)]
        macro_rules! own {
            ($family:ident, $value:expr) => {
                match $value {
                    $family::$variant(inner) => inner,
                    _ => unreachable!("built for the same scheme"),
                }
            };
        }
        #[allow(unused_macros)]
        macro_rules! received {
            ($family:ident, $value:expr) => {
                match $value {
                    $family::$variant(inner) => Ok(inner),
                    _ => Err($crate::Error::Peer($crate::Check::SHAPE)),
                }
            };
        }
        $body
    }};
}

pub(crate) use {per_family, with_backend};
