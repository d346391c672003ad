"""Upgrades a cluster of released nodes one at a time, while old and new clients keep signing.

Usage: upgrade.py OLD_EXECUTABLE NEW_EXECUTABLE DIRECTORY. OpenSSL judges every signature.
"""

import hashlib
import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

OLD, NEW, HOME = (Path(argument).resolve() for argument in sys.argv[1:])
NODES = ["node1", "node2", "node3"]
PATIENCE = 600


def run(*command: str | Path) -> str:
    done = subprocess.run(command, cwd=HOME, capture_output=True, text=True, timeout=PATIENCE)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))}: {done.stderr}{done.stdout}")
    return done.stdout


def old_release_has(protocol: str) -> bool:
    return protocol in run(OLD, "sign", "--help")


def eventually(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.3)


def options(key: str, coordinator: str) -> list[str]:
    return ["--client", f"via-{coordinator}.toml", "--name", key]


def keygen(client: Path, coordinator: str, key: str, mta: str, quorum: int, *members: str) -> None:
    shape = ["--mta", mta, "--quorum", str(quorum), *(f"--member={node}" for node in members)]
    run(client, "keygen", *options(key, coordinator), *shape)
    (HOME / f"{key}.pem").write_text(run(client, "pubkey", *options(key, coordinator)))


def sign(client: Path, coordinator: str, key: str, protocol: str = "auto") -> None:
    message, signature = (f"{threading.get_ident()}.{kind}" for kind in ("message", "signature"))
    (HOME / message).write_text(f"pay Bob {time.time_ns()}")
    request = ["--protocol", protocol, message, "--out", signature]
    run(client, "sign", *options(key, coordinator), *request)
    run("openssl", "dgst", "-sha256", "-verify", f"{key}.pem", "-signature", signature, message)


class Cluster:
    def __init__(self) -> None:
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        with subprocess.Popen([OLD, "dev", "--dir", HOME], stderr=subprocess.PIPE) as dev:
            is_ready = any(b"nodes are ready" in line for line in dev.stderr or [])
            dev.terminate()
            dev.communicate()
        assert is_ready, "the release did not lay out a cluster"
        # A client asks the first member in its file to coordinate.
        settings, *entries = (HOME / "client.toml").read_text().split("[[node]]")
        for place, node in enumerate(NODES):
            text = "[[node]]".join([settings, *entries[place:], *entries[:place]])
            (HOME / f"via-{node}.toml").write_text(text)

    def start(self, node: str, executable: Path) -> None:
        command: list[str | Path] = [executable, "node", "run", "--until-input-ends"]
        with (HOME / node / "log").open("a") as log:
            self.processes[node] = subprocess.Popen(
                [*command, "--dir", HOME / node], stdin=subprocess.PIPE, stdout=log, stderr=log
            )

    def stop(self, node: str) -> int:
        process = self.processes.pop(node)
        process.terminate()
        process.communicate(timeout=PATIENCE)
        return process.returncode

    def await_health(self) -> None:
        def is_healthy() -> bool:
            for node, process in self.processes.items():
                assert process.poll() is None, f"{node} has ended"
            status: list[str | Path] = [OLD, "status", "--client", HOME / "client.toml"]
            return subprocess.run(status, capture_output=True).returncode == 0

        eventually("all nodes are connected", is_healthy)
        for client in (OLD, NEW):
            report = json.loads(run(client, "status", "--client", "client.toml", "--json"))
            peers = [peer for node in report["nodes"] for peer in node["status"]["peers"]]
            assert [peer["locked_out"] for peer in peers] == [False] * 6, report


