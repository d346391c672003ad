//! A program for 685fce8 that names every item of `quorate_node`. Of those that now live in other
//! crates, where cargo-semver-checks cannot follow, it uses each method, field and trait. Like a
//! user's program it is never edited to suit a change.

use std::{
    fmt::{Debug, Display},
    hash::Hash as StdHash,
    panic::{RefUnwindSafe, UnwindSafe},
    path::{Path, PathBuf},
    str::FromStr,
};

use quorate::{Curve, Digest, Hash, KeyInfo, Protocol, Scheme, SecretKey, Signature};
use quorate_node::{
    Approval, AuditEntry, Client, Code, Directory, Error, Identity, Item, Key, MAX_BATCH,
    MAX_MESSAGE_LEN, Node, NodeStatus, Payload, PeerStatus, Secret, Standing, Straggler,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{from_value, json, to_value};

fn main() {
    traits();
    values();
    _ = (client, key, statuses, operator);
}

fn traits() {
    fn shared<T: Debug + Send + Sync + Unpin + 'static>() {}
    fn plain<T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}
    fn unwinds<T: UnwindSafe + RefUnwindSafe>() {}
    fn sent<T: Serialize + DeserializeOwned>() {}
    fn compared<T: Eq>() {}
    fn copied<T: Copy>() {}
    fn name<T: Ord + StdHash + Display + FromStr<Err = Error>>() {}
    fn error<T: std::error::Error + From<quorate::Error>>() {}

    _ = [shared::<Client>, shared::<Node>, shared::<Secret>, unwinds::<Secret>];
    _ = [plain::<Key>, plain::<Directory>, plain::<Approval>, plain::<AuditEntry>];
    _ = [plain::<Standing>];
    _ = [plain::<NodeStatus>, sent::<NodeStatus>];
    _ = [plain::<PeerStatus>, sent::<PeerStatus>];
    _ = [plain::<Straggler>, sent::<Straggler>];
    _ = [plain::<Item>, sent::<Item>, compared::<Item>];
    _ = [plain::<Payload>, sent::<Payload>, compared::<Payload>];
    _ = [plain::<Code>, sent::<Code>, compared::<Code>, copied::<Code>];
    _ = [plain::<Error>, sent::<Error>, compared::<Error>, error::<Error>];
    _ = [plain::<Identity>, sent::<Identity>, copied::<Identity>, name::<Identity>];
}

