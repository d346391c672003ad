"""The example on the release's page about the HTTP API. It runs among the release's own tests."""

import re
from pathlib import Path

from support import TOP

from quorate_ecdsa.node import Client


def test_the_http_example_signs(client_file: Path, monkeypatch) -> None:
    monkeypatch.chdir(client_file.parent)
    client = Client.open(client_file)
    keys = {key.name: key for key in client.list()}
    key = keys.get("treasury") or client.create("treasury", "secp256k1", "ot", 2)
    Path("treasury.pem").write_text(key.info.public_key.to_pem())

    [example] = re.findall(r"```python\n(.*?)```", (TOP / "docs/http-api.md").read_text(), re.S)
    exec(example.replace("/tmp/cluster", str(client_file.parent)), {})
