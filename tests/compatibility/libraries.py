"""Reads cargo's JSON messages, and prints rustc's `--extern` option for each NAME[@VERSION]."""

import json
import sys

messages = [json.loads(line) for line in sys.stdin]
for wanted in sys.argv[1:]:
    name, _, version = wanted.partition("@")
    found = [
        (message["profile"]["opt_level"], file)
        for message in messages
        if message["reason"] == "compiler-artifact"
        and message["target"]["name"] == name
        and (not version or f"@{version}." in message["package_id"])
        for file in message["filenames"]
        if file.endswith(".rlib")
    ]
    if not found:
        sys.exit(f"error: the workspace builds no library {wanted}")
    # A second copy, for macros and build scripts, is not optimised.
    print(f"--extern={name}={max(found)[1]}")
