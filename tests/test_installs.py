"""Installations that are read-only, or that have no torch."""

import importlib.util
import os
import platform
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numba
import pytest
from packaging.requirements import Requirement

from sizerun.errors import MissingExtraError, needing
from sizerun.runtime.kernels import kernel

USER, ANOTHER_USER = 54_321, 54_322

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It sets up folders as Linux has them")


@contextmanager
def unprivileged():
    """root can write anywhere, so it becomes a user for the while."""
    before = os.geteuid()
    os.seteuid(before or USER)
    try:
        yield
    finally:
        os.seteuid(before)


@pytest.fixture
def machine(monkeypatch):
    """A folder like /tmp, with a read-only module in it. pytest's own folders are closed to other users."""
    with TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o1777)
        (root / "package").mkdir()
        (root / "package/sums.py").write_text("def double(x):\n    return 2 * x\n")
        (root / "package").chmod(0o555)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
        monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
        monkeypatch.setenv("HOME", str(root / "home"))
        yield root


def is_kept(machine):
    """Run a kernel of the read-only module, and say whether its machine code is on disk."""
    spec = importlib.util.spec_from_file_location("sums", machine / "package/sums.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    kernel(lambda: None)  # numba's own imports may be closed to the user
    with unprivileged():
        double = kernel(module.double)
    assert double(2) == 4
    return bool(list(machine.rglob("*.nbi")))


@on_linux
@pytest.mark.parametrize(
    ("mode", "kept"), [(0o700, True), (0o500, False), (0o777, False)], ids=["own", "read-only", "open"]
)
def test_a_read_only_install_runs_and_keeps_its_kernels_only_in_a_private_home(machine, mode, kept):
    with unprivileged():
        (machine / "home").mkdir()
        (machine / "home").chmod(mode)
    assert is_kept(machine) == kept


@on_linux
def test_kernels_are_not_kept_in_a_cache_that_another_user_prepared(machine, monkeypatch):
    if os.geteuid():
        pytest.skip("Only root can make another user's folder")
    monkeypatch.setenv("HOME", str(machine))
    (machine / ".cache").mkdir()
    (machine / ".cache").chmod(0o1777)
    os.chown(machine / ".cache", ANOTHER_USER, ANOTHER_USER)
    assert not is_kept(machine)


@pytest.mark.parametrize(
    ("system", "processor", "has_torch"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("win32", "AMD64", True), ("linux", "x86_64", True)],
)
def test_torch_is_asked_for_wherever_it_is_built(system, processor, has_torch):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    machine = {"sys_platform": system, "platform_machine": processor}
    for extra in ("advisor", "assistant"):
        needs = map(Requirement, project["optional-dependencies"][extra])
        assert (
            any(one.name == "torch" and (not one.marker or one.marker.evaluate(machine)) for one in needs) == has_torch
        )


def test_an_intel_mac_is_not_told_to_install_what_it_cannot_have(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match="not built for Intel Macs"), needing("advisor"):
        importlib.import_module("torch")
