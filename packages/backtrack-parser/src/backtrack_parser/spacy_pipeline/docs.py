"""From analysed sentences to a spaCy Doc with the same text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from backtrack_parser.sentence import Sentence, Word
from backtrack_parser.sentence.phrases import noun_phrase_extents
from rl_core.runtime.errors import InputError


@dataclass(slots=True)
class _Token:
    """A token of the Doc to be. It and its head are known by the characters at which they start."""

    start: int
    end: int
    head_start: int
    dep: str | None
    lemma: str = ""
    pos: str = ""
    tag: str = ""
    morph: str = ""
    begins_sentence: bool = False
    has_space: bool = False


def analysed_doc(original: Doc, text: str, sentences: Sequence[Sentence]) -> Doc:
    """Return a Doc of the sentences of a Doc's text, which keeps what earlier components found."""
    tokens = _with_white_space(text, [token for sentence in sentences for token in _tokens_of(sentence)])
    if not tokens:
        return original
    index_at = {token.start: index for index, token in enumerate(tokens)}
    has_trees = all(sentence.heads for sentence in sentences)
    doc = Doc(
        original.vocab,
        words=[text[token.start : token.end] for token in tokens],
        spaces=[token.has_space for token in tokens],
        user_data=original.user_data,
        lemmas=[token.lemma for token in tokens],
        pos=[token.pos for token in tokens],
        tags=[token.tag for token in tokens],
        morphs=[token.morph for token in tokens],
        heads=[index_at[token.head_start] for token in tokens] if has_trees else None,
        deps=[token.dep or "dep" for token in tokens] if has_trees else None,
        sent_starts=None if has_trees else [token.begins_sentence for token in tokens],
    )
    _carry_over(original, doc)
    return doc


def _tokens_of(sentence: Sentence) -> list[_Token]:
    """Return a token for each word, or for each group of fused words such as "du"."""
    spans = sentence.spans or []
    tokens = []
    for (start, end), group in groupby(sentence, lambda word: spans[word.index]):
        words = list(group)
        # The highest word speaks for the token, so that the tokens still form a tree.
        word = words[0] if len(words) == 1 else min(words, key=_depth)
        head = word.head
        token = _Token(start, end, spans[head.index][0] if head else start, word.deprel if head else "ROOT")
        token.lemma = word.lemma or ""
        token.pos = word.upos if word.upos and word.upos in UNIVERSAL_TAGS else ""
        token.tag = word.xpos or word.upos or ""
        token.morph = (word.feats or "") if len(words) == 1 else _merged_features([*words, word])
        tokens.append(token)
    tokens[0].begins_sentence = True
    return tokens


def _depth(word: Word) -> int:
    depth = 0
    while head := word.head:
        word = head
        depth += 1
    return depth


def _merged_features(words: list[Word]) -> str:
    """Return all the words' features. Where they disagree, the last word counts."""
    features = {name: value for word in words for name, value in word.features.items()}
    return "|".join(f"{name}={value}" for name, value in features.items())


def _with_white_space(text: str, tokens: list[_Token]) -> list[_Token]:
    """Add white space as spaCy holds it: a space goes with the token before, and any more is a token."""

    def space(start: int, end: int, head_start: int) -> _Token:
        return _Token(start, end, head_start, "dep", text[start:end], "SPACE", "_SP")

    starts = [*(token.start for token in tokens), len(text)]
    complete = []
    if starts[0] > 0:
        complete.append(space(0, starts[0], starts[0] if tokens else 0))
        complete[0].begins_sentence = True
        if tokens:
            tokens[0].begins_sentence = False
    for token, next_start in zip(tokens, starts[1:], strict=True):
        complete.append(token)
        token.has_space = token.end < next_start and text[token.end] == " "
        if token.end + token.has_space < next_start:
            complete.append(space(token.end + token.has_space, next_start, token.start))
    return complete


def _carry_over(original: Doc, doc: Doc) -> None:
    """Copy categories, entities and spans. A span grows to whole tokens."""

    def moved(span: Span) -> Span | None:
        return doc.char_span(
            span.start_char, span.end_char, span.label, span.kb_id, alignment_mode="expand", span_id=span.id
        )

    doc.cats = original.cats
    # `nlp.pipe(as_tuples=True)` keeps each text's context here.
    doc._context = original._context  # type: ignore[attr-defined]  # noqa: SLF001
    if original.ents:
        doc.ents = tuple(filter_spans(filter(None, map(moved, original.ents))))
    for name, spans in original.spans.items():
        doc.spans[name] = list(filter(None, map(moved, spans)))


def noun_chunks(doclike: Doc | Span) -> Iterator[tuple[int, int, int]]:
    """Yield the start, the end and the label of each noun phrase, as `Sentence.noun_phrases` finds them."""
    doc = doclike.doc
    if len(doc) and not doc.has_annotation("DEP"):
        raise InputError("noun chunks need a tree, which this Doc lacks")
    label = doc.vocab.strings.add("NP")
    tokens = [token for token in doclike if not token.is_space]
    numbers = {token.i: number for number, token in enumerate(tokens, 1)}
    heads = [0 if token.head == token else numbers.get(token.head.i, 0) for token in tokens]
    extents = noun_phrase_extents([token.pos_ for token in tokens], heads, [token.dep_ for token in tokens])
    for begin, _, end in extents:
        yield tokens[begin].i, tokens[end - 1].i + 1, label
