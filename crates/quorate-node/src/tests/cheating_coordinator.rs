//! A coordinator that tries to get a signature, or a share, that no client asked for.

use std::time::Duration;

use quorate::{Curve, Protocol, Request, Scheme, SecretKey};
use quorate_api::{
    Action, Call, Export, Id, IdentityKey, ParsedRequest, Purpose, Recipient, Signed, now_ms, seal,
};

use super::{
    cluster::{Cluster, message, refused},
    mock::{GO, Mock, sign_job},
};
use crate::{
    Code, Key, limits,
    peers::{Frame, Job, Reply, Step},
};

fn taken_over() -> (Cluster, Key, Mock) {
    let mut cluster = Cluster::new(3);
    let key = cluster.create("k", &[]);
    let mock = Mock::replace(&mut cluster, 3);
    (cluster, key, mock)
}

/// `asked` with a change, signed by the real client.
fn reissued(
    cluster: &Cluster,
    asked: &ParsedRequest,
    change: impl FnOnce(&mut quorate_api::Request),
) -> ParsedRequest {
    let (client, mut asked) =
        (IdentityKey::open(&cluster.path("client.key")).unwrap(), asked.clone());
    change(&mut asked.content);
    asked.signed = Signed::new(&client, Purpose::Request, &asked.content);
    asked
}

#[test]
fn an_altered_request_gets_no_signature() {
    let (cluster, key, mut mock) = taken_over();
    let (honest, asked) = (cluster.id(1), cluster.issue_sign(&key, message("pay Bob")));
    let changes = [
        (hex::encode("Bob"), hex::encode("Eve")),
        ("\"m\"".into(), "\"m/1\"".into()),
        ("sha256".into(), "keccak256".into()),
        (asked.content.id.to_string(), Id([0; 32]).to_string()),
    ];
    for (from, to) in changes {
        let mut altered = asked.clone();
        altered.signed.body = asked.signed.body.replace(&from, &to);
        refused(mock.propose(honest, &key, &altered), Code::Unauthenticated, "does not match");
    }
    let mut own = asked.clone();
    own.signed = Signed::new(&mock.key, Purpose::Request, &asked.content);
    refused(mock.propose(honest, &key, &own), Code::Unauthenticated, "is not a client");

    // It shows the real request, and then runs the protocol on another path or message.
    let digest = |text| message(text).payload.digest().unwrap();
    let other_path = Request::for_digest(digest("pay Bob")).with_path("m/0/2".parse().unwrap());
    for request in [other_path, Request::for_digest(digest("pay Eve"))] {
        let run = mock.invite(&[mock.me, honest], sign_job(&key, &asked));
        mock.report(honest, run).unwrap();
        mock.tell(honest, run, GO);
        let mut signing =
            mock.join(run, honest, &key, Protocol::Auto, request.with_id(&asked.hash.0));
        mock.speak(&mut signing, |_| ());
        refused(mock.report(honest, run), Code::Aborted, "disagree on the message or the path");
    }
    assert!(cluster.status(1).peers.iter().all(|peer| !peer.locked_out && peer.silences == 0));

    let signing = mock.begin(honest, &key, &asked).unwrap();
    assert!(key.info().public_key().verify(&digest("pay Bob"), &mock.finish(signing)));
}

#[test]
fn a_request_is_good_only_for_its_cluster_key_time_and_verb() {
    let (cluster, key, mut mock) = taken_over();
    let (honest, asked) = (cluster.id(1), cluster.issue_sign(&key, message("a")));
    let (now, hour) = (now_ms(), limits::LIFETIME.as_millis() as i64);
    let mut propose = |change: &dyn Fn(&mut quorate_api::Request)| {
        mock.propose(honest, &key, &reissued(&cluster, &asked, change))
    };
    let dated =
        |from, to| move |it: &mut quorate_api::Request| (it.issued_ms, it.expires_ms) = (from, to);
    refused(propose(&|it| it.cluster = "other".into()), Code::Unauthenticated, "another cluster");
    refused(propose(&|it| it.version = 2), Code::Invalid, "version 1, not 2");
    refused(propose(&dated(now - 2000, now - 1000)), Code::Expired, "has expired");
    refused(propose(&dated(now, now + hour + 1)), Code::Invalid, "within an hour");
    refused(propose(&dated(now + hour, now + hour + 1)), Code::Expired, "a minute ahead");
    refused(
        propose(&|it| it.action = Action::Status {}),
        Code::Invalid,
        "not for this kind of run",
    );
    let other_key = |it: &mut quorate_api::Request| {
        let Action::Sign(sign) = &mut it.action else { unreachable!() };
        sign.public_key.0[0] ^= 1;
    };
    refused(propose(&other_key), Code::Conflict, "another public key");
}

