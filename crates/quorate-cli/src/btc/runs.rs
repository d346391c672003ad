//! Signing many inputs in few protocol runs.

use quorate::Hash;
use quorate_node::Payload;
use quorate_payloads::bitcoin::Plan;

use crate::{
    failure::{Failure, Result},
    split_key::SplitKey,
};

/// Gives `plan` its signatures, and returns the number of runs that this took.
pub fn sign(key: &SplitKey, plan: &mut Plan) -> Result<usize> {
    let (most_items, most_bytes) = match key {
        SplitKey::Shares(_) => (quorate::MAX_BATCH, usize::MAX),
        SplitKey::InCluster(..) => (quorate_node::MAX_BATCH, quorate_node::MAX_MESSAGE_LEN),
    };
    // Dealt out like cards, longest first, the long legacy preimages spread evenly over the runs.
    let mut messages: Vec<_> = plan.messages().into_iter().enumerate().collect();
    messages.sort_by_key(|(_, (preimage, _))| std::cmp::Reverse(preimage.len()));
    let first_run_fits = |runs: &usize| {
        let lens = messages.iter().step_by(*runs).map(|(_, (preimage, _))| preimage.len());
        lens.sum::<usize>() <= most_bytes
    };
    let fewest = messages.len().div_ceil(most_items);
    let runs = (fewest..messages.len()).find(first_run_fits).unwrap_or(messages.len());

    let mut signed = Vec::new();
    for run in 0..runs {
        let batch = messages.iter().skip(run).step_by(runs);
        let items = batch.clone().map(|&(_, (preimage, path))| {
            (Payload::message(Hash::Sha256d, preimage), path.clone())
        });
        signed.extend(batch.map(|&(place, _)| place).zip(key.sign(&items.collect::<Vec<_>>())?));
    }
    signed.sort_by_key(|&(place, _)| place);
    let signatures: Vec<_> = signed.into_iter().map(|(_, signature)| signature).collect();
    plan.add_signatures(&signatures).map_err(Failure::new)?;
    Ok(runs)
}
