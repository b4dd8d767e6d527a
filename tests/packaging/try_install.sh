#!/usr/bin/env bash
# try_install.sh PYTHON REQUIREMENT [window|no-window] [PIP ARGS]
# Installs unspool into a new environment, and does the main job there, outside the checkout. torch is PYTHON's.
set -euo pipefail
python=$1 requirement=$2 window=${3:-window}
example=$(readlink -f "$(dirname "$0")/../../app/examples/failing_closure.py")
[[ ! -f $requirement ]] || requirement=$(readlink -f "$requirement")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$python" -m venv venv
venv/bin/python -m pip install -q --upgrade pip # an old one has no -C
venv/bin/python -m pip install -q "$requirement" "${@:4}"
"$python" -c 'import importlib.util as u, pathlib as p; print(p.Path(u.find_spec("torch").origin).parents[1])' \
    >"$(venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/torch.pth"
[[ $(venv/bin/python -c 'import unspool; print(unspool.__file__)') == "$folder"/* ]]

cp "$example" train.py
venv/bin/unspool record -o run.unspool train.py 2>record.log || true
grep 'train.py:15' record.log || { cat record.log && exit 1; }
venv/bin/unspool report run.unspool -o report.html
grep -q 'train.py:15' report.html
venv/bin/python -c 'import sys, unspool_pytest; assert "unspool" not in sys.modules'
if [[ $window == window ]]; then
    PATH= venv/bin/unspool report run.unspool -o report.html # with no Graphviz but its own
    grep -q '<g data-lines' report.html
    venv/bin/unspool view run.unspool --screenshot window.png
    test -s window.png
else
    (venv/bin/unspool view run.unspool --screenshot window.png 2>&1 || true) | grep qt6-base-dev
fi
echo "$requirement does the main job ($window)"
