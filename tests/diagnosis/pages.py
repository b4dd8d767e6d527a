"""Each topic's page in docs/topics is made from one of its tests, and is the snapshot of that test's whole finding.

To write the pages anew, run the tests with UNSPOOL_WRITE_PAGES=1. To give a topic another example, delete its page.
"""

import difflib
import os
import re
import sys
import textwrap

from harness import ROOT, TORCH

_SECONDS = re.compile(r"(: | That took )[\d.]+ s of the [\d.]+ s spent compiling\.")
_SHARE = re.compile(r", and by that share about [\d.]+ s of the [\d.]+ s spent compiling")
_COMPILERS_WORDS = re.compile(
    r"(?<=does not compile, at relu: ).*|(?<=on this machine: ).*|The compiler refused `.*?`[^.]*\."
)
_HOOK_NUMBER = re.compile(r"(?<=_hooks gained the key )\d+")  # PyTorch counts hooks across the whole process
_PRELUDE = "Here `compiled` is `torch.compile` with the eager backend, and `whole` adds `fullgraph=True`."


def _wrapped(text):
    text = _SECONDS.sub(lambda found: "." if found[1] == ": " else "", text)
    text = _COMPILERS_WORDS.sub("…", _SHARE.sub("", text))
    return textwrap.wrap(_HOOK_NUMBER.sub("1", text), 116, break_long_words=False, break_on_hyphens=False)


def _page(finding, program, fixes, title):
    source = program.replace("  # here", "").strip()
    words = _wrapped(finding.summary)
    words += [f"  {each.code}  ← {each.remark}" for each in finding.evidence]
    words += _wrapped(" ".join(finding.notes))
    parts = [title, f"```python\n{source}\n```"]
    parts += [_PRELUDE] if re.search(r"\b(compiled|whole)\b", source) else []
    parts += ["## The finding", "```\n" + "\n".join(words) + "\n```"]
    if finding.suggestions:
        rows = [
            f"| {each.title} | {each.kind} | {each.changes or ('Nothing' if each.safety else 'That is up to you')} |"
            for each in finding.suggestions
        ]
        parts += ["\n".join(["| Suggestion | Kind | What it changes |", "|---|---|---|", *rows])]
    if fixes:
        after = fixes[0].applied_to(program).replace("  # here", "").strip()
        lines = list(difflib.unified_diff(source.split("\n"), after.split("\n"), n=0, lineterm=""))[2:]
        parts += ["## One way out", "```diff\n" + "\n".join(each for each in lines if each[0] != "@") + "\n```"]
    return "\n\n".join(parts) + "\n"


def check(finding, program, fixes, example=None):
    """The words are PyTorch's in part, so one version has the snapshots."""
    test = re.fullmatch(r".*::\w+\[(.*)\] \(call\)", os.environ["PYTEST_CURRENT_TEST"])
    example = example or (test and test[1])
    if not example or (TORCH, sys.version_info[:2]) != ((2, 16), (3, 11)):
        return
    path, title = ROOT / f"docs/topics/{finding.topic}.md", f"# `{finding.topic}`\n\nExample: {example}."
    page = _page(finding, program, fixes, title)
    if path.exists() and not path.read_text().startswith(title + "\n"):
        return
    if os.environ.get("UNSPOOL_WRITE_PAGES"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(page)
    assert page == path.read_text(), "\n".join(difflib.ndiff(path.read_text().split("\n"), page.split("\n")))
