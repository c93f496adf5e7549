"""Feeding each reader damaged files. It may refuse them with an InputError, and must do nothing worse.

`make fuzz` runs this for ten minutes a reader, and test_readers.py for a moment.
"""

import gzip
import io
import itertools
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

import backtrack_parser
import bhnn
import rdt_recoc
import speaker_actor
from backtrack_parser.files import ParseOptions, parse_file
from backtrack_parser.io.annotations import read_annotated
from backtrack_parser.io.vectors import read_vectors
from backtrack_parser.reading.table import read_file
from backtrack_parser.text.gold import raw_text
from bhnn.analysis.recording import replay
from rdt_recoc.data.columns import fit_columns
from rdt_recoc.data.label_lists import LabelLists, read_indicator
from rdt_recoc.data.labels import parse_classes, parse_labels
from rdt_recoc.io.reading import read_training
from rdt_recoc.io.source import Source
from rdt_recoc.prediction.files import evaluate_file, predict_file
from rl_core import InputError
from rl_core.runtime.files.text import Lines
from speaker_actor.data.files import load_synonyms
from speaker_actor.data.json_lines import read_requests

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "packages/speaker-actor/examples"
SLOW_SECONDS = 5
TOKENS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#&',-.0:;<=>[\\]_e{|}\x80\xff"),
    *map(str.encode, ["\ufeff", "é", "e\u0301", "²", "٣", "\u2028", "\xa0", "😀", "\\ud800", "&#0;"]),
    *b"-1 1e999 NaN inf null true [] {} 99999999999999999999 1-9 1.1 qid:1 label".split(),
    b"9" * 5000,
]
TABLE = 'Title\nid,a,b,c,label\n1,0.5,-2,3e1,0\n2,1,2,3,1\n\n3,"4",5,6,2\n'
MIXED_TABLE = (
    'when,kind,price,note,label\n2024-03-01 09:15,red,"$1,200.50","two\nlines, ""quoted""",x\n'
    "13/02/2024,blue,(3),plain words,y\n,,,,\n1 May 2024,red,NA,,x\n"
)
CONLLU = "# text = Du vin.\n1-2\tDu\t_\t_\t_\t_\t_\t_\t_\t_\n" + "".join(
    f"{row}\t_\t{tag}\t_\tA=b\t{arc}\t_\tSpaceAfter=No\n"
    for row, tag, arc in (
        ("1\tDe", "ADP", "3\tcase"),
        ("2\tle", "DET", "3\tdet"),
        ("3\tvin", "NOUN", "0\troot"),
    )
)
MAP = (
    '<map name="A"><node x="0" y="0" item="sofa"/><node x="1" y="0"/>'
    '<edge node1="0,0" node2="1,0" floor="blue"/></map>'
)
SENTENCES = (
    '<?xml version="1.0"?>\n<examples><example id="1-1" map="A">'
    '<instruction filename="f">go &amp; stop</instruction>\n'
    "<path>[(0, 0, -1), (0, 0, 90), (1, 0, 90)]</path></example></examples>"
)

STREET_FOLDER = {
    "nodes.csv": "node,lat,lon\n1,52,1\n2,52.001,1\nb,52.001,1.001\n",
    "links.csv": "from,to,name\n1,2,High Street\n2,b,\n",
    "train.jsonl": '{"text": "turn right", "heading": 0, "nodes": [1, 2, "b"]}\n',
}


@cache
def model(package, name):
    return package.load(name if name == "fr" else HERE / "format-1" / f"{name}.safetensors")


@cache
def text_model():
    return rdt_recoc.RDTClassifier().fit(["it purrs", "it barks"], ["cat", "dog"])


def rows(path):
    with suppress(InputError):
        evaluate_file(model(rdt_recoc, "rdt"), Source(path, index_base=1))
    with suppress(InputError):
        list(predict_file(text_model(), path))
    chunk = read_training(Source(path)).rows
    parse_classes(chunk.labels)
    if chunk.table.columns is not None:
        fit_columns(chunk.table, np.ones(len(chunk.table))).encode(chunk.table)


@cache
def multilabel_model():
    return rdt_recoc.RDTMultiLabelClassifier().fit(["it purrs", "it barks"], [["cat", "pet"], ["pet"]])


def label_lists(path):
    with suppress(InputError):
        evaluate_file(multilabel_model(), path)
    chunk = read_training(Source(path), "lists").rows
    read_indicator(LabelLists.of(chunk.labels).parsed(parse_labels))


def trees(path):
    parse_file(model(backtrack_parser, "fr"), path, io.StringIO(), ParseOptions("conllu", confidence=True))
    raw_text(sentences := read_annotated(path, tags=True, trees=True))
    backtrack_parser.evaluate(model(backtrack_parser, "fr"), sentences)


def text(path):
    parse_file(model(backtrack_parser, "fr"), path, out := io.StringIO(), ParseOptions())
    out.getvalue().encode()


def sail(path):
    (path.parent / "map-a.xml").write_text(MAP)
    speaker_actor.load_corpus(path.parent, path.name)


def json_lines(path):
    for verb in ("follow", "describe"):
        list(read_requests(Lines(path), verb, speaker_actor.random_map(size=2)))
    for example in speaker_actor.load_corpus(path).examples:
        f"{example.text} {example.world.name} {example.world.objects.values()}".encode()


