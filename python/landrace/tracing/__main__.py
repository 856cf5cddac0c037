"""Traces the files that cli/torch/ asks for. Each answer is a file, as modules may print."""

from __future__ import annotations

import base64
import json
import os
import sys

from landrace.tracing.files import trace_file
from landrace.tracing.traced import save


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as orders:
        requests = json.load(orders)
    os.remove(sys.argv.pop(1))
    sys.dont_write_bytecode = True  # Beside the user's files.
    for request in requests:
        file, answer = (os.fsdecode(base64.b64decode(request[key])) for key in ("file", "answer"))
        flags = request["eval"], request["tf32"], request["tune_at"]
        save(trace_file(file, request["set"], *flags), answer)
    os._exit(0)  # A file may have left threads running.


if __name__ == "__main__":
    main()
