"""The transition system and its rewards as a Gymnasium environment, for agents of your own."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from backtrack_parser import transitions
from backtrack_parser.features import FEATURES, N_FEATURES, extract
from backtrack_parser.io.treebank import Sentences, read_annotated
from backtrack_parser.model import lay_out
from backtrack_parser.oracle import Oracle, charge, fill_costs
from backtrack_parser.settings import Settings, resolve
from rl_core.runtime.settings import check_number

_FORBIDDEN_COST = 1.5


class ParsingEnv(gymnasium.Env[NDArray[np.int64], np.int64]):
    """An episode is one sentence of a treebank; ``options={"sentence": i}`` chooses which.

    An observation holds one number for each of ``feature_names``; words count from 3 in ``vocabulary``.
    Actions are ``action_names``. Arcs have no labels, so the features of labels are left out, as are those
    of the agent's own certainty; BACK therefore undoes one word. A forbidden action costs 1.5 and changes
    nothing. ``info`` holds ``action_mask``, ``oracle_costs``, and the ``upos`` and ``heads`` so far.

    Args:
        settings: Its machine, regime, look-ahead, BACKs per word and price of a useless BACK are used.
    """

    def __init__(self, treebank: Sentences, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self._sentences = read_annotated(treebank, tags=True, trees=settings.machine != "tagger")
        self._settings = resolve(replace(settings, back_to="least-certain", reach=1, trust=1.0), 1)
        self._layout = layout = lay_out(self._settings, self._sentences)
        self.vocabulary = sorted({word for sentence in self._sentences for word in sentence.words})
        self._tokens = {word: token for token, word in enumerate(self.vocabulary, transitions.N_MARKERS)}
        self.action_names = [*transitions.MOVE_NAMES, *layout.inventory.tags * layout.rules.tagging]
        self.feature_names = [n for n in layout.features if FEATURES[n] != "label" and "doubt" not in n]
        self._columns = [list(FEATURES).index(name) for name in self.feature_names]
        words = transitions.N_MARKERS + len(self.vocabulary)
        sizes = [layout.symbol_sizes.get(name, words) for name in self.feature_names]
        self.observation_space = gymnasium.spaces.MultiDiscrete(sizes)
        self.action_space = gymnasium.spaces.Discrete(len(self.action_names))
        self._costs = np.full(len(self.action_names), np.inf, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.int64], dict[str, Any]]:
        super().reset(seed=seed)
        index = (options or {}).get("sentence", self.np_random.integers(len(self._sentences)))
        check_number("sentence", index, 0, len(self._sentences) - 1, whole=True)
        sentence, rules = self._sentences[index], self._layout.rules
        gold = self._layout.inventory.encode([sentence], rules.parsing)
        self._oracle = Oracle(gold, np.zeros(len(gold) + 2, np.float32), float(self._settings.back_price))
        self._state = transitions.new_state(len(gold))
        tokens = np.array([self._tokens[word] for word in sentence.words], np.int32)
        transitions.start(self._state, rules, tokens, gold["tag"].copy())
        return self._observe()

    def step(self, action: Any) -> tuple[NDArray[np.int64], float, bool, bool, dict[str, Any]]:
        check_number("action", action := int(action), 0, len(self._costs) - 1, whole=True)
        if not hasattr(self, "_state"):
            raise gymnasium.error.ResetNeeded("call reset before step")
        cost = self._costs[action]
        if np.isfinite(cost):
            charge(self._state, self._oracle, action, cost)
            transitions.apply(self._state, self._layout.rules, action, 0, 0, 1.0, 1.0)
        observation, info = self._observe()
        reward = 0.0 - (float(cost) if np.isfinite(cost) else _FORBIDDEN_COST)
        return observation, reward, bool(self._state.now[0]["phase"] == transitions.DONE), False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return which actions are allowed now."""
        return np.isfinite(self._costs)

    def _observe(self) -> tuple[NDArray[np.int64], dict[str, Any]]:
        values = np.zeros(N_FEATURES, np.int32)
        extract(self._state, self._layout.rules, values)
        fill_costs(self._state, self._oracle, self._costs)
        words, tags = self._state.words[1 : len(self._oracle.gold) + 1], ("_", *self._layout.inventory.tags)
        return values[self._columns].astype(np.int64), {
            "action_mask": self.action_masks().astype(np.int8),
            "oracle_costs": self._costs.copy(),
            "upos": [tags[tag] for tag in words["tag"]],
            "heads": words["head"].tolist(),
        }
