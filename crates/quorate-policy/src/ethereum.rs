//! A rule's `[rule.ethereum]` table. What it does not know to be within the limits, it refuses.

use alloy_consensus::Transaction;
use alloy_primitives::{Address, U256, hex};
use quorate_api::{Code, Content, Error, Item};
use quorate_payloads::ethereum::{TypedData, Unsigned, Wei};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limits {
    chain_ids: Vec<u64>,
    recipients: Option<Vec<Account>>,
    #[serde(default = "no_data")]
    selectors: Vec<Selector>,
    max_value: Option<Wei>,
    #[serde(default = "hundredth_of_an_ether")]
    max_fee: Wei,
    pub(crate) max_per_day: Option<Wei>,
    #[serde(default)]
    allow_creation: bool,
    #[serde(default)]
    allow_authorizations: bool,
    #[serde(default)]
    pub(crate) typed_data: Vec<Exemption>,
}

/// Typed data that may be signed, whatever it says.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exemption {
    contract: Account,
    primary_type: String,
}

/// What one request takes out of a key's daily budget.
#[derive(Clone, Copy, Debug)]
pub struct Spending {
    /// The value and the highest fee of all its transactions.
    pub amount: Wei,
    /// The budget.
    pub per_day: Wei,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Account(Address);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum Selector {
    Any,
    NoData,
    Method([u8; 4]),
}

fn no_data() -> Vec<Selector> {
    vec![Selector::NoData]
}

fn hundredth_of_an_ether() -> Wei {
    Wei(U256::from(10u64.pow(16)))
}

impl Limits {
    /// Checks each item, and adds up what they can cost if there is a daily budget.
    pub(crate) fn check(&self, items: &[Item]) -> Result<Option<Spending>, Error> {
        let mut total = Some(U256::ZERO);
        for item in items {
            match item.payload.content() {
                Content::EthTransaction { data } => {
                    let transaction = Unsigned::decode(&data.0)?;
                    self.check_transaction(&transaction)?;
                    for Wei(cost) in [transaction.value(), transaction.fee()] {
                        total = total.and_then(|total| total.checked_add(cost));
                    }
                }
                // Contract wallets take such a signature on the hash of an operation.
                Content::EthMessage { data } => {
                    allow(data.0.len() != 32, "a message of 32 bytes, which may be a hash")?
                }
                Content::EthTypedData { json } => {
                    self.check_typed_data(&TypedData::parse(json)?)?
                }
                Content::Message { .. } | Content::Digest { .. } => {
                    allow(false, "what may hide a transaction")?
                }
            }
        }
        let total =
            total.ok_or(Code::Forbidden.because("the amounts add up to 2^256 wei or more"))?;
        let per_day = self.max_per_day.filter(|_| !total.is_zero());
        Ok(per_day.map(|per_day| Spending { amount: Wei(total), per_day }))
    }

    fn check_transaction(&self, transaction: &Unsigned) -> Result<(), Error> {
        let Unsigned { fields, chain_id } = transaction;
        allow(self.chain_ids.contains(chain_id), format!("chain {chain_id}"))?;
        let (value, fee) = (transaction.value(), transaction.fee());
        if let Some(most) = self.max_value {
            allow(value <= most, format!("a value of {value}, which is over {most}"))?;
        }
        allow(fee <= self.max_fee, format!("a fee of {fee}, which is over {}", self.max_fee))?;
        let may_delegate = self.allow_authorizations || fields.authorization_list().is_none();
        allow(may_delegate, "EIP-7702 authorizations")?;

        let Some(to) = fields.to() else {
            allow(self.allow_creation, "contract creation")?;
            // Its code could pass the ether on to anyone.
            let is_contained = self.recipients.is_none() || value.0.is_zero();
            return allow(is_contained, "ether for a new contract, which is not a recipient");
        };
        let is_listed = self.recipients.as_ref().is_none_or(|all| all.contains(&Account(to)));
        allow(is_listed, format!("the recipient {to}"))?;
        let (selector, what) = match fields.input().first_chunk::<4>() {
            Some(start) => {
                (Selector::Method(*start), format!("the method 0x{}", hex::encode(start)))
            }
            None if fields.input().is_empty() => (Selector::NoData, "a call with no data".into()),
            None => (Selector::Any, "data that is shorter than a selector".into()),
        };
        allow(self.selectors.iter().any(|it| *it == selector || *it == Selector::Any), what)
    }

    fn check_typed_data(&self, data: &TypedData) -> Result<(), Error> {
        let is_exempt = |it: &Exemption| {
            data.contract == Some(it.contract.0) && data.primary_type == it.primary_type
        };
        let is_on_chain = data.chain_id.is_some_and(|id| self.chain_ids.contains(&id));
        allow(is_on_chain && self.typed_data.iter().any(is_exempt), data)
    }
}

fn allow(is_allowed: bool, what: impl std::fmt::Display) -> Result<(), Error> {
    Code::Forbidden.unless(is_allowed, format_args!("the policy does not allow {what}"))
}

impl TryFrom<String> for Account {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let address = text.parse::<Address>().ok();
        let is_intact = |it: &Address| text == it.to_string() || text == format!("{it:#x}");
        let problem =
            "an address is 0x and 40 hex digits, in lower case or with the right checksum";
        address.filter(is_intact).map(Self).ok_or(problem)
    }
}

impl TryFrom<String> for Selector {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let method = || {
            let digits = text.strip_prefix("0x").filter(|digits| digits.len() == 8)?;
            hex::decode(digits).ok()?.try_into().ok()
        };
        match text.as_str() {
            "*" => Ok(Self::Any),
            "0x" => Ok(Self::NoData),
            _ => method().map(Self::Method).ok_or("a selector is 0x and 8 hex digits, 0x, or *"),
        }
    }
}
