//! The cost of one MtA, for each scheme, level and shape.
//!
//! `cargo bench -p quorate-mta -- [WORD].. [--seconds S]` runs the rows that match. A word is a
//! scheme, a level or a shape; with no level, only 128 is run.
//!
//! Times are median CPU times, for both parties on one thread, with tables warm. They include
//! encoding and decoding. A batch's figures are for each of its requests.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use quorate_common::{parallel, testing::seeded};
use quorate_mta::{
    Context, Error, Input, Level, Modulus, Mta, Pairing, Reply, Request, Scheme,
    rand_core::CryptoRng, testing,
};
use rustix::time::{ClockId, clock_gettime};

const LEVELS: [Level; 3] = [Level::Bits128, Level::Bits192, Level::Bits256];
const LEAST_RUNS: usize = 3;

struct Shape {
    name: &'static str,
    random: bool,
    requests: usize,
    replies: usize,
}

const SHAPES: [Shape; 5] = [
    Shape { name: "single", random: false, requests: 1, replies: 1 },
    Shape { name: "random", random: true, requests: 1, replies: 1 },
    Shape { name: "two-replies", random: true, requests: 1, replies: 2 },
    Shape { name: "batch", random: false, requests: 10, replies: 1 },
    Shape { name: "random-batch", random: true, requests: 10, replies: 1 },
];

struct Run {
    /// Request, respond and finish.
    times: [Duration; 3],
    /// Request and reply.
    bytes: [usize; 2],
}

fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let mut budget = Some(Duration::from_millis(500));
    if let Some(at) = words.iter().position(|word| word == "--seconds") {
        let value = words.drain(at..words.len().min(at + 2)).nth(1);
        budget = value.and_then(|value| Duration::try_from_secs_f64(value.parse().ok()?).ok());
    }
    let schemes = select(&mut words, Scheme::ALL, Scheme::ALL, |scheme| scheme.to_string());
    let levels = select(&mut words, &LEVELS, &LEVELS[..1], |level| level.bits().to_string());
    let shapes = select(&mut words, &SHAPES, &SHAPES, |shape| shape.name.to_owned());
    let (Some(budget), []) = (budget, words.as_slice()) else {
        eprintln!("usage: [SCHEME].. [128|192|256].. [SHAPE].. [--seconds PER_ROW]");
        eprintln!("schemes: {:?}", Scheme::ALL.iter().map(|s| s.name()).collect::<Vec<_>>());
        eprintln!("shapes: {:?}", SHAPES.map(|shape| shape.name));
        return ExitCode::from(2);
    };

    println!(
        "{:<12} {:>5} {:<12} {:>9} = {:>8} + {:>8} + {:>8} {:>8} = {:>7} + {:>7} {:>5}",
        "scheme",
        "level",
        "shape",
        "ms",
        "request",
        "respond",
        "finish",
        "bytes",
        "request",
        "reply",
        "runs"
    );
    for &scheme in schemes {
        for &&level in &levels {
            let q = testing::modulus(level);
            let pair = testing::pairings(scheme, &q);
            for shape in &shapes {
                let runs = parallel::on_one_thread(|| measure(&pair, &q, shape, budget));
                print!("{scheme:<12} {:>5} {:<12} ", level.bits(), shape.name);
                report(&runs.expect("honest parties finish"), shape.requests);
            }
        }
    }
    ExitCode::SUCCESS
}

/// Takes out the words that name items, and returns those items, or else `default`.
fn select<'a, T>(
    words: &mut Vec<String>,
    all: &'a [T],
    default: &'a [T],
    name: impl Fn(&T) -> String,
) -> Vec<&'a T> {
    let named: Vec<_> = all.iter().filter(|item| words.contains(&name(item))).collect();
    words.retain(|word| all.iter().all(|item| name(item) != *word));
    if named.is_empty() { default.iter().collect() } else { named }
}

fn measure(
    pair: &(Pairing, Pairing),
    q: &Modulus,
    shape: &Shape,
    budget: Duration,
) -> Result<Vec<Run>, Error> {
    let rng = &mut seeded(1);
    let context = |index| Context::new(b"benchmark", b"receiver", b"sender", q).with_index(index);
    run(pair, &context(0), shape, rng)?; // Warms the tables.
    let (start, mut runs) = (Instant::now(), Vec::new());
    while runs.len() < LEAST_RUNS || start.elapsed() < budget {
        runs.push(run(pair, &context(1 + runs.len() as u32), shape, rng)?);
    }
    Ok(runs)
}

fn run(
    (receiver, sender): &(Pairing, Pairing),
    cx: &Context<'_>,
    shape: &Shape,
    rng: &mut dyn CryptoRng,
) -> Result<Run, Error> {
    let q = cx.modulus();
    let chosen: Vec<_> = (0..shape.requests).map(|_| q.random(rng)).collect();
    let mut row = || (0..shape.replies).map(|_| Input::new(q.random(rng), None)).collect();
    let a: Vec<Vec<_>> = (0..shape.requests).map(|_| row()).collect();
    let anchors = vec![vec![None; shape.replies]; shape.requests];

    let started = cpu_time();
    let (request, pending, b) = if shape.random {
        receiver.request_random(cx, shape.requests, rng)?
    } else {
        let (request, pending) = receiver.request_batch(cx, &chosen, rng)?;
        (request, pending, chosen)
    };
    let request_bytes = request.to_bytes();
    drop(request);
    let requested = cpu_time();
    let (reply, alpha) =
        sender.respond_batch(cx, &Request::from_bytes(&request_bytes)?, &a, rng)?;
    let reply_bytes = reply.to_bytes();
    drop(reply);
    let responded = cpu_time();
    let beta = receiver.finish_batch(cx, pending, &Reply::from_bytes(&reply_bytes)?, &anchors)?;
    let times = [requested - started, responded - requested, cpu_time() - responded];

    for (i, row) in a.iter().enumerate() {
        for (j, a) in row.iter().enumerate() {
            assert_eq!(q.add(&alpha[i][j], &beta[i][j]), q.mul(a.value(), &b[i]));
        }
    }
    Ok(Run { times, bytes: [request_bytes.len(), reply_bytes.len()] })
}

/// The time that this thread has spent on a core.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("the clock starts at zero")
}

fn report(runs: &[Run], requests: usize) {
    let median = |figure: &dyn Fn(&Run) -> f64| {
        let mut values: Vec<_> = runs.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2] / requests as f64
    };
    let total = median(&|run| run.times.iter().sum::<Duration>().as_secs_f64() * 1e3);
    let [request, respond, finish] =
        [0, 1, 2].map(|i| median(&|run| run.times[i].as_secs_f64() * 1e3));
    let [there, back] = [0, 1].map(|i| median(&|run| run.bytes[i] as f64));
    print!("{total:>9.3} = {request:>8.3} + {respond:>8.3} + {finish:>8.3} ");
    println!("{:>8.0} = {there:>7.0} + {back:>7.0} {:>5}", there + back, runs.len());
}
