//! Refresh, reshare, import, export, backup and restore among honest nodes.

use std::fs;

use quorate::{Curve, Scheme, SecretKey};
use quorate_api::{Action, Call};
use quorate_store::Suite;

use super::{
    cluster::{Cluster, eventually, message, refused},
    mock::Mock,
};
use crate::{Code, Key, Node};

fn pairing_key(cluster: &Cluster, node: usize, key: &Key) -> Option<Vec<u8>> {
    let suite = Suite::of(key.epoch());
    cluster.peek(node, move |store| store.pairing_key(&suite)).unwrap().map(|it| it.id().to_vec())
}

#[test]
fn a_refresh_erases_the_old_shares_and_pairings() {
    let cluster = Cluster::new(3);
    let (old, other) = (cluster.create("k", &[]), cluster.create("other", &[]));
    let pairing_keys = [1, 2, 3].map(|node| pairing_key(&cluster, node, &old).unwrap());
    let store = || {
        let read = |name| fs::read(cluster.path(name)).unwrap();
        [read("node1/store.sqlite"), read("node1/store.sqlite-wal")].concat()
    };
    let db = rusqlite::Connection::open(cluster.path("node1/store.sqlite")).unwrap();
    let sql = "SELECT substr(sealed, 1, 40) FROM shares WHERE name = 'k'";
    let sealed: Vec<u8> = db.query_row(sql, [], |row| row.get(0)).unwrap();

    let new = cluster.run(cluster.client.refresh("k", None)).unwrap();
    assert_eq!(new.info().extended_public_key(), old.info().extended_public_key());
    assert_eq!(new.info().epoch(), 1);
    for node in 1..=3 {
        assert!(cluster.holds_share(node, &new) && !cluster.holds_share(node, &old));
        assert_ne!(pairing_key(&cluster, node, &new).unwrap(), pairing_keys[node - 1]);
    }
    assert!(!store().windows(sealed.len()).any(|bytes| bytes == sealed));
    cluster.sign(&old, "a handle outlives its epoch").unwrap();
    cluster.sign(&other, "other keys use the new pairings").unwrap();
}

#[test]
fn a_reshare_replaces_a_dead_node_which_erases_when_it_returns() {
    let mut cluster = Cluster::new(4);
    let old = cluster.create("k", &["node1", "node2", "node3"]);
    cluster.kill(1);
    refused(cluster.run(cluster.client.refresh("k", None)), Code::Unavailable, "node1");
    let members = ["node2", "node3", "node4"];
    let new = cluster.run(cluster.client.reshare("k", None, 2, &members)).unwrap();
    assert_eq!(new.info().public_key(), old.info().public_key());
    assert_eq!(new.members(), cluster.ids(&[2, 3, 4]));
    // It misses a second epoch too.
    let new = cluster.run(cluster.client.refresh("k", None)).unwrap();

    let stragglers = |cluster: &Cluster| {
        cluster.status(2).stragglers.iter().map(|it| it.node).collect::<Vec<_>>()
    };
    eventually("only node 1 is behind", || stragglers(&cluster) == cluster.ids(&[1]));
    cluster.kill(3);
    cluster.sign(&new, "the blank node signs").unwrap();

    cluster.start(1);
    eventually("node 1 has erased", || !stragglers(&cluster).contains(&cluster.id(1)));
    assert!(!cluster.holds_share(1, &old));
    assert_eq!(pairing_key(&cluster, 1, &old), None);
}

#[test]
fn a_reshare_may_keep_the_members_or_change_the_quorum() {
    let cluster = Cluster::new(3);
    let first = cluster.create("k", &["node1", "node2"]);
    refused(cluster.run(cluster.client.reshare("k", None, 3, &[])), Code::Invalid, "cannot exceed");
    for (quorum, members, holders) in [
        (2, &[][..], &[1, 2][..]),
        (3, &["node1", "node2", "node3"], &[1, 2, 3]),
        (2, &["node3", "node1"], &[3, 1]),
    ] {
        let key = cluster.run(cluster.client.reshare("k", None, quorum, members)).unwrap();
        assert_eq!(key.members(), cluster.ids(holders));
        assert_eq!(key.info().committee().quorum(), quorum);
        cluster.sign(&first, "the same public key").unwrap();
    }
}

#[test]
fn a_key_comes_out_as_it_went_in_if_every_member_allows_that() {
    let mut cluster = Cluster::new(3);
    let secret = SecretKey::from_bytes(Curve::Secp256k1, &[7; 32]).unwrap();
    let key = cluster.run(cluster.client.import("k", &secret, Scheme::Ot, 2, &[])).unwrap();
    assert_eq!(key.info().public_key(), secret.public_key());
    cluster.sign(&key, "imported").unwrap();
    cluster.run(cluster.client.refresh("k", None)).unwrap();
    assert_eq!(cluster.run(cluster.client.export("k")).unwrap().as_bytes(), [7; 32]);

    cluster.edit(3, |config| config.replace("allow_export = true", "allow_export = false"));
    cluster.restart(3);
    refused(cluster.run(cluster.client.export("k")), Code::Forbidden, "export is turned off");
}

