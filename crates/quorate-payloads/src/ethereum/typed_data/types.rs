//! The types that typed data declares, and the atoms that they end in.

use std::collections::{BTreeMap, BTreeSet};

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{B256, hex, keccak256};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{TYPED_DATA_DEPTH, require, too_deep};
use crate::Error;

const TYPED_DATA_TYPES: usize = 64;
/// All the names of types and fields together.
const TYPED_DATA_TYPES_LEN: usize = 16 << 10;

pub(super) type Types = BTreeMap<String, Vec<Field>>;

#[derive(Deserialize)]
pub(super) struct Field {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) kind: String,
}

/// The hash of the standard's `encodeType`: this type, then all that it refers to, by name.
pub(super) fn type_hash(types: &Types, name: &str) -> B256 {
    let (mut others, mut pending) = (BTreeSet::new(), vec![name]);
    while let Some(next) = pending.pop() {
        let used = types[next].iter().filter_map(|field| field.kind.split('[').next());
        pending
            .extend(used.filter(|&it| it != name && types.contains_key(it) && others.insert(it)));
    }
    let encode = |name: &str| {
        let fields = types[name].iter().map(|Field { name, kind }| format!("{kind} {name}"));
        format!("{name}({})", fields.collect::<Vec<_>>().join(","))
    };
    keccak256([name].into_iter().chain(others).map(encode).collect::<String>())
}

pub(super) fn check_types(types: &Types) -> Result<(), Error> {
    let most = TYPED_DATA_TYPES;
    require(types.len() <= most, format!("it has more than {most} types"))?;
    let lens = types.values().flatten().map(|field| field.name.len() + field.kind.len());
    let (len, most) =
        (lens.chain(types.keys().map(String::len)).sum::<usize>(), TYPED_DATA_TYPES_LEN);
    require(len <= most, format!("the names in its types take more than {most} bytes"))?;
    for (name, fields) in types {
        let is_named = is_name(name) && fields.iter().all(|field| is_name(&field.name));
        require(is_named && atomic(name).is_none(), "a type or a field has an improper name")?;
        let distinct: BTreeSet<_> = fields.iter().map(|field| &field.name).collect();
        require(distinct.len() == fields.len(), format!("{name} repeats a field"))?;
        for field in fields {
            let (mut kind, mut depth) = (field.kind.as_str(), 0);
            while let Some((element, _)) = split_array(kind) {
                (kind, depth) = (element, depth + 1);
            }
            require(depth <= TYPED_DATA_DEPTH, too_deep())?;
            let is_known = types.contains_key(kind) || atomic(kind).is_some();
            require(is_known, format!("{name}'s {} has an unknown type", field.name))?;
        }
    }
    Ok(())
}

/// `T[n]` as `T` and `n`, which may be empty.
pub(super) fn split_array(kind: &str) -> Option<(&str, &str)> {
    let split = kind.strip_suffix(']')?.rsplit_once('[');
    split.filter(|(_, len)| len.bytes().all(|digit| digit.is_ascii_digit()))
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_$:".contains(&it))
}

/// The standard has no aliases, such as `uint`, and no function type.
fn atomic(kind: &str) -> Option<DynSolType> {
    let parsed = is_name(kind).then(|| DynSolType::parse(kind).ok())?;
    parsed.filter(|parsed| parsed.sol_type_name() == kind && kind != "function")
}

pub(super) fn atom(kind: &str, value: &RawValue) -> Option<DynSolValue> {
    let (kind, text) = (atomic(kind)?, value.get());
    let is_integer = matches!(kind, DynSolType::Int(_) | DynSolType::Uint(_));
    let value = match serde_json::from_str(text).ok()? {
        Value::Number(_) if is_integer => Value::from(text),
        Value::String(text) if is_integer && !spells_integer(&text) => return None,
        value => value,
    };
    match kind {
        // alloy would pad or cut it.
        DynSolType::FixedBytes(len) if hex::decode(value.as_str()?).ok()?.len() != len => None,
        _ => kind.coerce_json(&value).ok(),
    }
}

/// alloy also reads other bases and separators, and takes no digits for zero.
fn spells_integer(text: &str) -> bool {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (digits, radix) = magnitude.strip_prefix("0x").map_or((magnitude, 10), |hex| (hex, 16));
    !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))
}
