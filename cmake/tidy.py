"""tidy.py BUILD_DIR FILE...: runs clang-tidy on each file whose text, headers, flags or checks are new to it.

A full run takes many minutes on two cores, so passes are remembered in the user's cache.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "unspool", "tidy")


def fingerprint(entry: dict[str, str], tool: bytes) -> str:
    words = shlex.split(entry["command"])
    listing = subprocess.check_output(
        [*words[: words.index("-o")], "-MM", entry["file"]], cwd=entry["directory"], text=True
    )
    digest = hashlib.sha256(tool + entry["command"].replace(str(ROOT), "").encode())
    for name in shlex.split(listing.replace("\\\n", " "))[1:]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def main(build: str, *files: str) -> int:
    entries = {Path(each["file"]): each for each in json.loads(Path(build, "compile_commands.json").read_text())}
    tool = subprocess.check_output(["clang-tidy", "--version"]).split(b"Host")[0] + (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)

    def passes(file: str) -> bool:
        mark = PASSED / fingerprint(entries[ROOT / file], tool)
        if mark.exists():
            return True
        done = subprocess.run(["clang-tidy", "--quiet", "-p", build, file], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
            return False
        mark.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, files)).count(False)
    print(f"clang-tidy: {len(files) - failures} of {len(files)} files are clean")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
