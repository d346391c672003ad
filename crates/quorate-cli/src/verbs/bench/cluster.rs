//! Wall time, throughput and memory of three node processes on loopback.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use quorate::{Committee, Local, Message, Protocol, Request};
use quorate_node::{Item, Key, Payload};

use super::{LEAST_WARM_UP, Settings, median};
use crate::{
    cluster::{Cluster, Processes},
    failure::{Failure, Result},
    report::{Report, milliseconds, note},
    verbs::make_shares,
};

/// Enough requests at once that the pool never gets a turn to refill.
const LOAD: usize = 8;
const BURST: usize = 200;

/// Measure a 2-of-3 cluster of real node processes on loopback
#[derive(clap::Args)]
#[command(after_help = "Example:\n  quorate bench cluster --mta jl --runs 100 --keys 10000")]
pub struct BenchCluster {
    /// How many more keys to make before latency and memory are measured again
    #[arg(long, value_name = "K", default_value_t = 100)]
    keys: usize,
    #[command(flatten)]
    settings: Settings,
}

impl BenchCluster {
    pub fn run(self) -> Result<Report> {
        let (Settings { mta, curve, .. }, runs) = (&self.settings, self.settings.runs as usize);
        let dir = tempfile::tempdir().map_err(Failure::cannot("write", &std::env::temp_dir()))?;
        let processes = Processes::start(dir.path(), 3)?;
        let cluster = Cluster::open(&processes.client_file)?;
        let create =
            |name: String| Ok(cluster.run(cluster.client.create(&name, *curve, *mta, 2, &[]))?);

        note("Setting up...");
        let key: Key = create("first".into())?;
        let files = make_shares(*mta, |local| local.keygen(*curve, Committee::new(2, 2)?, *mta))?;
        let in_library = |number: usize| {
            let request = Request::new(&Message::new(curve.hash(), &number.to_be_bytes()));
            Ok(Local::default().sign(&files, Protocol::Auto, &[request]).map(drop)?)
        };
        let in_cluster = |number| sign(&cluster, &key, number);
        spread(2 * LEAST_WARM_UP, LOAD, in_library)?;
        spread(2 * LEAST_WARM_UP, LOAD, in_cluster)?;

        note("Measuring...");
        let per_second = |time: Duration| (10.0 * runs as f64 / time.as_secs_f64()).round() / 10.0;
        let empty = cluster.run(cluster.client.status())?;
        spread(prepared(&empty), LOAD, in_cluster)?;
        let from_empty_pool = per_second(spread(runs, LOAD, in_cluster)?);
        await_full_pool(&cluster)?;
        let library = per_second(spread(runs, LOAD, in_library)?);
        let warm = warm_median(&cluster, &key, runs)?;
        let new_key = (0..runs).map(|number| timed(|| create(format!("timed-{number}")).map(drop)));
        let new_key = median(new_key.collect::<Result<_>>()?);
        let report = Report::default()
            .with("mta", mta.name())
            .with("curve", curve.name())
            .with("runs", runs)
            .with("warm_pool_ms", milliseconds(warm))
            .with("new_key_ms", milliseconds(new_key))
            .with("empty_pool_per_second", from_empty_pool)
            .with("library_per_second", library);

        note(format_args!("Making {} keys...", self.keys));
        spread(self.keys, LOAD, |number| create(format!("key-{number}")).map(drop))?;
        let warm = warm_median(&cluster, &key, runs)?;
        spread(BURST, BURST, in_cluster)?;
        Ok(report
            .with("keys", 1 + runs + self.keys)
            .with("warm_pool_ms_with_keys", milliseconds(warm))
            .with("concurrent_requests", BURST)
            .with("peak_memory_mb", processes.ids().filter_map(peak_megabytes).collect::<Vec<_>>()))
    }
}

fn sign(cluster: &Cluster, key: &Key, number: usize) -> Result<()> {
    let item = Item::new(Payload::message(key.info().curve().hash(), &number.to_be_bytes()));
    Ok(cluster.run(cluster.client.sign(key, Protocol::Auto, &[item])).map(drop)?)
}

/// Each request is sent once the pool has refilled.
fn warm_median(cluster: &Cluster, key: &Key, runs: usize) -> Result<Duration> {
    let sample = |number| {
        await_full_pool(cluster)?;
        timed(|| sign(cluster, key, number))
    };
    sign(cluster, key, 0)?;
    Ok(median((0..runs).map(sample).collect::<Result<_>>()?))
}

/// Waits for the nodes' default of 16 prepared runs.
fn await_full_pool(cluster: &Cluster) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(600);
    while prepared(&cluster.run(cluster.client.status())?) < 16 {
        if Instant::now() > deadline {
            return Err(Failure::new("the pool did not fill in ten minutes"));
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn prepared<N, E>(statuses: &[(N, Result<quorate_node::NodeStatus, E>)]) -> usize {
    statuses.iter().flat_map(|(_, status)| status).map(|status| status.prepared_runs).sum()
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|()| started.elapsed())
}

/// The time that `threads` take to do `work` `count` times.
fn spread(
    count: usize,
    threads: usize,
    work: impl Fn(usize) -> Result<()> + Sync,
) -> Result<Duration> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        numbers.take_while(|&number| number < count).try_for_each(&work)
    };
    timed(|| {
        thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
            workers.into_iter().try_for_each(|it| it.join().expect("a worker does not panic"))
        })
    })
}

/// Only Linux says.
fn peak_megabytes(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024 / 1_000_000)
}
