"""A treebank's sentences as other people would type them, so that a segmenter outgrows one typography.

Nothing here knows a language: the signs come from Unicode, and the words from the treebank, by their tags.
"""

import string
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from random import Random

from backtrack_parser.text.characters import (
    CLOSING,
    COMMA,
    DASH,
    ELLIPSIS,
    OPENING,
    QUOTE,
    STOP,
    TERMINAL,
    sign_kind,
)
from backtrack_parser.text.gold import Token

_QUOTES = ('""', '""', "“”", "“”", "''", "‘’", "«»", "«»", "„“", "»«")
_ENCLOSURES = (*_QUOTES, "()", "()", "[]", "__", "**")
_FINAL_SIGNS = (".", ".", "?", "?", "?", "!", "!", "!", "…", "...")
_DASHES = ("—", "—", "–", "--")
_SPACED_WHEN_LOOSE = frozenset("?!;:«»")
_CONTENT_TAGS = ("NOUN", "PROPN", "NUM")
# A treebank writes words onto others with a hyphen, as in "dit-il", if it does so this often with one tag.
_MIN_CLITICS = 5
# The most tokens of a sentence that may pass for a heading.
_MAX_HEADING = 10
# If more sentences than this begin with a small letter, one does not show that a sentence goes on.
_MAX_SMALL_SHARE = 0.05


