"""Serves the wallet's page, and co-signs for it, on this machine alone."""

import argparse
import contextlib
import json
import re
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import api
from cosigner import Cosigner, PausedError, RefusedError
from store import Store

WALLET = Path(__file__).resolve().parents[1]
PACKAGE = WALLET.parents[1] / "bindings" / "wasm"

MAX_BODY_LEN = 1 << 20
MAX_CONNECTIONS = 64

TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".wasm": "application/wasm",
}
POLICY = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; frame-ancestors 'none'"


def public_files() -> dict[str, Path]:
    """Every file that is served, by URL, so that no request's path reaches the file system."""
    folders = [
        ("/", WALLET / "page"),
        ("/", WALLET / "dist"),
        ("/quorate/dist/", PACKAGE / "dist"),
        ("/quorate/module/", PACKAGE / "module"),
    ]
    files = {url + path.name: path for url, folder in folders for path in folder.iterdir()}
    files["/"] = files["/index.html"]
    return {url: path for url, path in files.items() if path.suffix in TYPES}


class Server(ThreadingHTTPServer):
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, port: int, cosigner: Cosigner) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.cosigner = cosigner
        self.files = public_files()
        self._places = threading.Semaphore(MAX_CONNECTIONS)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._places.acquire()
        super().process_request(request, client_address)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._places.release()


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        try:
            self.check_origin()
            path = self.server.files.get(self.path.partition("?")[0])
            if path is None:
                raise RefusedError(HTTPStatus.NOT_FOUND, "there is no such page")
            self.reply(HTTPStatus.OK, TYPES[path.suffix], path.read_bytes())
        except RefusedError as refusal:
            self.reply_json(refusal.status, {"error": str(refusal)})

    def do_POST(self) -> None:
        status = HTTPStatus.OK
        try:
            self.check_origin()
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            answer = api.answer(self.server.cosigner, self.path, token, self.read_body())
        except PausedError as pause:
            status, answer = pause.status, {"error": str(pause), "pause": pause.seconds}
        except RefusedError as refusal:
            status, answer = refusal.status, {"error": str(refusal)}
        except OSError as error:
            print(f"error: {error}", file=sys.stderr)
            status, answer = HTTPStatus.INTERNAL_SERVER_ERROR, {"error": "the server failed"}
        self.reply_json(status, answer)

    def check_origin(self) -> None:
        """Keeps out other sites' pages, even under a name that resolves to this machine."""
        port, host = self.server.server_port, self.headers.get("Host")
        is_ours = host in (f"127.0.0.1:{port}", f"localhost:{port}")
        if not is_ours or self.headers.get("Origin") not in (None, f"http://{host}"):
            raise RefusedError(HTTPStatus.FORBIDDEN, "only this server's own page may call it")

    def read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,12}", length):
            raise RefusedError(HTTPStatus.LENGTH_REQUIRED, "the request must state its length")
        if int(length) > MAX_BODY_LEN:
            raise RefusedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "the request is over 1 MiB")
        body = self.rfile.read(int(length))
        if self.headers.get_content_type() != "application/json":
            raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "the request must be JSON")
        return body

    def reply_json(self, status: HTTPStatus, answer: api.Json) -> None:
        self.reply(status, "application/json", json.dumps(answer).encode())

    def reply(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8642, help="default: 8642; 0 picks a free one")
    parser.add_argument("--data", type=Path, default=WALLET / "data", help="where shares are kept")
    options = parser.parse_args()
    try:
        server = Server(options.port, Cosigner(Store(options.data)))
    except (OSError, OverflowError) as error:
        sys.exit(f"error: the server cannot start: {error}")
    print(f"The wallet is at http://127.0.0.1:{server.server_port}/", flush=True)
    print(f"The server's shares are in {options.data}, not encrypted.", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