#[test]
fn a_restored_node_pairs_again_and_refuses_what_it_may_have_signed() {
    let mut cluster = Cluster::new(2);
    let key = cluster.create("k", &[]);
    let backup = cluster.path("backup");
    cluster.directory(2).back_up(&backup).unwrap();
    refused(cluster.directory(2).back_up(&backup), Code::Conflict, "already exists");
    refused(cluster.directory(2).restore(&backup), Code::Conflict, "already exists");
    let earlier = Call::from(cluster.issue_sign(&key, message("since the backup")).signed);

    cluster.kill(2);
    let store = cluster.directory(2).store_path();
    fs::copy(&backup, &store).unwrap();
    refused(Node::start(&cluster.directory(2), &cluster.secret(2)), Code::Invalid, "is a backup");
    fs::remove_file(&store).unwrap();
    cluster.directory(2).restore(&backup).unwrap();
    cluster.start(2);

    assert_eq!(pairing_key(&cluster, 2, &key), None);
    let response = cluster.post(1, "sign", &serde_json::to_string(&earlier).unwrap());
    assert!(response.contains("older than this node's records"), "{response}");
    cluster.sign(&key, "after the restore").unwrap();
}

#[test]
fn a_node_restored_from_before_a_refresh_keeps_its_old_share_until_it_gets_a_new_one() {
    let mut cluster = Cluster::new(3);
    let old = cluster.create("k", &[]);
    cluster.directory(1).back_up(&cluster.path("backup")).unwrap();
    let missed = cluster.run(cluster.client.refresh("k", None)).unwrap();
    cluster.kill(1);
    fs::remove_file(cluster.directory(1).store_path()).unwrap();
    cluster.directory(1).restore(&cluster.path("backup")).unwrap();
    cluster.start(1);

    // Old and new shares are never mixed: node 1 learns of the new epoch, and the others sign.
    cluster.sign(&old, "without node 1").unwrap();
    let current = || cluster.peek(1, |store| store.current("k")).unwrap().unwrap();
    eventually("node 1 has caught up", || current().id == missed.epoch().id);
    assert!(cluster.holds_share(1, &old));

    let new = cluster.run(cluster.client.refresh("k", None)).unwrap();
    assert!(cluster.holds_share(1, &new) && !cluster.holds_share(1, &old));
    cluster.kill(2);
    cluster.sign(&new, "with node 1").unwrap();
}

#[test]
#[ignore = "slow: prime searches and their proofs"]
fn a_key_moves_between_mtas_and_no_peer_times_out_in_a_prime_search() {
    let cluster = Cluster::with(2, |_, it| it.replace("stall_seconds = 10", "stall_seconds = 3"));
    let key = cluster.create("k", &[]);
    for mta in [Scheme::Jl, Scheme::Paillier, Scheme::JlCompact, Scheme::Cl] {
        assert_eq!(cluster.run(cluster.client.refresh("k", Some(mta))).unwrap().mta(), mta);
        cluster.sign(&key, mta.name()).unwrap();
    }
}

#[test]
fn a_node_that_holds_no_share_can_still_forbid_an_export() {
    let forbid = |config: String| config.replace("allow_export = true", "allow_export = false");
    let mut cluster = Cluster::new(3);
    let key = cluster.create("k", &["node1", "node2"]);
    let exported = cluster.run(cluster.client.export("k")).unwrap();
    assert_eq!(exported.public_key(), key.info().public_key());
    cluster.edit(3, forbid);
    cluster.restart(3);
    refused(cluster.run(cluster.client.export("k")), Code::Forbidden, "node3");
}

#[test]
fn a_key_gets_no_second_name() {
    let mut cluster = Cluster::new(3);
    let secret = SecretKey::from_bytes(Curve::Secp256k1, &[7; 32]).unwrap();
    let members = ["node1", "node2"];
    // An import that its coordinator leaves unfinished claims only its name.
    let sealed = cluster.run(cluster.client.seal_shares("stuck", &secret, Scheme::Ot, 2, &members));
    let (import, shares) = sealed.unwrap();
    let call = Call { request: cluster.issue(Action::Import(import)).signed, parent: None, shares };
    let stuck = Mock::replace(&mut cluster, 3).deal(call, &[]).unwrap().1;

    let import = |name| cluster.run(cluster.client.import(name, &secret, Scheme::Ot, 2, &members));
    let key = import("first").unwrap();
    refused(import("second"), Code::Conflict, "already named first");
    cluster.peek(1, |store| store.check_name_is_free("second")).unwrap();
    let me = cluster.id(1);
    let revealed = cluster.peek(1, move |store| store.certify(&stuck, me));
    refused(revealed, Code::Conflict, "already named first");
    cluster.sign(&key, "under its one name").unwrap();

    let db = rusqlite::Connection::open(cluster.directory(1).store_path()).unwrap();
    let sql = "EXPLAIN QUERY PLAN SELECT name FROM epochs WHERE public_key = x'02' AND name != ''";
    let plan: String = db.query_row(sql, [], |row| row.get(3)).unwrap();
    assert!(plan.starts_with("SEARCH"), "{plan}");
}
