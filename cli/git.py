"""Access to git repositories, with submodules and symbolic links resolved."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from .errors import CommandError
from .render.escape import escape_unprintable

# Git exports these to hooks. They describe one repository, and would misdirect git in any other.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
DIRECTORY, SYMLINK, SUBMODULE = "040000", "120000", "160000"
_MAX_SYMLINKS = 40


def run_git(directory: Path, *args: str | Path, check: bool = True, index: str = "") -> str:
    """Return git's output without its final newline. `index` replaces the default index file."""
    return os.fsdecode(_capture_output(directory, args, check, index).removesuffix(b"\n"))


def _capture_output(
    directory: Path, args: Sequence[str | Path], check: bool = True, index: str = ""
) -> bytes:
    environment = {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES}
    work_tree = os.environ.get("GIT_WORK_TREE")
    if work_tree and Path(work_tree).resolve() == find_work_tree(directory):
        names = {"GIT_DIR", "GIT_WORK_TREE"} & os.environ.keys()
        environment |= {name: os.path.abspath(os.environ[name]) for name in names}
    if index:
        environment["GIT_INDEX_FILE"] = os.path.abspath(index)
    command = ["git", "-C", directory, *args]
    try:
        process = subprocess.run(command, input=b"", capture_output=True, env=environment)
    except OSError as error:
        raise CommandError(f"git cannot be run: {error.strerror}.") from None
    if process.returncode and check:
        message = process.stderr.decode(errors="replace").strip()
        raise CommandError(escape_unprintable(f"git failed in {directory}: {message}"))
    return process.stdout


def find_work_tree(directory: Path) -> Path | None:
    """Return the root of the innermost working tree that contains `directory`."""
    directory, variable = directory.resolve(), os.environ.get("GIT_WORK_TREE")
    roots = [Path(variable).resolve()] if variable else []
    parents = (directory, *directory.parents)
    return next((p for p in parents if p in roots or os.path.exists(p / ".git")), None)


def find_repository(directory: Path) -> Path:
    """Return the root of the repository whose refs apply to `directory`.

    A submodule belongs to its superproject, unless the working directory is in the submodule.
    """
    root = Path(run_git(directory, "rev-parse", "--show-toplevel")).resolve()
    if Path.cwd().is_relative_to(root):
        return root
    superproject = run_git(root, "rev-parse", "--show-superproject-working-tree")
    return find_repository(Path(superproject)) if superproject else root


def find_commit(root: Path, ref: str) -> str:
    """Return the id of the commit `ref`, or "" if the repository has none."""
    options = ("--verify", "--quiet", "--end-of-options")
    return run_git(root, "rev-parse", *options, f"{ref}^{{commit}}", check=False)


def get_empty_tree(root: Path) -> str:
    return run_git(root, "hash-object", "-t", "tree", "--stdin")


def resolve_ref(root: Path, ref: str) -> str:
    """Return the commit id of `ref`. HEAD before the first commit is the empty tree."""
    if commit := find_commit(root, ref):
        return commit
    if ref in ("HEAD", empty_tree := get_empty_tree(root)):
        return empty_tree
    hint = "Fetch it, or check its spelling."
    if run_git(root, "rev-parse", "--is-shallow-repository") == "true":
        hint = (
            "This is a shallow clone. Run `git fetch --unshallow` and fetch that branch, or in"
            " GitHub Actions give actions/checkout `fetch-depth: 0`."
        )
    raise CommandError(f"git has no commit {ref!r}. {hint}")


def list_work_tree(root: Path) -> Iterator[Path]:
    """Yield each file that git does not ignore, including those of nested repositories."""
    listing = run_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listing.split("\0")[:-1]:
        path = root / name
        is_nested = os.path.exists(path / ".git") and not path.is_symlink()
        yield from list_work_tree(path) if is_nested else [path]


