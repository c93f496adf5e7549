"""Refusing a wrong argument with the name that is meant. Many users come from Stable-Baselines3."""

import inspect
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import wraps
from typing import ParamSpec, TypeVar

from rl_core.runtime.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OURS_FOR_SB3 = {
    "gamma": "discount",
    "gae_lambda": "trace_decay",
    "n_steps": "rollout_steps",
    "train_freq": "rollout_steps",
    "n_epochs": "epochs",
    "batch_size": "minibatches",
    "clip_range": "clip",
    "ent_coef": "entropy_weight",
    "vf_coef": "critic_speed",
    "n_envs": "copies",
    "policy_kwargs": "hidden",
    "buffer_size": "replay_size",
    "target_update_interval": "target_period",
    "exploration_final_eps": "final_epsilon",
    "activation_fn": "activation",
    "log_std_init": "initial_log_std",
    "use_sde": "held_noise",
    "net_arch": "hidden",
    "eval_freq": "evaluate_every",
    "n_eval_episodes": "evaluation_episodes",
    "total_timesteps": "steps",
    "progress_bar": "show_progress",
    "tb_log_name": "tensorboard",
}
_FOR_LEARN = {"verbose": "show_progress", "tensorboard_log": "tensorboard", "device": "device"}


def check_keywords(given: Iterable[str], known: Collection[str], owner: str) -> None:
    """Refuse the first keyword that is not known, and say which one to use."""
    for name in given:
        if name in known:
            continue
        if _OURS_FOR_SB3.get(name) in known:
            remedy = f"Stable-Baselines3's {name} corresponds to {_OURS_FOR_SB3[name]}"
        elif name in _FOR_LEARN:
            remedy = f"give {_FOR_LEARN[name]}= to learn"
        elif close := get_close_matches(name, known, n=1):
            remedy = f"is it {close[0]}?"
        else:
            remedy = f"it has {', '.join(known)}"
        raise InputError(f"{owner} has no setting {name}; {remedy}")


def explaining_arguments(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a method of an agent answer a call in Stable-Baselines3's style with the remedy."""
    parameters = inspect.signature(method).parameters
    takes_any_keyword = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())

    @wraps(method)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        first = arguments[1] if len(arguments) > 1 else keywords.get("policy")
        if isinstance(first, str) and first.endswith("Policy"):
            raise InputError(
                f"leave out {first!r}: the environment comes first, and its spaces choose the network"
            )
        if not takes_any_keyword:
            check_keywords(keywords, list(parameters)[1:], method.__name__)
        return method(*arguments, **keywords)

    return checked
