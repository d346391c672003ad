//! Signing latency over modelled links: a measured trace, replayed against a clock.

use std::collections::BTreeMap;

use crate::{Column, Entry, Field, Kind, Trace, milliseconds, ranking, table};

pub struct Link {
    pub name: &'static str,
    pub round_trip_ms: f64,
    pub megabits_per_second: f64,
}

static LINKS: [Link; 3] = [
    Link { name: "LAN", round_trip_ms: 0.5, megabits_per_second: 1000.0 },
    Link { name: "WAN", round_trip_ms: 50.0, megabits_per_second: 10.0 },
    Link { name: "slow", round_trip_ms: 150.0, megabits_per_second: 1.0 },
];

/// Each pick is the fastest of these kinds, but for the MtAs named. `cl` is not constant-time.
const PICKS: [(&str, &[Kind], &[&str]); 3] = [
    ("**pick**", &[Kind::Auto], &["cl"]),
    ("without `jl-compact`'s assumption", &[Kind::Auto], &["cl", "jl-compact"]),
    ("with `cascade` allowed", &[Kind::Auto, Kind::Cascade], &["cl"]),
];

#[derive(Clone, Copy, Default)]
struct Clocks {
    core_free: f64,
    uplink_free: f64,
    mail_in: f64,
}

/// The milliseconds until every signer has the signature.
pub fn modelled(trace: &Trace, e_ms: f64, link: &Link) -> f64 {
    let mut parties = BTreeMap::<usize, Clocks>::new();
    for round in &trace.0 {
        let mut arrivals = Vec::new();
        for step in round {
            let own = parties.entry(step.party).or_default();
            own.core_free = own.core_free.max(own.mail_in) + step.cpu * e_ms;
            // Each starts with the party after it, so that no downlink gets everything at once.
            let mut sent = step.sent.clone();
            sent.sort_by_key(|&(to, _)| (to < step.party, to));
            for (to, len) in sent {
                let sending = len as f64 * 8.0 / (link.megabits_per_second * 1e3);
                own.uplink_free = own.uplink_free.max(own.core_free) + sending;
                arrivals.push((to, own.uplink_free + link.round_trip_ms / 2.0));
            }
        }
        for (to, time) in arrivals {
            let mail_in = &mut parties.entry(to).or_default().mail_in;
            *mail_in = mail_in.max(time);
        }
    }
    parties.values().map(|clocks| clocks.core_free).fold(0.0, f64::max)
}

/// The links, every contender's latency on each, and the MtA to pick.
pub fn markdown(field: &Field) -> String {
    let describe = |link: &Link| {
        format!("{} is {} ms at {} Mbit/s", link.name, link.round_trip_ms, link.megabits_per_second)
    };
    let mut columns = Vec::new();
    for heat in field.heats() {
        for link in &LINKS {
            let head = format!("{} signers, {}", heat[0].signers, link.name);
            let latency = move |trace: &Trace| modelled(trace, field.e_ms, link);
            columns.push(Column::new(head, heat, latency, milliseconds));
        }
    }
    let mut lines = ranking(&field.contenders(), &columns);
    lines[0][0] = "modelled, ms".into();
    for (name, kinds, barred) in PICKS {
        let pick = |column: &Column| {
            let allowed =
                |entry: &&Entry| kinds.contains(&entry.kind) && !barred.contains(&&*entry.name);
            let candidates = column.heat.iter().filter(allowed);
            let fastest = candidates.min_by(|a, b| column.value(a).total_cmp(&column.value(b)));
            fastest.map_or(String::new(), |entry| entry.label().replace("Quorate, ", ""))
        };
        lines.push([name.into()].into_iter().chain(columns.iter().map(pick)).collect());
    }
    let links = LINKS.each_ref().map(describe).join("; ");
    format!("Round trip and speed: {links}.\n\n{}", table(&lines))
}
