//! What the fuzz targets share. A target is a list of [`Decoder`]s, and an input's first byte picks
//! one. `scripts/fuzz` builds, seeds and runs them.

pub mod checksums;
pub mod fields;
mod words;

use std::{cell::RefCell, env, fmt::Write, fs, path::Path, process, time::Duration};

use cpu_time::ThreadTime;
use libfuzzer_sys::{Corpus, fuzzer_mutate};
use peak_alloc::PeakAlloc;
use quorate_common::parallel::on_one_thread;

/// libFuzzer's own `-malloc_limit_mb` does nothing without a sanitizer.
#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// The most heap that one input may take at once, with any tables that it causes to be built.
const HEAP_LIMIT: usize = 16 << 20;

/// A decoder that takes longer on average gets no more than an equal share of the run.
const SLOW: Duration = Duration::from_micros(100);

/// How many accepted inputs each decoder keeps: its first ones, and as many of its latest.
const KEPT: usize = 128;

pub type Seeds = Vec<Vec<u8>>;

type Read = dyn Fn(&[u8]) -> bool;

pub struct Decoder {
    name: String,
    seeds: Box<dyn Fn() -> Seeds>,
    read: Box<Read>,
    kept: Seeds,
    inputs: u32,
    accepted: u32,
    time: Duration,
    heap: usize,
    heap_limit: usize,
}

impl Decoder {
    /// `read` says whether the input was accepted, as all `seeds` must be. It panics at a finding.
    pub fn new(
        name: impl Into<String>,
        seeds: impl Fn() -> Seeds + 'static,
        read: impl Fn(&[u8]) -> bool + 'static,
    ) -> Self {
        let (name, seeds, read) = (name.into(), Box::new(seeds), Box::new(read));
        let ((kept, time), heap_limit) = (Default::default(), HEAP_LIMIT);
        Self { name, seeds, read, kept, inputs: 0, accepted: 0, time, heap: 0, heap_limit }
    }

    /// Lets one input take `heap_limit` bytes at once, in place of the usual limit.
    pub fn with_heap_limit(self, heap_limit: usize) -> Self {
        Self { heap_limit, ..self }
    }

    fn run(&mut self, bytes: &[u8]) -> bool {
        let (start, before) = (ThreadTime::now(), HEAP.current_usage());
        HEAP.reset_peak_usage();
        let is_accepted = on_one_thread(|| (self.read)(bytes));
        let heap = HEAP.peak_usage() - before;
        assert!(
            heap <= self.heap_limit,
            "{}: {} bytes took {heap} of heap",
            self.name,
            bytes.len()
        );
        if is_accepted && self.kept.len() < 2 * KEPT {
            self.kept.push(bytes.into());
        } else if is_accepted {
            self.kept[KEPT + self.accepted as usize % KEPT] = bytes.into();
        }
        self.inputs += 1;
        self.accepted += u32::from(is_accepted);
        self.time += start.elapsed();
        self.heap = self.heap.max(heap);
        is_accepted
    }
}

#[derive(Default)]
struct Target {
    decoders: Vec<Decoder>,
    /// When the first mutation was made. Until then libFuzzer is loading its corpus.
    since: Option<ThreadTime>,
    next_tally: Duration,
}

thread_local! {
    static TARGET: RefCell<Target> = RefCell::default();
}

/// Declares a target from a function that lists its decoders.
#[macro_export]
macro_rules! target {
    ($decoders:expr) => {
        libfuzzer_sys::fuzz_target!(init: $crate::start($decoders), |input: &[u8]| -> libfuzzer_sys::Corpus {
            $crate::run(input)
        });
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, most: usize, seed: u32| {
            $crate::mutate(buffer, len, most, seed)
        });
    };
}

/// With `QUORATE_FUZZ_SEEDS` set, writes the seeds to that folder and exits.
pub fn start(decoders: fn() -> Vec<Decoder>) {
    let mut decoders = on_one_thread(decoders);
    let Some(folder) = env::var_os("QUORATE_FUZZ_SEEDS") else {
        return TARGET.set(Target { decoders, ..Target::default() });
    };
    for (first, decoder) in (0..).zip(&mut decoders) {
        let seeds = on_one_thread(&decoder.seeds);
        assert!(!seeds.is_empty(), "{} has no seeds", decoder.name);
        for (index, seed) in seeds.iter().enumerate() {
            assert!(decoder.run(seed), "{} refuses its seed {index}", decoder.name);
            let path = Path::new(&folder).join(format!("seed-{first}-{index}"));
            fs::write(path, tagged(first, seed)).expect("the folder takes a seed");
        }
    }
    let seeds: u32 = decoders.iter().map(|decoder| decoder.accepted).sum();
    println!("{} decoders accept all their {seeds} seeds", decoders.len());
    process::exit(0);
}

