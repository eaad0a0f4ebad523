"""The scores of a search so far, in a SQLite file of plain text and numbers."""

import json
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sklearn

from .. import __version__
from .._utils._files import PathLike, brief
from ._fingerprint import fingerprint
from ._prefixes import Result, error_of, is_result

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"HSIs")
TABLES = (
    "CREATE TABLE search (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE results (candidate INTEGER, fold INTEGER, error TEXT, result TEXT NOT NULL, "
    "PRIMARY KEY (candidate, fold))",
)
HINTS = {"folds": " A splitter that shuffles needs a random_state."}


class OtherSearchError(ValueError):
    """A stored search was made with other data, folds, scoring or candidates."""


class Checkpoint:
    """A file to which any process of this machine may add a result, in one transaction each.

    ``search`` names all that the scores depend on. A file made for anything else is refused.
    """

    def __init__(self, path: PathLike, **search: Any) -> None:
        self.path = Path(path).expanduser().absolute()
        self.digests = {name: fingerprint(value) for name, value in search.items()}

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use the checkpoint {self.path}: {brief(error)}.") from None
        except (sqlite3.DatabaseError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise self._damaged(brief(error)) from None

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(f"The checkpoint {self.path} is damaged: {cause}.")

    def _not_ours(self) -> ValueError:
        return ValueError(f"{self.path} exists and is not a checkpoint; choose another name.")

    def _check(self, database: sqlite3.Connection) -> dict[str, str]:
        """Return what the file says of its search, if that is this one."""
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise self._not_ours()
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise ValueError(
                f"The checkpoint {self.path} has format version {version}, and this sk_hsi reads "
                f"up to {FORMAT_VERSION}. Upgrade sk_hsi."
            )
        # A view or a trigger would be the file's own SQL, run by us.
        made_by = database.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        if {sql for (sql,) in made_by} != set(TABLES):
            raise self._damaged("its tables are not those of a checkpoint")
        stored = dict(database.execute("SELECT name, value FROM search"))
        for name, digest in self.digests.items():
            if stored.get(name) != digest:
                raise OtherSearchError(
                    f"The checkpoint {self.path} belongs to a search with other {name}. Delete it, "
                    f"or choose another name.{HINTS.get(name, '')}"
                )
        return stored

    def resume(self, train_scores: bool = False) -> dict[tuple[int, int], Result]:
        """Return the results by candidate and fold, starting the file if there is none.

        Failures are left out, to be tried again: a lack of memory or a lost disk may have passed.
        """
        if self.path.is_dir():
            raise self._not_ours()
        if self.path.exists():
            with self.path.open("rb") as file:
                if file.read(16) not in (b"", b"SQLite format 3\0"):
                    raise self._not_ours()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        versions = f"sk_hsi {__version__}, scikit-learn {sklearn.__version__}"
        with self._transaction("rwc") as database:
            if database.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,):
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                for table in TABLES:
                    database.execute(table)
                about = {**self.digests, "versions": versions}
                database.executemany("INSERT INTO search VALUES (?, ?)", about.items())
            earlier = self._check(database).get("versions")
            rows = database.execute("SELECT candidate, fold, result FROM results")
            results = {(number, fold): json.loads(str(result)) for number, fold, result in rows}
        if not all(is_result(result, train_scores) for result in results.values()):
            raise self._damaged("a result lacks its scores or times")
        if results and earlier != versions:
            warnings.warn(
                f"The checkpoint {self.path} was started with {earlier}. Its scores are kept, "
                f"though {versions} may compute others.",
                stacklevel=2,
            )
        return {key: result for key, result in results.items() if not error_of(result)}

    def add(self, entry: tuple[int, int, Result]) -> None:
        """Store a candidate's result on a fold."""
        number, fold, result = entry
        row = number, fold, error_of(result), json.dumps(result, default=float)
        with self._transaction("rw") as database:
            # Workers can outlive a killed search, and the file may belong to another by now.
            self._check(database)
            database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", row)
