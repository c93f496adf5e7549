"""BHNN on its defaults, through the installed command. See docs/bhnn.md."""

import tempfile
from pathlib import Path

from rl_core.runtime.benchmark import print_table, run_json, run_sections, spread


def cartpole(_):
    def run(budget, seed):
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "agent.safetensors"
            flags = "--budget", budget, "--max-episode-steps", 200, "--seed", seed
            _, seconds = run_json("bhnn", "train", "CartPole-v1", "--out", model, *flags)
            results, _ = run_json("bhnn", "evaluate", model, "--episodes", 1000)
        return results["return"], 100 * results["observation_rate"], seconds

    def row(budget):
        returns, rates, seconds = zip(*(run(budget, seed) for seed in range(3)), strict=True)
        return budget, spread(returns), spread(rates), spread(seconds, 0)

    print_table(["Budget", "Return", "Steps observed (%)", "CPU s of `train`"], map(row, (0.1, 0.05)))


if __name__ == "__main__":
    run_sections(cartpole)
