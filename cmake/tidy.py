"""tidy.py BUILD_DIR FILE...: runs clang-tidy on the files, a folder at a time, as the build compiles them.

A unit's files are joined into one text, since some checks look only at the main file. Passes are remembered in the
user's cache, by the unit's text, headers, flags and checks.
"""

import bisect
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "unspool", "tidy")


@dataclass
class Unit:
    directory: str
    command: list[str]  # the compiler and its flags
    files: set[Path] = field(default_factory=set)


def units_in(build: Path, wanted: set[Path]) -> list[Unit]:
    """One for each target, with the files that the build compiles apart too."""
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words, file = shlex.split(entry["command"]), Path(entry["file"])
        output = words.index("-o")
        unit = units.setdefault(words[output + 1].partition(".dir/")[0], Unit(entry["directory"], words[:output]))
        is_joined = file.name.endswith(".unit.cpp")
        files = {ROOT / name for name in re.findall(r'"(.*)"', file.read_text())} if is_joined else {file}
        unit.files |= files & wanted
    return [each for each in units.values() if each.files]


def fingerprint(unit: Unit, joined: Path, tool: bytes) -> str:
    listing = subprocess.check_output([*unit.command, "-MM", joined], cwd=unit.directory, text=True)
    digest = hashlib.sha256(tool + shlex.join(unit.command).replace(str(ROOT), "").encode())
    for name in shlex.split(listing.replace("\\\n", " "))[1:]:
        digest.update(Path(unit.directory, name).read_bytes())
    return digest.hexdigest()


def complaints(unit: Unit, tool: bytes) -> str:
    files = sorted(unit.files)
    texts = [each.read_text() for each in files]
    starts = list(itertools.accumulate((each.count("\n") for each in texts), initial=1))

    def in_its_file(place: re.Match[str]) -> str:
        index = bisect.bisect_right(starts, int(place[1])) - 1
        return f"{files[index].relative_to(ROOT)}:{int(place[1]) - starts[index] + 1}"

    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "unit.cpp")
        joined.write_text("".join(texts))
        mark = PASSED / fingerprint(unit, joined, tool)
        if mark.exists():
            return ""
        tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(joined), "--", *unit.command[1:]]
        done = subprocess.run(tidy, cwd=unit.directory, capture_output=True, text=True)
    if done.returncode != 0:
        return (
            re.sub(re.escape(str(joined)) + r":(\d+)", in_its_file, done.stdout or done.stderr) or "clang-tidy failed"
        )
    mark.touch()
    return ""


def main(build: str, *names: str) -> int:
    files = {ROOT / each for each in names}
    units = sorted(units_in(Path(build), files), key=lambda each: -len(each.files))
    if unbuilt := files.difference(*(each.files for each in units)):
        sys.exit(f"clang-tidy: the build does not compile {', '.join(sorted(map(str, unbuilt)))}")
    tool = subprocess.check_output(["clang-tidy", "--version"]).split(b"Host")[0] + (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = [each for each in pool.map(complaints, units, itertools.repeat(tool)) if each]
    print(*failures, f"clang-tidy: {len(units) - len(failures)} of {len(units)} units are clean", sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
