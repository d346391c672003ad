//! The class group of a prime `q`, derived from a fixed seed so that nobody chooses it.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crypto_primes::{Flavor, hazmat::SmallFactorsSieve, is_prime};
use quorate_arith::{Ring, Uint};
use quorate_classgroup::{ClassGroup, Comb, Form};
use quorate_common::{Bytes, Progress, Transcript, parallel};

use super::{checks, sizes::Sizes};
use crate::{Error, Modulus, Residue};

const SEED: &str = "Quorate class group, version 1";

/// How many groups the process remembers, with their tables, after their last key is dropped.
const CACHED_GROUPS: usize = 8;

static CACHE: Mutex<Vec<Cached>> = Mutex::new(Vec::new());

struct Cached {
    group: Arc<Group>,
    /// Whether this process saw that no smaller offset works, rather than read it in a stored key.
    searched: bool,
}

/// The public parameters that all parties with one modulus share.
pub(super) struct Group {
    pub(super) modulus: Modulus,
    pub(super) sizes: Sizes,
    pub(super) forms: ClassGroup,
    pub(super) h: Comb,
    /// How far `p` lies beyond the start of the search.
    pub(super) offset: u32,
    pub(super) p: Uint,
}

impl Group {
    /// The group of the first suitable prime `p` from a start that the seed and `q` determine.
    pub(super) fn derive(modulus: &Modulus, progress: &Progress) -> Arc<Self> {
        let is_known = |cached: &&Cached| cached.searched && cached.group.modulus == *modulus;
        if let Some(cached) = cache().iter().find(is_known) {
            return cached.group.clone();
        }
        let (start, q) = (start(modulus), order(modulus));
        let width = NonZeroU32::new(start.width() as u32).expect("the start has a width");
        let sieve = SmallFactorsSieve::new((*start.to_boxed()).clone(), width, false);
        let mut candidates = sieve
            .expect("the start fits its width")
            .map(|p| Uint::from_boxed(&p, start.width()))
            .filter(|p| ClassGroup::new(p, &q).is_ok());
        loop {
            let batch = candidates.by_ref().take(parallel::width());
            let tested = parallel::map(batch, |p| {
                let is_suitable = passes_fermat(&p) && is_prime(Flavor::Any, &*p.to_boxed());
                is_suitable
                    .then(|| Self::build(modulus, p.wrapping_sub(&start).limbs()[0] as u32))?
            });
            progress.tick("deriving the class group");
            if let Some(group) = tested.into_iter().flatten().next() {
                return group.remember(true);
            }
        }
    }

    /// The group that [`derive`](Self::derive) found at `offset`, without the search. The offset
    /// must come from this party's own storage.
    pub(super) fn restore(modulus: &Modulus, offset: u32) -> Option<Arc<Self>> {
        if let Some(cached) = cache().iter().find(|cached| cached.group.is(modulus, offset)) {
            return Some(cached.group.clone());
        }
        let group = Self::build(modulus, offset).filter(|group| passes_fermat(&group.p))?;
        Some(group.remember(false))
    }

    /// Adds the whole group to a proof's transcript.
    pub(super) fn bind(&self, transcript: &mut Transcript) {
        transcript
            .append("p", &self.p.to_be_bytes())
            .append("q", &self.modulus.to_bytes())
            .append("h", &self.encode(self.h.base()));
    }

    pub(super) fn encode(&self, form: &Form) -> Bytes {
        self.forms.encode_vartime(form).into()
    }

    /// The only way in for a peer's form.
    pub(super) fn decode(&self, bytes: &[u8]) -> Result<Form, Error> {
        self.forms.decode_vartime(bytes).map_err(checks::bad_form)
    }

    /// A residue as an integer as wide as `q`.
    pub(super) fn lift(&self, value: &Residue) -> Uint {
        Uint::from_be_bytes(&self.modulus.encode(value)).resize(self.sizes.residue)
    }

    pub(super) fn reduce(&self, value: &Uint) -> Residue {
        self.modulus.reduce(&value.to_be_bytes())
    }

    fn build(modulus: &Modulus, offset: u32) -> Option<Self> {
        let (start, sizes) = (start(modulus), Sizes::of(modulus));
        let p = start.add(&u64::from(offset).into()).resize(start.width());
        let forms = ClassGroup::new(&p, &order(modulus)).ok()?;
        let h = Comb::new(forms.generator(), sizes.widest_exponent());
        Some(Self { modulus: modulus.clone(), sizes, forms, h, offset, p })
    }

    fn is(&self, modulus: &Modulus, offset: u32) -> bool {
        self.modulus == *modulus && self.offset == offset
    }

    /// Keeps an earlier copy if there is one, since its tables may be built already.
    fn remember(self, searched: bool) -> Arc<Self> {
        let mut cache = cache();
        if let Some(cached) = cache.iter_mut().find(|c| c.group.is(&self.modulus, self.offset)) {
            cached.searched |= searched;
            return cached.group.clone();
        }
        let group = Arc::new(self);
        cache.insert(0, Cached { group: group.clone(), searched });
        cache.truncate(CACHED_GROUPS);
        group
    }
}

fn cache() -> MutexGuard<'static, Vec<Cached>> {
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn order(modulus: &Modulus) -> Uint {
    Uint::from_be_bytes(&modulus.to_bytes())
}

/// `⌊X/q⌋` for a hash `X` of `n` bits that begins 110, so that `p·q` has `n` bits at any offset.
fn start(modulus: &Modulus) -> Uint {
    let sizes = Sizes::of(modulus);
    let free = sizes.discriminant - 3;
    let hash = Transcript::new("cl discriminant")
        .append("seed", SEED.as_bytes())
        .append("q", &modulus.to_bytes())
        .bytes("start", free.div_ceil(8));
    let x = Uint::from(0b110).shl(free).add(&Uint::from_be_bytes(&hash).resize(free));
    x.div_rem(&order(modulus)).0.resize(sizes.discriminant - sizes.residue + 1)
}

/// Enough for a number that nobody chose, and several times quicker than a full test.
fn passes_fermat(p: &Uint) -> bool {
    Ring::new(p).is_some_and(|ring| {
        let two = ring.element(&2.into());
        ring.pow_vartime(&two, p) == two
    })
}
