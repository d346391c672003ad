//! Amounts of ether, as an operator writes and reads them.

use std::fmt;

use alloy_primitives::U256;
use serde::Deserialize;

use crate::Error;

/// An amount of ether. It is read from text such as `1.5 ether` or `20 gwei`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Wei(pub U256);

impl TryFrom<String> for Wei {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let parse = || {
            let (number, unit) = text.split_once(' ')?;
            let units = [("wei", 0), ("gwei", 9), ("ether", 18)];
            let (_, places) = units.into_iter().find(|&(name, _)| name == unit)?;
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let digits = format!("{whole}{fraction:0<places$}");
            let is_exact = !whole.is_empty() && fraction.len() <= places;
            (is_exact && digits.bytes().all(|digit| digit.is_ascii_digit())).then_some(())?;
            U256::from_str_radix(&digits, 10).ok()
        };
        let problem =
            "an amount looks like \"1.5 ether\", \"20 gwei\" or \"7 wei\", below 2^256 wei";
        parse().map(Self).ok_or(Error::new(problem))
    }
}

impl fmt::Display for Wei {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = format!("{:0>19}", self.0.to_string());
        let (whole, fraction) = digits.split_at(digits.len() - 18);
        match fraction.trim_end_matches('0') {
            "" => write!(f, "{whole} ether"),
            fraction => write!(f, "{whole}.{fraction} ether"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact_and_need_a_unit() {
        let read = |text: &str| Wei::try_from(text.to_owned()).map(|wei| wei.to_string());
        assert_eq!(read("1.50 ether").unwrap(), "1.5 ether");
        assert_eq!(read("20 gwei").unwrap(), "0.00000002 ether");
        assert_eq!(read("0 wei").unwrap(), "0 ether");
        assert_eq!(Wei::try_from(format!("{} wei", U256::MAX)), Ok(Wei(U256::MAX)));
        let too_much = format!("{}0 wei", U256::MAX);
        for text in ["1", "1 eth", "-1 ether", "0.5 wei", " ether", "1_0 wei", &too_much] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
