"""Fails if a JUnit report has a test that was skipped for any reason but a missing GPU."""

import re
import sys
from xml.etree import ElementTree


def main(report: str) -> int:
    skips = [
        f"{case.get('classname')}::{case.get('name')}: {skip.get('message')}"
        for case in ElementTree.parse(report).iter("testcase")
        for skip in case.iter("skipped")
        if not re.search(r"\b(GPU|CUDA)\b", skip.get("message", ""))
    ]
    for skip in skips:
        print(f"Must not be skipped here: {skip}", file=sys.stderr)
    return 1 if skips else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
