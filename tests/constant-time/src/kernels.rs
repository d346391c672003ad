//! Finds and picks kernels by answering the arithmetic's questions about the CPU.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use quorate_arith::ctime::kernel;

type Features = BTreeSet<&'static str>;

thread_local! {
    static ABSENT: RefCell<Features> = RefCell::default();
    /// While exploring, the features that were asked about and granted.
    static GRANTED: RefCell<Option<Features>> = RefCell::default();
}

/// The libraries' hook.
pub fn has_feature(feature: &'static str) -> bool {
    let present = ABSENT.with_borrow(|absent| !absent.contains(feature));
    GRANTED.with_borrow_mut(|granted| match granted {
        Some(granted) if present => _ = granted.insert(feature),
        _ => {}
    });
    present
}

/// Every kernel that some CPU would get, with the features that such CPUs lack.
pub fn all() -> BTreeMap<String, Features> {
    let (mut found, mut unexplored) = (BTreeMap::<_, Features>::new(), vec![Features::new()]);
    while let Some(absent) = unexplored.pop() {
        ABSENT.set(absent.clone());
        GRANTED.set(Some(Features::new()));
        found.entry(kernel()).or_default().extend(&absent);
        let granted = GRANTED.take().into_iter().flatten();
        unexplored.extend(granted.map(|feature| &absent | &Features::from([feature])));
    }
    found
}

pub fn select(name: &str) {
    ABSENT.set(all().remove(name).unwrap_or_else(|| panic!("there is no kernel named {name}")));
    // Valgrind cannot run AVX-512.
    ABSENT.with_borrow_mut(|absent| absent.insert("avx512f"));
    assert_eq!(kernel(), name);
}
