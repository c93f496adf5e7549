"""Fetching the SAIL corpus, which states no licence and so is not shipped."""

from pathlib import Path

from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.claims import claiming

HOST = "https://raw.githubusercontent.com"
_CORPUS = "jacobandreas/instructions/db989222ff1f2785594c008ec8da3a92b26e9678/data/sail"
# Artzi and Zettlemoyer's results of human followers, under the GPL.
_FOLLOWERS = "lil-lab/navi/275e90c1243e81f6fe9ed8f11c20928eec45e2e6"
# Each file's address under the host, and its SHA-256.
FILES = {
    "SingleSentence.xml": (
        f"{_CORPUS}/data/SingleSentence.xml",
        "a99feaa7a7289ed26708995eba1673a805431ec3316cc7867eb7dfdc350dc2dd",
    ),
    "Paragraph.xml": (
        f"{_CORPUS}/data/Paragraph.xml",
        "2af5b728eccc5b85121e7f84457dcaf2f0037e5bec5c87c4db2d6c02d40c86ef",
    ),
    "map-grid.xml": (
        f"{_CORPUS}/maps/map-grid.xml",
        "46b632ab58f60b5a82bab1fdd3aab9b9ae3f71abd8f79f63656a15eee24d4aba",
    ),
    "map-jelly.xml": (
        f"{_CORPUS}/maps/map-jelly.xml",
        "e39234e81a1665e6ed439a7a71318deefefe09c55603aefe5bfabb6b2323323e",
    ),
    "map-l.xml": (
        f"{_CORPUS}/maps/map-l.xml",
        "8f85c83dcc6d0d36374be0d71710528ad2497c4864701abc9a239e42dce44a87",
    ),
    "README": (f"{_CORPUS}/data/README", "1c9ae7b3bbb423ec26f857dcb56c2254410e1b79b8d99a71846879ac546c76a6"),
    "SingleSentence_Mandarin.xml": (
        f"{_CORPUS}/data/SingleSentence_Mandarin.xml",
        "1784636f4da6b0732a585f32759fe945c99112ffc45d6f85e07ea642e2368bcf",
    ),
    "Paragraph_Mandarin.xml": (
        f"{_CORPUS}/data/Paragraph_Mandarin.xml",
        "4f0461d16aca792770967731f78f64c635964d7fcba0cf9a07cdbb1c731d104e",
    ),
    "navi/fold0.ccgsettrc": (
        f"{_FOLLOWERS}/resources/data/dev/fold0.ccgsettrc",
        "6a8964df01ce07409cefbd66294ebc553ce504d4484468aaceab2e9be5603853",
    ),
    "navi/fold1.ccgsettrc": (
        f"{_FOLLOWERS}/resources/data/dev/fold1.ccgsettrc",
        "d118c505b972bce45e7ebe82a9dfefe680dfe260e8314c1ca767e529c70fe690",
    ),
    "navi/fold2.ccgsettrc": (
        f"{_FOLLOWERS}/resources/data/dev/fold2.ccgsettrc",
        "d4fdf8b24509a696cd341e42cc9085a8f9e5b609bb81839a3c0eb9373ef86efe",
    ),
    "navi/fold3.ccgsettrc": (
        f"{_FOLLOWERS}/resources/data/dev/fold3.ccgsettrc",
        "d555c71ebb0e17df565b8f9b5b6494bb704f87bc49dfd49c96dbc52d27c0e765",
    ),
    "navi/fold4.ccgsettrc": (
        f"{_FOLLOWERS}/resources/data/dev/fold4.ccgsettrc",
        "e18d510cf42f7f84a0603325bfebd3e278b5ef397f655105fa02146bacd69f65",
    ),
    "navi/test.ccgsettrc": (
        f"{_FOLLOWERS}/resources/data/test/test.ccgsettrc",
        "52c2980a6a2a53f290d478601fdb7632548ec070375d2dfc89be6acdd1f5da49",
    ),
    "navi/LICENSE": (
        f"{_FOLLOWERS}/LICENSE",
        "8177f97513213526df2cf6184d8ff986c675afb514d4e68a404010521b880643",
    ),
}


def download(folder: StrPath, host: str = HOST) -> list[Path]:
    """Fetch the files that ``folder`` lacks, check each against its checksum, and return all of them.

    Args:
        host: A mirror that has the same paths.
    """
    import pooch

    pooch.get_logger().setLevel("WARNING")
    paths = {name: Path(folder) / name for name in FILES}
    for name, (_, checksum) in FILES.items():
        if paths[name].exists() and pooch.file_hash(str(paths[name])) != checksum:
            cause = "differs from the corpus's file, and would be overwritten; move it away"
            raise InputError(cause, paths[name])
    for name, (address, checksum) in FILES.items():
        if not paths[name].exists():
            _fetch(f"{host.rstrip('/')}/{address}", checksum, paths[name])
    return list(paths.values())


def _fetch(url: str, checksum: str, path: Path) -> None:
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    with claiming(writes=[path]):
        try:
            pooch.retrieve(url, checksum, path.name, path.parent)
        except (OSError, ValueError) as error:
            raise InputError(f"could not be downloaded: {error}", path) from error
