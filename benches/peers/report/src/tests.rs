use crate::{
    labels::{self, Area},
    latency::{Link, modelled},
    *,
};

/// A byte takes a millisecond to send, and 50 more to arrive.
const LINK: Link = Link { name: "", round_trip_ms: 100.0, megabits_per_second: 0.008 };

fn step(party: usize, cpu: f64, sent: &[(usize, usize)]) -> Step {
    Step { party, cpu, sent: sent.to_vec() }
}

fn field() -> Field {
    let entry = |(name, kind, cpu, bytes): (&str, Kind, f64, usize)| {
        let trace = Trace(vec![vec![step(0, cpu, &[(1, bytes)])], vec![step(1, 0.0, &[])]]);
        Entry { name: name.into(), kind, signers: 2, trace }
    };
    let entries = [
        ("jl", Kind::Auto, 1.0, 3000),
        ("jl-compact", Kind::Auto, 0.6, 2000),
        ("ot", Kind::Auto, 0.1, 50_000),
        ("cl", Kind::Auto, 0.5, 1000),
        ("rival", Kind::Rival, 0.01, 60_000),
    ];
    Field { cpu: "a CPU".into(), e_ms: 30.0, entries: entries.map(entry).into() }
}

#[test]
fn turns_add_up_and_simultaneous_steps_do_not() {
    let turns = Trace(vec![
        vec![step(0, 1.0, &[(1, 7)]), step(1, 0.0, &[])],
        vec![step(1, 2.0, &[(0, 3)])],
        vec![step(0, 4.0, &[])],
    ]);
    assert_eq!(modelled(&turns, 10.0, &LINK), 10.0 + 57.0 + 20.0 + 53.0 + 40.0);
    assert_eq!((turns.cpu(), turns.bytes(), turns.rounds()), (7.0, 10.0, 2));

    let together = Trace(vec![
        vec![step(0, 1.0, &[(1, 7)]), step(1, 2.0, &[(0, 3)])],
        vec![step(0, 4.0, &[]), step(1, 1.0, &[])],
    ]);
    assert_eq!(modelled(&together, 10.0, &LINK), 20.0 + 53.0 + 40.0);
}

#[test]
fn one_partys_messages_share_its_uplink() {
    let sent = vec![step(0, 0.0, &[(1, 100), (2, 100)])];
    let trace = Trace(vec![sent, vec![step(1, 0.0, &[]), step(2, 0.0, &[])]]);
    assert_eq!(modelled(&trace, 10.0, &LINK), 250.0);
}

#[test]
fn a_rivals_win_is_bold_and_the_pick_kind_and_constant_time() {
    let costs = tables::costs(&field());
    assert!(costs.contains("| `rival` | **0.01** | 60000 | 1 |"), "{costs}");
    assert!(costs.contains("| Quorate, `cl` | 0.50 | **1000** | 1 |"), "{costs}");

    let latency = latency::markdown(&field());
    assert!(latency.contains("| `rival` | **1.0** | 73 | 555 |"), "{latency}");
    assert!(latency.contains("| **pick** | `ot` | `jl-compact` | `jl-compact` |"), "{latency}");
    assert!(latency.contains("assumption | `ot` | `jl` | `jl` |"), "{latency}");
}

#[test]
fn a_contender_may_miss_a_heat_and_cascade_is_picked_only_where_allowed() {
    let mut field = field();
    for (kind, cpu) in [(Kind::Auto, 4.0), (Kind::Cascade, 1.0)] {
        let trace = Trace(vec![vec![step(0, cpu, &[(1, 9)])]]);
        field.entries.push(Entry { name: "jl".into(), kind, signers: 3, trace });
    }
    let headline = tables::headline(&field);
    assert!(headline.contains("| Quorate, `cascade`, `jl` | – | – | **30** | **9** |\n| `rival` | **0.3** | 60000 | – | – |"), "{headline}");
    let latency = latency::markdown(&field);
    assert!(latency.contains("`jl-compact` | `jl` | `jl` | `jl` |\n| without"), "{latency}");
    assert!(latency.ends_with("| `cascade`, `jl` |\n"), "{latency}");
}

