"""What a job's process, and the pages, need on any system."""

import mimetypes
import os
import subprocess
import sys

import psutil

from sizerun.server.jobs import processes
from sizerun.server.shop import Shop

PROBE = """
import os, time, psutil

def report(shop):
    print("Łódź", psutil.Process().nice(), os.path.samestat(os.fstat(0), os.stat(os.devnull)), flush=True)
    time.sleep(60)
"""


def test_a_process_gives_way_reads_no_pipe_and_ends_with_its_server(tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text(PROBE, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as for a pipe on Windows
    shop = Shop(tmp_path / "shop")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as server:
        with monkeypatch.context() as patch:
            patch.setattr(os, "getpid", lambda: server.pid)
            job = processes.launch(shop, "probe:report", stdout=subprocess.PIPE)
        with job:
            lowest = getattr(psutil, "IDLE_PRIORITY_CLASS", 19)
            assert job.stdout.readline().decode().split() == ["Łódź", str(int(lowest)), "True"]
            assert job.poll() is None
            server.kill()
            assert job.wait(10) == 1


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(start):
    mimetypes.add_type("text/plain", ".js")
    assert start().get("/static/workbench.js").headers["content-type"].startswith("text/javascript")
