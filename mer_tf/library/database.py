"""Opening a library's SQLite file."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from mer_tf.errors import LibraryError
from mer_tf.system import files

VERSION = 1
_OURS = int.from_bytes(b"merT")
_PATIENCE = 30
"""In seconds."""


def default_path() -> Path:
    return platformdirs.user_data_path("mer_tf") / "library.db"


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """The library as it is now, whatever a scan does meanwhile."""
    if not path.is_file():
        raise LibraryError(f"{path}: there is no library yet; make one with: mer-tf scan FOLDER")
    with _connected(path) as database:
        database.execute("BEGIN")
        if _is_new(database, path):
            raise LibraryError(f"{path}: is empty; fill it with: mer-tf scan FOLDER")
        yield database


@contextlib.contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """For one process at a time. The file is made if it is not there."""
    real = files.real(path)
    real.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(files.locked(real.with_name(f".{real.name}.lock")))
        except TimeoutError:
            raise LibraryError(f"{path}: another scan is using it; wait for that one") from None
        database = stack.enter_context(_connected(path))
        if _is_new(database, path):
            schema = Path(__file__).with_name("schema.sql").read_text()
            marks = f"PRAGMA application_id = {_OURS}; PRAGMA user_version = {VERSION};"
            database.executescript(f"BEGIN; {schema} {marks} COMMIT;")
        # With a write-ahead log, readers and the scan do not wait for each other.
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
        )
        stack.callback(_leave_one_file, database)
        yield database


def _leave_one_file(database: sqlite3.Connection) -> None:
    """Without its log, it also opens in a folder that is read-only. Under a reader, the log stays."""
    with contextlib.suppress(sqlite3.OperationalError):
        database.rollback()
        database.executescript("PRAGMA busy_timeout = 0; PRAGMA main.journal_mode = DELETE;")


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(path.absolute(), timeout=_PATIENCE)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        cure = "check the path, its permissions and the free space"
        if not isinstance(error, sqlite3.OperationalError):
            cure = "name a library of mer_tf, or scan into a new file"
        raise LibraryError(f"{path}: {error}; {cure}") from error


def _is_new(database: sqlite3.Connection, path: Path) -> bool:
    owner, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and owner != _OURS:
        raise LibraryError(f"{path}: is another program's database; name a library of mer_tf")
    if tables and version > VERSION:
        raise LibraryError(
            f"{path}: has version {version}, and this mer_tf reads up to {VERSION}; upgrade mer_tf"
        )
    return not tables