@dataclass(frozen=True)
class TreeEntry:
    """A file, directory, symbolic link or submodule, as it is in one commit."""

    path: Path  # where it would be in the working tree
    mode: str
    object_id: str
    git_directory: Path  # of the repository that lists the entry
    commit: str

    @classmethod
    def open_tree(cls, root: Path, commit: str) -> TreeEntry:
        git_directory = Path(run_git(root, "rev-parse", "--absolute-git-dir"))
        return cls(root, DIRECTORY, commit, git_directory, commit)

    @property
    def is_directory(self) -> bool:
        return self.mode in (DIRECTORY, SUBMODULE)

    @cached_property
    def children(self) -> list[TreeEntry]:
        return self.list_children()

    def read_bytes(self) -> bytes:
        args = (*_select_repository(self.git_directory), "cat-file", "blob", self.object_id)
        return _capture_output(self.git_directory.parent, args)

    def list_children(self, *options: str) -> list[TreeEntry]:
        """Return the entries of a directory or submodule. `options` go to `git ls-tree`."""
        git_directory, commit = self.git_directory, self.commit
        if self.mode == SUBMODULE:
            git_directory, commit = self._find_submodule(), self.object_id
        children = []
        listing = _read_objects(git_directory, "ls-tree", "-z", *options, self.object_id)
        for line in listing.split("\0")[:-1]:
            metadata, _, name = line.partition("\t")
            mode, _, object_id = metadata.split()
            children.append(TreeEntry(self.path / name, mode, object_id, git_directory, commit))
        return children

    def list_files(self) -> Iterator[TreeEntry]:
        """Yield the files at any depth, except in submodules that are not checked out."""
        for entry in self.list_children("-r"):
            if entry.mode != SUBMODULE:
                yield entry
            elif not entry.path.is_dir() or any(entry.path.iterdir()):
                yield from entry.list_files()

    def resolve_path(self, path: Path) -> TreeEntry | None:
        """Return the entry at `path`, following symbolic links as they are in the commit.

        If the path leads through a link that has no target in the commit, return that link.
        """
        stack, link, link_count = [self], None, 0
        parts = list(path.relative_to(self.path).parts)
        while parts:
            name, parent = parts.pop(0), stack[-1]
            if name == ".." and len(stack) > 1:
                stack.pop()
                continue
            children = parent.children if parent.is_directory else []
            entry = next((child for child in children if child.path == parent.path / name), None)
            if entry is None or link_count > _MAX_SYMLINKS:
                return link
            if entry.mode == SYMLINK:
                link, link_count = link if parts else entry, link_count + 1
                parts[:0] = PurePosixPath(os.fsdecode(entry.read_bytes())).parts
            else:
                stack.append(entry)
        return stack[-1]

    def _find_submodule(self) -> Path:
        """Return a git directory that has the commit. One outlives its submodule's removal."""
        common = _read_objects(
            self.git_directory, "rev-parse", "--path-format=absolute", "--git-common-dir"
        )
        query = ("config", "-z", f"--blob={self.commit}:.gitmodules", "--get-regexp", r"\.path$")
        settings = _read_objects(self.git_directory, *query, check=False).split("\0")[:-1]
        names = [s.partition("\n")[0].removeprefix("submodule.")[: -len(".path")] for s in settings]
        parents = (self.git_directory, Path(common))
        candidates = [self.path / ".git", *(p / "modules" / n for p in parents for n in names)]
        for candidate in filter(os.path.exists, candidates):
            if _read_objects(candidate, "cat-file", "-t", self.object_id, check=False):
                return candidate
        raise CommandError(
            f"The submodule {escape_unprintable(os.path.relpath(self.path))} lacks the commit"
            f" {self.object_id}. Run `git submodule update --init --recursive` and fetch that"
            " commit in the submodule, or in GitHub Actions give actions/checkout"
            " `submodules: recursive` and `fetch-depth: 0`."
        )


def _select_repository(git_directory: Path) -> tuple[str, str]:
    # The explicit work tree overrides `core.worktree`, which may name a deleted directory.
    return f"--git-dir={git_directory}", "--work-tree=."


def _read_objects(git_directory: Path, *args: str, check: bool = True) -> str:
    return run_git(git_directory.parent, *_select_repository(git_directory), *args, check=check)
