"""Read the limits that Linux's control groups set, as in containers and under systemd or Slurm."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
UNIFIED = ""  # version 2 has one hierarchy, which names no controller


def read_limits(
    controller: str, names: list[str], mount: Path, membership: Path
) -> Iterator[list[int]]:
    """The numbers in these files, for the process's group and each above it that sets a limit."""
    for folder in _groups_up_to_root(mount / controller, _own_group(controller, membership)):
        try:
            words = " ".join((folder / name).read_text() for name in names).split()
        except OSError:  # the other version, or a group without this controller
            continue
        if words and all(map(str.isdecimal, words)):  # no limit is "max" or -1
            yield list(map(int, words))


def _own_group(controller: str, membership: Path) -> list[str]:
    with suppress(OSError):  # not Linux
        for line in membership.read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                return path.split("/")[1:]
    return []


def _groups_up_to_root(root: Path, parts: list[str]) -> list[Path]:
    # A container may be shown the host's path, though only its own part of the tree is mounted.
    while parts and not os.path.isdir(root.joinpath(*parts)):
        parts = parts[1:]
    return [root.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]
