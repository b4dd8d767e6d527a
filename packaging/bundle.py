"""bundle.py WHEEL ENVIRONMENT FOLDER: makes a wheel for any Linux with glibc 2.28, with its own Qt and Graphviz.

ENVIRONMENT is the conda environment that built WHEEL, with PySide6 in its folder `pyside`. auditwheel copies in the
libraries under names of their own, so that no other Qt in the user's environment can be mistaken for them.
"""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from notices import write_notices

QT_PLUGINS = [
    "platforms/libqxcb.so",
    "platforms/libqwayland-generic.so",
    "platforms/libqoffscreen.so",
    "platforminputcontexts/libcomposeplatforminputcontextplugin.so",
    "wayland-shell-integration/libxdg-shell.so",
    "wayland-decoration-client/libbradient.so",
]
QT_LIBRARIES = ["libicu*", *(f"libQt6{each}.so.6" for each in "Core Gui Widgets DBus XcbQpa WaylandClient".split())]
GRAPHVIZ_PLUGINS = ("libgvplugin_core.", "libgvplugin_dot_layout.")


def run(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return done.stdout


def unpack(wheel: Path, folder: Path) -> Path:
    run(sys.executable, "-m", "wheel", "unpack", wheel, "-d", folder)
    return next(folder.iterdir())


def pack(tree: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    run(sys.executable, "-m", "wheel", "pack", tree, "-d", folder)
    return max(folder.glob("*.whl"), key=lambda each: each.stat().st_mtime)


def copy(source: Path, destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, destination))


def add_qt(package: Path, environment: Path, libraries: Path) -> None:
    """Puts the plugins in the package, and the libraries where auditwheel is to find them."""
    qt = environment / "pyside/PySide6/Qt"
    copies = [copy(qt / "plugins" / each, package / "_bundled/qt" / each) for each in QT_PLUGINS]
    copies += [copy(each, libraries / each.name) for pattern in QT_LIBRARIES for each in (qt / "lib").glob(pattern)]
    # Qt links OpenGL, which the window never uses and servers lack. auditwheel copies it only under its full name.
    opengl = (environment / "lib/libGL.so.1").resolve().name
    run("patchelf", "--replace-needed", "libGL.so.1", opengl, package / "unspool-view", *copies)
    (package / "qt.conf").write_text("[Paths]\nPlugins = _bundled/qt\n")


def add_graphviz(package: Path, environment: Path) -> None:
    folder = package / "_bundled/graphviz"
    copy(environment / "bin/dot", folder / "dot")
    # Graphviz lists what each plugin offers in a block that begins with the plugin's file name.
    (listing,) = (environment / "lib/graphviz").glob("config*")
    blocks = re.findall(r"^(\S+)( \w+ \{$.*?^\}\n)", listing.read_text(), re.MULTILINE | re.DOTALL)
    kept = {name: rest for name, rest in blocks if name.startswith(GRAPHVIZ_PLUGINS)}
    for name in kept:
        copy(listing.with_name(name), folder / name)
    (folder / listing.name).write_text("".join(name + rest for name, rest in kept.items()))


def main(wheel: Path, environment: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        tree = unpack(wheel, scratch / "plain")
        package = tree / "unspool"
        if not (package / "unspool-view").exists():
            sys.exit("the wheel was built without the window")
        for built in (package / "unspool-view", *package.glob("_native*.so")):
            run("patchelf", "--remove-rpath", built)  # the compiler points it at the environment
        add_qt(package, environment, scratch / "qt")
        add_graphviz(package, environment)
        options = [f"--plat=manylinux_2_28_{platform.machine()}", f"--ldpaths={scratch / 'qt'}:{environment / 'lib'}"]
        options += ["--only-plat", "-z1"]
        run(sys.executable, "-m", "auditwheel", "repair", *options, "-w", scratch / "repaired", pack(tree, scratch))
        tree = unpack(next((scratch / "repaired").iterdir()), scratch / "whole")
        write_notices(tree, environment, {each.name for each in (scratch / "qt").iterdir()})
        print(pack(tree, output))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
