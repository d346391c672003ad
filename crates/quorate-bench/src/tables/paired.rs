//! Two parties with fresh keys for one MtA, and what that set-up cost.

use std::time::Duration;

use quorate::{
    Pairing, PairingKey, Progress, Scheme,
    mta::{Context, Modulus, Setup, SetupStep, rand_core::CryptoRng},
};
use quorate_mta::printed;

use super::Part;
use crate::{Error, Result, mta::convert, timing::timed};

/// An MtA to measure. The printed one is no [`Scheme`], so no key can be made with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// A position in [`Scheme::ALL`].
    Ours(usize),
    /// Joye-Libert with the paper's unsafe sizes.
    Printed,
}

impl Subject {
    /// Every one.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Scheme::ALL.len()).map(Self::Ours).chain([Self::Printed])
    }

    /// Its name in options and reports.
    pub fn name(self) -> &'static str {
        self.scheme().map_or("jl-printed", Scheme::name)
    }

    fn scheme(self) -> Option<Scheme> {
        match self {
            Self::Ours(index) => Some(Scheme::ALL[index]),
            Self::Printed => None,
        }
    }

    pub(super) fn is_in(self, part: Part, level: u32) -> bool {
        match part {
            Part::Table4 | Part::Table5 => true,
            Part::Table6 => self != Self::Printed,
            Part::Figure4 => self.scheme() != Some(Scheme::Ot),
            Part::Figure1 => self != Self::Printed && level == 128,
        }
    }
}

pub enum Paired {
    Ours(Box<(Pairing, Pairing)>),
    Printed(Box<printed::Parties>),
}

pub struct SetupCost {
    pub both_keys: Duration,
    pub pairing: Duration,
    pub bytes: usize,
}

impl Paired {
    pub fn new(mta: Subject, q: &Modulus, rng: &mut dyn CryptoRng) -> Result<(Self, SetupCost)> {
        let Some(scheme) = mta.scheme() else {
            let (both_keys, keys) = timed(|| Ok(printed::Keys::generate(q, rng)))?;
            let (pairing, (parties, bytes)) = timed(|| Ok(keys.pair(rng)?))?;
            return Ok((Self::Printed(parties.into()), SetupCost { both_keys, pairing, bytes }));
        };
        let generate = |()| PairingKey::generate(scheme, q, rng, &Progress::default());
        let (both_keys, keys) = timed(|| Ok([(); 2].map(generate)))?;
        let (pairing, (halves, bytes)) = timed(|| pair(&keys, rng))?;
        Ok((Self::Ours(halves.into()), SetupCost { both_keys, pairing, bytes }))
    }

    /// Runs one batch of MtAs, and returns the bytes sent.
    pub fn multiply(&self, q: &Modulus, batch: usize, rng: &mut dyn CryptoRng) -> Result<usize> {
        match self {
            Self::Ours(halves) => {
                let run = rng.next_u64().to_be_bytes();
                convert(halves, &Context::new(&run, b"receiver", b"sender", q), batch, rng)
            }
            Self::Printed(parties) => Ok(parties.run(batch, rng)?.iter().sum()),
        }
    }
}

/// Both halves of a pairing, and the bytes that both sides sent.
fn pair(keys: &[PairingKey; 2], rng: &mut dyn CryptoRng) -> Result<((Pairing, Pairing), usize)> {
    let (run, silent) = (rng.next_u64().to_be_bytes(), Progress::default());
    let mut first = Setup::start(&keys[0], &run, b"1", b"2", rng, &silent)?;
    let mut second = Setup::start(&keys[1], &run, b"2", b"1", rng, &silent)?;
    let mut bytes = 0;
    loop {
        let ((one, to_two), (two, to_one)) = (first, second);
        bytes += to_one.to_bytes().len() + to_two.to_bytes().len();
        match (one.advance(&to_one, rng)?, two.advance(&to_two, rng)?) {
            (SetupStep::Done(one), SetupStep::Done(two)) => return Ok(((one, two), bytes)),
            (SetupStep::Continue(one, to_two), SetupStep::Continue(two, to_one)) => {
                (first, second) = ((one, to_two), (two, to_one));
            }
            _ => return Err(Error::Unsound("one side of a set-up ended before the other")),
        }
    }
}
