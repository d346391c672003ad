//! Filling in a transaction's fees and gas.

use serde::Deserialize;
use serde_json::json;

use crate::{Upstream, draft::Draft, params::Quantity, rpc::Fault, upstream::lacks_method};

/// What Web3Signer takes when there is nobody to ask.
const DEFAULT_GAS: u64 = 90_000;

/// For an upstream that has no `eth_maxPriorityFeePerGas`: one gwei.
const DEFAULT_TIP: u128 = 1_000_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    base_fee_per_gas: Option<Quantity<u128>>,
}

pub fn fill_without_upstream(draft: &mut Draft) {
    draft.gas.get_or_insert(Quantity(DEFAULT_GAS));
    if draft.kind().is_none_or(|kind| kind < 2) {
        draft.gas_price.get_or_insert(Quantity(0));
    }
}

pub async fn fill(upstream: &Upstream, draft: &mut Draft) -> Result<(), Fault> {
    // A node checks any fees in an estimate: half a pair fails, and so does an account that is not
    // yet funded. So it gets a whole pair, or none if the client named none.
    let without_fees = (!draft.has_fee_caps()).then(|| draft.for_estimate());
    fill_fees(upstream, draft).await?;
    if draft.gas.is_none() {
        let call = without_fees.unwrap_or_else(|| draft.for_estimate());
        draft.gas = Some(upstream.ask("eth_estimateGas", json!([call])).await?);
    }
    Ok(())
}

async fn fill_fees(upstream: &Upstream, draft: &mut Draft) -> Result<(), Fault> {
    let (kind, mut base_fee) = (draft.kind(), None);
    if kind.is_none_or(|kind| kind >= 2) && draft.max_fee_per_gas.is_none() {
        let block: Block = upstream.ask("eth_getBlockByNumber", json!(["latest", false])).await?;
        base_fee = block.base_fee_per_gas.map(|fee| fee.0);
    }
    if kind.map_or(base_fee.is_none(), |kind| kind < 2) {
        if draft.gas_price.is_none() {
            draft.gas_price = Some(upstream.ask("eth_gasPrice", json!([])).await?);
        }
        return Ok(());
    }
    let tip = match draft.max_priority_fee_per_gas {
        Some(Quantity(tip)) => tip,
        None => {
            let most = draft.max_fee_per_gas.map_or(u128::MAX, |most| most.0);
            advised_tip(upstream).await?.min(most)
        }
    };
    draft.max_priority_fee_per_gas = Some(Quantity(tip));
    // Twice the base fee outlasts five full blocks.
    let most = base_fee.unwrap_or(0).saturating_mul(2).saturating_add(tip);
    draft.max_fee_per_gas.get_or_insert(Quantity(most));
    Ok(())
}

async fn advised_tip(upstream: &Upstream) -> Result<u128, Fault> {
    match upstream.ask("eth_maxPriorityFeePerGas", json!([])).await {
        Err(fault) if lacks_method(&fault) => Ok(DEFAULT_TIP),
        advice => advice.map(|Quantity(tip)| tip),
    }
}
