//! Reading a call's parameters. An error names the parameter or field at fault.

use std::fmt::LowerHex;

use alloy_primitives::{Address, B256, Bytes, U256};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, value::RawValue};

use crate::rpc::Fault;

/// One parameter, still as text.
pub struct Param<'a> {
    name: &'static str,
    pub text: &'a RawValue,
}

/// A number as `0x` and hex digits. A plain JSON integer is read too.
#[derive(Clone, Copy)]
pub struct Quantity<T>(pub T);

/// An address, a word or bytes, whose error says how it is spelt.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Hex<T>(pub T);

pub trait HexSpelling {
    const EXPECTED: &str;
}

impl HexSpelling for Address {
    const EXPECTED: &str = "an address: 0x and 40 hex digits";
}

impl HexSpelling for B256 {
    const EXPECTED: &str = "0x and 64 hex digits";
}

impl HexSpelling for Bytes {
    const EXPECTED: &str = "0x and an even number of hex digits";
}

/// The parameters with these `names`, in this order. Up to `spare` more are ignored.
pub fn positional<'a, const N: usize>(
    params: Option<&'a RawValue>,
    names: [&'static str; N],
    spare: usize,
) -> Result<[Param<'a>; N], Fault> {
    let list = serde_json::from_str::<Vec<&RawValue>>(params.map_or("[]", RawValue::get)).ok();
    match list.filter(|list| (N..=N + spare).contains(&list.len())) {
        Some(list) => Ok(std::array::from_fn(|at| Param::new(names[at], list[at]))),
        None => Err(Fault::params(format!("the parameters must be [{}]", names.join(", ")))),
    }
}

impl<'a> Param<'a> {
    pub fn new(name: &'static str, text: &'a RawValue) -> Self {
        Self { name, text }
    }

    pub fn read<T: Deserialize<'a>>(&self) -> Result<T, Fault> {
        let mut json = serde_json::Deserializer::from_str(self.text.get());
        serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let (name, path, cause) = (self.name, error.path(), error.inner());
            // The place counts from this parameter, in text that the client's library wrote.
            let place = format!(" at line {} column {}", cause.line(), cause.column());
            let cause = cause.to_string().replace(&place, "");
            Fault::params(match path.iter().next() {
                Some(_) => format!("the {name} has a malformed `{path}`: {cause}"),
                None => format!("the {name} is malformed: {cause}"),
            })
        })
    }
}

/// What follows `0x`. geth and Web3Signer take `0X` too.
pub fn hex_digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or(text.strip_prefix("0X"))
}

impl<'de, T: HexSpelling + Deserialize<'de>> Deserialize<'de> for Hex<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let expected = |_| de::Error::custom(format_args!("expected {}", T::EXPECTED));
        T::deserialize(Value::deserialize(from)?).map(Self).map_err(expected)
    }
}

impl<'de, T: TryFrom<U256>> Deserialize<'de> for Quantity<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let is_hex = |it: &&str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_hexdigit());
        let number = match Value::deserialize(from)? {
            Value::String(text) => {
                let digits = hex_digits(&text).filter(is_hex);
                digits.and_then(|digits| U256::from_str_radix(digits, 16).ok())
            }
            other => other.as_u64().map(U256::from),
        };
        let number = number.and_then(|number| T::try_from(number).ok());
        number.map(Self).ok_or_else(|| de::Error::custom("a quantity is not hex, or is too large"))
    }
}

impl<T: LowerHex> Serialize for Quantity<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{:#x}", self.0))
    }
}
