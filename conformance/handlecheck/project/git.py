"""Reading a repository. Nothing here writes to its work tree, its index or its references."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from handlespec import InputError

_SUBMODULE_MODE = "160000"


def _git(folder: Path, *words: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *words],
            stdin=subprocess.DEVNULL, capture_output=True, env=os.environ | variables, check=False,
        )  # fmt: skip
    except OSError as error:
        raise InputError(f"cannot run git: {error.strerror}") from None
    if done.returncode != 0:
        raise InputError(" ".join(done.stderr.decode(errors="replace").split()))
    return os.fsdecode(done.stdout).removesuffix("\n")


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> Self:
        return cls(Path(_git(folder, "rev-parse", "--show-toplevel")))

    def commit(self, revision: str) -> str:
        """The full hash. Only hashes reach git's other commands, so a name is never an option."""
        try:
            found = _git(self.root, "rev-parse", "--verify", "--end-of-options", revision)
            if found.isalnum():  # Not ^HASH, which excludes.
                return _git(self.root, "rev-parse", "--verify", f"{found}^{{commit}}")
        except InputError:
            pass
        is_shallow = _git(self.root, "rev-parse", "--is-shallow-repository") == "true"
        hint = "; the clone is shallow, so fetch more of its history" if is_shallow else ""
        raise InputError(f"no commit {revision!r} in {self.root}{hint}")

    def tree(self, commit: str) -> str:
        return _git(self.root, "rev-parse", f"{commit}^{{tree}}")

    def subject(self, commit: str) -> str:
        return _git(self.root, "rev-list", "-1", "--format=%s", commit).partition("\n")[2]

    def merge_bases(self, one: str, other: str) -> list[str]:
        try:
            return _git(self.root, "merge-base", "--all", one, other).split()
        except InputError:
            raise InputError(f"{one[:12]} and {other[:12]} have no history in common") from None

    def between(self, excluded: list[str], tip: str) -> list[str]:
        """`tip` and its ancestors but for those of `excluded`, each before its parents."""
        return _git(self.root, "rev-list", "--topo-order", tip, "--not", *excluded, "--").split()

    def extract(self, commit: str, folder: Path) -> None:
        """As a checkout would, with submodules that are cloned. `git archive` omits some files."""
        folder.mkdir(parents=True, exist_ok=True)
        whole = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]
        whole += ["-c", f"core.hooksPath={os.devnull}", f"--work-tree={folder.absolute()}"]
        with tempfile.TemporaryDirectory() as scratch:
            _git(self.root, *whole, "read-tree", commit, GIT_INDEX_FILE=f"{scratch}/index")
            _git(self.root, *whole, "checkout-index", "--all", GIT_INDEX_FILE=f"{scratch}/index")
        for entry in _git(self.root, "ls-tree", "-r", "-d", "-z", commit).split("\0"):
            facts, _, path = entry.partition("\t")
            if facts.startswith(_SUBMODULE_MODE) and (self.root / path / ".git").exists():
                submodule = Repository(self.root / path)
                submodule.extract(submodule.commit(facts.split()[2]), folder / path)
