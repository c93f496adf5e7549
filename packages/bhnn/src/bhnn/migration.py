"""Bringing agents and their checkpoints from formats 1 and 2 to today's. No other code knows of those."""

from rl_core.agents.migration import fix_pixel_scale, migrate_agent, stored_task
from rl_core.runtime.files.model_file import ModelFile


def migrate(file: ModelFile) -> None:
    if file.format_version == 1:
        _fix_pixel_scales(file)
    migrate_agent(file)


def _fix_pixel_scales(file: ModelFile) -> None:
    task = stored_task(file)
    settings = file.metadata["run" if file.kind == "checkpoint" else "settings"]
    free_names = [str(name) for name in settings["free"]]
    free_parts = [
        part for part in task["observations"] if part["path"] and str(part["path"][0]) in free_names
    ]
    fix_pixel_scale(file, "encoder", task["sensor"] or task["observations"])
    fix_pixel_scale(file, "free_encoder", free_parts)
