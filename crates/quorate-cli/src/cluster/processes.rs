//! A cluster of node processes on loopback.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use quorate_node::{Directory, NodeStatus};

use super::Cluster;
use crate::failure::{Failure, Result};

const START_TIME: Duration = Duration::from_secs(60);

/// The nodes that are still running, by name. Dropping this stops them.
pub struct Processes {
    nodes: Vec<(String, Child)>,
    /// It exists only once all nodes have been ready.
    pub client_file: PathBuf,
}

impl Processes {
    /// Lays a cluster out in `dir` unless one is there, and starts it.
    pub fn start(dir: &Path, parties: usize) -> Result<Self> {
        let (client_file, pending) = (dir.join("client.toml"), dir.join("client.pending"));
        let node = |number: usize| dir.join(format!("node{number}"));
        let exists = |number| Directory::new(node(number)).config_path().exists();
        let found = (1..).take_while(|&number| exists(number)).count();
        if found == 0 {
            let text = quorate_node::loopback_cluster(dir, parties)?;
            fs::write(&pending, text).map_err(Failure::cannot("write", &pending))?;
        } else if found != parties {
            return Err(Failure::usage(format!("{} holds a cluster of {found}", dir.display())));
        } else if client_file.exists() {
            (1..=parties).try_for_each(|number| Directory::new(node(number)).check_is_free())?;
            fs::rename(&client_file, &pending).map_err(Failure::cannot("move", &client_file))?;
        }

        let mut processes = Self { nodes: Vec::new(), client_file };
        for number in 1..=parties {
            let child = spawn(&node(number)).map_err(Failure::cannot("start", &node(number)))?;
            processes.nodes.push((format!("node{number}"), child));
        }
        processes.await_ready(dir, &Cluster::open(&pending)?)?;
        fs::rename(&pending, &processes.client_file).map_err(Failure::cannot("move", &pending))?;
        Ok(processes)
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.nodes.iter().map(|(_, child)| child.id())
    }

    /// A node that has ended since the last call.
    pub fn reap(&mut self) -> Option<(String, ExitStatus)> {
        let ended = |(place, (_, child)): (usize, &mut (String, Child))| {
            Some((place, child.try_wait().ok()??))
        };
        let (place, status) = self.nodes.iter_mut().enumerate().find_map(ended)?;
        Some((self.nodes.remove(place).0, status))
    }

    fn await_ready(&mut self, dir: &Path, cluster: &Cluster) -> Result<()> {
        let deadline = Instant::now() + START_TIME;
        let is_ready = |status: &NodeStatus| status.peers.iter().all(|peer| peer.connected);
        loop {
            let statuses = cluster.run(cluster.client.status())?;
            if let Some((name, _)) = self.reap() {
                let log = fs::read_to_string(dir.join(&name).join("log")).unwrap_or_default();
                let reason = log.lines().last().unwrap_or_default().trim_start_matches("error: ");
                return Err(Failure::new(format!("{name} did not start: {reason}")));
            } else if statuses.iter().all(|(_, status)| status.as_ref().is_ok_and(is_ready)) {
                return Ok(());
            } else if Instant::now() > deadline {
                return Err(Failure::new(
                    "the nodes did not connect within a minute: see their logs",
                ));
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

/// The node stops when its standard input closes, so it never outlives this process.
fn spawn(dir: &Path) -> std::io::Result<Child> {
    let log = File::options().create(true).append(true).open(dir.join("log"))?;
    let mut command = Command::new(env::current_exe()?);
    command.args(["node", "run", "--until-input-ends", "--dir"]).arg(dir);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn()
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.nodes.iter_mut().for_each(|(_, child)| drop(child.stdin.take()));
        self.nodes.iter_mut().for_each(|(_, child)| _ = child.wait());
    }
}