#[test]
fn a_replay_gets_no_new_signature_even_after_a_restart() {
    let (mut cluster, key, mut mock) = taken_over();
    let (honest, asked) = (cluster.id(1), cluster.issue_sign(&key, message("once")));
    // This run is admitted before the first has signed, and started after.
    let spare = mock.invite(&[mock.me, honest], sign_job(&key, &asked));
    mock.report(honest, spare).unwrap();
    let signing = mock.begin(honest, &key, &asked).unwrap();
    let signature = mock.finish(signing);
    refused(mock.round(spare, &[honest], Some(GO)), Code::Replayed, "carried out");

    cluster.restart(1);
    mock.await_link(&cluster, 1);
    let Ok(Reply::Signatures(again)) = mock.propose(honest, &key, &asked) else { panic!() };
    assert_eq!(again[0].0, signature.to_raw());

    let other = cluster.issue_sign(&key, message("twice"));
    let same_id = reissued(&cluster, &other, |it| it.id = asked.content.id);
    refused(mock.propose(honest, &key, &same_id), Code::Replayed, "has used this id");
}

#[test]
fn retries_of_a_request_are_bounded() {
    let (cluster, key, mut mock) = taken_over();
    let (honest, asked) = (cluster.id(1), cluster.issue_sign(&key, message("again")));
    for _ in 0..limits::ATTEMPTS {
        let run = mock.begin(honest, &key, &asked).unwrap().run;
        mock.mesh.send(honest, Frame::Leave { run });
        refused(mock.report(honest, run), Code::Unavailable, "node3 left the run");
    }
    refused(mock.propose(honest, &key, &asked), Code::Replayed, "tried too often");

    // Those were the cheat's own attempts: the request still signs through an honest coordinator.
    let call = serde_json::to_string(&quorate_api::Call::from(asked.signed)).unwrap();
    drop(mock);
    assert!(cluster.post(1, "sign", &call).starts_with("HTTP/1.1 200"));
}

#[test]
fn retrying_a_request_earns_no_more_prepared_runs() {
    let (cluster, key, mut mock) = taken_over();
    let (honest, asked) = (cluster.id(1), cluster.issue_sign(&key, message("again")));
    for _ in 0..2 {
        let run = mock.begin(honest, &key, &asked).unwrap().run;
        mock.mesh.send(honest, Frame::Leave { run });
        mock.report(honest, run).unwrap_err();
    }
    let mut prepare = || {
        let job =
            Job::Prepare { name: "k".into(), epoch: key.epoch().id, count: limits::REFILL_BATCH };
        let run = mock.invite(&[mock.me, honest], job);
        mock.report(honest, run)
    };
    (0..limits::CREDIT_PER_REQUEST / limits::REFILL_BATCH).for_each(|_| drop(prepare().unwrap()));
    refused(prepare(), Code::Forbidden, "no client's request");
}

#[test]
fn it_cannot_keep_a_node_waiting_to_pair_with_one_that_was_never_invited() {
    let mut cluster =
        Cluster::with(3, |_, it| it.replace("stall_seconds = 10", "stall_seconds = 5"));
    let key = cluster.create("k", &[]);
    let (mut mock, pair) = (Mock::replace(&mut cluster, 3), cluster.ids(&[1, 2]));
    let lower = *pair.iter().min().unwrap();
    let run = mock.invite_with(
        Id([1; 32]),
        &[lower],
        &pair,
        Job::Pair { name: "k".into(), epoch: key.epoch().id },
    );
    mock.report(lower, run).unwrap();
    mock.tell(lower, run, super::mock::GO);
    refused(mock.report(lower, run), Code::Unavailable, "timed out");
}

