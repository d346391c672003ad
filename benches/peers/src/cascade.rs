//! `cascade` beside the MtAs that it is made of.

use quorate::{Curve, Protocol, ShareFile};
use quorate_arith::testing::without_ifma;
use quorate_mta::{Scheme, testing};
use quorate_peers_report::table;

use crate::{
    Result,
    machine::has_ifma,
    measure::{in_e, median},
    mta::{Input, WARM_UP, multiply},
    signing::{files, reloaded, sign},
};

pub const SCHEMES: [Scheme; 3] = [Scheme::Jl, Scheme::JlCompact, Scheme::Ot];

pub fn costs() -> Result<String> {
    let heads = ["signers", "MtA", "with IFMA, E", "without, E", "outside the MtAs, E", "bytes"];
    let mut lines = vec![heads.map(String::from).to_vec()];
    for (signers, scheme) in [3, 5].into_iter().flat_map(|count| SCHEMES.map(|it| (count, it))) {
        let (pairs, files) = (signers * (signers - 1) / 2, files(signers, scheme)?);
        let pairing = testing::pairings(scheme, Curve::Secp256k1.order());
        let signature =
            |files: &[ShareFile], warm_up| in_e(warm_up, 1, || sign(files, Protocol::Cascade));
        let (bytes, _) = signature(&files, WARM_UP)?;

        // In turns, so that drift in the machine's speed falls on both alike.
        let (mut whole, mut outside) = (Vec::new(), Vec::new());
        for _ in 0..21 {
            let mtas = || (0..pairs).try_for_each(|_| multiply(&pairing, Input::Random));
            let cost = signature(&files, 0)?.1;
            outside.push(cost - in_e(0, 1, mtas)?.1);
            whole.push(cost);
        }
        let native = format!("{:.2}", median(whole));
        let [with, without] = if has_ifma() {
            let plain = || {
                let files = reloaded(&files)?;
                in_e(2 * WARM_UP, 11, || sign(&files, Protocol::Cascade))
            };
            [native, format!("{:.2}", without_ifma(plain)?.1)]
        } else {
            ["not measured".into(), native]
        };
        let outside = format!("{:.2}", median(outside));
        lines.push(vec![
            signers.to_string(),
            format!("`{scheme}`"),
            with,
            without,
            outside,
            bytes.to_string(),
        ]);
    }
    Ok(table(&lines))
}
