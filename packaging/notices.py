"""The licences of all that a wheel holds. A library whose licence cannot be found stops the build."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

#: Compiled into unspool's own files, so that no file's name gives them away.
COMPILED_IN = ["cli11", "fmt", "nlohmann_json", "spdlog", "libstdcxx", "libgcc"]
#: Qt's own build comes with ICU, and has the others compiled in. These packages have their licences.
IN_QT = ["qt6-main", "icu", "double-conversion", "harfbuzz", "libpng", "pcre2"]
LICENSED_WITH = {"libfreetype6": "freetype"}

NOTICE = """\
This wheel holds the works below. They are unchanged, apart from the names of their shared libraries. Each folder
here has a work's copyright notice and licence.

Qt {qt} is the Qt Company's build, from PySide6, and is used under the GNU Lesser General Public License, version 3.
Its source is at https://download.qt.io/archive/qt/, and qt6-main/qtbase-{qt}.spdx credits the code that it includes.
Graphviz is used under the Eclipse Public License, and its source is at https://gitlab.com/graphviz/graphviz.
Both are in unspool.libs and unspool/_bundled, as shared libraries and a program of its own. You may replace them, or
build unspool from source against your own.

GCC's runtime is linked in under the GCC Runtime Library Exception. SQLite is in the public domain.
FreeType, by the FreeType Project, is used under the FreeType License, and D-Bus under the Academic Free License.
Versions are those of conda-forge's packages, whose recipes name the sources.

"""


def licences_of(package: dict[str, Any], environment: Path) -> list[Path]:
    found = [environment / each for each in package["files"] if each.startswith("share/licenses/")]
    found += [each for each in Path(package["extracted_package_dir"], "info/licenses").rglob("*") if each.is_file()]
    if not found and package["name"] != "libsqlite":
        raise SystemExit(f"{package['name']} has no licence file")
    return found


def write_notices(tree: Path, environment: Path, from_qt: set[str]) -> None:
    """`from_qt` has the names of the libraries that did not come from a conda package."""
    records = (json.loads(each.read_text()) for each in (environment / "conda-meta").glob("*.json"))
    packages = {each["name"]: each for each in records}
    owners = {file: name for name, package in packages.items() for file in package["files"]}
    libraries = {re.sub(r"-[0-9a-f]{8}(?=\.)", "", each.name) for each in (tree / "unspool.libs").iterdir()}
    held = {owners[f"lib/{each}"] for each in libraries - from_qt} | {"graphviz", *COMPILED_IN}
    held = {LICENSED_WITH.get(each, each) for each in held}

    folder = tree / "unspool/_bundled/licences"
    licences = {name: licences_of(packages[name], environment) for name in [*held, *IN_QT]}
    qt = packages["qt6-main"]["version"]
    # The Lesser GPL and GCC's exception both add to the GPL's text.
    general = Path(packages["binutils_impl_linux-64"]["extracted_package_dir"], "info/licenses/COPYING3")
    licences["qt6-main"] += [general, environment / f"lib/qt6/sbom/qtbase-{qt}.spdx"]
    licences["libgcc"].append(general)
    (pybind11,) = environment.glob("lib/python3.??/site-packages/pybind11-*.dist-info")
    licences["pybind11"] = [pybind11 / "licenses/LICENSE"]
    for name, files in licences.items():
        for file in files:
            (folder / name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / name)

    for name in ("libgcc", "libstdcxx"):  # these packages have the licence, but the code is the compiler's own
        packages[name]["version"] = packages[f"{name}-devel_linux-64"]["version"]
    lines = [f"{name} {packages[name]['version']}: {packages[name]['license']}" for name in held]
    lines += [f"{name}, as in Qt: {packages[name]['license']}" for name in IN_QT[1:]]
    lines.append(f"{pybind11.stem.replace('-', ' ')}: BSD-3-Clause")
    (folder / "NOTICE").write_text(NOTICE.format(qt=qt) + "".join(f"{each}\n" for each in sorted(lines)))