#[test]
fn it_cannot_pick_the_signers_freely_or_order_work_of_its_own() {
    let (cluster, key, mut mock) = taken_over();
    let (honest, asked) = (cluster.id(1), cluster.issue_sign(&key, message("a")));
    let mut ask = |nodes: &[usize], job| {
        let run = mock.invite_with(Id(quorate_api::random()), &[honest], &cluster.ids(nodes), job);
        mock.report(honest, run)
    };
    let job = || sign_job(&key, &asked);
    refused(ask(&[1, 2], job()), Code::Invalid, "the coordinator must sign");
    refused(ask(&[1, 2, 3], job()), Code::Invalid, "not exactly a quorum");
    refused(ask(&[1, 1, 3], job()), Code::Invalid, "out of order");
    let stale = Job::Sign { request: asked.signed.clone(), epoch: Id([0; 32]), prepared: None };
    refused(ask(&[1, 3], stale), Code::Stale, "another epoch of k");

    let prepare = |count| Job::Prepare { name: "k".into(), epoch: key.epoch().id, count };
    refused(ask(&[1, 3], prepare(1)), Code::Forbidden, "no client's request");
    refused(ask(&[1, 3], prepare(200)), Code::Invalid, "too many");

    // One request earns a few prepared runs, and no more.
    let signing = mock.begin(honest, &key, &asked).unwrap();
    mock.finish(signing);
    let mut ask = || {
        let run = mock.invite(&[mock.me, honest], prepare(limits::REFILL_BATCH));
        mock.report(honest, run)
    };
    (0..limits::CREDIT_PER_REQUEST / limits::REFILL_BATCH).for_each(|_| drop(ask().unwrap()));
    refused(ask(), Code::Forbidden, "no client's request");
}

#[test]
fn it_cannot_make_two_others_replace_their_pairing_or_crowd_them_out() {
    let (cluster, key, mut mock) = taken_over();
    let (both, job) = (cluster.ids(&[1, 2]), Job::Pair { name: "k".into(), epoch: key.epoch().id });
    let head = cluster.status(1).audit_head;
    let run = mock.invite(&both, job.clone());
    mock.round(run, &both, None).unwrap();
    mock.round(run, &both, Some(GO)).unwrap();
    assert_eq!(cluster.status(1).audit_head, head);

    let runs: Vec<_> =
        (0..=limits::RUNS_PER_PEER).map(|_| mock.invite(&both, job.clone())).collect();
    let refusals = runs.iter().filter_map(|&run| mock.report(both[0], run).err());
    assert!(refusals.map(|error| error.code()).any(|code| code == Code::Busy));
    cluster.sign(&key, "the others have room of their own").unwrap();
}

#[test]
fn an_export_needs_each_members_own_consent() {
    let (cluster, key, mut mock) = taken_over();
    let (name, public_key) = ("k".into(), key.public_key_hex());
    let export = Export { name, public_key, recipient: Recipient::new().public_key() };
    let job = Job::Export {
        request: cluster.issue(Action::Export(export)).signed,
        epoch: key.epoch().id,
    };
    let (first, second) = (cluster.id(1), cluster.id(2));

    let run = mock.invite(&cluster.ids(&[1, 3]), job.clone());
    refused(mock.report(first, run), Code::Forbidden, "every node");

    // Node 2 never gets as far as consenting, and the mock cannot do that for it.
    let run = mock.invite(&cluster.ids(&[1, 2, 3]), job);
    mock.round(run, &[first, second], None).unwrap();
    mock.tell(first, run, GO);
    for node in [mock.me, second] {
        let from = key.epoch().party(node).unwrap().into();
        mock.mesh.send(first, Frame::Data { run, from, to: from, bytes: Default::default() });
    }
    std::thread::sleep(Duration::from_millis(200));
    mock.tell(second, run, Step::Cancel);
    refused(mock.report(first, run), Code::Unavailable, "node2 left the run");
}

#[test]
fn an_imported_share_cannot_be_swapped() {
    let mut cluster = Cluster::new(3);
    let secret = SecretKey::from_bytes(Curve::Secp256k1, &[7; 32]).unwrap();
    let sealing = cluster.client.seal_shares("k", &secret, Scheme::Ot, 2, &["node1", "node2"]);
    let (import, mut shares) = cluster.run(sealing).unwrap();
    let other = secret.split(quorate::Committee::new(2, 2).unwrap()).unwrap().remove(0);
    shares[0] = seal(&cluster.status(1).import_key, other).unwrap();

    let call = Call { request: cluster.issue(Action::Import(import)).signed, parent: None, shares };
    let dealt = Mock::replace(&mut cluster, 3).deal(call, &[]);
    refused(dealt, Code::Untrusted, "not the one that the client sent");
}
