//! Nodes that are killed, frozen, stopped and restarted.

use super::processes::{CLIENT, Process, await_health, cluster, eventually, keygen};
use crate::sandbox::{Run, Sandbox};

#[test]
fn a_dev_cluster_signs_with_any_one_node_killed_and_names_two() {
    let sandbox = Sandbox::new();
    let mut dev = Process::dev(&sandbox, 3);
    let key = keygen(&sandbox, "k", "");
    let kill = |node| sandbox.shell(&format!("kill -9 $(cat c/node{node}/pid)")).ok();
    let mut restarted = Vec::new();
    for node in 1..=3 {
        kill(node);
        sandbox.signs(&key, "k.pem");
        let status = sandbox.run(&format!("status {CLIENT}"));
        assert_eq!(status.status, Some(1));
        assert!(status.stdout.contains(&format!("node{node}: it cannot be reached")), "{status:?}");
        restarted.push(Process::node(&sandbox, node));
        await_health(&sandbox);
    }
    assert!(dev.is_running());

    kill(1);
    kill(3);
    let error = sandbox.run(&format!("sign {key} message")).fails(1, "node1");
    assert!(error.contains("node3") && !error.contains("node2"), "{error}");

    // A clean stop, and the same cluster again.
    restarted[1].signal(&sandbox, "TERM");
    assert!(restarted[1].wait().success());
    dev.signal(&sandbox, "TERM");
    assert!(dev.wait().success());
    let mut dev = Process::dev(&sandbox, 3);
    sandbox.signs(&key, "k.pem");
    sandbox.run("dev --dir c --parties 3").fails(1, "already running");
    sandbox.run("dev --dir c --parties 4").fails(2, "holds a cluster of 3");

    // Its nodes do not outlive it.
    dev.kill();
    let has_stopped = |node| !sandbox.path(&format!("c/node{node}/pid")).exists();
    eventually("the nodes have stopped", || (1..=3).all(has_stopped));
}

#[test]
fn a_frozen_node_is_passed_over_and_rejoins() {
    let sandbox = Sandbox::new();
    let nodes = cluster(&sandbox, 3, |it| it.replace("stall_seconds = 10", "stall_seconds = 4"));
    let name = keygen(&sandbox, "k", "");
    let file = sandbox.text("c/client.toml");
    sandbox.write("c/hasty.toml", format!("timeout_seconds = 20\n{file}"));

    // This client has looked the key up already, and will try node 1 first.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = || quorate_node::Client::open(&sandbox.path("c/hasty.toml")).unwrap();
    let key = runtime.block_on(client().key("k")).unwrap();
    nodes[0].signal(&sandbox, "STOP");
    let item = quorate_node::Item::new(quorate_node::Payload::message(quorate::Hash::Sha256, b"a"));
    runtime.block_on(client().sign(&key, quorate::Protocol::Auto, &[item])).unwrap();
    sandbox.signs(&name, "k.pem");

    nodes[0].signal(&sandbox, "CONT");
    await_health(&sandbox);
}

#[test]
fn a_node_that_keeps_restarting_while_the_others_connect_harms_nobody() {
    let sandbox = Sandbox::new();
    let mut nodes = cluster(&sandbox, 3, |config| config);
    let key = keygen(&sandbox, "k", "--member node1 --member node2");
    nodes.clear();
    nodes.extend((1..=3).map(|node| Process::node(&sandbox, node)));
    for round in 0..20 {
        std::thread::sleep(std::time::Duration::from_millis(7 * round));
        nodes[0].kill();
        nodes[0] = Process::node(&sandbox, 1);
    }
    await_health(&sandbox);
    assert!(nodes.iter_mut().all(Process::is_running));
    sandbox.signs(&key, "k.pem");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow: Paillier set-up with one node on one core"]
fn slow_set_up_shows_progress_and_times_nobody_out() {
    let sandbox = Sandbox::new();
    let _dev = Process::dev(&sandbox, 3);
    sandbox.shell("taskset --all-tasks --cpu-list --pid 0 $(cat c/node3/pid)").ok();
    let key = format!("{CLIENT} --name k");
    let keygen = format!("\"$QUORATE\" keygen {key} --quorum 2 --mta paillier");
    let mut script = sandbox.program("script", "-qe /dev/null -c");
    let screen = script.arg(keygen).env("TERM", "xterm").env_remove("NO_COLOR").outcome().ok();
    assert!(screen.contains("making shares and pairings"), "{screen}");
    for node in 1..=3 {
        let log = sandbox.text(&format!("c/node{node}/log"));
        assert!(log.contains("setting up a pairing") && !log.contains("timed out"), "{log}");
    }
    sandbox.write("k.pem", sandbox.ok(&format!("pubkey {key}")));
    sandbox.signs(&key, "k.pem");
}
