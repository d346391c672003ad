//! The agent's socket, and what it refuses.

use std::{
    io::{Read, Write},
    os::unix::{fs::PermissionsExt, net::UnixStream},
    time::Duration,
};

use super::{client, start};
use crate::{
    processes::{Process, eventually},
    sandbox::Sandbox,
};

const KEY: &str = "--share p256/1.share --share p256/2.share";

fn with_key() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.keygen("p256", 2, 2, "p256");
    sandbox
}

fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes(), *part].concat()).collect()
}

fn connect(sandbox: &Sandbox) -> UnixStream {
    let stream = UnixStream::connect(sandbox.path("agent.sock")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    stream
}

fn ask(mut stream: &UnixStream, request: &[u8]) -> Vec<u8> {
    stream.write_all(&strings(&[request])).unwrap();
    let mut len = [0; 4];
    stream.read_exact(&mut len).unwrap();
    let mut answer = vec![0; u32::from_be_bytes(len) as usize];
    stream.read_exact(&mut answer).unwrap();
    answer
}

#[test]
fn only_logins_and_sshsig_messages_are_signed() {
    let sandbox = with_key();
    let _agent = start(&sandbox, KEY);
    let stream = connect(&sandbox);
    let blob = ask(&stream, &[11])[9..][..104].to_vec();
    let sign = |key: &[u8], data: &[u8]| [&[13][..], &strings(&[key, data]), &[0; 4]].concat();
    let sshsig =
        |digest: &[u8]| [b"SSHSIG".into(), strings(&[b"a", b"", b"sha256", digest])].concat();
    let login = |session: &[u8], service: &[u8], key: &[u8]| {
        let (who, how) = ([b"me\x1b", service, b"publickey"], [b"ecdsa-sha2-nistp256", key]);
        [strings(&[session]), vec![50], strings(&who), vec![1], strings(&how)].concat()
    };
    let (message, session, service) = (sshsig(&[7; 32]), [7; 32], b"ssh-connection");
    sandbox.ok(&format!("x509 ca {KEY} --subject CN=a --der --out ca.der"));
    crate::go::verify(&sandbox, "ca.der");
    let data = [
        sandbox.read("ca.der"),
        vec![7; 32],
        sshsig(&[7; 31]),
        [message.clone(), vec![0]].concat(),
        [login(&session, service, &blob), vec![0]].concat(),
        login(&[7; 300], service, &blob),
        login(&session, b"other", &blob),
        login(&session, service, b"another key"),
    ];
    let others = [vec![], vec![13, 255, 255, 255, 255], vec![17], vec![19], vec![27], vec![200]];
    let signings = data.iter().map(|data| sign(&blob, data)).chain([sign(b"unknown", &message)]);
    for request in signings.chain(others) {
        assert_eq!(ask(&stream, &request), [5], "{request:?}");
    }
    assert!(!sandbox.text("agent.log").contains("Signed"));

    for data in [message, login(&session, service, &blob)] {
        assert_eq!(ask(&stream, &sign(&blob, &data))[0], 14);
    }
    assert!(sandbox.text("agent.log").contains("Signed a login as me\\u{1b} with SHA256:"));
    // Half of all values of r need a leading zero, and OpenSSH refuses a negative one.
    sandbox.write("id.pub", sandbox.ok("pubkey --share p256/1.share --format ssh"));
    client(
        &sandbox,
        "for _ in $(seq 16); do
        ssh-keygen -Y sign -n a -f id.pub <message >sig
        ssh-keygen -Y check-novalidate -n a -s sig <message; done",
    )
    .ok();
}

#[test]
fn stalled_and_oversized_clients_keep_nobody_out() {
    let sandbox = with_key();
    let _agent = start(&sandbox, KEY);
    let mut stalled: Vec<_> = (0..128).map(|_| connect(&sandbox)).collect();
    stalled[1..].iter_mut().for_each(|stream| stream.write_all(&[0, 0, 0, 9, 13]).unwrap());
    let mut stream = connect(&sandbox);
    assert_eq!(ask(&stream, &[11])[0], 12);
    assert_eq!(stalled[0].read(&mut [0]).unwrap(), 0, "the oldest is closed");

    stream.write_all(&((256_u32 << 10) + 1).to_be_bytes()).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    client(&sandbox, "ssh-add -L").ok();
}

#[test]
fn the_socket_is_private_replaces_only_a_dead_one_and_is_removed() {
    let sandbox = with_key();
    let (socket, mut agent) = (sandbox.path("agent.sock"), start(&sandbox, KEY));
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let at = |path: &str| format!("ssh-agent {KEY} --socket {path}");
    sandbox.refuses(&at("agent.sock"), 1, "another program is listening");
    sandbox.refuses(&at("message"), 1, "is not a socket");
    sandbox.refuses(&at(&"a".repeat(120)), 1, "too long");
    agent.kill();
    assert!(socket.exists());

    let mut agent = start(&sandbox, KEY);
    client(&sandbox, "ssh-add -L").ok();
    agent.signal(&sandbox, "INT");
    assert!(agent.wait().success() && !socket.exists());

    let mut agent = Process::start(&sandbox, &format!("ssh-agent {KEY} --json"), "json.log");
    eventually("the agent is ready", || sandbox.text("json.log").ends_with("}\n"));
    agent.signal(&sandbox, "TERM");
    assert!(agent.wait().success());
    let log = sandbox.text("json.log");
    let report: serde_json::Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert!(!std::path::Path::new(report["socket"].as_str().unwrap()).parent().unwrap().exists());
}
