"""Chooses a job's name and store, so that it does not take another job's."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from segmill.job import Job
from segmill.sources.init.setting import Setting
from segmill.sources.readers import files


def name_and_store(source: Path, folder: Path) -> list[Setting]:
    usual_name, usual_store = (Job.model_fields[key].default for key in ("name", "store"))
    taken_names, taken_stores = set(), set()
    for file in folder.glob("*.toml"):
        with suppress(OSError, ValueError):
            other = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            if "source" in other:
                taken_names.add(str(other.get("name", usual_name)))
                taken_stores.add((folder / str(other.get("store", usual_store))).resolve())

    def is_free(store: str) -> bool:
        path = folder / store
        is_used = path.is_file() or (path.is_dir() and any(path.iterdir()))
        return path.resolve() not in taken_stores and not is_used

    stem = re.sub(r"\W+", "-", files.stem(source).lower()).strip("-") or usual_name
    name = next(n for n in _numbered(stem) if n not in taken_names)
    store = next(filter(is_free, chain([usual_store], _numbered(f"{usual_store}-{name}"))))
    why = "the folder for the results" + f', as "{usual_store}" is taken' * (store != usual_store)
    return [Setting("name", name, ""), Setting("store", store, why)]


def _numbered(name: str) -> Iterator[str]:
    return chain([name], (f"{name}-{number}" for number in count(2)))
