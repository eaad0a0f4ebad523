"""Write files so that a failure loses nothing."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a path to write to, and move the result to ``path`` once it is complete.

    Files written beside the yielded path, such as a header, are moved too. None may replace one
    of ``inputs``.
    """
    path, inputs = Path(path), list(inputs)

    def refuse_input(target: Path) -> None:
        if target.exists() and any(Path(i).exists() and target.samefile(i) for i in inputs):
            raise ValueError(f"{target} is an input; choose another name for the output.")

    refuse_input(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        yield Path(folder, path.name)
        # The named file goes last: once it is there, so is everything that belongs to it.
        written = sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name)
        for file in written:
            refuse_input(path.with_name(file.name))
        for file in written:
            file.replace(path.with_name(file.name))
