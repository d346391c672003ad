//! What the operator's verbs accept, and what they print.

use serde_json::{Value, json};

use super::processes::{Process, eventually};
use crate::sandbox::Sandbox;

#[test]
fn bad_arguments_exit_with_2_and_make_nothing() {
    let sandbox = Sandbox::new();
    for (line, cause) in [
        ("node init --dir n --name a/b --key-file key", "a name has"),
        ("node init --dir a+b --key-file key", "a name has"),
        ("node init --dir n --cluster a/b --key-file key", "a name has"),
        ("client init --dir c --cluster a/b", "a name has"),
        ("client init --dir c --admin xyz", "64 hex digits"),
        ("node audit --dir n --head xyz", "64 hex digits"),
        ("node approve --dir n xyz", "64 hex digits"),
        ("node run --dir n --log-level trace", "error, warn, info, debug"),
        ("node run --dir n --log-level 3", "error, warn, info, debug"),
        ("node audit --dir n --print --json", "cannot be used with"),
        ("--json node audit --dir n --print", "cannot be used with"),
    ] {
        sandbox.refuses(line, 2, cause);
    }
}

#[test]
fn a_key_file_in_the_directory_does_not_override_a_passphrase_file() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("n")).unwrap();
    sandbox.write("n/store.key", [7; 32]);
    sandbox.write("phrase", "correct horse");
    for verb in ["init", "run"] {
        sandbox.refuses(&format!("node {verb} --dir n --passphrase-file phrase"), 2, "n/store.key");
    }
}

#[test]
fn the_printed_audit_log_is_json_lines() {
    let sandbox = Sandbox::new();
    sandbox.ok("node init --dir n --key-file key");
    sandbox.ok("node backup --dir n --out backup");
    let printed = sandbox.run("node audit --dir n --print");
    assert!(printed.stderr.contains(sandbox.json("node audit --dir n")["head"].as_str().unwrap()));
    let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].clone();
    assert_eq!(printed.ok().lines().map(event).collect::<Vec<_>>(), ["created", "backed_up"]);
    if cfg!(target_os = "linux") {
        sandbox
            .shell("\"$QUORATE\" node audit --dir n --print >/dev/full")
            .fails(1, "cannot write");
    }
}

#[test]
fn a_client_lists_itself_as_administrator_unless_others_are_named() {
    let sandbox = Sandbox::new();
    let [a, b] =
        ["a", "b"].map(|dir| sandbox.json(&format!("client init --dir {dir}"))["identity"].clone());
    assert!(sandbox.text("a/client.toml").contains(&format!("\nadmins = [{a}]\n")));
    sandbox.ok(&format!("client init --dir app --admin {a} --admin {b}").replace('"', ""));
    assert!(sandbox.text("app/client.toml").contains(&format!("\nadmins = [{a}, {b}]\n")));
}

#[test]
fn dev_reports_once_it_is_ready_and_no_server_reports_when_it_stops() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("sh", "-c");
    command.arg("exec \"$QUORATE\" dev --dir c --parties 2 --json >report");
    sandbox.write("report", "");
    let mut dev = Process::spawn(&sandbox, command, "dev.log");
    eventually("it reports", || sandbox.text("report").ends_with('\n'));
    assert!(sandbox.path("c/client.toml").exists());
    dev.signal(&sandbox, "TERM");
    assert!(dev.wait().success());
    assert_eq!(sandbox.text("report"), format!("{}\n", json!({ "client": "c/client.toml" })));

    assert_eq!(sandbox.ok("node run --dir c/node1 --until-input-ends --json"), "");
}

#[test]
fn a_path_that_sqlite_would_read_as_a_uri_is_only_a_path() {
    let sandbox = Sandbox::new();
    sandbox.ok("node init --dir file:n --name n --key-file key");
    let backups = ["file:a.backup", "file:b?mode=memory", ":memory:"];
    for (number, backup) in backups.into_iter().enumerate() {
        sandbox.ok(&format!("node backup --dir file:n --out {backup}"));
        sandbox.ok(&format!("node restore --dir file:{number} --from {backup}"));
        assert!(
            sandbox.ok(&format!("node audit --dir file:{number} --print")).contains("restored")
        );
        #[cfg(unix)]
        {
            let metadata = std::fs::metadata(sandbox.path(backup)).unwrap();
            assert_eq!(std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777, 0o600);
        }
    }
    let entries = std::fs::read_dir(sandbox.path("")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    let expected = [
        ":memory:",
        "file:0",
        "file:1",
        "file:2",
        "file:a.backup",
        "file:b?mode=memory",
        "file:n",
        "key",
        "message",
    ];
    assert_eq!(names, expected);
}
