"""How a form becomes its lemma: an edit of its two ends, and a choice of capitals."""

from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import NamedTuple

LOWER, AS_WRITTEN, CAPITALISED, UPPER = CASINGS = range(4)
# The search for a stem takes quadratic time, so it looks no further into a word.
_MAX_SEARCHED = 64


class Edit(NamedTuple):
    """What replaces what, in lower case. From "gesagt" to "sagen", it is ``("ge", "", "t", "en")``."""

    old_prefix: str
    new_prefix: str
    old_suffix: str
    new_suffix: str


NO_EDIT = Edit("", "", "", "")


def find_edit(form: str, lemma: str) -> tuple[Edit, int]:
    """Return the edit and the casing that turn a form into its lemma, or come closest to it."""
    edit = _edit_between(form.lower(), lemma.lower())
    casing = next((casing for casing in CASINGS if apply_edit(form, edit, casing) == lemma), AS_WRITTEN)
    return edit, casing


def _edit_between(form: str, lemma: str) -> Edit:
    if form.startswith(lemma):
        return Edit("", "", form[len(lemma) :], "")
    matcher = SequenceMatcher(None, form[:_MAX_SEARCHED], lemma[:_MAX_SEARCHED])
    in_form, in_lemma, length = matcher.find_longest_match()
    n_leading = sum(takewhile(bool, map(eq, form, lemma)))
    # Most words change only at their end, so a stem elsewhere must be clearly longer.
    if length < n_leading + 3:
        in_form, in_lemma, length = 0, 0, n_leading
    return Edit(form[:in_form], lemma[:in_lemma], form[in_form + length :], lemma[in_lemma + length :])


def apply_edit(form: str, edit: Edit, casing: int) -> str:
    """Return the lemma that an edit and a casing make of a form."""
    old_prefix, new_prefix, old_suffix, new_suffix = edit
    cased = form if casing == AS_WRITTEN else form.lower()
    lemma = new_prefix + cased[len(old_prefix) : len(cased) - len(old_suffix)] + new_suffix or cased
    if casing == CAPITALISED:
        return lemma.capitalize()
    return lemma.upper() if casing == UPPER else lemma
