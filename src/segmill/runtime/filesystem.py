"""Paths that may be on this machine or in S3-compatible storage.

A path in a bucket is a `UPath`, which supports every `Path` method that we use.
"""

import os
import posixpath
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from segmill.errors import InputError, TransientError

_OPTIONS: dict[str, Any] = {
    # Other processes write to the same bucket, so a cached listing may be stale.
    "use_listings_cache": False,
    "default_block_size": 8 * 2**20,
}
_CLIENT_LIBRARIES = ("botocore", "aiobotocore", "aiohttp")
_BUSY = (500, 502, 503, 504)
_FEW_REQUESTS = 10
_in_use = False


def path(location: Path | str) -> Path:
    if not is_remote(location):
        return Path(location).absolute()
    if not str(location).startswith("s3://"):
        raise InputError(f"Only s3:// URLs are supported, not {str(location).split(':')[0]}://.")
    use_s3()
    from upath import UPath

    return cast(Path, UPath(str(location), **_OPTIONS))


def is_remote(location: object) -> bool:
    return "://" in str(location)


def use_s3() -> Any:
    """The file system behind s3:// paths. From now on DuckDB's connections are given it too."""
    global _in_use
    try:
        import s3fs
    except ImportError:
        raise InputError('s3:// paths need the extra: pip install "segmill[s3]"') from None
    _in_use = True
    return s3fs.S3FileSystem(**_OPTIONS)


def s3_in_use() -> bool:
    return _in_use


@contextmanager
def for_arrow(file: Path | str, mode: str = "rb") -> Iterator[str | IO[bytes]]:
    """What to hand to pyarrow, which is fastest when it opens a local file itself."""
    if is_remote(file):
        with use_s3().open(str(file), mode, cache_type="none") as stream:
            yield stream
    else:
        yield str(file)


def copy(source: Path, destination: Path) -> None:
    """One file, of which at least one end is in a bucket."""
    s3 = use_s3()
    transfer = s3.cp_file if is_remote(source) else s3.put_file
    (transfer if is_remote(destination) else s3.get_file)(str(source), str(destination))


def move(source: Path, destination: Path) -> None:
    if is_remote(source):
        copy(source, destination)
        source.unlink()
    else:
        source.rename(destination)


def make_folder(folder: Path) -> None:
    if not is_remote(folder):
        folder.mkdir(parents=True, exist_ok=True)


def files_in(folder: Path) -> list[Path]:
    return list(map(path if is_remote(folder) else Path, paths_in(folder)))


def paths_in(folder: Path | str) -> Iterator[str]:
    """`files_in` as text, which is several times faster for thousands of files."""
    if is_remote(folder):
        yield from (f"s3://{key}" for key in use_s3().find(str(folder)))
        return
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        os.scandir(folder) as found,
    ):
        for entry in found:
            if entry.is_dir(follow_symlinks=False):
                yield from paths_in(entry.path)
            elif entry.is_file():
                yield entry.path


def remove(folder: Path) -> None:
    if not is_remote(folder):
        shutil.rmtree(folder)
    elif files := files_in(folder):
        use_s3().rm(list(map(str, files)))


def stamp(file: Path | str) -> tuple[object, ...] | None:
    """Changes when the file is written."""
    try:
        if is_remote(file):
            return (use_s3().info(str(file))["ETag"],)
        return (facts := os.stat(file)).st_size, facts.st_mtime_ns  # noqa: PTH116
    except FileNotFoundError:
        return None


def stamps(files: Sequence[str]) -> list[tuple[object, ...] | None]:
    """For many files in a bucket, one listing takes the place of a request for each."""
    if len(files) <= _FEW_REQUESTS or not all(map(is_remote, files)):
        return list(map(stamp, files))
    keys = [file.removeprefix("s3://") for file in files]
    if not (folder := posixpath.commonpath(keys)):
        return list(map(stamp, files))
    found = use_s3().find(folder, detail=True)
    return [(found[key]["ETag"],) if key in found else None for key in keys]


def reply(error: BaseException) -> dict[str, Any]:
    """The server's response that caused an error. s3fs turns every refusal into an OSError."""
    answer = getattr(error.__cause__, "response", None)
    return answer if isinstance(answer, dict) else {}


def explain(error: BaseException) -> TransientError | InputError | None:
    """What an error means for the user, if it came from S3's client."""
    if type(error).__name__ in ("NoCredentialsError", "PartialCredentialsError"):
        return InputError("No S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    if type(error).__name__ == "ProfileNotFound":
        return InputError("AWS_PROFILE names a profile that the AWS configuration does not have.")
    if (status := reply(error).get("ResponseMetadata", {}).get("HTTPStatusCode")) in _BUSY:
        return TransientError(f"Object storage is busy or failing (HTTP {status}).")
    if type(error).__module__.startswith(_CLIENT_LIBRARIES):
        return TransientError(f"Object storage did not answer ({type(error).__name__}).")
    return None
