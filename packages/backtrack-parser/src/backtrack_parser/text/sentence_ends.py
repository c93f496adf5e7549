"""Where sentences end. They are found from left to right, so a decision knows how its sentence began."""

import numpy as np

from backtrack_parser.arrays import Flags, Floats, Hashes, Indices
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.text.characters import CLOSING, COMMA, DASH, ELLIPSIS, OPENING, QUOTE, STOP, TERMINAL
from backtrack_parser.text.classifier import (
    Examples,
    feature_rows,
    lookahead,
    parse_templates,
    score_span,
    yes_or_no,
)
from backtrack_parser.text.lexicon import tag_number
from backtrack_parser.text.spans import (
    CAPITALISED,
    FINAL,
    GAP,
    INITIAL,
    KIND,
    LENGTH,
    N_SHARED,
    NO_GAP,
    SMALL,
    TAG,
    is_quote,
)

# Running text is cut, where that is likeliest, so that no sentence has more tokens.
MAX_TOKENS = 1000
# Verdicts that are settled before the classifier is asked.
UNDECIDED, NEVER, ALWAYS = range(3)

_COLUMNS = (
    "last",  # The kind of the last token that is no closing quote or bracket.
    "next",  # The kind of the next token that is no opening quote, bracket or dash; and its tag.
    "nexttag",
    "opening",  # The kind of the sentence's first word.
    "elapsed",  # Roughly how many words it has so far.
    "verb",  # Whether one of them is usually a verb.
    "bracket",  # Whether one of its brackets is still open.
)
_LAST, _NEXT, _NEXT_TAG, _OPENING, _ELAPSED, _VERB, _BRACKET = range(N_SHARED, N_SHARED + len(_COLUMNS))
# A list of templates only grows at its end, as a feature's number is in its hash.
SENTENCE_END = parse_templates(1, _COLUMNS, """
    gap0, gap0 form0, gap0 form1, form0 first1 gap0, shape0 shape1, form1 shape1, form0 form1,
    form-1 form0, shape-1 form0 first1, length-1 form0 first1, form1 shape1 shape0, form1 first1 first2,
    form1 form2, shape0 shape1 shape2, shape-1 shape0 shape1, suffix0 first1, suffix1 shape1,
    form0 form1 first2, form-1 form0 first1, gap-1 form0 gap0, form1 gap0 gap1, first1 form2,
    shape-2 shape-1 form0, first1 first2 first3, form-1 first0 first1, prefix1 shape1,
    form-2 first0 first1, shape1 suffix2, shape1 form3, form0 shape1 length1
""", """
    kind0 gap0, kind0 kind1 gap0, last0 next0, last0 kind0 kind1 next0, last0 next0 nexttag0,
    last0 next0 opening0, last0 kind0 next0 opening0, last0 next0 elapsed0, last0 next0 verb0 elapsed0,
    last0 bracket0 next0, kind-1 kind0 kind1, tag-1 kind0 kind1, tag0 tag1 kind1 gap0, tag-1 tag0 kind1,
    kind0 kind1 tag1 tag2, kind0 tag1 tag2 tag3, last0 kind0 kind1 form2, last0 kind0 kind1 form1,
    last0 kind0 tag2 kind3, spelling0 gap0, spelling1 kind1, spelling0 tag1, tag0 spelling1,
    spelling-1 spelling0, spelling1 spelling2, spelling1 tag2, tag-1 spelling0, tag0 kind1 verb0 elapsed0,
    last0 kind0 kind2 form3
""")  # fmt: skip
# How many of the following tokens have a say in whether a sentence ends.
SENTENCE_LOOKAHEAD = lookahead(SENTENCE_END)
_VERB_TAGS = (tag_number("VERB"), tag_number("AUX"))


def is_plain_gap(attributes: Hashes) -> Flags:
    """Mark each word or comma that is followed by a word without a capital."""
    kinds = attributes[:, KIND]
    return ((kinds >= SMALL) | (attributes[:, INITIAL] == ord(","))) & (np.roll(kinds, -1) == SMALL)


def typographic_verdicts(attributes: Hashes, needs_cue: bool) -> Hashes:
    """Return a verdict for each token, which is NEVER where the signs show that the sentence goes on.

    Args:
        needs_cue: Whether an end must be shown by a sign or a capital.
    """
    kinds = attributes[:, KIND].copy()
    next_kinds = np.roll(kinds, -1)
    # A longer run of signs, such as ":)", may begin a sentence.
    next_is_one_sign = np.roll(attributes[:, LENGTH], -1) == 1
    goes_on = (kinds == OPENING) | (next_is_one_sign & np.isin(next_kinds, (CLOSING, COMMA)))
    goes_on |= (attributes[:, GAP] == NO_GAP) & np.isin(next_kinds, (STOP, TERMINAL))
    if needs_cue:
        goes_on |= is_plain_gap(attributes)
    return np.where(goes_on, NEVER, UNDECIDED)


