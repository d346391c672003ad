//! The wall time of `quorate sign` on five real nodes, whose links pass through delaying relays.

use std::{
    fs,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use quorate_peers_report::table;
use serde_json::Value;
use toml_edit::{DocumentMut, value};

use crate::{Result, command::binary, measure::median, relay};

const NODES: usize = 5;
const ROUND_TRIPS_MS: [f64; 3] = [0.5, 10.0, 50.0];
const RUNS: usize = 9;
/// Enough for the nodes' tables to reach their full size.
const WARM_UP: usize = 20;
/// The prepared runs that the nodes keep, when they keep any.
const POOL: usize = 2;

pub fn through_relays() -> Result<String> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    let cluster = Cluster::start(dir)?;
    for quorum in [3, 5] {
        cluster.run(&format!("keygen --name of-{quorum} --quorum {quorum}"))?;
    }
    drop(cluster);
    edit_settings(dir, |settings| {
        for peer in settings["peer"].as_array_of_tables_mut().ok_or("no peers")?.iter_mut() {
            let address = peer["address"].as_str().ok_or("no address")?.parse()?;
            peer["address"] = value(relay::start(address)?.to_string());
        }
        Ok(())
    })?;

    let heads = ["signers", "way", "protocol"].map(String::from).into_iter();
    let mut lines = vec![heads.chain(ROUND_TRIPS_MS.map(|ms| format!("{ms} ms"))).collect()];
    for quorum in [3, 5] {
        for (way, pool) in [("fresh", 0), ("prepared", POOL)] {
            edit_settings(dir, |settings| {
                settings["pool_size"] = value(pool as i64);
                Ok(())
            })?;
            for protocol in ["dkls23", "cascade"] {
                let sign =
                    format!("sign --name of-{quorum} --protocol {protocol} --digest {:064x}", 1);
                let times = Cluster::start(dir)?.time(&sign, pool)?;
                let names = [quorum.to_string(), way.into(), format!("`{protocol}`")];
                lines.push(
                    names.into_iter().chain(times.iter().map(|ms| format!("{ms:.0}"))).collect(),
                );
            }
        }
    }
    Ok(table(&lines))
}

fn edit_settings(dir: &Path, edit: impl Fn(&mut DocumentMut) -> Result) -> Result {
    (1..=NODES).try_for_each(|number| {
        let path = dir.join(format!("node{number}/node.toml"));
        let mut settings = fs::read_to_string(&path)?.parse()?;
        edit(&mut settings)?;
        Ok(fs::write(path, settings.to_string())?)
    })
}

/// `quorate dev`, which is stopped on drop.
struct Cluster<'a> {
    dir: &'a Path,
    process: Child,
}

impl<'a> Cluster<'a> {
    fn start(dir: &'a Path) -> Result<Self> {
        relay::set_round_trip(Duration::ZERO);
        let mut command = Command::new(binary()?);
        command.args(["dev", "--json", "--parties", &NODES.to_string(), "--dir"]).arg(dir);
        let process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut cluster = Self { dir, process };
        // It prints one object, once all nodes are ready.
        let printed = cluster.process.stdout.as_mut().ok_or("no output")?;
        let ready = serde_json::Deserializer::from_reader(printed).into_iter::<Value>().next();
        ready.ok_or("`quorate dev` did not start")??;
        Ok(cluster)
    }

    /// The median milliseconds of `sign` at each round trip, with `pool` runs prepared beforehand.
    fn time(&self, sign: &str, pool: usize) -> Result<Vec<f64>> {
        let once = |_| {
            let started = Instant::now();
            self.run(sign)?;
            let elapsed = started.elapsed().as_secs_f64() * 1e3;
            self.await_pool(pool).map(|()| elapsed)
        };
        (0..WARM_UP).map(once).collect::<Result<Vec<_>>>()?;
        let at = |&ms: &f64| {
            relay::set_round_trip(Duration::from_secs_f64(ms / 1e3));
            Ok(median((0..RUNS).map(once).collect::<Result<_>>()?))
        };
        ROUND_TRIPS_MS.iter().map(at).collect()
    }

    fn await_pool(&self, size: usize) -> Result {
        for _ in 0..1000 {
            let status = self.run("status")?;
            let nodes = status["nodes"].as_array().into_iter().flatten();
            let prepared = nodes.filter_map(|node| node["status"]["prepared_runs"].as_u64());
            if prepared.sum::<u64>() >= size as u64 {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(30));
        }
        Err("the pool did not fill".into())
    }

    fn run(&self, words: &str) -> Result<Value> {
        let mut command = Command::new(binary()?);
        command
            .args(words.split(' '))
            .args(["--json", "--client"])
            .arg(self.dir.join("client.toml"));
        let ended = command.output()?;
        if !ended.status.success() {
            return Err(format!("{words}: {}", String::from_utf8_lossy(&ended.stderr)).into());
        }
        Ok(serde_json::from_slice(&ended.stdout)?)
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        // Interrupted, it waits for its nodes, so that their ports are free again.
        let process = nix::unistd::Pid::from_raw(self.process.id() as i32);
        _ = nix::sys::signal::kill(process, nix::sys::signal::Signal::SIGINT);
        _ = self.process.wait();
    }
}
