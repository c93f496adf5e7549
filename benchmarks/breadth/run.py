"""The tables of docs/speed.md: every command and public method, beside a peer or a floor.

``ONLY=PATTERN`` keeps the rows whose names match.
"""

from importlib import import_module

from harness import BUILD, report

from benchmarking import run_sections


def section(name):
    def run(data):
        (folder := BUILD / name).mkdir(parents=True, exist_ok=True)
        report(import_module(f"of_{name}").cases(data, folder))

    run.__name__ = name
    return run


if __name__ == "__main__":
    run_sections(*map(section, ["start", "rdt_recoc", "parser", "speaker_actor", "bhnn", "rl_core"]))
