"""The server's shares, one unencrypted file for each wallet."""

import base64
import json
import os
from dataclasses import asdict
from pathlib import Path

from pacing import Pacing

from quorate_ecdsa import ShareFile

# Version 1 has no `unfinished_at`.
VERSION = 2


class Store:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._directory = directory

    def names(self) -> list[str]:
        return [path.stem for path in self._directory.glob("*.wallet")]

    def load(self, name: str) -> tuple[str, ShareFile, Pacing]:
        """The hash of the wallet's token, its share, and its count of unfinished runs."""
        record = json.loads(self._path(name).read_text())
        if record["version"] not in (1, VERSION):
            raise ValueError(f"it has format version {record['version']}")
        file = ShareFile.from_bytes(base64.b64decode(record["share"]))
        pacing = Pacing(int(record["unfinished"]), float(record.get("unfinished_at", 0)))
        return str(record["token_hash"]), file, pacing

    def save(self, name: str, token_hash: str, file: ShareFile, pacing: Pacing) -> None:
        """When this returns, the file survives a crash."""
        share = base64.b64encode(file.to_bytes()).decode()
        record = {"token_hash": token_hash, "share": share, **asdict(pacing)}
        draft = self._path(name).with_suffix(".draft")
        with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
            json.dump({"version": VERSION, **record}, out)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(self._path(name))
        directory = os.open(self._directory, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self._directory / f"{name}.wallet"