pub fn run(input: &[u8]) -> Corpus {
    TARGET.with_borrow_mut(|target| {
        let (elapsed, count) = (target.since.map(|it| it.elapsed()), target.decoders.len() as u32);
        if let Some(elapsed) = elapsed.filter(|&elapsed| elapsed >= target.next_tally) {
            target.next_tally = elapsed + Duration::from_secs(1);
            write_tally(&target.decoders);
        }
        let Some((&first, bytes)) = input.split_first() else { return Corpus::Reject };
        let Some(decoder) = target.decoders.get_mut(usize::from(first)) else {
            return Corpus::Reject;
        };
        let is_slow = decoder.time > SLOW * decoder.inputs;
        if is_slow && elapsed.is_some_and(|elapsed| decoder.time * count > elapsed) {
            return Corpus::Reject;
        }
        decoder.run(bytes);
        Corpus::Keep
    })
}

/// Alters all but the first byte: as libFuzzer would, or a whole field or word at once.
pub fn mutate(buffer: &mut [u8], mut len: usize, most: usize, seed: u32) -> usize {
    let rng = &mut fastrand::Rng::with_seed(seed.into());
    TARGET.with_borrow_mut(|target| {
        target.since.get_or_insert_with(ThreadTime::now);
        // The corpus fills up with ways to be refused, so half the time an accepted input stands in.
        if rng.bool()
            && let Some(decoder) = target.decoders.get(usize::from(buffer[0]))
            && let Some(kept) = rng.choice(&decoder.kept).filter(|kept| kept.len() < most)
        {
            len = 1 + kept.len();
            buffer[1..len].copy_from_slice(kept);
        }
    });
    if len.min(most) < 2 {
        return fuzzer_mutate(buffer, len, most);
    }
    let rest = &mut buffer[1..];
    let edited = match rng.u8(..4) {
        0 => None,
        1 => fields::edit(&rest[..len - 1], rng),
        _ => words::edit(&rest[..len - 1], rng),
    };
    1 + match edited.filter(|edited| edited.len() < most) {
        Some(edited) => {
            rest[..edited.len()].copy_from_slice(&edited);
            edited.len()
        }
        None => fuzzer_mutate(rest, len - 1, most - 1),
    }
}

/// Keeps the file `QUORATE_FUZZ_TALLY` up to date, since libFuzzer exits without warning.
fn write_tally(decoders: &[Decoder]) {
    let Some(path) = env::var_os("QUORATE_FUZZ_TALLY") else { return };
    let mut table = format!("{:28}    inputs  accepted   CPU s   heap kB\n", "decoder");
    for Decoder { name, inputs, accepted, time, heap, .. } in decoders {
        let (time, heap) = (time.as_secs_f64(), heap / 1000);
        _ = writeln!(table, "{name:28}{inputs:10}{accepted:10}{time:8.1}{heap:10}");
    }
    let draft = Path::new(&path).with_extension("draft");
    fs::write(&draft, table).and_then(|()| fs::rename(draft, path)).expect("the tally is written");
}

/// `bytes` after a byte that makes a choice.
pub fn tagged(choice: usize, bytes: &[u8]) -> Vec<u8> {
    [&[u8::try_from(choice).expect("there are at most 256 choices")], bytes].concat()
}

/// The one of `choices` that the first byte picks, and the other bytes.
pub fn pick<'a, 'b, T>(choices: &'a [T], bytes: &'b [u8]) -> (&'a T, &'b [u8]) {
    let (&choice, rest) = bytes.split_first().unwrap_or((&0, &[]));
    (&choices[usize::from(choice) % choices.len()], rest)
}

/// Whether `bytes` were `decoded`, in which case they must be what `encode` gives.
#[track_caller]
pub fn canonical<T, E, B: AsRef<[u8]>>(
    bytes: &[u8],
    decoded: Result<T, E>,
    encode: impl FnOnce(&T) -> B,
) -> bool {
    let Ok(value) = decoded else { return false };
    assert!(encode(&value).as_ref() == bytes, "a second encoding of a value was accepted");
    true
}