#[test]
fn the_plot_names_every_contender() {
    let svg = plot::svg(&field()).unwrap();
    assert!(field().entries.iter().all(|entry| svg.contains(&format!("\n{}\n", entry.name))));
    assert!(svg.trim_end().ends_with("</svg>"));
}

#[test]
fn a_crowded_panel_is_drawn_however_its_times_drift() {
    let measured = [
        (2, "ot", Kind::Auto, 0.09, 45757),
        (2, "cl", Kind::Auto, 2.56, 1890),
        (5, "jl", Kind::Auto, 8.73, 90520),
        (5, "jl-compact", Kind::Auto, 5.57, 60900),
        (5, "jl-committed", Kind::Auto, 10.55, 114200),
        (5, "paillier", Kind::Auto, 42.76, 182320),
        (5, "ot", Kind::Auto, 2.96, 4109080),
        (5, "cl", Kind::Auto, 79.0, 50200),
        (5, "jl", Kind::Cascade, 3.31, 44274),
        (5, "jl-compact", Kind::Cascade, 2.3, 34144),
        (5, "ot", Kind::Cascade, 1.1, 469844),
        (5, "dkls23-secp256k1", Kind::Rival, 4.77, 1644120),
        (5, "cggmp24", Kind::Rival, 373.23, 428558),
    ];
    for round in 0..60 {
        let entry = |(index, (signers, name, kind, cpu, bytes)): (usize, (_, &str, _, f64, _))| {
            let drift = 0.8 + 0.4 * (round * (index + 1) * (index + 3) % 61) as f64 / 60.0;
            let trace = Trace(vec![vec![step(0, cpu * drift, &[(1, bytes)])]]);
            Entry { name: name.into(), kind, signers, trace }
        };
        let mut entries: Vec<_> = measured.into_iter().enumerate().map(entry).collect();
        // A third panel makes each as narrow as it is on the page.
        entries.insert(2, Entry { signers: 3, ..entries[0].clone() });
        assert!(plot::svg(&Field { entries, ..field() }).is_ok(), "round {round}");
    }
}

#[test]
fn crowded_labels_cover_nothing() {
    let points: Vec<_> = (0..6).map(|i| ((100 + 5 * i, 100 - 4 * i), 10)).collect();
    let frame = Area { left: 0, top: 0, right: 250, bottom: 200 };
    let places = labels::place(&points, frame).unwrap();
    for (index, place) in places.iter().enumerate() {
        assert!(places[..index].iter().all(|other| !other.area.meets(&place.area)));
        assert!(points.iter().all(|&(point, _)| !Area::around(point).meets(&place.area)));
    }
    assert!(labels::place(&points, Area { left: 90, right: 130, ..frame }).is_none());
}

#[test]
fn only_the_named_block_is_rewritten() {
    let block = |name, text| format!("<!-- measured: {name} -->\n\n{text}\n\n<!-- end: {name} -->");
    let page = |a| format!("before\n{}\nbetween\n{}\nafter\n", block("a", a), block("b", "kept"));
    assert_eq!(blocks::replace(&page("old"), "a", "new\n"), Some(page("new")));
    assert_eq!(blocks::replace(&page("old"), "c", "new"), None);
    assert_eq!(blocks::replace(&page("old").repeat(2), "a", "new"), None);
    let unclosed = format!("<!-- measured: a -->\nprose\n{}", block("a", "old"));
    assert_eq!(blocks::replace(&unclosed, "a", "new"), None);
}

#[test]
fn headings_name_their_blocks() {
    let sections = blocks::split_by_heading("## Parameters: sizes\n\nx\n\n## Table 4: cost\n\ny\n");
    assert_eq!(sections, [("parameters".into(), "x".into()), ("table4".into(), "y".into())]);
}
