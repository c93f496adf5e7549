"""The transition system and its rewards as a Gymnasium environment, for agents of your own."""

from dataclasses import replace
from typing import Any, NamedTuple, SupportsInt

import gymnasium
import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Flags
from backtrack_parser.features import FEATURE_COLUMNS, FEATURE_VALUES, FEATURES, extract
from backtrack_parser.io.annotations import Sentences, read_annotated
from backtrack_parser.model import lay_out
from backtrack_parser.oracle import Oracle, fill_costs, new_oracle, record_cost
from backtrack_parser.settings import Settings, resolve
from backtrack_parser.transitions import DONE, N_MARKERS, State, apply, new_state, start
from rl_core.runtime.settings import check_number

Observation = NDArray[np.int64]
_FORBIDDEN_REWARD = -1.5


class _Episode(NamedTuple):
    state: State
    oracle: Oracle


class ParsingEnv(gymnasium.Env[Observation, SupportsInt]):
    """An episode is one sentence of a treebank; ``options={"sentence": i}`` chooses which.

    An observation holds one number for each of ``feature_names``; words count from 3 in ``vocabulary``.
    Actions are ``action_names``. Arcs have no labels, so the features of labels are left out, as are those
    of the agent's own certainty; BACK therefore undoes one word. A forbidden action costs 1.5 and changes
    nothing. ``info`` holds ``action_mask``, ``oracle_costs``, and the ``upos`` and ``heads`` so far.

    Args:
        settings: Its machine, regime, look-ahead, BACKs per word and price of a useless BACK are used.
    """

    def __init__(self, treebank: Sentences, settings: Settings | None = None) -> None:
        settings = replace(settings or Settings(), back_to="least-certain", reach=1, trust=1.0)
        self._sentences = read_annotated(treebank, tags=True, trees=settings.machine != "tagger")
        resolved = resolve(settings, sum(len(sentence.words) for sentence in self._sentences))
        self._back_price = resolved.back_price
        self._layout = lay_out(resolved, self._sentences)

        self.vocabulary = sorted({word for sentence in self._sentences for word in sentence.words})
        self._tokens = {word: token for token, word in enumerate(self.vocabulary, N_MARKERS)}
        self.feature_names = [
            name for name in self._layout.features if FEATURES[name] != "label" and "doubt" not in name
        ]
        self._columns = [FEATURE_COLUMNS[name] for name in self.feature_names]
        n_tokens = N_MARKERS + len(self.vocabulary)
        sizes = [self._layout.symbol_sizes.get(name, n_tokens) for name in self.feature_names]
        self.observation_space = gymnasium.spaces.MultiDiscrete(sizes)
        self.action_names = list(self._layout.action_names)
        self.action_space = gymnasium.spaces.Discrete(len(self.action_names))

        self._episode: _Episode | None = None
        self._costs = np.full(len(self.action_names), np.inf, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin a sentence, which is a random one unless ``options`` names it."""
        super().reset(seed=seed)
        index = (options or {}).get("sentence", self.np_random.integers(len(self._sentences)))
        check_number("sentence", index, 0, len(self._sentences) - 1, whole=True)
        sentence = self._sentences[index]
        rules = self._layout.rules
        gold = self._layout.inventory.encode([sentence], rules.parsing)
        tokens = np.array([self._tokens[word] for word in sentence.words], np.int32)
        state = new_state(len(tokens))
        start(state, rules, tokens, gold["tag"].copy())
        self._episode = _Episode(state, new_oracle(gold, len(tokens), self._back_price))
        return self._observe(self._episode)

    def step(self, action: SupportsInt) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Take an action, whose reward is minus its cost."""
        action = int(action)
        check_number("action", action, 0, len(self._costs) - 1, whole=True)
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        state, oracle = self._episode
        cost = self._costs[action]
        if np.isfinite(cost):
            record_cost(state, oracle, action, cost)
            # The action has no label or lift, and counts as certain.
            apply(state, self._layout.rules, action, 0, 0, 1.0, 1.0)
            reward = -float(cost) if cost else 0.0
        else:
            reward = _FORBIDDEN_REWARD
        observation, info = self._observe(self._episode)
        terminated = bool(state.registers[0]["phase"] == DONE)
        return observation, reward, terminated, False, info

    def action_masks(self) -> Flags:
        """Return which actions are allowed now."""
        return np.isfinite(self._costs)

    def _observe(self, episode: _Episode) -> tuple[Observation, dict[str, Any]]:
        """Work out the costs of the next actions, and return the observation and the ``info``."""
        state, oracle = episode
        fill_costs(state, oracle, self._costs)
        features = np.zeros(1, FEATURE_VALUES)
        extract(state, self._layout.rules, features)
        observation = features.view(np.int32)[self._columns].astype(np.int64)
        words = state.words[1 : len(oracle.gold) + 1]
        info = {
            "action_mask": self.action_masks().astype(np.int8),
            "oracle_costs": self._costs.copy(),
            "upos": self._layout.inventory.tag_names[words["tag"]].tolist(),
            "heads": words["head"].tolist(),
        }
        return observation, info
