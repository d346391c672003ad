mod bases;
mod cipher;
mod messages;
mod moduli;
mod pinned;

use std::sync::{Arc, LazyLock};

use num_bigint::BigUint;
use quorate_arith::{Ring, Uint, prime::random_prime_vartime};
use quorate_common::{Bytes, Generator, Progress, parallel, testing::seeded};

use super::{
    Paillier,
    keys::{Encoded, SecretKey},
    pedersen::Trapdoor,
    proofs::{FactorProof, ParameterProof},
    setup::{Announcement, FACTORS, Factors, Message, PARAMETERS, with_keys},
    sizes::Sizes,
    wire::write,
};
use crate::{
    Error, Level, Modulus, Scheme,
    backend::{Backend, SetupContext, Spec, Step},
    error::failed_check,
    key::AnyKey,
    testing,
};

/// For the checks of set-up, which do not depend on size.
const SMALL: Sizes = Sizes { rounds: 128, input: 128, slack: 256, addend: 640, modulus: 1280 };

static Q: LazyLock<Modulus> = LazyLock::new(|| testing::modulus(Level::Bits128));
static VICTIM: LazyLock<Arc<SecretKey>> = LazyLock::new(|| Arc::new(small_key(1)));
static CHEAT: LazyLock<SecretKey> = LazyLock::new(|| small_key(2));

/// Works on one thread, since others may be waiting for the result.
fn small_key(seed: u64) -> SecretKey {
    parallel::on_one_thread(|| SecretKey::generate(SMALL, &mut seeded(seed), &Progress::default()))
}

/// The halves of the stored 128-bit pairing, with no tables yet and nothing to retire them. The
/// first proves with `sizes`.
fn parties_with(sizes: Sizes) -> [Paillier; 2] {
    let (first, second) = testing::pairings(Scheme::Paillier, &Q);
    let keys = [first, second].map(|half| match &half.key().inner {
        AnyKey::Paillier(key) => SecretKey::load(key.sizes, &key.store()).unwrap(),
        _ => unreachable!("the scheme is Paillier"),
    });
    let stored = [1, 0].map(|peer| super::setup::store(&keys[peer].public.encoded));
    let keys = keys.map(Arc::new);
    let mut halves = [0, 1].map(|me| Paillier::load(&keys[me], &stored[me]).unwrap());
    drop(keys);
    Arc::get_mut(&mut halves[0].key).unwrap().sizes = sizes;
    halves
}

fn parties() -> [Paillier; 2] {
    parties_with(Sizes::of(Level::Bits128))
}

fn big(value: &Uint) -> BigUint {
    BigUint::from_bytes_be(&value.to_be_bytes())
}

fn uint(value: &BigUint) -> Uint {
    Uint::from_be_bytes(&value.to_bytes_be())
}

/// The same number in one more byte.
fn lengthen(number: &mut Bytes) {
    *number = [&[0], &number[..]].concat().into();
}

/// A prime that is `residue` modulo 4.
fn prime(bits: usize, residue: u64, rng: &mut Generator) -> Uint {
    std::iter::repeat_with(|| random_prime_vartime(bits, rng, &Progress::default()))
        .find(|prime| prime.limbs()[0] % 4 == residue)
        .unwrap()
}

/// The victim's view of a set-up with the cheat.
fn setup_context() -> SetupContext {
    SetupContext {
        spec: Spec { scheme: Scheme::Paillier, modulus: Q.clone() },
        run: b"run"[..].into(),
        me: b"victim"[..].into(),
        peer: b"cheat"[..].into(),
        progress: Progress::default(),
    }
}

/// The cheat's own Π-mod, and an honestly computed Π-prm for `key`.
fn announce(sizes: &Sizes, key: Encoded, trapdoor: &Trapdoor, seed: u64) -> Announcement {
    let (cx, rng) = (setup_context(), &mut seeded(seed));
    let parameters =
        ParameterProof::prove(cx.theirs(PARAMETERS), sizes, &key, trapdoor, rng, &cx.progress);
    Announcement { key, parameters, modulus: CHEAT.modulus_proof(&cx.progress).clone() }
}

fn honest_announcement() -> Announcement {
    announce(&SMALL, CHEAT.public.encoded.clone(), &CHEAT.trapdoor, 3)
}

/// An honestly computed Π-fac for `key`.
fn prove_factors(sizes: &Sizes, key: &Encoded, factors: [&Uint; 2]) -> FactorProof {
    let (cx, victim) = (setup_context(), &VICTIM.public);
    let transcript = with_keys(cx.theirs(FACTORS), [key, &victim.encoded]);
    FactorProof::prove(transcript, sizes, factors, &victim.bases, &mut seeded(4), &cx.progress)
}

/// The victim's side of a set-up in which it hears `messages`.
fn hear(messages: impl IntoIterator<Item = Message>) -> Result<Step<Paillier>, Error> {
    let (cx, rng) = (setup_context(), &mut seeded(5));
    let (setup, sent) = Paillier::start(&VICTIM, &cx, rng);
    messages.into_iter().try_fold(Step::Continue(setup, sent), |step, message| match step {
        Step::Continue(setup, _) => Paillier::advance(setup, &cx, &message, rng),
        Step::Done(_) => panic!("set-up ended early"),
    })
}

/// What fails in the first round, before the victim has proved anything under the cheat's key.
#[track_caller]
fn first_round(announcement: Announcement) -> &'static str {
    failed_check(hear([Message::Key(announcement)]))
}

#[track_caller]
fn second_round(announcement: Announcement, proof: FactorProof) -> &'static str {
    failed_check(hear([Message::Key(announcement), Message::Factors(Factors(proof))]))
}

/// Values that are not units of `ring`, which `factor` divides, with the check that each fails.
fn non_units(ring: &Ring, factor: &Uint) -> [(Bytes, &'static str); 5] {
    let (modulus, width) = (ring.modulus(), ring.modulus().width());
    [
        (write(&Uint::zero(width)), "paillier.unit"),
        (write(&factor.resize(width)), "paillier.unit"),
        (write(modulus), "paillier.range"),
        (write(&modulus.add(&Uint::one()).resize(width)), "paillier.range"),
        (write(&Uint::from(2).resize(width + 8)), "paillier.range"),
    ]
}
