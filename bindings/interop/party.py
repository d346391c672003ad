"""The Python party. `test_interop.py` describes what it reads and writes."""

import json
import sys
from pathlib import Path
from typing import TypeVar

import quorate_ecdsa as quorate

CONTEXT = b"three languages"
T = TypeVar("T")


def say(value: object) -> None:
    print(json.dumps(value), flush=True)


def run(session: quorate.Session[T]) -> T:
    while True:
        outgoing = [(to, data.hex()) for to, data in session.outgoing()]
        say({"party": session.party, "outgoing": outgoing, "finished": session.is_finished})
        if session.is_finished:
            return session.finish()
        sender, data = json.loads(sys.stdin.readline())
        session.receive(sender, bytes.fromhex(data))


def request(text: str, path: str) -> quorate.Request:
    return quorate.Request(quorate.Message("sha256", text.encode())).with_path(path)


class Party:
    share: quorate.KeyShare
    pairings: quorate.Pairings
    prepared: quorate.Prepared

    def pair(self, curve: str, scheme: str, me: int, parties: list[int]) -> None:
        key = quorate.PairingKey.generate(scheme, curve)
        self.pairings = run(quorate.pair(key, curve, me, parties, CONTEXT))

    def keygen(self, curve: str, quorum: int, parties: int, me: int) -> None:
        self.share = run(quorate.keygen(curve, quorum, parties, me, CONTEXT))

    def refresh(self) -> None:
        self.share = run(quorate.refresh(self.share, CONTEXT))

    def reshare(
        self, key: str, dealers: list[int], quorum: int, parties: int, me: int | None
    ) -> None:
        info = quorate.KeyInfo.from_bytes(bytes.fromhex(key))
        plan = quorate.Reshare(info, dealers, quorum, parties, CONTEXT)
        if me is None:
            run(plan.deal(self.share))
            del self.share
        else:
            self.share = run(plan.receive(me))

    def sign(self, signers: list[int], protocol: str, text: str, path: str) -> str:
        [signature] = run(self.signer(signers).sign(protocol, [request(text, path)]))
        return signature.to_der().hex()

    def prepare(self, signers: list[int], protocol: str) -> None:
        [self.prepared] = run(self.signer(signers).prepare(protocol, 1))

    def sign_prepared(self, signers: list[int], text: str, path: str) -> str:
        return run(self.prepared.sign(self.signer(signers), request(text, path))).to_der().hex()

    def save(self, file: str) -> None:
        Path(file).write_bytes(quorate.ShareFile(self.share, self.pairings).to_bytes())

    def load(self, file: str) -> None:
        stored = quorate.ShareFile.from_bytes(Path(file).read_bytes())
        self.share, self.pairings = stored.share, stored.pairings

    def signer(self, signers: list[int]) -> quorate.Signer:
        return quorate.Signer(self.share, self.pairings, signers).with_context(CONTEXT)


if __name__ == "__main__":
    party = Party()
    while line := sys.stdin.readline():
        command = json.loads(line)
        signature = getattr(party, command.pop("do"))(**command)
        say(signature or (party.share.key.to_bytes().hex() if hasattr(party, "share") else None))
