"""Run by test_clusters.py under torchrun: two ranks must give the update of one on the joined batch."""

import copy
import sys

import numpy as np
import torch

import backtrack_parser
import bhnn
import rdt_recoc
from backtrack_parser.model import lay_out
from backtrack_parser.settings import resolve
from backtrack_parser.training.corpus import encode_corpus
from backtrack_parser.training.distributed import RankLearner as ParserLearner
from rl_core import ranks
from rl_core.policy.interface import map_record
from rl_core.policy.rollout import collect, running
from rl_core.trainer import Learner
from rl_core.trainer.distributed import RankLearner


def agent():
    made = bhnn.BHNN("CartPole-v1", budget=0.3, copies=7, epochs=2, minibatches=1).trainer
    with running(made.network, made.task, 7, seed=0) as runner:
        rollout = collect(made.network, runner, 40)
    own = ranks.own_part(7)
    steps = {name: value[:, own] for name, value in vars(rollout).items() if name not in ("record", "state")}
    record = map_record(lambda value: value[:, own], rollout.record)
    kind = Learner if ranks.count() == 1 else RankLearner
    learner = kind(made.network, made.optimizer, made.settings.for_trainer(), runner.generator)
    learner.learn(type(rollout)(record=record, state=rollout.state[own], **steps), 1e-3)
    return made.training_state()


def codes(**settings):
    X = np.random.default_rng(0).normal(size=(70, 4))
    model = rdt_recoc.RECOCClassifier(
        epochs=1, n_bits=8, hidden=8, random_state=0, decoder="linear", **settings
    )
    return model.fit(X, np.arange(70) % 3).coder_.arrays


def parser():
    sentences = list(backtrack_parser.read_conllu(sys.argv[1]))[:9]
    settings = resolve(backtrack_parser.Settings(hidden=8, embedding=8), 100)
    layout = lay_out(settings, sentences)
    corpus = encode_corpus(sentences, layout)
    learner = ParserLearner(corpus, layout, settings)
    # Adam would turn the rounding of a zero gradient into a whole step.
    learner.optimizer.epsilon = 1e-3
    # The second batch leaves one of two ranks without a sentence.
    for batch in (np.arange(9), np.arange(1)):
        share = corpus.minibatch(learner.share_of(batch))
        # Each rank draws its own noise, so there must be none.
        learner.update(learner.gradients(share, np.zeros(1, np.int32), may_go_back=True, noise=None), 0.7)
    state = {name: value for name, value in learner.state().items() if name not in ("numpy", "torch")}
    return {name: torch.as_tensor(value).detach() for name, value in state.items()}


def updates():
    reinforce = {"gradient": "reinforce", "baseline": "moving_average"}
    return {"bhnn": agent(), "recoc": codes(), "reinforce": codes(**reinforce), "parser": parser()}


alone = copy.deepcopy(updates())
with ranks.joined():
    assert ranks.count() == 2
    torch.testing.assert_close(updates(), alone, rtol=2e-3, atol=2e-4)
    print(f"rank {ranks.number()} agrees")
