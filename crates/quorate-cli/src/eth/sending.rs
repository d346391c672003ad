//! Filling in a transaction, signing it and sending it.
//!
//! An account sends one transaction at a time, and a nonce counts as used only once the upstream has
//! it. So neither a refusal nor a failure leaves a gap.
//!
//! A payment is signed once. Behind a load balancer, one node may take it, a second call its nonce too
//! low, and a third not know its hash, so no answer makes another nonce safe.

use std::time::Instant;

use alloy_consensus::SignableTransaction;
use alloy_eips::eip2718::Encodable2718;
use alloy_primitives::{B256, Bytes, keccak256};
use quorate_node::Payload;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::timeout;

use super::{
    Signer, Uncounted, Upstream,
    accounts::Account,
    draft::{Draft, Quantity},
    limits,
    rpc::{Allowance, Fault, INTERNAL, LIMIT_EXCEEDED, UNAVAILABLE},
};

/// What Web3Signer takes when there is nobody to ask.
const DEFAULT_GAS: u64 = 90_000;

/// For an upstream that has no opinion: one gwei.
const DEFAULT_TIP: u128 = 1_000_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    base_fee_per_gas: Option<Quantity<u128>>,
}

impl Signer {
    /// This reserves no nonce: the transaction may never be sent.
    pub(super) async fn sign_transaction(
        &self,
        account: &Account,
        mut draft: Draft,
        allowance: &Allowance,
    ) -> Result<Bytes, Fault> {
        let charged = |fault| allowance.take_fault(fault);
        if let Some(upstream) = &self.upstream {
            fill(upstream, &mut draft).await.map_err(charged)?;
            if draft.nonce.is_none() {
                let sent = turn(account).await?;
                let nonce = next_nonce(upstream, account, &sent).await.map_err(charged)?;
                draft.nonce = Some(Quantity(nonce));
            }
        } else {
            draft.gas.get_or_insert(Quantity(DEFAULT_GAS));
            if draft.kind().is_none_or(|kind| kind < 2) {
                draft.gas_price.get_or_insert(Quantity(0));
            }
        }
        self.sign_draft(account, &draft).await
    }

    pub(super) async fn send(
        &self,
        upstream: &Upstream,
        account: &Account,
        mut draft: Draft,
        allowance: &Allowance,
    ) -> Result<B256, Fault> {
        let charged = |fault| allowance.take_fault(fault);
        let mut sent = turn(account).await?;
        fill(upstream, &mut draft).await.map_err(charged)?;
        let nonce = match draft.nonce {
            Some(Quantity(nonce)) => nonce,
            None => next_nonce(upstream, account, &sent).await.map_err(charged)?,
        };
        draft.nonce = Some(Quantity(nonce));
        let raw = self.sign_draft(account, &draft).await?;
        let hash = keccak256(&raw);
        let answer = upstream.ask::<IgnoredAny>("eth_sendRawTransaction", json!([raw])).await;
        if let Some(fault) = answer.err().filter(|fault| !says(fault, IS_KNOWN)) {
            match knows(upstream, hash).await {
                Some(true) => {}
                Some(false) if is_refusal(&fault) => return Err(charged(fault)),
                _ => {
                    // The upstream's words may be cut, but never the nonce or the hash.
                    let (code, Fault { message, data, .. }) = (fault.code, charged(fault));
                    let message =
                        format!("{message}; nonce {nonce:#x}: transaction {hash} may yet be mined");
                    return Err(Fault { code, message, data });
                }
            }
        }
        sent.note(nonce, hash, Instant::now());
        Ok(hash)
    }

    async fn sign_draft(&self, account: &Account, draft: &Draft) -> Result<Bytes, Fault> {
        let transaction = draft.build(self.chain_id)?;
        let payload = Payload::eth_transaction(&transaction.encoded_for_signing());
        let signature = self.accounts.sign(account, payload).await?;
        Ok(transaction.into_envelope(signature).encoded_2718().into())
    }
}

async fn next_nonce(
    upstream: &Upstream,
    account: &Account,
    sent: &Uncounted,
) -> Result<u64, Fault> {
    let count = upstream.ask("eth_getTransactionCount", json!([account.address, "pending"]));
    let Quantity(count) = count.await?;
    Ok(sent.next(count, Instant::now(), |hash| knows(upstream, hash)).await)
}

async fn turn(account: &Account) -> Result<tokio::sync::MutexGuard<'_, Uncounted>, Fault> {
    let late = |_| Fault::new(LIMIT_EXCEEDED, "the account's earlier sends took too long");
    timeout(limits::QUEUE_TIME, account.sent.lock()).await.map_err(late)
}

/// Fills in the gas and the fees.
async fn fill(upstream: &Upstream, draft: &mut Draft) -> Result<(), Fault> {
    if draft.gas.is_none() {
        draft.gas = Some(upstream.ask("eth_estimateGas", json!([draft.for_estimate()])).await?);
    }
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
            let advice = upstream.ask("eth_maxPriorityFeePerGas", json!([])).await;
            let advice = advice.map_or(DEFAULT_TIP, |Quantity(tip)| tip);
            advice.min(draft.max_fee_per_gas.map_or(u128::MAX, |most| most.0))
        }
    };
    draft.max_priority_fee_per_gas = Some(Quantity(tip));
    // Twice the base fee outlasts five full blocks.
    let most = base_fee.unwrap_or(0).saturating_mul(2).saturating_add(tip);
    draft.max_fee_per_gas.get_or_insert(Quantity(most));
    Ok(())
}

/// Whether the upstream has the transaction, pending or mined, if it will say.
async fn knows(upstream: &Upstream, hash: B256) -> Option<bool> {
    let found = upstream.ask::<Option<IgnoredAny>>("eth_getTransactionByHash", json!([hash]));
    found.await.ok().map(|found| found.is_some())
}

// Nodes have no common codes for these.
const IS_KNOWN: &[&str] = &["alreadyknown", "alreadyimported"];
const IS_TAKEN: &[&str] = &["noncetoolow", "oldnonce", "replacement"];
const IS_UNFIT: &[&str] = &[
    "insufficientfunds",
    "exceedsaccountbalance",
    "underpriced",
    "feetoolow",
    "basefee",
    "feecap",
    "intrinsicgas",
    "gaslimit",
    "noncetoohigh",
    "invalidsender",
    "oversized",
    "typenotsupported",
];

/// Whether a node has judged the transaction and turned it down. Any other error may come from a
/// proxy that passed it on and then gave up waiting.
fn is_refusal(fault: &Fault) -> bool {
    !matches!(fault.code, UNAVAILABLE | INTERNAL) && says(fault, IS_UNFIT) && !says(fault, IS_TAKEN)
}

fn says(fault: &Fault, phrases: &[&str]) -> bool {
    let words = fault.message.to_ascii_lowercase().replace([' ', '_'], "");
    phrases.iter().any(|phrase| words.contains(phrase))
}
