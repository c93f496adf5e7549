import json
from dataclasses import replace

import pytest

from backtrack_parser import Sentence, load
from backtrack_parser.drawing import trace_lines
from backtrack_parser.tracing import Attachment, Change, PartialAnalysis, Step, Trace, with_second_reading


def test_a_trace_ends_in_the_parse(incremental, unseen):
    traces = incremental.trace([sentence.words for sentence in unseen[:40]])
    assert sum(trace.sentence.backs for trace in traces) > 0
    for trace in traces:
        sentence, last = trace.sentence, trace.steps[-1].after
        assert (last.upos, [head or 0 for head in last.heads]) == (sentence.upos, sentence.heads)
        assert (len(trace.steps), last.backs, last.stack) == (sentence.actions, sentence.backs, [])
        assert all(
            next(iter(s.q_values.items())) == (s.action.split()[0], 0) for s in trace.steps if s.q_values
        )
        assert sum("<< BACK to" in line for line in trace_lines(trace)) == sentence.backs


@pytest.mark.parametrize("name", ["incremental", "en"])
def test_feeding_words_gives_the_states_of_the_whole_parse(incremental, unseen, name):
    parser = incremental if name == "incremental" else load(name)
    lookahead = parser.info["settings"]["lookahead"]
    for sentence in unseen[:20]:
        [trace], fed = parser.trace([sentence.words]), parser.reader()
        for count, word in enumerate(sentence.words, 1):
            so_far = fed.feed(word)
            assert so_far.position == max(count + 1 - lookahead, 1)
            if so_far.actions:
                whole = trace.steps[so_far.actions - 1].after
                assert (so_far.upos, so_far.heads, so_far.stack) == (
                    whole.upos[:count],
                    whole.heads[:count],
                    whole.stack,
                )
        assert fed.finish() == trace.sentence


def _garden_path():
    """ "Dogs chased ran": "chased" is taken for the main verb, until "ran" sends the reader back."""
    words = ["Dogs", "chased", "ran"]

    def step(position, action, tags, arcs, next_position):
        heads, labels = zip(*(arcs.get(word, (None, None)) for word in (1, 2, 3)), strict=True)
        upos = [*tags.split(), None, None, None][:3]
        after = PartialAnalysis(words, upos, list(heads), list(labels), [], next_position, 3, 0, 0)
        return Step(position, action, {}, after, position)

    steps = [
        step(2, "SHIFT", "NOUN VERB", {1: (2, "nsubj")}, 3),
        step(3, "BACK", "NOUN", {}, 2),
        step(2, "RIGHT acl", "NOUN ADJ", {2: (1, "acl")}, 3),
        step(3, "LEFT nsubj", "NOUN ADJ VERB", {1: (3, "nsubj"), 2: (1, "acl")}, 4),
    ]
    return Trace(Sentence(words, ["NOUN", "ADJ", "VERB"], [3, 1, 0], ["nsubj", "acl", "root"]), steps)


def test_what_a_back_changed_by_hand():
    trace = _garden_path()
    [revision] = trace.revisions()
    assert revision[:5] == (1, 2, 3, 2, False)
    assert revision.changes == [
        # The re-reading only frees "Dogs", which gets its new head a step later.
        Change(1, "arc", Attachment(2, "nsubj"), Attachment(3, "nsubj")),
        Change(2, "tag", "VERB", "ADJ"),
        Change(2, "arc", None, Attachment(1, "acl")),
    ]
    lines = [line.strip() for line in trace_lines(trace)]
    assert {"Dogs: nsubj of chased → nsubj of ran", "chased: VERB → ADJ"} <= set(lines)


def test_a_words_changes_lead_from_its_first_tag_to_its_last(incremental, unseen):
    n_changed = n_unchanged = 0
    for trace in incremental.trace([sentence.words for sentence in unseen[:60]]):
        revisions = trace.revisions()
        assert len(revisions) == trace.sentence.backs
        tag_changes = [change for one in revisions for change in one.changes if change.kind == "tag"]
        for word, last_tag in enumerate(trace.sentence.upos, 1):
            tags = [step.after.upos[word - 1] for step in trace.steps if step.after.upos[word - 1]]
            if tags[0] != last_tag:
                own = [change for change in tag_changes if change.word == word]
                assert own[0].before == tags[0]
                assert last_tag in {change.after for change in own}
                n_changed += 1
            if len(set(tags)) == 1:
                assert word not in {change.word for change in tag_changes}
        unchanged = sum(not revision.changes for revision in revisions)
        assert sum(line.strip() == "no change" for line in trace_lines(trace)) == unchanged
        n_unchanged += unchanged
    assert min(n_changed, n_unchanged) > 0


@pytest.mark.parametrize(
    ("advantage", "q_values"), [(0.5, [("BACK", 0), ("NO_BACK", -0.5)]), (-2, [("NO_BACK", 0), ("BACK", -2)])]
)
def test_a_second_reading_is_a_costly_back(advantage, q_values):
    first = _garden_path()
    reread = replace(first.sentence, upos=["NOUN", "VERB", "VERB"], deprels=["nsubj", "amod", "root"])
    trace = with_second_reading(first, reread, advantage)
    back, last = trace.steps[-2:]
    assert trace.sentence is reread
    assert (back.action, back.after.position, list(back.q_values.items())) == ("BACK", 1, q_values)
    assert (last.action, last.after.upos, last.after.heads) == ("REREAD", reread.upos, reread.heads)

    cheap, costly = json.loads(json.dumps(trace.to_dict()))["backs"]
    assert cheap == first.to_dict()["backs"][0]
    # The root, which no step makes, is the same in both readings.
    arcs = {"before": {"head": 1, "deprel": "acl"}, "after": {"head": 1, "deprel": "amod"}}
    assert costly == {
        "step": 5,
        "last_step": 6,
        "from": 4,
        "to": 1,
        "costly": True,
        "changes": [
            {"word": 2, "form": "chased", "kind": "tag", "before": "ADJ", "after": "VERB"},
            {"word": 2, "form": "chased", "kind": "arc", **arcs},
        ],
    }
    table = "\n".join(trace_lines(trace))
    assert "<< costly BACK to Dogs" in table
    assert "chased: acl of Dogs → amod of Dogs" in table
    with pytest.raises(ValueError, match="the words of the first"):
        with_second_reading(first, Sentence(["Dogs"]), advantage)


def test_the_command(run_tool, tmp_path):
    text = "The old man the boat. It sails."
    pages = ["--html", tmp_path / "a.html", "--svg", tmp_path / "a.svg"]
    shown = run_tool("backtrack-parser", "trace", "en", text, "--json", *pages).stdout
    traces = load("en").trace(text)
    expected = json.loads(json.dumps([trace.to_dict() for trace in traces]))
    assert [json.loads(line) for line in shown.splitlines()] == expected
    assert (tmp_path / "a.html").read_text("utf-8").count("<section>") == len(traces)
    assert (
        "standard output"
        in run_tool("backtrack-parser", "trace", "en", "a", "--json", "--svg", "-", status=2).stderr
    )
