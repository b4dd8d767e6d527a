"""bare_root.py ROOT PYTHON_PREFIX WHEEL PICTURE: tries the wheel in a Debian root with no Qt, Graphviz or compiler.

An ordinary user installs it, records a program with this Python's PyTorch, writes a report, and opens the window on an
X server. Run it as root, in a mount namespace of its own.
"""

import importlib.util
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageChops

root, python, wheel, picture = map(Path, sys.argv[1:])
home = root / "tmp/an ordinary user"
environment = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/tmp/an ordinary user", "LANG": "C.UTF-8"}


def inside(*words):
    return ["chroot", "--userspec=nobody:nogroup", root, "env", "-C", environment["HOME"], *words]


def run(*words, **variables):
    return subprocess.run(inside(*words), env=environment | variables, capture_output=True, text=True, timeout=300)


def succeed(*words, **variables):
    done = run(*words, **variables)
    assert done.returncode == 0, done.stderr


def screen(folder):
    data = (folder / "Xvfb_screen0").read_bytes()
    header = struct.unpack(">25I", data[:100])  # of an xwd file
    return Image.frombytes("RGB", header[4:6], data[header[0] + 12 * header[19] :], "raw", "BGRX", header[12])


def settled(viewer, folder, unlike):
    """The screen, once it has changed and then stopped changing."""
    seen = []
    while len(seen) < 8 or seen[-1] != seen[-8] or seen[-1] == unlike or len(seen[-1].getcolors(1 << 24)) < 100:
        assert viewer.poll() is None and len(seen) < 120, "the window did not appear, or did not answer"
        time.sleep(0.5)
        seen.append(screen(folder))
    return seen[-1]


def window(display, folder):
    """Opens the window, and turns to its graph."""
    another_qt = {"QT_PLUGIN_PATH": "/another/qt", "QT_QPA_PLATFORM_PLUGIN_PATH": "/another/qt/platforms"}
    variables = environment | another_qt | display
    shutil.rmtree(home / ".config", ignore_errors=True)
    viewer = subprocess.Popen(inside("venv/bin/unspool", "view", "run.unspool"), env=variables, stderr=subprocess.PIPE)
    try:
        settled(viewer, folder, None)
        focus = ["xdotool", "search", "--onlyvisible", "--name", "unspool", "windowfocus", "--sync"]
        subprocess.run(focus, env=variables, check=True, timeout=60)
        first = settled(viewer, folder, None)
        subprocess.run(["xdotool", "key", "ctrl+3"], env=variables, check=True)
        return settled(viewer, folder, first)
    finally:
        viewer.kill()
        complaints = viewer.communicate()[1].decode()
        assert "fontconfig" not in complaints.lower(), complaints


assert not [each for pattern in ("lib/*/libQt*", "lib/*/libgvc*", "bin/cc") for each in (root / "usr").glob(pattern)]
for each in ("dev", "proc"):
    subprocess.run(["mount", "--rbind", f"/{each}", root / each], check=True)
packages = Path(importlib.util.find_spec("torch").origin).parents[1]
for source, name in ((python, "python"), (packages, "packages")):
    (root / "opt" / name).mkdir(exist_ok=True)
    subprocess.run(["mount", "--bind", "-o", "ro", source, root / "opt" / name], check=True)
shutil.rmtree(home, ignore_errors=True)
home.mkdir()
shutil.chown(home, "nobody")
shutil.copy(wheel, home)
shutil.copy(Path(__file__).parents[1] / "fixtures/format-2.unspool", home / "run.unspool")
succeed("/opt/python/bin/python", "-m", "venv", "venv")
succeed("venv/bin/python", "-m", "pip", "install", "--no-index", wheel.name)

(next(home.glob("venv/lib/*/site-packages")) / "torch.pth").write_text("/opt/packages")
shutil.copy(Path(__file__).parents[2] / "app/examples/failing_closure.py", home / "train.py")
recorded = run("venv/bin/unspool", "record", "-o", "own.unspool", "train.py", USER="nobody").stderr
assert "train.py:15" in recorded, recorded

succeed("venv/bin/unspool", "report", "run.unspool")
assert "<g data-lines=" in (home / "report.html").read_text()

with tempfile.TemporaryDirectory() as name:
    reading, writing = os.pipe()
    words = [
        "Xvfb",
        "-displayfd",
        str(writing),
        "-screen",
        "0",
        "1600x1000x24",
        "-fbdir",
        name,
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    server = subprocess.Popen(words, pass_fds=[writing], stderr=subprocess.DEVNULL)
    os.close(writing)
    try:
        with open(reading) as numbers:
            display = {"DISPLAY": f":{int(numbers.readline())}"}
        drawn = window(display, Path(name))
        drawn.save(picture)
        next(home.glob("venv/lib/*/site-packages/unspool/_bundled/graphviz/dot")).unlink()
        undrawn = window(display, Path(name))
        _, top, _, bottom = ImageChops.difference(drawn, undrawn).getbbox() or (0, 0, 0, 0)
        assert bottom - top > 200, "the window drew no graph"
    finally:
        server.terminate()
        server.wait()

refusal = run("venv/bin/unspool", "view", "run.unspool", **display).stderr
assert f"could not connect to display {display['DISPLAY']}" in refusal, refusal
for library in ("libX11.so.6", "libglib-2.0.so.0"):
    file = next(root.glob(f"usr/lib/*/{library}"))
    hidden = file.rename(file.with_name("hidden"))
    try:
        refusal = run("venv/bin/unspool", "view", "run.unspool", **display).stderr
    finally:
        hidden.rename(file)
    assert f"lacks {library}" in refusal, refusal
libc = run("getconf", "GNU_LIBC_VERSION").stdout.strip()
shutil.rmtree(home)
print(f"{wheel.name} works in a bare root with {libc}. The window is in {picture}")