class Retyper:
    """Makes changed copies of sentences. The tokens and the sentences of a copy are still the right ones."""

    def __init__(self, sentences: Sequence[list[Token]], more_clitics: Sequence[str], random: Random) -> None:
        self._random = random
        self._more_clitics = more_clitics
        n_small = sum(tokens[0].form.islower() for tokens in sentences)
        self._begins_with_capitals = n_small < _MAX_SMALL_SHARE * len(sentences)
        self._splits_compounds = _splits_compounds(sentences)
        self._words: dict[str, list[str]] = defaultdict(list)
        clitics = defaultdict(list)
        for tokens in sentences:
            for token in tokens:
                if len(token.words) == 1 and token.form.isalpha():
                    self._words[token.tags[0]].append(token.form)
            for host, token in pairwise(tokens):
                if not host.space_after and token.form.startswith("-") and token.form[-1].isalpha():
                    clitics[host.tags[-1], token.tags[0]].append(token.form.rpartition("-")[0] + "-")
        # For each tag of a host: what joins a clitic to it, and the clitic's tag.
        self._clitics: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for (host_tag, tag), links in clitics.items():
            if len(links) >= _MIN_CLITICS and self._words[tag]:
                self._clitics[host_tag] += [(link, tag) for link in links]

    def retype(self, sentence: list[Token]) -> list[Token]:
        """Return a copy with some changes. Each is made to the share of sentences that stands beside it."""
        tokens = sentence.copy()
        changes = (
            (0.15, self._replace_word),
            (0.10, self._replace_last_word),
            (0.10, self._add_initial),
            (0.10, self._abbreviate),
            (0.80, self._replace_stem),
            (0.35, self._add_clitic),
            (0.15, self._add_compound),
            (0.08, self._enclose_word),
            (0.25, self._replace_comma),
            (0.30, self._change_final_sign),
            (0.20, self._quote),
            (0.04, self._begin_with_dash),
            (0.50, self._respace),
        )
        for share, change in changes:
            if self._chance(share):
                change(tokens)
        if self._chance(0.5) or (_kind(tokens[-1]) == 0 and sentence[-1].space_after):
            tokens[-1] = tokens[-1]._replace(space_after=True)
        return tokens

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _pick(self, places: Sequence[int]) -> list[int]:
        """Return one of the places, if there is any."""
        return [self._random.choice(places)] if places else []

    def _letters(self, alphabet: str, least: int, most: int) -> str:
        return "".join(self._random.choices(alphabet, k=self._random.randint(least, most)))

    def _word(self, tag: str) -> str:
        return self._random.choice(self._words[tag] or ["x"])

    def _odd_word(self) -> str:
        """Return a code such as "B12" or "3DS", or the name of a file."""
        if self._chance(0.5):
            name = self._word(self._random.choice(("NOUN", "PROPN")))
            return (
                f"{name.upper() if self._chance(0.2) else name}.{self._letters(string.ascii_lowercase, 2, 4)}"
            )
        parts = [self._letters(string.ascii_uppercase, 1, 3), self._letters(string.digits, 1, 2)]
        self._random.shuffle(parts)
        return "".join(parts) + (self._letters(string.ascii_uppercase, 1, 1) if self._chance(0.3) else "")

    def _odd_tokens(self, space_after: bool) -> list[Token]:
        """Return an odd word, a percentage or an equation."""
        number = self._letters(string.digits, 1, 2)
        if self._chance(0.7):
            return [_token(self._odd_word(), space_after)]
        if self._chance(0.5):
            return [_token(number, self._chance(0.3)), _token("%", space_after)]
        variable = self._letters(string.ascii_letters, 1, 1)
        return [_token(variable), _token(self._random.choice("==<>+×")), _token(number, space_after)]

    def _replace_word(self, tokens: list[Token]) -> None:
        for at in self._pick([at for at, token in enumerate(tokens) if _is_content(token)]):
            tokens[at : at + 1] = self._odd_tokens(tokens[at].space_after)

    def _replace_last_word(self, tokens: list[Token]) -> None:
        if len(tokens) > 2 and _kind(tokens[-1]) == STOP and _is_content(tokens[-2]):
            space_after = tokens[-2].space_after
            letter = _token(self._letters(string.ascii_uppercase, 1, 1), space_after)
            tokens[-2:-1] = (
                [tokens[-2]._replace(space_after=True), letter]
                if self._chance(0.6)
                else self._odd_tokens(space_after)
            )

    def _add_initial(self, tokens: list[Token]) -> None:
        names = [at for at, token in enumerate(tokens) if token.tags == ["PROPN"] and token.form.istitle()]
        for at in self._pick([at for at in names if at == 0 or tokens[at - 1].space_after]):
            initials = [self._word("PROPN")[0].upper() + "." for _ in range(self._random.choice((1, 1, 2)))]
            tokens[at:at] = map(_token, self._random.choice(("", "-", " ")).join(initials).split())

    def _abbreviate(self, tokens: list[Token]) -> None:
        """Cut a word short, before a number or a small letter, which show that the sentence goes on."""
        goes_on = str.islower if self._begins_with_capitals and self._chance(0.5) else str.isdigit
        places = [
            at for at in range(len(tokens) - 1) if goes_on(tokens[at + 1].form) and _is_content(tokens[at])
        ]
        for at in self._pick([at for at in places if len(tokens[at].form) > 4]):
            tokens[at] = _token(tokens[at].form[: self._random.randint(1, 4)] + ".")

    def _replace_stem(self, tokens: list[Token]) -> None:
        """Put an acronym, an odd word or another noun before an ending such as "'s"."""
        places = [
            at for at, token in enumerate(tokens) if len(token.words) == 2 and token.tags[0] in _CONTENT_TAGS
        ]
        for at in self._pick([at for at in places if not tokens[at].words[1][:1].isalpha()]):
            token = tokens[at]
            if token.form == "".join(token.words):
                acronym = "".join(
                    self._word("PROPN")[: self._random.choice((1, 1, 2))] + "." for _ in range(2)
                )
                stems = [acronym, self._odd_word(), self._word("NOUN"), self._word("NOUN")]
                words = [self._random.choice(stems), token.words[1]]
                tokens[at] = token._replace(form="".join(words), words=words)

    def _add_clitic(self, tokens: list[Token]) -> None:
        """Write a clitic onto a word, or begin with such a pair, as questions and commands do."""
        hosts = [at for at, token in enumerate(tokens) if token.tags[-1] in self._clitics]
        for at in self._pick([at for at in hosts if tokens[at].form.isalpha()]):
            host = tokens[at]
            link, tag = self._random.choice(self._clitics[host.tags[-1]])
            word = self._word(tag).lower()
            if self._more_clitics and self._chance(0.5):
                word = self._random.choice(self._more_clitics)
            # Dialogue has many hosts that the treebank lacks.
            form = self._word("NOUN").lower() + host.form[-2:] if self._chance(0.4) else host.form
            if self._chance(0.3) and tokens[0].form.istitle() and tokens[0].tags != ["PROPN"]:
                tokens[0] = tokens[0]._replace(form=tokens[0].form.lower())
                tokens[:0] = [_token(form.capitalize(), False), _token(link + word)]
            elif len(host.words) == 1:
                tokens[at : at + 1] = [_token(form, False), _token(link + word, host.space_after)]

    def _add_compound(self, tokens: list[Token]) -> None:
        """Join a word to another with a hyphen, and cut the two as the treebank mostly cuts such pairs."""
        places = [at for at, token in enumerate(tokens) if _is_content(token) and token.form.isalpha()]
        for at in self._pick(places if self._splits_compounds is not None else []):
            first = tokens[at]
            second = self._word(self._random.choice((first.tags[0], "NOUN", "ADJ", "VERB")))
            forms = [first.form, "-", second] if self._splits_compounds else [f"{first.form}-{second}"]
            tokens[at : at + 1] = [
                *(_token(form, False) for form in forms[:-1]),
                _token(forms[-1], first.space_after),
            ]

    def _enclose_word(self, tokens: list[Token]) -> None:
        for at in self._pick([at for at, token in enumerate(tokens) if _is_content(token)]):
            if at == 0 or tokens[at - 1].space_after:
                tokens[at : at + 1] = _enclosed([tokens[at]], self._random.choice(_ENCLOSURES))

    def _replace_comma(self, tokens: list[Token]) -> None:
        """Put a dash for a comma; or, before a small letter, a sign such as "!"."""
        for at in self._pick([at for at in range(1, len(tokens) - 1) if tokens[at].form == ","]):
            if self._chance(0.5) and tokens[0].form[0].isupper() and tokens[at + 1].form.islower():
                tokens[at] = _token(self._random.choice(("!", "!", "?", "…", "...")), tokens[at].space_after)
            elif self._chance(0.3):
                tokens[at - 1] = tokens[at - 1]._replace(space_after=True)
                tokens[at] = _token("-", self._chance(0.5))
            else:
                is_spaced = self._chance(0.35)
                tokens[at - 1] = tokens[at - 1]._replace(space_after=is_spaced)
                tokens[at] = _token(self._random.choice(_DASHES), is_spaced)

    def _change_final_sign(self, tokens: list[Token]) -> None:
        """Use another sign; or none, as headings and notes do; or add one where the treebank has none."""
        last = tokens[-1]
        sign = _token(self._random.choice(_FINAL_SIGNS), last.space_after)
        if len(tokens) > 1 and _kind(last) in (STOP, TERMINAL):
            if len(tokens) <= _MAX_HEADING and self._chance(0.4):
                tokens[-2:] = [tokens[-2]._replace(space_after=True)]
            else:
                tokens[-1] = sign
        elif _kind(last) == 0 and self._chance(0.2):
            tokens[-1:] = [last._replace(space_after=False), sign]

    def _quote(self, tokens: list[Token]) -> None:
        """Quote the sentence, or begin or end a longer quotation with it; or say who spoke."""
        if any(_kind(token) == QUOTE for token in tokens):
            return
        is_exclaimed = _kind(tokens[-1]) == TERMINAL and tokens[0].form[0].isupper()
        tokens[:] = _enclosed(tokens, self._random.choice(_QUOTES))
        if is_exclaimed and self._chance(0.5):
            speaker = self._word("PROPN") if self._chance(0.6) else self._word("PRON").lower()
            first, second = self._random.sample([speaker, self._word("VERB").lower()], 2)
            tokens[-1] = tokens[-1]._replace(space_after=True)
            tokens += [_token(first), _token(second, False), _token(".")]
        elif self._chance(0.2):
            del tokens[0]
        elif self._chance(0.25):
            tokens[-2:] = [tokens[-2]._replace(space_after=tokens[-1].space_after)]

    def _begin_with_dash(self, tokens: list[Token]) -> None:
        tokens.insert(0, _token(self._random.choice(_DASHES), self._chance(0.7)))

    def _respace(self, tokens: list[Token]) -> None:
        """Write signs against their words, or else loosely, with spaces around guillemets and tall signs."""
        is_loose = self._chance(0.3)
        is_in_quotes = False
        for at, token in enumerate(tokens):
            kind = _kind(token)
            if token.form == '"':
                is_in_quotes = not is_in_quotes and at < len(tokens) - 1
                kind = OPENING if is_in_quotes else CLOSING
            elif token.form in "„“»«" and at in (0, len(tokens) - 1):
                kind = CLOSING if at else OPENING
            is_spaced = is_loose and token.form in _SPACED_WHEN_LOOSE
            if kind == OPENING and at < len(tokens) - 1:
                tokens[at] = token._replace(space_after=is_spaced)
            elif at and kind in (STOP, TERMINAL, ELLIPSIS, COMMA, CLOSING) and _kind(tokens[at - 1]) != DASH:
                tokens[at - 1] = tokens[at - 1]._replace(space_after=is_spaced)


