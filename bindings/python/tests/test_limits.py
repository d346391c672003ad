"""Large arguments raise an exception, even where there is no room for a copy of them."""

import random
import subprocess
import sys

import pytest
from support import PATIENCE, REQUEST, signers

import quorate_ecdsa as quorate
from quorate_ecdsa import mta, node

CRAMPED = """
import resource
from quorate_ecdsa import *
from quorate_ecdsa.node import Payload

session, request = keygen("secp256k1", 2, 2, 1), Request(Message("sha256", b""))
first = keygen("secp256k1", 2, 2, 2).outgoing()[0][1]
big = {make}
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (20 << 20),) * 2)
try:
    {call}
except Exception as error:
    print(type(error).__name__, getattr(error, "check", ""))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs RLIMIT_AS and /proc")
@pytest.mark.parametrize(
    ("make", "call", "raised"),
    [
        ("bytearray(first).ljust(100 << 20)", "session.receive(2, big)", "Abort size"),
        ("memoryview(first.ljust(100 << 20))", "session.receive(2, big)", "Abort size"),
        ("bytes(100 << 20)", "request.with_id(big)", "InputError"),
        ("bytearray(100 << 20)", "request.with_id(big)", "InputError"),
        ("bytes(100 << 20)", "Payload.message('sha256', big)", "InputError"),
        ("'a' * (100 << 20)", "Payload.eth_typed_data(big)", "InputError"),
        ("'a' * (100 << 20)", "Hasher(big)", "InputError"),
        ("bytearray(100 << 20)", "Message('sha256', big)", "MemoryError"),
    ],
)
def test_a_lack_of_memory_does_not_end_the_interpreter(make, call, raised):
    command = [sys.executable, "-c", CRAMPED.format(make=make, call=call)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert (done.returncode, done.stdout.strip()) == (0, raised), done.stderr


def test_ids_contexts_and_payloads_end_at_one_mebibyte(files):
    share, key = files[0].share, files[0].pairings.get(2).key
    for call in [
        REQUEST.with_id,
        signers(files)[0].with_context,
        node.Payload.eth_message,
        lambda data: quorate.keygen("secp256k1", 2, 2, 1, data),
        lambda data: quorate.refresh(share, data),
        lambda data: quorate.pair(key, "secp256k1", 1, [1, 2], data),
        lambda data: quorate.Reshare(share.key, [1, 2], 2, 2, data),
        lambda data: mta.Context(data, b"bob", b"alice", "secp256k1"),
        lambda data: mta.Setup.start(key, data, b"alice", b"bob"),
    ]:
        call(bytes(1 << 20))
        with pytest.raises(quorate.InputError, match="1 MiB"):
            call(bytes((1 << 20) + 1))


def test_a_long_bytearray_is_read_whole_and_left_as_it_was():
    data = random.Random(1).randbytes(200_001)
    array = bytearray(data)
    assert quorate.Message("sha256", array) == quorate.Message("sha256", data)
    assert array == data
    array.clear()
