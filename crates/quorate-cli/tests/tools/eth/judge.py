"""Usage: python judge.py SIGNER_URL GETH_URL. The signer has `--transaction-result geth`."""

import sys
import time

from eth_account import Account
from eth_account.messages import encode_defunct
from web3 import Web3
from web3.types import Nonce, TxParams, Wei

BOB = Web3.to_checksum_address("0x" + "11" * 20)

signer, geth = (Web3(Web3.HTTPProvider(url)).eth for url in sys.argv[1:])
[me], [rich] = signer.accounts, geth.accounts


def await_balance(balance: int) -> None:
    deadline = time.monotonic() + 90
    while geth.get_balance(BOB) != balance:
        assert time.monotonic() < deadline, f"Bob has {geth.get_balance(BOB)}, not {balance}"
        time.sleep(0.25)


geth.send_transaction({"from": rich, "to": me, "value": Wei(10**18)})
geth.send_transaction({"from": rich, "to": BOB, "value": Wei(1)})
await_balance(1)

FEES: list[TxParams] = [
    {"gasPrice": Wei(10**10)},
    {"gasPrice": Wei(10**10), "accessList": [{"address": BOB, "storageKeys": []}]},
    {"maxFeePerGas": Wei(10**10), "maxPriorityFeePerGas": Wei(1)},
]
for nonce, fees in enumerate(FEES):
    assert signer.get_transaction_count(me, "pending") == nonce
    payment: TxParams = {"to": BOB, "value": Wei(1), "gas": 50000, "nonce": Nonce(nonce), **fees}
    ours = signer.sign_transaction({**payment, "from": me})
    theirs = geth.sign_transaction({**payment, "from": rich})
    assert ours["tx"].keys() == theirs["tx"].keys(), (ours, theirs)
    for name in theirs["tx"].keys() - {"hash", "r", "s", "v", "yParity"}:
        assert ours["tx"][name] == theirs["tx"][name], (name, ours, theirs)
    assert Account.recover_transaction(ours["raw"]) == me
    assert signer.send_raw_transaction(ours["raw"]) == ours["tx"]["hash"]
    assert geth.get_transaction(ours["tx"]["hash"])["v"] == ours["tx"]["v"]

signer.send_transaction({"from": me, "to": BOB, "value": Wei(10)})
await_balance(14)

signature = signer.sign(me, text="żółw")
assert Account.recover_message(encode_defunct(text="żółw"), signature=signature) == me
print("all passed")
