//! The JSON-RPC methods.

use std::sync::Arc;

use alloy_primitives::{Address, U64, hex};
use quorate_node::Payload;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Signer, Upstream,
    accounts::Account,
    draft::Draft,
    rpc::{Allowance, Fault, INVALID_INPUT, Json, NO_SUCH_METHOD, to_json},
};

impl Signer {
    pub(super) async fn call(
        &self,
        method: &str,
        params: Option<&RawValue>,
        allowance: &Allowance,
    ) -> Result<Json, Fault> {
        match method {
            "eth_accounts" | "eth_requestAccounts" => {
                if params.is_some_and(|params| params.get() != "{}") {
                    parse::<[(); 0]>(params)?;
                }
                let accounts = self.accounts.list().await?;
                Ok(to_json(&accounts.iter().map(|it| it.address).collect::<Vec<_>>()))
            }
            "eth_chainId" => Ok(to_json(&U64::from(self.chain_id))),
            "eth_sign" => {
                let (from, message): (_, String) = parse(params)?;
                self.sign_for(from, message_in(&message)?).await
            }
            "personal_sign" => {
                let Personal(message, from, _password) = parse(params)?;
                self.sign_for(from, message_in(&message)?).await
            }
            "eth_signTypedData" | "eth_signTypedData_v4" => {
                // Clients send either the object, or a string that holds it.
                let (from, data): (_, &RawValue) = parse(params)?;
                let quoted = serde_json::from_str::<String>(data.get()).ok();
                self.sign_for(
                    from,
                    Payload::eth_typed_data(quoted.as_deref().unwrap_or(data.get())),
                )
                .await
            }
            "eth_signTransaction" => {
                let (account, draft) = self.draft(params).await?;
                Ok(to_json(&self.sign_transaction(&account, draft, allowance).await?))
            }
            "eth_sendTransaction" => {
                let (account, draft) = self.draft(params).await?;
                Ok(to_json(&self.send(self.upstream(method)?, &account, draft, allowance).await?))
            }
            "net_version" if self.upstream.is_none() => Ok(to_json(&self.chain_id.to_string())),
            "web3_clientVersion" if self.upstream.is_none() => {
                Ok(to_json(&concat!("quorate/", env!("CARGO_PKG_VERSION"))))
            }
            _ if uses_keys(method) => {
                let why = format!("{method:.64} is neither supported nor passed to the upstream");
                Err(Fault::new(NO_SUCH_METHOD, why))
            }
            _ => allowance.take(self.upstream(method)?.call(method, params).await),
        }
    }

    async fn sign_for(&self, from: Address, payload: Payload) -> Result<Json, Fault> {
        let signature = self.accounts.sign(&*self.account(from).await?, payload).await?;
        Ok(to_json(&hex::encode_prefixed(signature.as_bytes())))
    }

    async fn draft(&self, params: Option<&RawValue>) -> Result<(Arc<Account>, Draft), Fault> {
        // Web3Signer also takes the transaction in place of a list that holds it.
        let is_bare = params.is_some_and(|params| params.get().starts_with('{'));
        let draft: Draft = if is_bare { parse(params)? } else { parse::<(_,)>(params)?.0 };
        draft.check(self.chain_id)?;
        Ok((self.account(draft.from).await?, draft))
    }

    async fn account(&self, address: Address) -> Result<Arc<Account>, Fault> {
        let found = self.accounts.find(address.as_slice()).await?;
        found.ok_or_else(|| Fault::new(INVALID_INPUT, format!("unknown account {address}")))
    }

    fn upstream(&self, method: &str) -> Result<&Upstream, Fault> {
        let missing = || Fault::new(NO_SUCH_METHOD, format!("{method:.64} needs an --upstream"));
        self.upstream.as_ref().ok_or_else(missing)
    }
}

/// The parameters of `personal_sign`. Some clients add a password, which means nothing here.
#[derive(Deserialize)]
struct Personal(String, Address, #[serde(default)] Option<String>);

fn parse<'a, T: Deserialize<'a>>(params: Option<&'a RawValue>) -> Result<T, Fault> {
    serde_json::from_str(params.map_or("[]", RawValue::get))
        .map_err(|cause| Fault::params(format!("the parameters are malformed: {cause}")))
}

/// Hex after `0x`, and otherwise text.
pub fn message_in(text: &str) -> Result<Payload, Fault> {
    let Some(digits) = text.strip_prefix("0x") else {
        return Ok(Payload::eth_message(text.as_bytes()));
    };
    let bytes = ::hex::decode(digits).map_err(|_| Fault::params("the message is not hex"))?;
    Ok(Payload::eth_message(&bytes))
}

/// Whether the upstream would take this as a call on keys of its own, or be handed a secret.
fn uses_keys(method: &str) -> bool {
    let method = method.to_ascii_lowercase();
    let (module, name) = method.split_once('_').unwrap_or(("", &method));
    let verbs = ["sign", "sendtransaction", "sendunsigned", "resend", "decrypt"];
    matches!(module, "personal" | "wallet" | "account" | "clef")
        || verbs.iter().any(|verb| name.starts_with(verb))
}