def find_sentence_ends(attributes: Hashes, verdicts: Hashes, weights: Floats, threshold: float) -> Flags:
    """Mark the tokens that end a sentence, and fill in this classifier's own attributes."""
    scores = np.empty(len(attributes), np.float32)
    rows = np.empty(len(SENTENCE_END), np.int64)
    _score_tokens(attributes, verdicts, SENTENCE_END, weights, np.float32(threshold), rows, scores)
    ends_sentence = scores > np.float32(threshold)
    _split_long_sentences(ends_sentence, scores)
    return ends_sentence


def replay_sentence_ends(attributes: Hashes, ends_sentence: Flags) -> None:
    """Fill in this classifier's own attributes as they are when sentences end at the given tokens."""
    find_sentence_ends(attributes, np.where(ends_sentence, ALWAYS, NEVER), np.zeros(0, np.float32), 0)


def has_final_sign(attributes: Hashes) -> Flags:
    """Mark the signs that end sentences, and their closing quotes, unless a small letter follows."""
    kinds = attributes[:, KIND]
    is_final = np.isin(kinds, (STOP, TERMINAL, ELLIPSIS)) | (attributes[:, FINAL] == ord("."))
    last_not_closing = np.maximum.accumulate(np.where(kinds == CLOSING, 0, np.arange(len(kinds))))
    before_small = (np.roll(kinds, -1) == SMALL) & (kinds == CAPITALISED).any()
    return is_final[last_not_closing] & ~before_small


def end_examples(attributes: Hashes, ends_sentence: Flags, is_skipped: Flags, needs_cue: bool) -> Examples:
    """Return an example for each token at which the classifier would be asked, unless it is skipped."""
    replay_sentence_ends(attributes, ends_sentence)
    asked = np.flatnonzero((typographic_verdicts(attributes, needs_cue) == UNDECIDED) & ~is_skipped)
    return yes_or_no(feature_rows(attributes, asked, SENTENCE_END), ends_sentence[asked])


@kernel
def _score_tokens(
    attributes: Hashes,
    verdicts: Hashes,
    templates: Hashes,
    weights: Floats,
    threshold: np.float32,
    rows: Indices,
    scores: Floats,
) -> None:
    last = opening = n_words = has_verb = depth = int64(0)
    for token in range(len(attributes)):
        row = attributes[token]
        if row[KIND] != CLOSING:
            last = row[KIND]
        if row[KIND] >= SMALL:
            opening = opening or row[KIND]
            n_words += 1
            has_verb |= row[TAG] in _VERB_TAGS
        elif row[KIND] in (OPENING, CLOSING) and not is_quote(row[INITIAL]):
            depth = depth + 1 if row[KIND] == OPENING else max(depth - 1, 0)
        row[_LAST] = last
        row[_OPENING] = opening
        row[_ELAPSED] = _rough_count(n_words)
        row[_VERB] = has_verb
        row[_BRACKET] = min(depth, 1)
        _note_next_word(attributes, token)

        if verdicts[token] == UNDECIDED:
            scores[token] = score_span(attributes, token, templates, weights, rows)
        else:
            scores[token] = np.inf if verdicts[token] == ALWAYS else -np.inf
        if scores[token] > threshold:
            last = opening = n_words = has_verb = depth = int64(0)


@subroutine
def _rough_count(count: int) -> int:
    return min(count, 3) + int64(count > 5) + int64(count > 10)


@subroutine
def _note_next_word(attributes: Hashes, token: int) -> None:
    for following in range(token + 1, min(token + 1 + SENTENCE_LOOKAHEAD, len(attributes))):
        if attributes[following, KIND] not in (OPENING, QUOTE, DASH):
            attributes[token, _NEXT] = attributes[following, KIND]
            attributes[token, _NEXT_TAG] = attributes[following, TAG]
            return


def _split_long_sentences(ends_sentence: Flags, scores: Floats) -> None:
    """Add ends, in place, until no sentence is too long. Each has the best score of its stretch."""
    bounds = np.concatenate([[0], np.flatnonzero(ends_sentence) + 1, [len(scores)]])
    for sentence in np.flatnonzero(np.diff(bounds) > MAX_TOKENS):
        first = bounds[sentence]
        while bounds[sentence + 1] - first > MAX_TOKENS:
            earliest = first + MAX_TOKENS // 2
            last = earliest + scores[earliest : first + MAX_TOKENS].argmax()
            ends_sentence[last] = True
            first = last + 1
