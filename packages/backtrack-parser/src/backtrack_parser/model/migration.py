"""Bringing models and checkpoints from formats 1 and 2 to today's. No other code knows of those."""

from rl_core.runtime.files.model_file import ModelFile

# Format 2 numbered the dense parameters in this order.
_PARAMETERS = (
    "network.markers",
    "network.projection",
    "network.symbols",
    "network.output",
    "network.bias",
    "network.value",
    "network.mean_value",
    "network.feats",
    "embeddings.pretrained_map",
)
_ADAM_STATE = ("exp_avg", "exp_avg_sq", "step")
_SPARSE_ARRAYS = {
    "weights": "embeddings.table",
    "squares": "embeddings.squares",
    "pushes": "embeddings.perturbations",
}


def migrate(file: ModelFile) -> None:
    """Change a file's contents in place. No array is copied."""
    if file.kind == "checkpoint":
        _migrate_checkpoint(file)
    else:
        # Models without a segmenter were trained by release 0.1.0, which took every sign as it was written.
        file.metadata["encoder"] = {"kind": "word_parts", "plain_signs": "segmenter" in file.metadata}


def _migrate_checkpoint(file: ModelFile) -> None:
    arrays = file.arrays
    for number, name in enumerate(_PARAMETERS):
        arrays[name] = arrays.pop(f"{number}/weight")
        for rank, part in enumerate(_ADAM_STATE):
            arrays[f"optimizer/{rank * len(_PARAMETERS) + number}"] = arrays.pop(f"{number}/{part}")
    for old_name, name in _SPARSE_ARRAYS.items():
        arrays[name] = arrays.pop(old_name)
