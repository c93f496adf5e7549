"""Writing an analysis as CoNLL-U."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from backtrack_parser.sentence.analysis import Analysis, word_error
from backtrack_parser.sentence.origins import DEPS, FORM, ID, MISC, N_COLUMNS, Placement, Source

_SEPARATORS_TO_SPACES = str.maketrans("\t\r\n", "   ")
_SPACES = re.compile(r"\s\s+|[\t-\r\x1c-\x1f\x85\u2028\u2029]")
_NOT_IN_AN_ID = re.compile(r"[\s/%]")
_SENT_ID = re.compile(r"#\s*sent_id\s*=")
_BOUNDARY = re.compile(r"#\s*new(par|doc)\b")
_EMPTY_NODE = re.compile(r"[0-9]+\.")
# What an earlier run has said of its own analysis.
_OLD_COMMENT = re.compile(r"#\s*(confidence|reread|rank|probability)\s*=")
_CONFIDENCE_NOTES = ("UposConfidence=", "ArcConfidence=")


def conllu_of(parse: Analysis, confidence: bool, document: str | None) -> str:
    """Return one analysis of a sentence that has words, ending in a blank line.

    Args:
        document: The name of the text, which begins the ``sent_id`` of a sentence that was found in it.
    """
    if parse.source:
        comments, lines = _lines_of_source(parse, parse.source, confidence)
        return "\n".join([*_comments(parse, comments, confidence), *lines, "\n"])
    if parse.placement:
        comments = _comments_of_text(parse.placement, document)
        lines = _lines_of_text(parse, parse.placement, confidence)
    else:
        comments = []
        forms = [word.translate(_SEPARATORS_TO_SPACES) or "_" for word in parse.words]
        lemmas = parse.lemmas and [lemma.translate(_SEPARATORS_TO_SPACES) or "_" for lemma in parse.lemmas]
        lines = _word_lines(parse, forms, lemmas, _misc(parse, ["_"] * len(forms), confidence))
    # The format allows only composed accents.
    return unicodedata.normalize("NFC", "\n".join([*_comments(parse, comments, confidence), *lines, "\n"]))


def _comments_of_text(placement: Placement, document: str | None) -> list[str]:
    prefix = "" if document is None else _id_prefix(document)
    text = placement.text
    if "  " in text or not text.isprintable():
        text = _SPACES.sub(" ", text)
    comments = [f"# sent_id = {prefix}{placement.number}", f"# text = {text}"]
    return ["# newpar", *comments] if placement.begins_paragraph else comments


@lru_cache(maxsize=1)
def _id_prefix(document: str) -> str:
    """Escape what a ``sent_id`` cannot hold, so that different names stay different."""
    name = document.encode(errors="backslashreplace").decode()
    return _NOT_IN_AN_ID.sub(lambda found: f"%{ord(found[0]):02X}", name) + "-"


def _comments(parse: Analysis, given: list[str], confidence: bool) -> list[str]:
    """Return the comments that still hold, and then those about this analysis."""
    added = []
    if confidence and parse.confidence is not None:
        added.append(f"# confidence = {parse.confidence:.3f}")
    if parse.reread:
        added.append("# reread = yes")
    if parse.rank is not None:
        added.append(f"# rank = {parse.rank}")
    if parse.probability is not None:
        added.append(f"# probability = {parse.probability:.4g}")
    if parse.source and (added or parse.upos_confidence or parse.arc_confidence):
        given = [line for line in given if not _OLD_COMMENT.match(line)]
    if parse.rank and parse.rank > 1:
        given = [line for line in given if not _BOUNDARY.match(line)]
        given = [f"{line.rstrip()}-alt{parse.rank}" if _SENT_ID.match(line) else line for line in given]
    return given + added


def _lines_of_text(parse: Analysis, placement: Placement, confidence: bool) -> list[str]:
    lines = _word_lines(parse, parse.words, parse.lemmas, _misc(parse, placement.spacing, confidence))
    for first, length, form, spacing in placement.multiwords:
        lines[first] = f"{first + 1}-{first + length}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{spacing}\n{lines[first]}"
    return lines


def _word_lines(parse: Analysis, forms: list[str], lemmas: list[str] | None, misc: list[str]) -> list[str]:
    blanks = ["_"] * len(forms)
    analysed = (lemmas, parse.upos, parse.xpos, parse.feats, _heads(parse), parse.deprels)
    numbers = list(map(_NUMERALS.__getitem__, range(1, len(forms) + 1)))
    return _join_columns(parse, [numbers, forms, *[column or blanks for column in analysed], blanks, misc])


def _lines_of_source(parse: Analysis, source: Source, confidence: bool) -> tuple[list[str], list[str]]:
    """Return the opening comments, and the other lines with the analysis filled in."""
    # An enhanced graph belongs to the tree that it was made from, and would contradict a new one.
    drops_graph = parse.arc_confidence is not None and not parse.kept
    columns = [
        source.column(ID),
        source.column(FORM),
        *(parse.lemmas, parse.upos, parse.xpos, parse.feats, _heads(parse), parse.deprels),
        ["_"] * len(source.word_lines) if drops_graph else source.column(DEPS),
        _misc(parse, _without_old_notes(parse, source.column(MISC)), confidence),
    ]
    filled = [columns[index] or source.column(index) for index in range(N_COLUMNS)]
    lines = source.lines.copy()
    for index, line in zip(source.word_lines, _join_columns(parse, filled), strict=True):
        lines[index] = line
    n_comments = next(index for index, line in enumerate(lines) if line[0] != "#")
    body = lines[n_comments:]
    if drops_graph and len(body) > len(source.word_lines):
        body = [line for line in body if not _EMPTY_NODE.match(line)]
    return lines[:n_comments], body


def _join_columns(parse: Analysis, columns: Sequence[list[str]]) -> list[str]:
    try:
        return list(map("\t".join, zip(*columns, strict=True)))
    except ValueError as error:
        raise word_error(parse, 0, "its columns are not all as long as its words") from error


class _Numerals(dict[int | None, str]):
    """Remembers how numbers are written, which is several times faster than formatting them again."""

    def __missing__(self, number: int) -> str:
        self[number] = str(number)
        return self[number]


_NUMERALS = _Numerals({None: "_"})


def _heads(parse: Analysis) -> list[str] | None:
    return list(map(_NUMERALS.__getitem__, parse.heads)) if parse.heads else None


def _without_old_notes(parse: Analysis, misc: list[str]) -> list[str]:
    """Take out the confidences that an earlier run gave to the columns that were now predicted."""
    if "Confidence=" not in "".join(misc):
        return misc
    renewed = zip(_CONFIDENCE_NOTES, (parse.upos_confidence, parse.arc_confidence), strict=True)
    stale = tuple(note for note, values in renewed if values is not None)
    return ["|".join(item for item in cell.split("|") if not item.startswith(stale)) or "_" for cell in misc]


def _misc(parse: Analysis, misc: list[str], confidence: bool) -> list[str]:
    for name, values in zip(_CONFIDENCE_NOTES, (parse.upos_confidence, parse.arc_confidence), strict=True):
        if confidence and values is not None:
            notes = [f"{name}{value:.3f}" for value in values]
            misc = [note if cell == "_" else f"{cell}|{note}" for cell, note in zip(misc, notes, strict=True)]
    return misc
