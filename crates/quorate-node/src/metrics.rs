//! Prometheus metrics. No label comes from a client or a peer, so their number is bounded.

use std::time::Duration;

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{NodeStatus, PeerStatus, peers::Peers};

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    requests: Family<Labels<2>, Counter>,
    signatures: Family<Labels<1>, Counter>,
    sign_seconds: Histogram,
    pool_refusals: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let sign_seconds = Histogram::new(exponential_buckets(0.002, 2.0, 14));
        let (requests, signatures, pool_refusals) = Default::default();
        Self { requests, signatures, sign_seconds, pool_refusals }
    }

    pub(crate) fn count_request(&self, verb: &'static str, status: u16, took: Duration) {
        self.requests.get_or_create(&[("verb", verb.into()), ("status", status.to_string())]).inc();
        if (verb, status) == ("sign", 200) {
            self.sign_seconds.observe(took.as_secs_f64());
        }
    }

    pub(crate) fn count_signatures(&self, way: &'static str, count: usize) {
        self.signatures.get_or_create(&[("way", way.into())]).inc_by(count as u64);
    }

    pub(crate) fn count_pool_refusal(&self) {
        self.pool_refusals.inc();
    }

    pub(crate) fn page(&self, status: &NodeStatus, peers: &Peers) -> String {
        let mut registry = Registry::with_prefix("quorate");
        let Self { requests, signatures, sign_seconds, pool_refusals } = self;
        registry.register("requests", "Requests from clients", requests.clone());
        registry.register("signatures", "Signatures that it took part in", signatures.clone());
        registry.register("sign_seconds", "Time to answer a signing request", sign_seconds.clone());
        let help = "Refusals to prepare runs, because too many were lost";
        registry.register("pool_refusals", help, pool_refusals.clone());

        for (name, help, value) in [
            ("keys", "Keys of which it stores a share", status.keys.into()),
            ("prepared_runs", "Prepared runs ready for requests", status.prepared_runs as i64),
            ("awaiting_approval", "Requests that await approval", status.awaiting_approval.into()),
            ("stragglers", "Unconfirmed epochs, up to 100", status.stragglers.len() as i64),
        ] {
            let gauge: Gauge = Gauge::default();
            gauge.set(value);
            registry.register(name, help, gauge);
        }
        let mut by_peer = |name, help, value: fn(&PeerStatus) -> i64| {
            let gauges = Family::<Labels<1>, Gauge>::default();
            for peer in &status.peers {
                gauges.get_or_create(&[("peer", peers.name(peer.identity))]).set(value(peer));
            }
            registry.register(name, help, gauges);
        };
        by_peer("peer_connected", "Whether the peer is connected", |it| it.connected.into());
        by_peer("peer_locked_out", "Whether the peer is locked out", |it| it.locked_out.into());
        by_peer("peer_silences", "The peer's silences after an MtA reply", |it| it.silences.into());

        let mut page = String::new();
        encode(&mut page, &registry).expect("a string takes any text");
        page
    }
}
