"""Two types of one name link without complaint, and then share their inline members."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OPENING = re.compile(r"(?:inline )?namespace ([\w:]+) \{")
DEFINITION = re.compile(r"(?:class|struct|enum class) (\w+)(?: final)?(?: :[^;]*)? \{")


def types_of(text):
    spaces = []
    for line in text.splitlines():
        if opened := OPENING.match(line):
            spaces.append(opened[1])
        elif line.startswith("}  // namespace "):
            spaces.pop()
        elif defined := DEFINITION.match(line):
            yield "::".join([*spaces, defined[1]])


def test_no_two_headers_define_a_type_of_one_name():
    headers = defaultdict(list)
    for folder in (file.parent for file in ROOT.glob("*/CMakeLists.txt")):
        for header in folder.rglob("*.h"):
            for name in types_of(header.read_text()):
                headers[name].append(str(header.relative_to(ROOT)))
    assert headers["landrace::Task"] == ["task/task.h"]
    clashes = {name: files for name, files in headers.items() if len(files) > 1}
    assert {name: files for name, files in clashes.items() if name.startswith("landrace")} == {}