def streets(path):
    world = speaker_actor.load_map(path)
    world.look(world.pose_at(world.graph.coordinates([0])[0].tolist()))


def street_folder(path):
    for name, content in STREET_FOLDER.items():
        if name != path.name:
            (path.parent / name).write_text(content)
    world = speaker_actor.load_corpus(path.parent).worlds[0]
    for verb in ("follow", "describe"):
        list(read_requests(Lines(path.parent / "train.jsonl"), verb, world))


def npz():
    np.savez(content := io.BytesIO(), X=np.eye(3), y=np.arange(3))
    return content.getvalue()


# For each reader: a file's name, good contents, and what is done with it.
READERS = {
    "table": ("a.csv", [TABLE, TABLE.replace(",", ";").replace(".", ","), MIXED_TABLE], rows),
    "svmlight": ("a.svm", ["# note\n1 qid:2 1:0.5 3:2 # end\n0 2:1e3\n"], rows),
    "labelled-text": (
        "a.tsv",
        ['label\ttext\ncat\tit purrs\ndog\t"it ""barks"""\n', "__label__cat it purrs\n"],
        rows,
    ),
    "label-lists": (
        "a.txt",
        [
            "text,tags\nit purrs,\"cat, pet\"\nit is,\nit barks,\"['pet', 'a\\\\b']\"\n",
            "2 3 4\n0,3 0:1 2:0.5\n 1:1\n",
            "__label__cat __label__pet it purrs\nit is\n",
        ],
        label_lists,
    ),
    "npz": ("a.npz", [npz()], rows),
    "conllu": ("a.conllu", [f"{CONLLU}\n{CONLLU}"], trees),
    "text": (
        "a",
        [
            "L'été du «\xa0chat\xa0». Voir http://a.fr/(b), a@b.fr\n\nAu revoir",
            gzip.compress(b"Un mot.", mtime=0),
        ],
        text,
    ),
    "items": (
        "a.csv",
        ['item,sentence\n1,"Il dort, dit-on."\n2,Du vin\n'],
        lambda path: read_file(model(backtrack_parser, "fr"), path, io.StringIO()),
    ),
    "vectors": ("a.vec", ["2 3\nle 0.1 -2 3e-2\nvin 1 2 3\n"], read_vectors),
    "sail-map": ("a.xml", [MAP], speaker_actor.load_map),
    "sail-sentences": ("a.xml", [SENTENCES], sail),
    "routes": ("a.jsonl", ["\n".join((EXAMPLES / "office.jsonl").read_text().splitlines()[:3])], json_lines),
    "osm": ("a.osm", [(EXAMPLES / "village.osm").read_text()], streets),
    "geojson": ("a.geojson", [(EXAMPLES / "village.geojson").read_text()], streets),
    **{
        f"street-{name.partition('.')[0]}": (name, [content], street_folder)
        for name, content in STREET_FOLDER.items()
    },
    "synonyms": ("a.toml", ['sofa = ["couch", "bench"]\n"floor:blue" = ["blue"]\n'], load_synonyms),
    "recording": (
        "a.jsonl",
        ["[0.1, 0, -0.2, 1e-2]\n\n[0, 0, 0, 0]\n"],
        lambda path: list(replay(model(bhnn, "bhnn"), path)),
    ),
}


def mutated(content, draw):
    for _ in range(draw.choice([1, 1, 1, 2, 3, 6])):
        at, span = draw.randrange(len(content) + 1), draw.choice([0, 0, 1, 1, 2, 5, 20, 1000])
        piece = content[draw.randrange(len(content) + 1) :][: draw.randrange(40)]
        content = (
            content[:at]
            + draw.choice([b"", piece, piece * 9, draw.randbytes(1), *draw.sample(TOKENS, 6)])
            + content[at + span :]
        )
    return content


def trials(reader, folder, seed=0):
    """Yield each damaged file, and ``read``, ``refused``, or the traceback of anything else."""
    (name, samples, read), draw = READERS[reader], random.Random(seed)
    while True:
        sample = draw.choice(samples)
        (folder / name).write_bytes(
            content := mutated(sample.encode() if isinstance(sample, str) else sample, draw)
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                read(folder / name)
            yield content, "read"
        except InputError:
            yield content, "refused"
        except Exception:
            yield content, traceback.format_exc(-2)


def main(minutes, *readers):
    faults = {}
    for reader in readers or READERS:
        with tempfile.TemporaryDirectory() as folder:
            cases = trials(reader, Path(folder), seed=time.time_ns())
            # The first that is read loads the kernels.
            next(outcome for _, outcome in itertools.islice(cases, 1000) if outcome == "read")
            start = last = time.process_time()
            for count in itertools.count(1):
                content, outcome = next(cases)
                outcome = "too slow" if time.process_time() - last > SLOW_SECONDS else outcome
                if (
                    outcome not in ("read", "refused")
                    and (key := (reader, *re.findall(r"line \d+", outcome))) not in faults
                ):
                    faults[key] = content
                    print(f"{reader}: {content[:400]!r}\n{outcome}", flush=True)
                if (last := time.process_time()) - start > 60 * float(minutes):
                    print(f"{reader}: {count:,} files", flush=True)
                    break
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
