"""What is known about each of a source's files, so that one that has not changed is not opened."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from segmill.runtime import filesystem

Answers = dict[str, dict[str, Any]]
"""By a question's digest, and then by a file's path and stamp."""


@dataclass
class Inventory:
    earlier: Answers = field(default_factory=dict)
    answers: Answers = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)


_current: ContextVar[Inventory | None] = ContextVar("inventory", default=None)


@contextmanager
def taking(earlier: Answers) -> Iterator[Inventory]:
    """While a source is being opened, each file is stamped once, before anything reads it."""
    token = _current.set(inventory := Inventory(earlier))
    try:
        yield inventory
    finally:
        _current.reset(token)


def stamps(files: Sequence[str]) -> list[str]:
    known = (_current.get() or Inventory()).stamps
    new = [file for file in files if file not in known]
    known.update(zip(new, map(str, filesystem.stamps(new)), strict=True))
    return [known[file] for file in files]


def recall(question: str, files: Sequence[str], ask: Callable[[list[str]], list[Any]]) -> list[Any]:
    """Each file's answer. `ask` is given only the files that an earlier run did not answer for.

    An answer must be plain JSON, hold no customer's id or value, and follow from the file and
    the text of the question alone.
    """
    inventory, digest = _current.get() or Inventory(), sha256(question.encode()).hexdigest()[:16]
    keys = [f"{file} {stamp}" for file, stamp in zip(files, stamps(files), strict=True)]
    answers, earlier = inventory.answers.setdefault(digest, {}), inventory.earlier.get(digest, {})
    answers.update({key: earlier[key] for key in keys if key in earlier})
    if new := {key: file for key, file in zip(keys, files, strict=True) if key not in answers}:
        answers.update(zip(new, ask(list(new.values())), strict=True))
    return [answers[key] for key in keys]


def dump(answers: Answers) -> bytes:
    """Each file, and each distinct answer, is written once."""
    files = list(dict.fromkeys(key for by_file in answers.values() for key in by_file))
    questions = {}
    for digest, by_file in answers.items():
        # Answers that were loaded together are one object, which spares spelling out each.
        texts = {id(answer): answer for answer in by_file.values()}
        texts = {identity: json.dumps(answer) for identity, answer in texts.items()}
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts.values()))}
        chosen = [numbers[texts[id(by_file[key])]] if key in by_file else None for key in files]
        questions[digest] = list(numbers), chosen
    return json.dumps([files, questions]).encode()


def parse(text: bytes) -> Answers:
    files, questions = json.loads(text)
    answers = {}
    for digest, (texts, chosen) in questions.items():
        values, pairs = list(map(json.loads, texts)), zip(files, chosen, strict=True)
        answers[digest] = {key: values[number] for key, number in pairs if number is not None}
    return answers
