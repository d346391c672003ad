//! A PSBT that has passed every check: what it does, and signing it.

use bitcoin::{Address, Amount, EcdsaSighashType, Network, Psbt, Transaction, TxOut};
use quorate::Path;
use serde_json::{Value, json};

use super::{
    amounts::{Amounts, btc},
    file::Field,
    inputs::{Examiner, Role, Spend},
    runs,
    wallet::{Claim, Wallet},
};
use crate::{failure::Result, report::Report, split_key::SplitKey};

/// Nodes relay no transaction with more than this outside its witnesses.
const MAX_TRANSACTION_LEN: usize = 100_000;
const MAX_INPUTS: usize = 1000;

/// What the user allows, and asks for.
pub struct Rules {
    pub sighashes: Vec<EcdsaSighashType>,
    pub trusts_amounts: bool,
    pub max_fee: Amount,
    pub must_complete: bool,
}

pub struct Plan<'a> {
    psbt: &'a Psbt,
    amounts: Amounts,
    roles: Vec<Role>,
    /// The inputs that have no signature of ours yet, and are to get one.
    pub to_sign: Vec<usize>,
    unverified: Vec<usize>,
    /// For each output, the path of our key that it pays, if the wallet will find it there.
    own_outputs: Vec<Option<Path>>,
    /// A warning for each other output that pays our key. Whoever chose its path could ask a ransom.
    hidden_outputs: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(psbt: &'a Psbt, wallet: &Wallet, rules: &Rules) -> Result<Self, String> {
        if psbt.inputs.len() > MAX_INPUTS || psbt.unsigned_tx.base_size() > MAX_TRANSACTION_LEN {
            return Err(format!(
                "a transaction may have {MAX_INPUTS} inputs, and {MAX_TRANSACTION_LEN} bytes unsigned"
            ));
        }
        wallet.check_origins(psbt)?;
        let amounts = Amounts::of(psbt)?;
        let mut examiner = Examiner::new(wallet, psbt, &rules.sighashes);
        let roles = amounts.spent.iter().enumerate().map(|(index, spent)| {
            examiner.role(index, spent).map_err(|cause| format!("input {index}: {cause}"))
        });
        let roles: Vec<_> = roles.collect::<Result<_, _>>()?;
        let unsigned = spends(&roles).filter(|spend| spend.signature.is_none());
        let to_sign: Vec<_> = unsigned.map(|spend| spend.index).collect();
        let kinds: Vec<_> = spends(&roles).map(|spend| spend.child.kind).collect();
        // One signature spends both P2WPKH and P2SH-P2WPKH, so a witness_utxo can lie about which.
        let is_proven = |kind| {
            spends(&roles).any(|it| it.child.kind == kind && amounts.spent[it.index].is_proven)
        };
        let (mut own_outputs, mut hidden_outputs) = (vec![None; psbt.outputs.len()], Vec::new());
        for (index, (map, output)) in psbt.outputs.iter().zip(&psbt.unsigned_tx.output).enumerate()
        {
            let claim = wallet.claim(&map.bip32_derivation, &output.script_pubkey);
            let Ok(Claim::Ours(child)) = claim else { continue };
            let doubt = match child.hidden_by(&kinds) {
                Some(reason) => format!("will not find it: {reason}"),
                None if !is_proven(child.kind) => "may not find it: no previous transaction \
                    (non_witness_utxo) proves that an input of ours has its kind of script"
                    .into(),
                None => {
                    own_outputs[index] = Some(child.path);
                    continue;
                }
            };
            let path = child.path;
            hidden_outputs.push(format!(
                "warning: output {index} pays our key at {path}, but the wallet {doubt}"
            ));
        }
        // With nothing new to sign, the signatures that are there bind their amounts.
        let signed: Vec<_> = spends(&roles).map(|spend| spend.index).collect();
        let unverified = amounts.unverified(if to_sign.is_empty() { &signed } else { &to_sign });
        let plan = Self { psbt, amounts, roles, to_sign, unverified, own_outputs, hidden_outputs };
        plan.check(wallet, rules).map(|()| plan)
    }

    fn check(&self, wallet: &Wallet, rules: &Rules) -> Result<(), String> {
        let open = self.roles.iter().enumerate().find_map(|(index, role)| match role {
            Role::LeftAlone(reason) => Some(format!("input {index} is left alone: {reason}")),
            _ => None,
        });
        if let Some(open) = open {
            if spends(&self.roles).next().is_none() {
                let fingerprint = wallet.xpub.fingerprint();
                return Err(format!("the key {fingerprint} can sign no input; {open}"));
            } else if rules.must_complete {
                return Err(format!("--finalize needs every input signed, and {open}"));
            }
        }
        if let Some(index) = self.unverified.first()
            && !self.to_sign.is_empty()
            && !rules.trusts_amounts
        {
            return Err(format!(
                "input {index}: it lacks its previous transaction (non_witness_utxo), so the fee \
                 cannot be verified: have the wallet add that, or pass --trust-amounts"
            ));
        }
        if self.amounts.fee > rules.max_fee {
            let (fee, most) = (self.amounts.fee.to_sat(), rules.max_fee.to_sat());
            return Err(format!("the fee of {fee} sat is above --max-fee, which is {most} sat"));
        }
        Ok(())
    }

    /// For a person to read before anything is signed.
    pub fn summary(&self, network: Network) -> String {
        let row = |name: &str, amount, rest: &str| format!("{name:10} {:>21}  {rest}", btc(amount));
        let counts = format!("{} of {} to sign", self.to_sign.len(), self.roles.len());
        let mut lines = vec![row("inputs", self.amounts.total, &counts)];
        for (index, (output, path)) in self.outputs().enumerate() {
            let script = &output.script_pubkey;
            let payee = address(output, network).unwrap_or_else(|| format!("script {script}"));
            let mark = match path {
                Some(path) if matches!(path.steps(), [1, _]) => format!("  our change, {path}"),
                Some(path) => format!("  ours, {path}"),
                None => String::new(),
            };
            lines.push(row(&format!("output {index}"), output.value, &(payee + &mark)));
        }
        let doubt = if self.unverified.is_empty() { "" } else { ", NOT VERIFIED" };
        let fee = self.amounts.fee;
        lines.push(row("fee", fee, &format!("{} sat{doubt}", fee.to_sat())));
        if self.psbt.unsigned_tx.is_lock_time_enabled() && self.lock_time() != 0 {
            lines.push(format!("Not valid until after {:#}.", self.psbt.unsigned_tx.lock_time));
        }
        if !self.unverified.is_empty() {
            let inputs = &self.unverified;
            lines.push(format!("warning: nothing proves the amounts of the inputs {inputs:?}"));
        }
        lines.extend(self.remarks());
        lines.join("\n")
    }

    pub fn report(&self, network: Network) -> Report {
        let output = |(output, path): (&TxOut, &Option<Path>)| {
            json!({
                "address": address(output, network),
                "script": output.script_pubkey.to_hex_string(),
                "sat": output.value.to_sat(),
                "our_path": path.as_ref().map(Path::to_string),
            })
        };
        Report::default()
            .with("outputs", self.outputs().map(output).collect::<Value>())
            .with("fee_sat", self.amounts.fee.to_sat())
            .with("lock_time", self.lock_time())
            .with("unverified_inputs", self.unverified.clone())
            .with("remarks", self.remarks().collect::<Value>())
    }

    /// Returns the number of protocol runs.
    pub fn sign(&mut self, key: &SplitKey) -> Result<usize> {
        let unsigned = self.roles.iter_mut().filter_map(|role| match role {
            Role::Ours(spend) if spend.signature.is_none() => Some(spend),
            _ => None,
        });
        runs::sign(key, unsigned.collect())
    }

    pub fn new_fields(&self) -> Vec<Field> {
        spends(&self.roles).flat_map(|spend| spend.fields(&self.psbt.inputs[spend.index])).collect()
    }

    /// The transaction to broadcast, if each input is signed by us or finalised.
    pub fn transaction(&self) -> Option<Transaction> {
        let mut transaction = self.psbt.unsigned_tx.clone();
        for (index, input) in transaction.input.iter_mut().enumerate() {
            let map = &self.psbt.inputs[index];
            (input.script_sig, input.witness) = match &self.roles[index] {
                Role::Ours(spend) => spend.unlocking()?,
                Role::Finalised => (
                    map.final_script_sig.clone().unwrap_or_default(),
                    map.final_script_witness.clone().unwrap_or_default(),
                ),
                Role::LeftAlone(_) => return None,
            };
        }
        Some(transaction)
    }

    fn lock_time(&self) -> u32 {
        self.psbt.unsigned_tx.lock_time.to_consensus_u32()
    }

    fn outputs(&self) -> impl Iterator<Item = (&TxOut, &Option<Path>)> {
        self.psbt.unsigned_tx.output.iter().zip(&self.own_outputs)
    }

    fn remarks(&self) -> impl Iterator<Item = String> {
        let inputs = self.roles.iter().enumerate().filter_map(|(index, role)| {
            let remark = match role {
                Role::LeftAlone(reason) => format!("is left alone: {reason}"),
                Role::Finalised => "is left alone: it is finalised".into(),
                Role::Ours(_) if !self.to_sign.contains(&index) => "is already signed".into(),
                Role::Ours(Spend { sighash: EcdsaSighashType::All, .. }) => return None,
                Role::Ours(Spend { sighash, .. }) => {
                    format!("takes {sighash}: others can change the transaction afterwards")
                }
            };
            Some(format!("Input {index} {remark}."))
        });
        inputs.chain(self.hidden_outputs.iter().cloned())
    }
}

fn spends(roles: &[Role]) -> impl Iterator<Item = &Spend> {
    roles.iter().filter_map(|role| match role {
        Role::Ours(spend) => Some(spend),
        _ => None,
    })
}

fn address(output: &TxOut, network: Network) -> Option<String> {
    Some(Address::from_script(&output.script_pubkey, network).ok()?.to_string())
}
