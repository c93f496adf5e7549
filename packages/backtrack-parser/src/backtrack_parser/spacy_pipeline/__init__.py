"""The spaCy component ``backtrack_parser``.

spaCy imports this module whenever it makes any pipeline, so the parser itself is imported only on request.
"""

from typing import TYPE_CHECKING

from spacy.language import Language

if TYPE_CHECKING:
    from backtrack_parser.spacy_pipeline.component import ParserComponent


@Language.factory(
    "backtrack_parser",
    default_config={"model": None, "budget": 0.0},
    assigns=["doc.sents", "token.is_sent_start"]
    + [f"token.{name}" for name in ("lemma", "pos", "tag", "morph", "head", "dep")],
    retokenizes=True,
)
def make_component(nlp: Language, name: str, model: str | None, budget: float) -> "ParserComponent":
    """Return the component.

    Args:
        model: A model file, or the name of an included one. By default, it is the pipeline's language.
        budget: The share of the words that may be read again.
    """
    from backtrack_parser.spacy_pipeline.component import ParserComponent
    from backtrack_parser.spacy_pipeline.docs import noun_chunks

    # spaCy's own iterators expect the labels of its own models.
    nlp.vocab.get_noun_chunks = noun_chunks  # type: ignore[assignment]
    return ParserComponent(model or nlp.lang or "", budget)