/// The part that runs: constants, discriminants, and the forms that serde gives.
fn values() {
    let _: [(); MAX_BATCH] = [(); 64];
    let _: [(); MAX_MESSAGE_LEN] = [(); 256 << 10];

    let codes = [
        (Code::Invalid, "invalid"),
        (Code::Unauthenticated, "unauthenticated"),
        (Code::Forbidden, "forbidden"),
        (Code::NotFound, "not_found"),
        (Code::Conflict, "conflict"),
        (Code::Expired, "expired"),
        (Code::Replayed, "replayed"),
        (Code::RateLimited, "rate_limited"),
        (Code::AwaitingApproval, "awaiting_approval"),
        (Code::TooLarge, "too_large"),
        (Code::TooSlow, "too_slow"),
        (Code::Busy, "busy"),
        (Code::Unavailable, "unavailable"),
        (Code::Stale, "stale"),
        (Code::Aborted, "aborted"),
        (Code::Untrusted, "untrusted"),
        (Code::Storage, "storage"),
    ];
    for (place, (code, name)) in codes.into_iter().enumerate() {
        let written = json!({ "code": name, "message": "why" });
        let error: Error = from_value(written.clone()).unwrap();
        assert_eq!((error.code(), code as usize, error.to_string()), (code, place, "why".into()));
        assert_eq!(to_value(error).unwrap(), written);
    }

    let digits = "ab".repeat(32);
    let identity: Identity = digits.parse().unwrap();
    assert_eq!((identity.to_string(), json!(identity)), (digits.clone(), json!(digits)));

    for (payload, written) in [
        (Payload::message(Hash::Sha256, &[1]), r#"{"message":{"hash":"sha256","data":"01"}}"#),
        (Payload::raw_digest(Hash::Sha256, &[1]), r#"{"digest":{"hash":"sha256","data":"01"}}"#),
        (Payload::eth_transaction(&[1]), r#"{"eth_transaction":{"data":"01"}}"#),
        (Payload::eth_message(&[1]), r#"{"eth_message":{"data":"01"}}"#),
        (Payload::eth_typed_data("{}"), r#"{"eth_typed_data":{"json":"{}"}}"#),
    ] {
        let item: Item = Item::new(payload).with_path("m/1".parse::<quorate::Path>().unwrap());
        let written = format!(r#"{{"payload":{written},"path":"m/1"}}"#);
        assert_eq!(serde_json::to_string(&item).unwrap(), written);
        assert_eq!(serde_json::from_str::<Item>(&written).unwrap(), item);
    }
    let digest: Result<Digest, Error> = Payload::eth_message(b"hi").digest();
    let prefixed = quorate::Message::new(Hash::Keccak256, b"\x19Ethereum Signed Message:\n2hi");
    assert_eq!(digest.as_ref(), Ok(prefixed.digest()));
    assert_eq!(Payload::eth_transaction(&[1]).digest().unwrap_err().code(), Code::Invalid);
}

fn client(dir: &Path, node: Identity, key: &Key, secret: &SecretKey) -> Result<(), Error> {
    fn gives<T>(_: impl Future<Output = Result<T, Error>> + Send) {}

    let _: Identity = Client::init(dir, "cluster", &[node])?;
    let client: Client = Client::open(dir)?.on_waiting(|_: &Error| {});
    let _: (usize, String) = (client.node_count(), client.node_name(node));
    gives::<Key>(client.key("name"));
    gives::<Vec<Key>>(client.list());
    gives::<Vec<Signature>>(client.sign(key, Protocol::Auto, &[] as &[Item]));
    gives::<Vec<(Identity, Result<NodeStatus, Error>)>>(client.status());
    gives::<Key>(client.create("name", Curve::P256, Scheme::Ot, 2usize, &["node"]));
    gives::<Key>(client.import("name", secret, Scheme::Ot, 2usize, &["node"]));
    gives::<Key>(client.refresh("name", Some(Scheme::Ot)));
    gives::<Key>(client.reshare("name", Some(Scheme::Ot), 2usize, &["node"]));
    gives::<SecretKey>(client.export("name"));
    Ok(())
}

fn key(key: &Key) -> (&str, &KeyInfo, Scheme, &[Identity]) {
    (key.name(), key.info(), key.mta(), key.members())
}

fn statuses(node: NodeStatus, peer: PeerStatus, straggler: Straggler) {
    let _: (String, u32, usize) = (node.version, node.keys, node.prepared_runs);
    let _: (u32, bool, Vec<PeerStatus>) = (node.awaiting_approval, node.setting_up, node.peers);
    let _: (Vec<Straggler>, Vec<String>) = (node.stragglers, node.unfinished);
    let _: String = node.audit_head;
    let _: (Identity, bool) = (peer.identity, peer.connected);
    let _: (bool, u32) = (peer.locked_out, peer.silences);
    let _: (String, Identity) = (straggler.key, straggler.node);
}

fn operator(path: &Path) -> Result<(), Error> {
    let _: [Result<Secret, Error>; 2] = [Secret::key_file(path), Secret::create_key_file(path)];
    let (directory, secret) = (Directory::new(path), Secret::passphrase("words")?);
    let _: (PathBuf, ()) = (directory.config_path(), directory.create()?);
    let _: Identity = directory.init("cluster", "name", &secret)?;
    let _: [(); 2] = [directory.approve("hash")?, directory.deny("hash")?];
    let _: [(); 2] = [directory.back_up(path)?, directory.restore(path)?];
    Node::start(&directory, &secret)?.stop();

    let Approval { request, client, description, expires_ms, .. } =
        directory.approvals()?.remove(0);
    let _: (String, String, String, i64) = (request, client, description, expires_ms);
    let Standing { peer, silences, locked_out, .. } = directory.unlock("peer")?;
    let _: (Identity, u32, Option<String>) = (peer, silences, locked_out);
    let last = directory.verify_audit(Some("hash"), |_: &AuditEntry| {})?;
    let _: (i64, String, String) = (last.number, last.json, last.hash);
    Ok(())
}
