"""Training on a GPU, if there is one, and always on a pretended one that is as strict."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_map

import backtrack_parser
import bhnn
import rdt_recoc
import rl_core
import speaker_actor
from rl_core import InputError, devices
from rl_core.nn.weights import weights_of
from speaker_actor.grounding import Grounded

ELSEWHERE = torch.device("cpu", 7)


class Remote(torch.Tensor):
    """Computes on the CPU, but refuses numpy and any tensor that was not moved, as a CUDA tensor would."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), keywords=None):
        name = getattr(function, "__name__", "")
        if name == "__iter__":
            return iter(arguments[0].unbind())
        if name in ("numpy", "__array__"):
            raise TypeError("a tensor on the device was given to numpy")
        with torch._C.DisableTorchFunctionSubclass():
            plain = [
                x
                for x in tree_flatten((arguments, keywords))[0]
                if type(x) in (torch.Tensor, torch.nn.Parameter) and x.ndim
            ]
        # Autograd's own gradients are never marked.
        if plain and torch._C._current_graph_task_id() < 0 and name not in ("__getitem__", "copy_"):
            raise TypeError(f"{name} mixes tensors of two devices")
        return super().__torch_function__(function, types, arguments, keywords)


class Placing(TorchFunctionMode):
    """Sends to ``Remote`` what is made or moved for the pretended device."""

    calls = 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function in (torch.Tensor.to, torch.Tensor.cpu) and arguments[1:] in (
            (ELSEWHERE,),
            (devices.CPU,),
            (),
        ):
            self.calls += 1
            with torch._C.DisableTorchFunction():
                return arguments[0].as_subclass(Remote if arguments[1:] == (ELSEWHERE,) else torch.Tensor)
        if function == torch.Tensor.device.__get__ and isinstance(arguments[0], Remote):
            return ELSEWHERE
        result = function(*arguments, **keywords)
        is_placed = keywords.get("device") == ELSEWHERE
        return tree_map(lambda made: made.as_subclass(Remote), result) if is_placed else result


def agent(kind, env, **settings):
    return lambda device, _: weights_of(kind(env, **settings).learn(200, device=device).network)


def codes(rows, **settings):
    def train(device, _):
        model = rdt_recoc.RECOCClassifier(epochs=1, n_bits=8, random_state=0, device=device, **settings)
        arrays = model.fit(rows, np.arange(rows.shape[0]) % 3).coder_.arrays
        # Not the stored codes, of which rounding alone can flip a bit.
        return {name: array for name, array in arrays.items() if not name.startswith("code")}

    return train


def parser(device, samples):
    settings = backtrack_parser.Settings(epochs=1, hidden=8, embedding=8)
    sentences = list(backtrack_parser.read_conllu(samples / "trees.conllu"))[:20]
    return backtrack_parser.train(sentences, None, settings, device=device)._model.blocks()


def both_sides(device, _):
    settings = {
        "actors": 1,
        "speakers": 1,
        "epochs": 1,
        "hidden": 8,
        "joint_steps": 1,
        "dropout": 0,
        "memory": "both",
    }
    return weights_of(
        speaker_actor.train_joint(speaker_actor.random_corpus(1, 4), device=device, **settings).networks
    )


SHORT = {"copies": 4, "rollout_steps": 16, "max_episode_steps": 10}
TRAINERS = {
    "ppo": agent(rl_core.PPO, "Pendulum-v1", recurrent=True, **SHORT),
    "dqn": agent(rl_core.DQN, "CartPole-v1"),
    "bhnn": agent(bhnn.BHNN, "bhnn/RoomsSplit-v0", cost=1, option_memory="lstm", **SHORT),
    "discrete": agent(bhnn.BHNN, "CartPole-v1", cost=1, agent="discrete", **SHORT),
    "images": agent(bhnn.BHNN, "ALE/Pong-v5", cost=1, hidden=16, **SHORT),
    "figar": agent(bhnn.BHNN, "CartPole-v1", agent="figar", **SHORT),
    "recoc": codes(np.random.default_rng(0).normal(size=(64, 4)), hidden=8),
    "sparse recoc": codes(sparse.random(64, 300, 0.03, "csr", random_state=0)),
    "parser": parser,
    "speaker-actor": both_sides,
}


def assert_close(ours, theirs):
    for name, array in theirs.items():
        np.testing.assert_allclose(ours[name], array, atol=0.02, err_msg=name)


@pytest.mark.parametrize("name", TRAINERS)
def test_training_keeps_each_tensor_on_its_device(name, samples, monkeypatch):
    expected, placing, real = TRAINERS[name]("cpu", samples), Placing(), devices.call_on

    def call_elsewhere(device, *arguments):
        with placing:
            return real(ELSEWHERE, *arguments)

    users = (
        "rl_core.trainer",
        "rl_core.agents.dqn",
        "rdt_recoc.codes.training",
        "backtrack_parser.training.learner",
        "speaker_actor.losses",
    )
    for module in users:
        monkeypatch.setattr(f"{module}.call_on", call_elsewhere)
    monkeypatch.setattr("backtrack_parser.training.learner.choose_device", lambda name: ELSEWHERE)
    monkeypatch.setattr(Remote, "is_cpu", False, raising=False)
    assert_close(TRAINERS[name]("cpu", samples), expected)
    assert placing.calls


def test_the_pretended_device_catches_a_stray_tensor():
    with Placing(), pytest.raises(TypeError, match="two devices"):
        devices.call_on(
            ELSEWHERE, torch.nn.Module(), lambda moved: moved.add(torch.from_numpy(np.ones(2))), torch.ones(2)
        )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", TRAINERS)
def test_a_gpu_agrees_with_the_cpu(name, samples, monkeypatch):
    # A GPU has its own random numbers, so no word may be hidden; and cuDNN would round to ten bits.
    monkeypatch.setattr(Grounded, "train", lambda self, mode=True: torch.nn.Module.train(self, False))
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    assert_close(TRAINERS[name]("cuda", samples), TRAINERS[name]("cpu", samples))


@pytest.mark.parametrize("name", ["ppo", "recoc", "parser", "speaker-actor"])
def test_an_absent_gpu_is_a_clear_error(name, samples, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose_device("auto") == devices.CPU
    with pytest.raises(InputError, match="cuda is not available"):
        TRAINERS[name]("cuda", samples)
