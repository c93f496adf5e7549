"""Every reader, on damaged files and past its limits."""

import gzip
import itertools
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

FUZZING = runpy.run_path(str(Path(__file__).with_name("fuzzing.py")))


@pytest.mark.parametrize("reader", FUZZING["READERS"])
def test_a_damaged_file_is_read_or_refused(reader, tmp_path):
    outcomes = Counter(outcome for _, outcome in itertools.islice(FUZZING["trials"](reader, tmp_path), 150))
    assert outcomes.keys() == {"read", "refused"}


def bomb(piece):
    """Return four gigabytes as a few megabytes of gzip."""
    return gzip.compress(piece * (2**24 // len(piece))) * 256


ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
PLACES = "".join(f'<node x="{x}" y="0"/>' for x in range(10_001))
PAST_LIMITS = {
    "a line": ("backtrack-parser parse en FILE", lambda: bomb(b"word "), "over 16,777,216 characters"),
    "blank lines": (
        "backtrack-parser parse en FILE --input text",
        lambda: bomb(b" " * 99 + b"\n"),
        "no sentence ends",
    ),
    "unpacked size": (
        "backtrack-parser train FILE --out OUT",
        lambda: bomb(b" " * 999 + b"\n"),
        "over 200 times its size",
    ),
    "a sentence": (
        "backtrack-parser parse en FILE --input words",
        lambda: b"word " * 20_001,
        "the limit is 20,000",
    ),
    "a trace": ("backtrack-parser trace en " + "a," * 300, bytes, "200 words a sentence"),
    "features": ("rdt-recoc train FILE --out OUT", lambda: b"1 1:1 2000000000:1\n0 2:1\n", "over the limit"),
    "depth": (
        "rdt-recoc train FILE --out OUT --depth 24 --width 9",
        lambda: b"a,b,label\n1,2,x\n3,4,y\n",
        "over 2 GB",
    ),
    "entities": (
        "speaker-actor follow sail go --map FILE",
        lambda: f'<!DOCTYPE m [<!ENTITY e0 "a">{ENTITIES}]><map>&e9;</map>'.encode(),
        "entity",
    ),
    "places": (
        "speaker-actor follow sail go --map FILE",
        lambda: f'<map name="a">{PLACES}</map>'.encode(),
        "10,000 places",
    ),
    "a document": (
        "speaker-actor follow sail go --map FILE",
        lambda: bomb(b" " * 99 + b"\n"),
        "the limit for this format",
    ),
}
# The cap on CPU time is far above the need, even with compiling. It stops a reader that goes on for ever.
CAPPED = """import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (200, 200))
os.execv(sys.argv[1], sys.argv[1:])"""


@pytest.mark.release
@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_input_past_a_limit_is_refused_within_two_gigabytes(limit, tmp_path):
    command, content, cause = PAST_LIMITS[limit]
    (tmp_path / "FILE").write_bytes(content())
    tool, *arguments = command.split()
    capped = [sys.executable, "-c", CAPPED, Path(sys.executable).parent / tool, *arguments]
    done = subprocess.run(capped, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
