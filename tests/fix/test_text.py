"""Edits, patches and printed lines."""

import difflib

import pytest
import unspool
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from unspool._fix.proof.printed import first_difference
from unspool._fix.text import applying
from unspool._fix.text.edits import Change, Edit, Files, Version
from unspool._fix.text.patches import patch_between, read_patch

reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)


def changed(version, path, start, end, text):
    return version.then(Change("edit", "rewrite", "", (Edit(str(path), start, end, text),)))


@reusing_files
@given(st.permutations(range(6)), st.lists(st.text("xyz\n", max_size=4), min_size=6, max_size=6), st.integers(0, 5))
def test_dropping_a_change_leaves_the_others_where_they_were(tmp_path, order, texts, dropped):
    (path := tmp_path / "a.py").write_text("<0>,<1>,<2>,<3>,<4>,<5>")
    version, wanted = Version(Files()), path.read_text()
    for index, number in enumerate(order):
        start = version[str(path)].text.index(f"<{number}>")
        version = changed(version, path, start, start + 3, texts[number])
        wanted = wanted if index == dropped else wanted.replace(f"<{number}>", texts[number])
    assert version.without(dropped)[str(path)].text == wanted


def test_a_change_that_a_later_one_builds_on_cannot_be_dropped(tmp_path):
    (path := tmp_path / "a.py").write_text("abc")
    assert changed(changed(Version(Files()), path, 1, 2, "long"), path, 2, 3, "a").without(0) is None


lines = st.lists(st.sampled_from(["a = 1", "b = 'é'", "", "-- x", "++ y", "\tc"]), min_size=1, max_size=12)


@reusing_files
@given(lines, lines, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-8-sig"]), st.booleans())
def test_a_patch_that_we_write_reads_back(tmp_path, monkeypatch, old, new, end, encoding, has_last_end):
    monkeypatch.chdir(tmp_path)
    before, after = (end.join([*each, f"# {name}"]) + end * has_last_end for each, name in ((old, "old"), (new, "new")))
    (path := tmp_path / "my file.py").write_bytes(before.encode(encoding))
    original = Version(Files())
    (tmp_path / "p").write_bytes(patch_between(original, changed(original, path, 0, len(before), after)))
    version, is_applied = read_patch("p", Files())
    assert version[str(path)].data == after.encode(encoding) and not is_applied


@pytest.mark.parametrize(
    "save", [str.encode, lambda x: x.replace("\n", "\r\n").encode("utf-8-sig"), lambda x: x.encode("utf-16")]
)
def test_a_patch_is_read_however_it_was_saved_and_from_a_folder_below(tmp_path, monkeypatch, save):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").write_bytes(b"# moved\r\nx = 1\r\ny = 2\r\n")
    diff = difflib.unified_diff(["x = 1\n", "y = 2\n"], ["x = 1\n", "y = 3\n"], "a/src/a.py", "b/src/a.py")
    (tmp_path / "p").write_bytes(save("".join(diff)))
    monkeypatch.chdir(tmp_path / "src")
    assert read_patch("../p", Files())[0][str(tmp_path / "src/a.py")].data == b"# moved\r\nx = 1\r\ny = 3\r\n"


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        ("hello", "not a unified diff"),
        ("--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n-x = 1\n", "cut off"),
        ("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 5\n+x = 6\n", "does not fit a.py"),
        ("--- a/b.py\n+++ b/b.py\n@@ -1 +1 @@\n-x = 1\n+x = 6\n", "does not exist"),
        ("--- a/a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-x = 1\n", "deletes"),
    ],
)
def test_a_bad_patch_is_refused(tmp_path, monkeypatch, patch, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_text("x = 1\n")
    (tmp_path / "p").write_text(patch)
    with pytest.raises(unspool.Error, match=said):
        read_patch("p", Files())


def test_if_one_file_cannot_be_written_none_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_text("x = 1\n")
    version = changed(Version(Files()), tmp_path / "a.py", 0, 1, "y")
    version = changed(version, tmp_path / "no folder/b.py", 0, 0, "z = 1\n")
    with pytest.raises(unspool.Error, match="Nothing was applied"):
        applying.apply(version, 0)
    assert [each.name for each in tmp_path.iterdir()] == ["a.py"] and (tmp_path / "a.py").read_text() == "x = 1\n"


@pytest.mark.parametrize(
    ("original", "edited", "again", "is_same"),
    [
        ("loss 0.1234", "loss 0.1235", [], True),
        ("loss 0.1234", "loss 0.1237", [], False),
        ("count 7", "count 8", [], False),
        ("loss 1.5 in 0.0s", "loss 1.5 in 12.3s", [], True),
        ("loss 1.5 wall 3.11", "loss 1.5 wall 9.4", ["loss 1.5 wall 3.52"], True),
        ("loss 1.5 wall 3.11", "loss 2.5 wall 9.4", ["loss 1.5 wall 3.52"], False),
        ("loss nan", "loss 1.0", [], False),
    ],
)
def test_printed_lines_may_differ_by_rounding_and_by_timing(original, edited, again, is_same):
    assert (first_difference([original], [edited], [again], False) is None) == is_same