class Load:
    """An old and a new client that sign through each node in turn. No request may fail."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self.counts = {OLD: 0, NEW: 0}
        self.is_over = threading.Event()
        self.clients: list[Future[None]] = [
            pool.submit(self.keep_signing, it) for it in self.counts
        ]

    def keep_signing(self, client: Path) -> None:
        while not self.is_over.wait(0.2):
            sign(client, NODES[self.counts[client] % len(NODES)], "load")
            self.counts[client] += 1

    def await_turn(self) -> None:
        """Waits until each client has signed through each node again."""
        before = dict(self.counts)

        def has_turned() -> bool:
            for client in self.clients:
                if client.done():
                    client.result()
            return all(self.counts[it] > before[it] + len(NODES) for it in before)

        eventually("both clients have signed", has_turned)


def work_together(new_node: str, old_node: str, mta: str) -> None:
    """No key has used `mta` yet, so the two must pair. A refresh makes them pair again."""
    key = f"{new_node}-{old_node}"
    keygen(NEW, old_node, key, mta, 2, new_node, old_node)
    keygen(OLD, new_node, f"{key}-again", mta, 2, old_node, new_node)
    for client, coordinator in [(OLD, new_node), (NEW, old_node)]:
        for protocol in ["xax21", "dkls23", "gg18", "ln18", "dkls18"]:
            sign(client, coordinator, key, protocol)
        sign(client, coordinator, f"{key}-again")
        sign(client, coordinator, "everyone")
        run(client, "refresh", *options(key, coordinator))
        sign(client, coordinator, key)

    if old_release_has("cascade"):
        sign(NEW, new_node, key, "cascade")
        sign(OLD, old_node, "everyone", "cascade")
        return
    refusal = "an old node signed by a protocol that it does not have"
    try:
        sign(NEW, new_node, key, "cascade")
    except RuntimeError as error:
        refusal = str(error)
    assert f"{old_node} runs a release without cascade" in refusal, refusal
    sign(NEW, new_node, key)


def use_adapters(node: str, old_node: str) -> None:
    """An old node reads no certificate and no PSBT, so the new client must ask it with messages."""
    authority, coins = (options(f"{kind}-{node}", node) for kind in ("ca", "coins"))
    shape = ["--mta", "ot", "--quorum", "2", "--member", node, "--member", old_node]
    run(NEW, "keygen", *authority, "--curve", "p256", *shape)
    run(NEW, "x509", "ca", *authority, "--subject", "CN=Root", "--out", f"{node}.crt")
    run("openssl", "verify", "-check_ss_sig", "-CAfile", f"{node}.crt", f"{node}.crt")

    def sized(data: bytes) -> bytes:
        return bytes([len(data)]) + data

    # One coin, in a multisig script of this key alone, all of which goes to the fee.
    run(NEW, "keygen", *coins, *shape)
    key = bytes.fromhex(run(NEW, "pubkey", *coins, "--format", "hex"))
    script = b"\x51" + sized(key) + b"\x51\xae"
    coin = (1000).to_bytes(8, "little") + sized(b"\0" + sized(hashlib.sha256(script).digest()))
    unsigned = b"\2\0\0\0\1" + bytes(41) + b"\1" + bytes(8) + sized(b"\x6a") + bytes(4)
    spending = b"\1\1" + sized(coin) + b"\1\5" + sized(script)
    psbt = b"psbt\xff\1\0" + sized(unsigned) + b"\0" + spending + b"\0\0"
    (HOME / "in.psbt").write_bytes(psbt)
    assert script.hex() in run(NEW, "btc", "sign", *coins, "in.psbt", "--finalize")

    if old_release_has("frost"):
        return
    # Beside a Taproot coin of this key, which the old node cannot sign, that one is still signed.
    taproot = bytes(8) + sized(b"\x51" + sized(taproot_key(key)))
    point = b"\1" * 32 + bytes(9)
    unsigned = unsigned[:4] + b"\2" + unsigned[5:46] + point + unsigned[46:]
    maps = [b"\1\0" + sized(unsigned), spending, b"\1\1" + sized(taproot), b""]
    (HOME / "in.psbt").write_bytes(b"psbt\xff" + b"\0".join(maps) + b"\0")
    report = json.loads(run(NEW, "btc", "sign", *coins, "in.psbt", "--trust-amounts", "--json"))
    assert report["signed_inputs"] == [0], report
    assert "a release without Taproot" in str(report["remarks"]), report


def taproot_key(key: bytes) -> bytes:
    """BIP86's output key, worked out here so that the script needs no package."""
    prime = 2**256 - 2**32 - 977

    def lift(x: int) -> tuple[int, int]:
        y = pow(x**3 + 7, (prime + 1) // 4, prime)
        return x, prime - y if y % 2 else y

    def add(a: tuple[int, int], b: tuple[int, int]) -> tuple[int, int]:
        rise, span = (3 * a[0] ** 2, 2 * a[1]) if a == b else (b[1] - a[1], b[0] - a[0])
        slope = rise * pow(span, -1, prime)
        x = (slope**2 - a[0] - b[0]) % prime
        return x, (slope * (a[0] - x) - a[1]) % prime

    tag = hashlib.sha256(b"TapTweak").digest()
    tweak = int.from_bytes(hashlib.sha256(tag + tag + key[1:]).digest(), "big")
    total = lift(int.from_bytes(key[1:], "big"))
    power = lift(0x79BE667EF9DCBBAC55A06295CE870B07029BFCDB2DCE28D959F2815B16F81798)
    for bit in range(256):
        total = add(total, power) if tweak >> bit & 1 else total
        power = add(power, power)
    return total[0].to_bytes(32, "big")


def is_refused(*command: str | Path) -> bool:
    done = subprocess.run(command, cwd=HOME, capture_output=True, timeout=PATIENCE)
    return done.returncode == 1


def use_schnorr(cluster: Cluster) -> None:
    """Only node3 is old. It must refuse what it cannot read, and lock nobody out."""
    shape = ["--curve", "ed25519", "--quorum", "2"]
    assert is_refused(NEW, "keygen", *options("edwards", "node1"), *shape)
    run(NEW, "keygen", *options("edwards", "node3"), *shape, "--member=node1", "--member=node2")
    (HOME / "edwards.pem").write_text(run(NEW, "pubkey", *options("edwards", "node3")))
    (HOME / "text").write_text("pay Bob 5")
    for node in NODES:
        run(NEW, "sign", *options("edwards", node), "text", "--out", "text.sig")
        files = ["-inkey", "edwards.pem", "-in", "text", "-sigfile", "text.sig"]
        run("openssl", "pkeyutl", "-verify", "-rawin", "-pubin", *files)
        frost = ["--protocol", "frost", "text"]
        run(NEW, "sign", *options("load", node), *frost, "--out", "text.sig")
        run(NEW, "verify", "--key", "load.pem", "--signature", "text.sig", *frost)
        assert is_refused(NEW, "sign", *options("everyone", node), *frost)
    listed = json.loads(run(OLD, "list", "--client", "client.toml", "--json"))["keys"]
    names = [key["name"] for key in listed]
    assert "load" in names, names
    assert "edwards" not in names, names
    assert "edwards" in run(NEW, "list", "--client", "client.toml")
    cluster.await_health()


def upgrade(cluster: Cluster, load: Load) -> None:
    for node, next_node, mta in [
        ("node1", "node2", "jl-compact"),
        ("node2", "node3", "paillier"),
        ("node3", None, ""),
    ]:
        load.await_turn()
        assert cluster.stop(node) == 0, f"{node} did not stop cleanly"
        load.await_turn()
        with (HOME / node / "node.toml").open("a") as settings:
            settings.write("schnorr = true\n")
        cluster.start(node, NEW)
        cluster.await_health()
        if next_node:
            work_together(node, next_node, mta)
            use_adapters(node, next_node)
            run(OLD, "refresh", *options("load", node))
        if next_node == "node3" and not old_release_has("frost"):
            use_schnorr(cluster)
        print(f"{node} is upgraded, after {sum(load.counts.values())} signatures", flush=True)
    load.await_turn()


def main() -> None:
    cluster = Cluster()
    try:
        for node in NODES:
            cluster.start(node, OLD)
        cluster.await_health()
        keygen(OLD, "node1", "load", "ot", 2)
        keygen(OLD, "node1", "everyone", "jl", 3)
        use_adapters("node3", "node1")
        with ThreadPoolExecutor() as pool:
            load = Load(pool)
            try:
                upgrade(cluster, load)
            finally:
                load.is_over.set()
            for client in load.clients:
                client.result()

        # This key's shares and pairings are as the release made them.
        sign(NEW, "node1", "everyone", "cascade")
        cluster.await_health()
        for node in NODES:
            run(NEW, "node", "audit", "--dir", node)
    except BaseException:
        for node in NODES:
            print(node, *(HOME / node / "log").read_text().splitlines()[-15:], sep="\n  ")
        raise
    finally:
        for node in list(cluster.processes):
            cluster.stop(node)


if __name__ == "__main__":
    main()
