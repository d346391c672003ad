//! SIGKILL at random moments. `QUORATE_SOAK_KILLS` and `QUORATE_SOAK_SEED` set the length and the
//! schedule.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use quorate::{Curve, Hash, Protocol, Scheme};
use quorate_common::Transcript;
use quorate_node::{Client, Directory, Error, Item, Key, Payload};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::processes::{Process, await_health, cluster};
use crate::sandbox::Sandbox;

const NODES: [&str; 4] = ["node1", "node2", "node3", "node4"];
const OPERATIONS: [&str; 4] = ["keygen", "sign", "refresh", "reshare"];

struct Soak {
    client: Client,
    runtime: Runtime,
    /// The latest epoch of each key that the cluster has acknowledged.
    keys: Mutex<BTreeMap<String, Key>>,
    /// The digest that each `r` has signed.
    nonces: Mutex<HashMap<String, String>>,
}

impl Soak {
    /// `choice` picks the key, and which node the new committee does without.
    fn operate(&self, operation: &str, step: usize, choice: usize) -> Result<(), Error> {
        let mut members = NODES.to_vec();
        members.remove(choice % NODES.len());
        let (client, name) = (&self.client, format!("key{step}"));
        let key = self.runtime.block_on(async {
            match operation {
                "keygen" => client.create(&name, Curve::Secp256k1, Scheme::Ot, 2, &members).await,
                "refresh" => client.refresh(self.pick(choice).name(), None).await,
                "reshare" => client.reshare(self.pick(choice).name(), None, 2, &members).await,
                _ => self.sign(&self.pick(choice), step, 6).await,
            }
        })?;
        self.keys.lock().unwrap().insert(key.name().into(), key);
        Ok(())
    }

    fn pick(&self, choice: usize) -> Key {
        let keys = self.keys.lock().unwrap();
        keys.values().nth(choice / NODES.len() % keys.len()).unwrap().clone()
    }

    async fn sign(&self, key: &Key, step: usize, count: usize) -> Result<Key, Error> {
        for number in 0..count {
            let text = format!("{} {step} {number} of {count}", key.name());
            let payload = Payload::message(Hash::Sha256, text.as_bytes());
            let digest = payload.digest()?;
            let signature =
                self.client.sign(key, Protocol::Auto, &[Item::new(payload)]).await?.remove(0);
            assert!(key.info().public_key().verify(&digest, &signature));
            self.note(&hex::encode(signature.r()), &hex::encode(digest.as_bytes()));
        }
        Ok(key.clone())
    }

    fn note(&self, r: &str, digest: &str) {
        let earlier = self.nonces.lock().unwrap().insert(r.into(), digest.into());
        assert!(earlier.is_none_or(|earlier| earlier == digest), "{r} signed two digests");
    }

    /// The key is still there, no older than it was, and signs.
    fn check(&self, key: &Key, step: usize) {
        let found = self.runtime.block_on(self.client.key(key.name())).unwrap();
        assert_eq!(found.info().extended_public_key(), key.info().extended_public_key());
        assert!(found.info().epoch() >= key.info().epoch());
        self.runtime.block_on(self.sign(&found, step, 1)).unwrap();
    }

    /// Signatures that reached no client are in the audit logs.
    fn read_audit_log(&self, directory: &Directory) {
        let mut digests = HashMap::new();
        let read = |entry: &quorate_node::AuditEntry| {
            let entry: Value = serde_json::from_str(&entry.json).unwrap();
            let (details, request) = (&entry["details"], entry["details"]["request"].to_string());
            if let Some((_, rest)) =
                details["asks"].as_str().and_then(|it| it.split_once("digest "))
            {
                digests.insert(request, rest[..64].to_owned());
            } else if let Some(signature) = details["signatures"][0].as_str() {
                self.note(&signature[..64], &digests[&request]);
            }
        };
        directory.verify_audit(None, read).unwrap();
    }
}

#[test]
fn no_kill_loses_a_key_or_repeats_a_nonce() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (kills, seed) = (setting("QUORATE_SOAK_KILLS", 8), setting("QUORATE_SOAK_SEED", 1));
    let mut stream = Transcript::new("soak").append_number("seed", seed as u64).stream("schedule");
    let mut below =
        |bound: usize| usize::from(u16::from_be_bytes(stream.take(2).try_into().unwrap())) % bound;

    // So many kills would rightly get each node locked out for its silences.
    let sandbox = Sandbox::new();
    let lenient = |config: String| config.replace("silence_limit = 16", "silence_limit = 1000000");
    let mut nodes = cluster(&sandbox, NODES.len(), lenient);
    let soak = Soak {
        client: Client::open(&sandbox.path("c/client.toml")).unwrap(),
        runtime: Runtime::new().unwrap(),
        keys: Mutex::default(),
        nonces: Mutex::default(),
    };
    let timed = |operation, step, choice| {
        let started = Instant::now();
        soak.operate(operation, step, choice).map(|()| started.elapsed())
    };
    let mut usual: [Duration; 4] = OPERATIONS.map(|operation| timed(operation, 0, 0).unwrap());

    let (mut landed, mut failed) = ([0; 4], [0; 4]);
    for step in 1..=kills {
        let (kind, choice, victim) = (step % OPERATIONS.len(), below(1 << 16), below(NODES.len()));
        // Most of a dealing's time goes into pairings. Squaring favours the delicate part before.
        let delay = usual[kind].mul_f64((below(1000) as f64 / 1000.0).powi(2));
        let (touched, timed) = (soak.pick(choice), &timed);
        let outcome = thread::scope(|scope| {
            let operation = scope.spawn(move || timed(OPERATIONS[kind], step, choice));
            thread::sleep(delay);
            landed[kind] += usize::from(!operation.is_finished());
            nodes[victim].kill();
            operation.join().unwrap()
        });
        match outcome {
            Ok(time) => usual[kind] = time.min((usual[kind] + time) / 2),
            Err(error) => {
                assert_ne!(OPERATIONS[kind], "sign", "one kill must not stop signing: {error}");
                failed[kind] += 1;
            }
        }
        nodes[victim] = Process::node(&sandbox, victim + 1);
        await_health(&sandbox);
        soak.check(&touched, step);
    }

    // Each key must sign without each node in turn, or some member has lost its share.
    let keys = soak.keys.lock().unwrap().clone();
    for (victim, node) in nodes.iter_mut().enumerate() {
        node.kill();
        keys.values().for_each(|key| soak.check(key, kills + 1 + victim));
        *node = Process::node(&sandbox, victim + 1);
        await_health(&sandbox);
    }
    NODES
        .iter()
        .for_each(|node| soak.read_audit_log(&Directory::new(sandbox.path("c").join(node))));
    println!(
        "{kills} kills with seed {seed}. Of {OPERATIONS:?}, {landed:?} were under way and {failed:?} \
         failed. All {} acknowledged keys sign; no r of {} signed two digests.",
        keys.len(),
        soak.nonces.lock().unwrap().len(),
    );
}
