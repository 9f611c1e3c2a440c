"""Sources in S3-compatible storage."""

from pathlib import Path, PurePosixPath

from segmill.errors import InputError
from segmill.runtime import filesystem
from segmill.sources.readers import files
from segmill.sources.readers.raw import scratch_file


def matching(url: str, store: str, scratch: Path) -> list[Path]:
    """Parquet is read where it lies. The other formats' readers need a copy on this machine."""
    s3, root = filesystem.use_s3(), str(root_of(url))
    found = []
    for key, facts in s3.glob(url.rstrip("/"), detail=True).items():
        if facts["type"] == "file":
            found.append(f"s3://{key}")
        else:
            inside = (f"s3://{key}" for key in s3.find(key))
            found += [file for file in inside if file.lower().endswith(files.SUFFIXES)]
    is_own = not f"{root}/".startswith(own := f"{store.rstrip('/')}/")
    paths = [
        filesystem.path(file)
        for file in sorted(set(found))
        if not (is_own and file.startswith(own))
        and not files.is_aside(PurePosixPath(file.removeprefix(root)))
    ]
    if not paths:
        raise InputError(f"{url}: no such file, or no right to read it.")
    if all(files.format_of(path) == "parquet" for path in paths):
        return paths
    copies = [scratch_file(scratch, "") / path.name for path in paths]
    for path, copy in zip(paths, copies, strict=True):
        copy.parent.mkdir()
        filesystem.copy(path, copy)
    return copies


def root_of(url: str) -> Path:
    """The folder before any wildcard, or the file's own."""
    plain = url.split("*")[0].split("?")[0]
    path = filesystem.path(plain)
    return path if plain.endswith("/") or (plain == url and path.is_dir()) else path.parent


def shared(file: str, folder: Path) -> str:
    """A file where the workers of a cluster can reach it."""
    if filesystem.is_remote(file):
        return file
    filesystem.copy(Path(file), copy := scratch_file(folder, ".parquet"))
    return str(copy)
