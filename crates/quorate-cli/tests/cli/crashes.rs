//! A kill or a full disk loses no share, and leaves nothing that passes for a whole result.

use std::{fs, process::Stdio, time::Duration};

use quorate::{
    ShareFile,
    mta::rand_core::{Rng, SeedableRng},
};
use quorate_common::Generator;

use crate::sandbox::{QUICK, Run, Sandbox, shares};

const WHOLE: [&str; 3] = ["1.share", "2.share", "public.pem"];

fn names(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(directory)).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Commands that write a 2-of-2 key to `out/new`.
fn writers(sandbox: &Sandbox) -> [String; 4] {
    sandbox.keygen("key", 2, 2, "secp256k1");
    sandbox.write("private", "11".repeat(32));
    let (size, old) = ("--quorum 2 --parties 2", shares("key", &[1, 2]));
    [
        format!("keygen {size}"),
        format!("import private {size}"),
        format!("refresh {old}"),
        format!("reshare {old} {size}"),
    ]
    .map(|verb| format!("{verb} {QUICK} --out out/new"))
}

/// Empties `out`. The destination is absent, or empty, or has another file in it.
fn prepare(sandbox: &Sandbox, kind: usize) {
    _ = fs::remove_dir_all(sandbox.path("out"));
    fs::create_dir_all(sandbox.path(if kind == 0 { "out" } else { "out/new" })).unwrap();
    if kind == 2 {
        sandbox.write("out/new/notes", "keep");
    }
}

#[test]
fn a_kill_at_any_moment_leaves_all_or_nothing() {
    let sandbox = Sandbox::new();
    let writers = writers(&sandbox);
    let old = || WHOLE.map(|name| sandbox.read(&format!("key/{name}")));
    let before = old();
    let mut rng = Generator::seed_from_u64(5);
    let mut interrupted_writes = 0;
    for (trial, line) in writers.iter().cycle().take(20).enumerate() {
        let kind = trial % 3;
        prepare(&sandbox, kind);
        let is_writing = || {
            let is_staged = |name: &String| !names(&sandbox, &format!("out/{name}")).is_empty();
            let is_hidden = |name: &&String| name.starts_with('.');
            let staged_inside = |name: &String| sandbox.path(&format!("out/new/{name}")).is_file();
            names(&sandbox, "out").iter().filter(is_hidden).any(is_staged)
                || names(&sandbox, "out/new").iter().filter(is_hidden).any(staged_inside)
        };
        let mut command = sandbox.command(line);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // Writing is a small part of a run, so most trials aim at it.
        let aimed = trial >= 8;
        while aimed && !is_writing() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(50));
        }
        let spread = if aimed { 1 << (trial - 8) } else { 200_000 };
        std::thread::sleep(Duration::from_micros(rng.next_u64() % spread));
        child.kill().unwrap();
        child.wait().unwrap();
        interrupted_writes += usize::from(is_writing());

        let mut found = names(&sandbox, "out/new");
        found.retain(|name| !name.starts_with('.') && name != "notes");
        let is_whole = found == WHOLE;
        let lacks_mark = kind == 2 && !found.iter().any(|name| name == "public.pem");
        assert!(is_whole || found.is_empty() || lacks_mark, "`{line}` left {found:?}");
        for (path, bytes) in sandbox.snapshot() {
            if path.extension().is_some_and(|extension| extension == "share") {
                ShareFile::from_bytes(&bytes).unwrap();
            }
        }
        // What a kill leaves behind does not stand in the way of a second try.
        let retried = found.is_empty() && (8..11).contains(&trial);
        if retried {
            sandbox.ok(line);
        }
        if is_whole || retried {
            sandbox.signs(&shares("out/new", &[1, 2]), "out/new/public.pem");
        }
    }
    assert!(interrupted_writes > 0, "no kill came during a write");
    assert!(old() == before);
}

#[test]
fn a_full_disk_is_reported_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("signature", "an older one");
    let full = |blocks: usize, line: &str| {
        let before = sandbox.snapshot();
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$QUORATE\" {line}");
        sandbox.shell(&script).fails(1, "File too large");
        assert!(sandbox.snapshot() == before, "`{line}` changed files");
    };
    for (line, kind) in writers(&sandbox).iter().zip([0, 1, 2, 0]) {
        prepare(&sandbox, kind);
        full(4, line);
    }
    full(0, &format!("sign {} message --out signature", shares("key", &[1, 2])));
    full(0, &format!("export {} --yes --out exported", shares("key", &[1, 2])));
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_printed_is_a_failure() {
    let sandbox = Sandbox::with_key();
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let outcome = sandbox.command("pubkey --share key/1.share").stdout(full).outcome();
    outcome.fails(1, "cannot write the result");
}

#[test]
fn of_two_commands_with_one_destination_one_wins_whole() {
    let sandbox = Sandbox::new();
    let line = format!("keygen --quorum 2 --parties 2 {QUICK} --out out/new --json");
    for kind in 0..3 {
        prepare(&sandbox, kind);
        let outcomes = std::thread::scope(|scope| {
            [(); 2].map(|()| scope.spawn(|| sandbox.run(&line))).map(|run| run.join().unwrap())
        });
        let winners: Vec<_> = outcomes.iter().filter(|outcome| outcome.status == Some(0)).collect();
        assert_eq!(winners.len(), 1, "{outcomes:?}");
        for party in 1..=2 {
            let key = sandbox.ok(&format!("pubkey --share out/new/{party}.share --format hex"));
            assert!(winners[0].stdout.contains(&key));
        }
    }
}

#[test]
fn the_current_directory_and_missing_parents_are_destinations_too() {
    let sandbox = Sandbox::new();
    let keygen = format!("\"$QUORATE\" keygen --quorum 2 --parties 2 {QUICK} --out");
    let listed = sandbox.shell(&format!("mkdir here; cd here; {keygen} . >&2 && ls -A")).ok();
    assert_eq!(listed, WHOLE.join("\n"));
    sandbox.shell(&format!("{keygen} a/b/c/")).ok();
    assert_eq!(names(&sandbox, "a/b/c"), WHOLE);
    assert_eq!(names(&sandbox, "a/b"), ["c"]);
}