def _splits_compounds(sentences: Sequence[list[Token]]) -> bool | None:
    """Say whether the hyphen between two words is mostly a token of its own, or None if there is none."""
    n_whole = n_split = 0
    for tokens in sentences:
        for before, token in pairwise(tokens):
            n_whole += "-" in token.form[1:-1] and len(token.words) == 1 and token.form[-1].isalpha()
            n_split += token.form == "-" and not (before.space_after or token.space_after)
    return n_split > n_whole if n_split or n_whole else None


def _token(form: str, space_after: bool = True) -> Token:
    return Token(form, [form], space_after, ["X"])


def _enclosed(tokens: list[Token], pair: str) -> list[Token]:
    is_spaced = pair == "«»"
    last = tokens[-1]
    return [
        _token(pair[0], is_spaced),
        *tokens[:-1],
        last._replace(space_after=is_spaced),
        _token(pair[1], last.space_after),
    ]


def _is_content(token: Token) -> bool:
    return len(token.words) == 1 and token.tags[0] in _CONTENT_TAGS and token.form.isalnum()


def _kind(token: Token) -> int:
    """Return the kind of a token that is only signs, or else 0."""
    return 0 if any(map(str.isalnum, token.form)) else _sign_kind(token.form[0])


_sign_kind = cache(sign_kind)
