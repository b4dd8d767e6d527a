"""A source file's text, exactly as it was saved: with its encoding, its line ends and its style."""

from __future__ import annotations

import ast
import collections
import functools
import io
import itertools
import re
import tokenize
import warnings
from collections.abc import Iterator

from unspool._native import Error

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_NARROWEST, _WIDEST = 88, 120


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, it ends no line at a form feed."""
    return _LINE.findall(text)


class Source:
    def __init__(self, path: str, text: str, encoding: str) -> None:
        self.path, self.text, self.encoding = path, text, encoding

    @staticmethod
    def decode(path: str, data: bytes) -> Source:
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
            return Source(path, data.decode(encoding), encoding)
        except (SyntaxError, UnicodeError) as error:
            raise Error(f"cannot read {path} as text: {error}") from None

    @property
    def data(self) -> bytes:
        return self.text.encode(self.encoding)

    def with_text(self, text: str) -> Source:
        return Source(self.path, text, self.encoding)

    @functools.cached_property
    def lines(self) -> list[str]:
        return lines_of(self.text)

    @functools.cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.lines))]

    def offset(self, line: int, column: int = 0) -> int:
        """Lines count from 1, and columns in bytes of UTF-8, as in `ast`."""
        if line > len(self.lines):
            return len(self.text)
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode(errors="ignore"))

    def line_at(self, offset: int) -> int:
        return len(lines_of(self.text[:offset] + "."))

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno or 0, node.end_col_offset or 0)

    def text_of(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        return self.text[slice(*self.span(node))]

    def indent_at(self, line: int) -> str:
        text = self.lines[line - 1]
        return text[: len(text) - len(text.lstrip(" \t"))]

    @functools.cached_property
    def tree(self) -> ast.Module:
        """Empty if the text is not Python."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module([], [])

    @functools.cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Its parent first."""
        while node in self._parents:
            node = self._parents[node]
            yield node

    @functools.cached_property
    def _tokens(self) -> list[tokenize.TokenInfo]:
        return list(tokenize.generate_tokens(io.StringIO(self.text, newline=None).readline)) if self.tree.body else []

    def comments_in(self, start: int, end: int) -> list[str]:
        comments = (each for each in self._tokens if each.type == tokenize.COMMENT)
        return [each.string for each in comments if start <= self._starts[each.start[0] - 1] + each.start[1] < end]

    @functools.cached_property
    def newline(self) -> str:
        ends = collections.Counter(each[len(each.rstrip("\r\n")) :] for each in self.lines)
        return next((end for end, _ in ends.most_common() if end), "\n")

    @functools.cached_property
    def indent(self) -> str:
        """One level of it."""
        return next((each.string for each in self._tokens if each.type == tokenize.INDENT), "    ")

    @functools.cached_property
    def quote(self) -> str:
        strings = [each.string for each in self._tokens if each.type == tokenize.STRING]
        singles = sum(each.endswith("'") for each in strings)
        return "'" if singles > sum(each.endswith('"') and not each.endswith('"""') for each in strings) else '"'

    @functools.cached_property
    def width(self) -> int:
        return min(_WIDEST, max([_NARROWEST, *(len(each.rstrip()) for each in self.lines)]))
