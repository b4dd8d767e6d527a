import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("native.oracle")
sys.path.append(str(Path(__file__).parents[1] / "bench"))

collect_ignore_glob = ["test_*.py"] if sys.version_info < (3, 11) else []
