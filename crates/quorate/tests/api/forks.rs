//! A fork copies nonces, so nothing that holds one may work there.

use fork::{Fork, fork, waitpid};
use quorate::{Error, Path, Protocol::Dkls23};

use crate::support::*;

/// Whether `work` is refused in a fork. It is never run in this process.
fn is_refused_in_a_fork<T>(work: impl FnOnce() -> Result<T, Error>) -> bool {
    match fork().unwrap() {
        Fork::Parent(child) => waitpid(child).unwrap() == 0,
        Fork::Child => {
            // A fork has none of the thread pool's threads.
            let error = quorate_common::parallel::on_one_thread(work).err();
            let is_refused = error.is_some_and(|error| error.to_string().contains("not a fork"));
            std::process::exit(i32::from(!is_refused))
        }
    }
}

#[test]
fn a_fork_can_use_no_prepared_run_presignature_or_session() {
    let signers = signers(&quick_key(2, 2));
    let mut prepared = run(&signers, |signer| signer.prepare(Dkls23, 1)).unwrap().0;
    assert!(is_refused_in_a_fork(|| prepared[0].remove(0).sign(&signers[0], &request(0))));
    let mut ready = run(&signers, |signer| signer.presign(Dkls23, &Path::default(), 1)).unwrap().0;
    assert!(is_refused_in_a_fork(|| ready[0].remove(0).sign(&signers[0], &message(0))));

    // The process that made them still can.
    let mut sessions =
        [0, 1].map(|i| prepared[i].remove(0).sign(&signers[i], &request(0)).unwrap());
    let first = sessions[1].outgoing().remove(0);
    assert!(is_refused_in_a_fork(|| sessions[0].receive(party(2), first.bytes())));
    assert_eq!(sessions[0].receive(party(2), first.bytes()), Ok(()));
}
