"""The tightest limit applies, from the process's control group up to the root."""

import os

import pytest

from fasttree._memory import memory_limit
from fasttree._threads import MAX_THREADS, _cpu_quota

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows has no control groups")

GROUPS = "", "slurm", "slurm/job:7", "slurm/job:7/step"
MEGABYTE = 1 << 20


def set_limit(mount, version, group, limit):
    """`limit` megabytes, and half a core less than `limit`. None means no limit."""
    if version == 2:
        files = {
            f"{group}/cpu.max": f"{limit * 1000 - 500 if limit else 'max'} 1000",
            f"{group}/memory.max": limit * MEGABYTE if limit else "max",
        }
    else:
        files = {
            f"cpu/{group}/cpu.cfs_quota_us": limit * 1000 - 500 if limit else -1,
            f"cpu/{group}/cpu.cfs_period_us": 1000,
            f"memory/{group}/memory.limit_in_bytes": limit * MEGABYTE if limit else 2**63 - 4096,
        }
    for name, text in files.items():
        file = mount.joinpath(*name.split("/"))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")


def limits_of(mount, version, path):
    """The cores and megabytes of a process in this group."""
    lines = {
        1: f"5:cpuset:/other\n4:memory:{path}\n3:cpu,cpuacct:{path}\n0::/\n",
        2: f"0::{path}\n",
    }
    (membership := mount / "membership").write_text(lines[version])
    return _cpu_quota(mount, membership), memory_limit(mount, membership) / MEGABYTE


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("tightest", GROUPS)
@pytest.mark.parametrize("others", [None, 9])
@pytest.mark.parametrize("host_path", ["", "/docker/abc"])
def test_the_tightest_limit_up_to_the_root_applies(tmp_path, version, tightest, others, host_path):
    for group in GROUPS:
        set_limit(tmp_path, version, group, 3 if group == tightest else others)
    for group in ("other", "slurm/job:8", "slurm/job:7/step/child"):
        set_limit(tmp_path, version, group, 1)
    assert limits_of(tmp_path, version, f"{host_path}/{GROUPS[-1]}") == (3, 3)


@pytest.mark.parametrize("version", [1, 2])
def test_a_container_that_sees_only_its_own_group(tmp_path, version):
    set_limit(tmp_path, version, "", 2)
    assert limits_of(tmp_path, version, "/docker/abc") == (2, 2)


@pytest.mark.parametrize("version", [1, 2])
def test_without_limits_there_is_the_whole_machine(tmp_path, version):
    for group in GROUPS:
        set_limit(tmp_path, version, group, None)
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert limits_of(tmp_path, version, "/slurm") == (MAX_THREADS, installed / MEGABYTE)
    assert memory_limit(tmp_path / "absent", tmp_path / "absent") == installed
