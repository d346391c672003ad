"""The JSON that the page and the server exchange. Protocol messages are in base64."""

import base64
import json
from http import HTTPStatus

from cosigner import Cosigner, RefusedError

Json = dict[str, object]

# No step of a run has more messages than this.
MAX_MESSAGES = 4


def answer(cosigner: Cosigner, path: str, token: str, body: bytes) -> Json:
    request = parse(body)
    match path.split("/"):
        case ["", "api", "wallets"]:
            name, token = cosigner.create()
            return {"wallet": name, "token": token}
        case ["", "api", "wallets", name, action]:
            return act(cosigner, name, token, action, request)
    raise RefusedError(HTTPStatus.NOT_FOUND, "there is no such route")


def act(cosigner: Cosigner, name: str, token: str, action: str, request: Json) -> Json:
    with cosigner.open(name, token) as wallet:
        match action, request:
            case "keygen", _:
                step = cosigner.keygen(wallet)
            case "pair", _:
                step = cosigner.pair(wallet)
            case "sign", {"text": str(text)}:
                step = cosigner.sign(wallet, encode(text))
            case "messages", {"run": str(run), "messages": list(sent)} if len(sent) <= MAX_MESSAGES:
                step = cosigner.receive(wallet, run, [decode(message) for message in sent])
            case "status", _:
                cosigner.usable_file(wallet)
                return {}
            case "delete", _:
                cosigner.delete(wallet)
                return {}
            case _:
                raise malformed("its action is unknown, or lacks a field")
    messages = [base64.b64encode(message).decode() for message in step.messages]
    return {"run": step.run, "messages": messages, "finished": step.finished}


def parse(body: bytes) -> Json:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        raise malformed("it is not JSON") from None
    if not isinstance(request, dict):
        raise malformed("it is not a JSON object")
    return request


def encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeError:
        raise malformed("its text is not valid Unicode") from None


def decode(message: object) -> bytes:
    if not isinstance(message, str):
        raise malformed("a message is not a string")
    try:
        return base64.b64decode(message, validate=True)
    except ValueError:
        raise malformed("a message is not base64") from None


def malformed(cause: str) -> RefusedError:
    return RefusedError(HTTPStatus.BAD_REQUEST, f"the request is malformed: {cause}")
