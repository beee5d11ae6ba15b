import psutil
import pytest

from logkin import UsageError
from logkin.engines import memory
from logkin.engines.memory import default_memory, parse_size

UNLIMITED = "9223372036854771712"  # as the first version of cgroups says it


def test_memory_is_written_as_people_write_it():
    assert (
        parse_size("2GB")
        == parse_size("2 g")
        == parse_size("2000mb")
        == parse_size(2 * 10**9)
        == parse_size(2e9)
        == 2 * 10**9
    )
    assert (parse_size("1GiB"), parse_size("0.5GB"), parse_size("1kB")) == (2**30, 500_000_000, 1000)
    for wrong in ("0GB", "500", "-1GB", "2 gigs", ""):
        with pytest.raises(UsageError, match="500MB"):
            parse_size(wrong)


@pytest.mark.parametrize(
    ("own", "limits", "expected"),
    [
        pytest.param(None, {}, 4000, id="no cgroups"),
        pytest.param("0::/", {"memory.max": "512"}, 256, id="a container"),
        pytest.param("0::/a.slice/b.service", {"a.slice/b.service/memory.max": "max"}, 4000, id="no limit"),
        pytest.param("0::/a/b", {"a/memory.max": "600", "a/b/memory.max": "900"}, 300, id="a slice's limit"),
        pytest.param("0::/a", {"a/memory.max": "max", "a/memory.high": "700"}, 350, id="MemoryHigh"),
        pytest.param("0::/", {"memory.max": "64000"}, 4000, id="more than the machine has"),
        pytest.param("5:cpu:/\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": "512"}, 256, id="version 1"),
        pytest.param("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, 4000, id="version 1 without a limit"),
    ],
)
def test_the_default_is_half_of_what_the_process_may_use(write, tmp_path, monkeypatch, own, limits, expected):
    for name, limit in limits.items():
        write(limit, name=f"cgroup/{name}")
    monkeypatch.setattr(memory, "OWN_CGROUPS", write(own) if own else tmp_path / "none")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path / "cgroup")
    machine = psutil.virtual_memory()._replace(available=8000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    assert default_memory() == expected


@pytest.mark.parametrize("whole", [400_000_000, 8_000_000_000])
def test_two_jobs_in_one_process_have_no_more_buffers_than_one(whole, monkeypatch):
    monkeypatch.setattr(memory, "is_tuned", lambda: True)
    shares = [memory.buffer_size(memory.share_of(whole, share)) for share in (1 / 3, 2 / 3)]
    assert sum(shares) == pytest.approx(memory.buffer_size(whole), abs=2)
