//! A signer that takes MtA replies for prepared runs, and never finishes them.

use quorate::{Prepared, Protocol, Request};
use quorate_api::{Id, ParsedRequest};

use super::{
    cluster::{Cluster, message, refused},
    mock::{GO, Mock},
};
use crate::{
    Code, Error, Key,
    limits::{REFILL_BATCH, RUNS_PER_SILENCE},
    peers::{Frame, Job, Reply, Step},
};

/// The mock is the higher party, which under XAX+21 asks for the MtA and sends the last share.
fn taken_over(silence_limit: u32) -> (Cluster, Key, Mock) {
    let limit = format!("silence_limit = {silence_limit}");
    let mut cluster = Cluster::with(2, |_, it| it.replace("silence_limit = 16", &limit));
    let key = cluster.create("k", &[]);
    let mock = Mock::replace(&mut cluster, 2);
    (cluster, key, mock)
}

/// Signs one request honestly, which earns the right to a batch of prepared runs, and asks for that.
fn prepare(cluster: &Cluster, key: &Key, mock: &mut Mock) -> Result<Vec<Prepared>, Error> {
    let honest = cluster.id(1);
    let signing = mock.begin(honest, key, &cluster.issue_sign(key, message("a")))?;
    mock.finish(signing);
    let job = Job::Prepare { name: "k".into(), epoch: key.epoch().id, count: REFILL_BATCH };
    let run = mock.invite(&[mock.me, honest], job);
    mock.report(honest, run)?;
    mock.tell(honest, run, GO);
    let run = mock.start(run, honest, key, |it| it.prepare(Protocol::Auto, REFILL_BATCH));
    Ok(mock.play(run))
}

/// Invites the honest node to sign with `prepared`, which it must have.
fn propose(
    cluster: &Cluster,
    key: &Key,
    mock: &mut Mock,
    prepared: &Prepared,
) -> (Id, ParsedRequest) {
    let (honest, asked) = (cluster.id(1), cluster.issue_sign(key, message("b")));
    let prepared = Some(Id(prepared.id().try_into().unwrap()));
    let job = Job::Sign { request: asked.signed.clone(), epoch: key.epoch().id, prepared };
    let run = mock.invite(&[mock.me, honest], job);
    assert!(matches!(mock.report(honest, run), Ok(Reply::Ready { prepared: true, .. })));
    (run, asked)
}

#[test]
fn a_prepared_run_that_breaks_off_counts_as_silence() {
    let (cluster, key, mut mock) = taken_over(16);
    let (honest, prepared) = (cluster.id(1), prepare(&cluster, &key, &mut mock).unwrap());
    let (run, _) = propose(&cluster, &key, &mut mock, &prepared[0]);
    mock.tell(honest, run, Step::Go { prepared: true });
    mock.mesh.send(honest, Frame::Leave { run });
    refused(mock.report(honest, run), Code::Unavailable, "node2 left the run");
    assert_eq!(cluster.status(1).peers[0].silences, 1);
}

#[test]
fn signers_who_leave_prepared_runs_unfinished_get_no_more_until_they_finish_some() {
    let (cluster, key, mut mock) = taken_over(1);
    let (honest, mut batch) = (cluster.id(1), Vec::new());
    for _ in 0..RUNS_PER_SILENCE as usize / REFILL_BATCH {
        batch = prepare(&cluster, &key, &mut mock).unwrap();
    }
    refused(prepare(&cluster, &key, &mut mock), Code::RateLimited, "unfinished");

    for prepared in batch {
        // A run that is called off before it starts costs no prepared run.
        let (run, _) = propose(&cluster, &key, &mut mock, &prepared);
        mock.round(run, &[honest], Some(Step::Cancel)).unwrap_err();

        let (run, asked) = propose(&cluster, &key, &mut mock, &prepared);
        mock.tell(honest, run, Step::Go { prepared: true });
        let request = Request::for_digest(message("b").payload.digest().unwrap());
        // As in the first release, a prepared run has no context.
        let signer = mock.signer(honest, &key);
        let start = |_| prepared.sign(&signer, &request.with_id(&asked.hash.0));
        let signing = mock.start(run, honest, &key, start);
        mock.play(signing);
    }
    prepare(&cluster, &key, &mut mock).unwrap();
    assert!(!cluster.status(1).peers[0].locked_out);
}
