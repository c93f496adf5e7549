"""Bringing files of formats 1 and 2 to today's. No other code knows of those.

Models have not changed, but checkpoints have.
"""

from rl_core.runtime.files.model_file import ModelFile

_TREE_ARRAYS = {
    "nodes/energy": "nodes/squared_gradients",
    "leaves/energy": "leaves/squared_gradients",
    "nodes/index": "nodes/block_table",
    "leaves/index": "leaves/block_table",
    "note/members": "note/leaf_classes",
}
_RECOC_NETWORKS = {"0": "encoder", "1": "decoder"}
_RECOC_NOTES = ("regulariser_weight", "average_reward", "held_out_accuracy")


def migrate(file: ModelFile) -> None:
    if file.kind != "checkpoint":
        return
    if file.metadata["run"]["model"] == "recoc":
        _migrate_recoc_checkpoint(file)
    else:
        for old_name, name in _TREE_ARRAYS.items():
            file.arrays[name] = file.arrays.pop(old_name)


def _migrate_recoc_checkpoint(file: ModelFile) -> None:
    for old_name in list(file.arrays):
        network, _, rest = old_name.partition(".")
        if network in _RECOC_NETWORKS:
            file.arrays[f"{_RECOC_NETWORKS[network]}.{rest}"] = file.arrays.pop(old_name)
    notes = file.metadata["notes"]
    notes.update(zip(_RECOC_NOTES, notes.pop("adapted"), strict=True))
