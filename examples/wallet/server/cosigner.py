"""Party 2 of every wallet. Nothing here knows HTTP but its status codes."""

import hashlib
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from pacing import Pacing
from store import Store

import quorate_ecdsa as quorate

BROWSER, SERVER = 1, 2
PARTIES = [BROWSER, SERVER]

MAX_WALLETS = 64
MAX_TEXT_LEN = 4096
SETUP_SECONDS = 900


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class PausedError(RefusedError):
    def __init__(self, seconds: float) -> None:
        super().__init__(HTTPStatus.TOO_MANY_REQUESTS, "signing is paused, since runs broke off")
        self.seconds = seconds


@dataclass
class Run:
    session: "quorate.Session[Any]"
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    # Once this run is counted, the pacing that its success brings back.
    pacing_before: Pacing | None = None


@dataclass
class Step:
    """The server's answer to one step of a run."""

    run: str
    messages: list[bytes]
    finished: bool


@dataclass
class Wallet:
    name: str
    token_hash: str
    # Set-up gives first the share, and then the file.
    share: quorate.KeyShare | None = None
    file: quorate.ShareFile | None = None
    pacing: Pacing = field(default_factory=Pacing)
    # A new run replaces the last, so a wallet never holds more than one.
    run: Run | None = None
    created: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def personal_message(text: bytes) -> quorate.Message:
    """EIP-191. The server hashes the text itself, so it knows what it signs."""
    return quorate.Message("keccak256", b"\x19Ethereum Signed Message:\n%d%b" % (len(text), text))


class Cosigner:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._wallets: dict[str, Wallet] = {}
        self._unreadable: set[str] = set()
        for name in store.names():
            try:
                token_hash, file, pacing = store.load(name)
            except (OSError, ValueError, KeyError, TypeError, quorate.QuorateError) as error:
                # The file stays for its owner to restore, and the other wallets go on.
                print(f"warning: {name}.wallet cannot be read: {error}", file=sys.stderr)
                self._unreadable.add(name)
            else:
                self._wallets[name] = Wallet(name, token_hash, file.share, file, pacing)

    def create(self) -> tuple[str, str]:
        """A new wallet's name, and the token that every later request must show."""
        name, token = secrets.token_hex(16), secrets.token_hex(32)
        with self._lock:
            cutoff = time.monotonic() - SETUP_SECONDS
            kept = (it for it in self._wallets.values() if it.file or it.created > cutoff)
            self._wallets = {wallet.name: wallet for wallet in kept}
            if len(self._wallets) >= MAX_WALLETS:
                problem = f"the server already holds {MAX_WALLETS} wallets"
                raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, problem)
            self._wallets[name] = Wallet(name, hash_token(token))
        return name, token

    @contextmanager
    def open(self, name: str, token: str) -> Iterator[Wallet]:
        """The wallet, for one request at a time."""
        if name in self._unreadable:
            problem = "the server cannot read its share of this wallet"
            raise RefusedError(HTTPStatus.NOT_FOUND, problem)
        unknown = RefusedError(HTTPStatus.NOT_FOUND, "the server does not know this wallet")
        wallet = self._wallets.get(name)
        if wallet is None or not secrets.compare_digest(wallet.token_hash, hash_token(token)):
            raise unknown
        with wallet.lock:
            if name not in self._wallets:
                raise unknown
            yield wallet

    def delete(self, wallet: Wallet) -> None:
        self._store.delete(wallet.name)
        with self._lock:
            self._wallets.pop(wallet.name, None)

    def keygen(self, wallet: Wallet) -> Step:
        if wallet.share:
            raise RefusedError(HTTPStatus.CONFLICT, "this wallet already has a key")
        return self._start(wallet, quorate.keygen("secp256k1", 2, 2, SERVER, wallet.name.encode()))

    def pair(self, wallet: Wallet) -> Step:
        if not wallet.share or wallet.file:
            raise RefusedError(HTTPStatus.CONFLICT, "pairing comes once, after key generation")
        key = quorate.PairingKey.generate("jl-compact", "secp256k1")
        session = quorate.pair(key, "secp256k1", SERVER, PARTIES, wallet.name.encode())
        return self._start(wallet, session)

    def usable_file(self, wallet: Wallet) -> quorate.ShareFile:
        """The wallet's share, if the server still signs with it."""
        if not wallet.file:
            raise RefusedError(HTTPStatus.CONFLICT, "this wallet is not set up yet")
        pairing = wallet.file.pairings.get(BROWSER)
        if pairing is None or pairing.is_retired:
            problem = "a message from this browser failed the server's check"
            raise RefusedError(HTTPStatus.GONE, problem)
        return wallet.file

    def sign(self, wallet: Wallet, text: bytes) -> Step:
        """A real co-signer would apply its policy here."""
        file = self.usable_file(wallet)
        if len(text) > MAX_TEXT_LEN:
            problem = f"a message can have at most {MAX_TEXT_LEN} bytes"
            raise RefusedError(HTTPStatus.BAD_REQUEST, problem)
        if pause := wallet.pacing.pause_left():
            raise PausedError(pause)
        signer = quorate.Signer(file.share, file.pairings, PARTIES)
        signer = signer.with_context(wallet.name.encode())
        return self._start(wallet, signer.sign("auto", [quorate.Request(personal_message(text))]))

    def receive(self, wallet: Wallet, run_name: str, messages: list[bytes]) -> Step:
        run = wallet.run
        if run is None or run.name != run_name:
            raise RefusedError(HTTPStatus.CONFLICT, "this run has ended, or another replaced it")
        if wallet.file and not run.pacing_before:
            # The run is counted before it can fail, so that it counts even after a crash.
            before = wallet.pacing
            self._save(wallet, wallet.file, before.with_unfinished_run())
            run.pacing_before = before
        try:
            for message in messages:
                run.session.receive(BROWSER, message)
        except quorate.Abort as abort:
            wallet.run = None
            if abort.retires_pairings and wallet.file:
                # This drops the pairing from the file.
                self._save(wallet, wallet.file, wallet.pacing)
            raise RefusedError(HTTPStatus.UNPROCESSABLE_ENTITY, str(abort)) from abort
        return self._advance(wallet, run)

    def _start(self, wallet: Wallet, session: "quorate.Session[Any]") -> Step:
        wallet.run = Run(session)
        return self._advance(wallet, wallet.run)

    def _advance(self, wallet: Wallet, run: Run) -> Step:
        step = Step(run.name, [data for _, data in run.session.outgoing()], run.session.is_finished)
        if step.finished:
            wallet.run = None
            result = run.session.finish()
            if isinstance(result, quorate.KeyShare):
                wallet.share = result
            elif isinstance(result, quorate.Pairings) and wallet.share:
                self._save(wallet, quorate.ShareFile(wallet.share, result), Pacing())
            elif wallet.file and run.pacing_before:
                self._save(wallet, wallet.file, run.pacing_before)
        return step

    def _save(self, wallet: Wallet, file: quorate.ShareFile, pacing: Pacing) -> None:
        self._store.save(wallet.name, wallet.token_hash, file, pacing)
        wallet.file, wallet.pacing = file, pacing
