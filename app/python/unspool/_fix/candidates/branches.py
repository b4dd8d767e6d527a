"""Rewrites a branch on a tensor's value: with torch.where, with torch.cond, or by always taking it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from unspool._fix.candidates.branch_safety import SideReader, is_unshared
from unspool._fix.candidates.conditions import TensorTest, tensor_test
from unspool._fix.candidates.site import Line, Site, function_around, header_of
from unspool._fix.candidates.writing import (
    call_lines,
    finished,
    flat,
    free_name,
    last_name,
    operand,
    replacing,
    replacing_statements,
    stands_alone,
    substituted,
)
from unspool._fix.text.edits import Change, Edit
from unspool._fix.text.source import Source

_TOPICS = ("branch", "number_branch", "data_operator", "scalar", "data_guard", "fake_data", "random_branch")
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_RESULT = "return"
_WHERE = "Compute both sides, and choose with torch.where."
_COND = "Put the two sides under torch.cond, which runs only the one that is chosen."
_BOTH_RUN = (
    "Both sides then run each time, so they need one shape and dtype, and a NaN on the side not chosen can reach the "
    "gradient."
)
_ONE_SHAPE = "The sides then need one shape and dtype, and a tensor that only one uses gets a gradient of zero."
_A_COPY = "Where the branch gave the tensor itself, it then gives a copy."


@dataclass
class _Step:
    """An assignment, or the `return`."""

    target: str
    value: ast.expr
    #: Of `x += value`.
    sign: str = ""


@dataclass
class _Branch:
    line: Line
    test: TensorTest
    first: ast.If
    last: ast.stmt
    sides: tuple[list[_Step], list[_Step]]
    #: The targets that are read afterwards.
    outputs: list[str] = field(default_factory=list)


def _steps(source: Source, block: list[ast.stmt]) -> list[_Step] | None:
    steps = []
    for each in block:
        if isinstance(each, ast.Assign) and len(each.targets) == 1 and not isinstance(each.targets[0], ast.Tuple):
            steps.append(_Step(flat(source, each.targets[0]), each.value))
        elif isinstance(each, ast.AugAssign) and type(each.op) in _SIGNS:
            steps.append(_Step(flat(source, each.target), each.value, _SIGNS[type(each.op)]))
        elif isinstance(each, ast.Return) and each.value is not None and each is block[-1]:
            steps.append(_Step(_RESULT, each.value))
        elif not isinstance(each, ast.Pass):
            return None
    parts = [part for each in steps for part in ast.walk(each.value)]
    writes = any(isinstance(each, ast.Call) and last_name(each).endswith("_") for each in parts)
    is_named = all(each.target.isidentifier() for each in steps[:-1])
    return None if writes or not is_named or any(isinstance(x, (ast.NamedExpr, ast.Yield)) for x in parts) else steps


def _branch_at(site: Site, line: Line, statement: ast.If) -> _Branch | None:
    source, last, otherwise = line.source, statement, statement.orelse
    test, function = tensor_test(site, line, statement.test), function_around(source, statement)
    parent = next(source.around(statement))
    block = next(each for _, each in ast.iter_fields(parent) if isinstance(each, list) and statement in each)
    if not otherwise and isinstance(statement.body[-1], ast.Return):
        otherwise = block[block.index(statement) + 1 :]
    yes, no = _steps(source, statement.body), _steps(source, otherwise)
    is_elif = source.text_of(statement).startswith("elif")
    if test is None or function is None or not yes or no is None or is_elif or not stands_alone(source, statement):
        return None
    if (yes[-1].target == _RESULT) != (bool(no) and no[-1].target == _RESULT) or (test.guard and no):
        return None
    branch = _Branch(line, test, statement, otherwise[-1] if otherwise else last, (yes, no))
    start, end = source.span(statement)[0], source.span(branch.last)[1]
    in_loop = any(isinstance(each, (ast.For, ast.While)) for each in source.around(statement))
    names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
    read = {each.id for each in names if source.span(each)[0] >= end or (in_loop and source.span(each)[0] < start)}
    read |= {name for each in ast.walk(function) if isinstance(each, (ast.Global, ast.Nonlocal)) for name in each.names}
    targets = dict.fromkeys(each.target for each in yes + no)
    branch.outputs = [_RESULT] if _RESULT in targets else [x for x in targets if x in read or not x.isidentifier()]
    return branch if branch.outputs else None


def _text(source: Source, step: _Step, names: dict[str, str]) -> str:
    text = substituted(source, step.value, names)
    if not step.sign:
        return text
    is_loose = operand(source, step.value) != flat(source, step.value)
    return f"{names.get(step.target, step.target)} {step.sign} {f'({text})' if is_loose else text}"


def _worked_out(branch: _Branch, steps: list[_Step], suffix: str, lines: list[str]) -> dict[str, str]:
    """Adds the statements that must come first, and gives the text of each output."""
    source = branch.line.source
    names: dict[str, str] = {}
    shared = {each.target for each in branch.sides[0]} & {each.target for each in branch.sides[1]}
    read = {getattr(node, "id", "") for side in branch.sides for each in side for node in ast.walk(each.value)}
    other = branch.sides[steps is branch.sides[0]]
    for step in steps:
        text = _text(source, step, names)
        if step is steps[-1] and [step.target] == branch.outputs:
            names[step.target] = text
            continue
        is_read_by_other = other and step.target in read
        is_own = step.target not in {*branch.outputs, *shared} and not is_read_by_other
        names[step.target] = step.target if is_own else free_name(source, f"{_last_name_of(step.target)}_{suffix}")
        lines.append(f"{names[step.target]} = {text}")
    return {each: names.get(each, each) for each in branch.outputs}


def _last_name_of(target: str) -> str:
    return last_name(ast.parse(target, mode="eval").body) or "value"


def _lead(output: str) -> str:
    return "return " if output == _RESULT else f"{output} = "


def _guarded(branch: _Branch, lines: list[str]) -> list[str]:
    indent = branch.line.source.indent
    return [f"if {branch.test.guard}:", *(indent + each for each in lines)] if branch.test.guard else lines


def _indent_of(branch: _Branch) -> str:
    source = branch.line.source
    return source.indent_at(branch.first.lineno) + source.indent * bool(branch.test.guard)


def _with_where(branch: _Branch) -> list[str]:
    source, test = branch.line.source, branch.test.text
    lines: list[str] = []
    if len(branch.outputs) > 1 or len(branch.sides[0]) + len(branch.sides[1]) > 2 + bool(branch.sides[1]):
        test = free_name(source, "condition")
        lines.append(f"{test} = {branch.test.text}")
    yes = _worked_out(branch, branch.sides[0], "if", lines)
    no = _worked_out(branch, branch.sides[1], "else", lines)
    for each in branch.outputs:
        lines += call_lines(source, _indent_of(branch), f"{_lead(each)}torch.where(", [test, yes[each], no[each]])
    return _guarded(branch, lines)


def _with_cond(site: Site, branch: _Branch) -> list[str] | None:
    """A side may not give one of its inputs back, so that is cloned."""
    source, (output, *more) = branch.line.source, branch.outputs
    if more or not output.isidentifier():
        return None
    names = [node for side in branch.sides for each in side for node in ast.walk(each.value)]
    tensors = [each.id for each in names if isinstance(each, ast.Name) and site.tensor(branch.line, each)]
    is_kept = any(output not in [each.target for each in side if not each.sign] for side in branch.sides)
    inputs = ", ".join(dict.fromkeys([*[output] * is_kept, *tensors]))
    lines: list[str] = []
    functions = []
    for steps, name in zip(branch.sides, ("if_true", "if_false"), strict=True):
        is_last = bool(steps) and steps[-1].target == output
        result = _text(source, steps[-1], {}) if is_last else output
        result += ".clone()" * (result.isidentifier() and (is_last or not steps))
        if len(steps) <= is_last:
            functions.append(f"lambda {inputs}: {result}" if inputs else f"lambda: {result}")
            continue
        functions.append(free_name(source, name))
        body = [f"{each.target} = {_text(source, each, {})}" for each in steps[: len(steps) - is_last]]
        lines += [f"def {functions[-1]}({inputs}):", *(source.indent + each for each in [*body, f"return {result}"])]
    arguments = [branch.test.text, *functions, f"({inputs}{',' * (inputs.isidentifier())})"]
    return _guarded(branch, lines + call_lines(source, _indent_of(branch), f"{_lead(output)}torch.cond(", arguments))


def _risk(site: Site, branch: _Branch, computes_both: bool) -> str:
    general = _BOTH_RUN if computes_both else _ONE_SHAPE
    reader, (output, *more) = SideReader(site, branch.line), branch.outputs
    if more or not branch.test.is_sound or not output.isidentifier():
        return general
    function = function_around(branch.line.source, branch.first)
    itself = [each for each in ast.walk(function or branch.first) if isinstance(each, ast.Name) and each.id == output]
    sides: list[ast.expr] = []
    kept = set()
    for steps in branch.sides:
        for each in steps[:-1]:
            if each.sign or not reader.is_number(each.value):
                return general
            reader.numbers.add(each.target)
        if steps and (steps[-1].target != output or steps[-1].sign):
            return general
        sides.append(steps[-1].value if steps else itself[0])
        kept |= {sides[-1].id} if isinstance(sides[-1], ast.Name) else set()
    if not reader.allows(sides, computes_both):
        return general
    return "" if all(is_unshared(branch.line, branch.first, each) for each in kept) else _A_COPY


def _for_statement(site: Site, line: Line, statement: ast.If) -> Iterator[Change]:
    if (branch := _branch_at(site, line, statement)) is None:
        return
    for name, title, lines in (("where", _WHERE, _with_where(branch)), ("cond", _COND, _with_cond(site, branch))):
        if lines is not None:
            edits = finished(line.source, [replacing_statements(line.source, statement, branch.last, lines)])
            yield Change(name, "rewrite", title, edits, _risk(site, branch, computes_both=name == "where"))


def _for_choice(site: Site, line: Line, choice: ast.IfExp) -> Iterator[Change]:
    source, sides = line.source, [choice.body, choice.orelse]
    if (test := tensor_test(site, line, choice.test)) is None or test.guard:
        return
    text = f"torch.where({test.text}, {flat(source, choice.body)}, {flat(source, choice.orelse)})"
    is_sound = test.is_sound and SideReader(site, line).allows(sides, computes_both=True)
    risk = _BOTH_RUN if not is_sound else _A_COPY if any(isinstance(each, ast.Name) for each in sides) else ""
    yield Change("where", "rewrite", _WHERE, finished(source, [replacing(source, choice, text)]), risk)


def _always_taken(site: Site, line: Line, statement: ast.If) -> Iterator[Change]:
    """For a test that only saves work, as `if mask.any():` does."""
    source, test = line.source, statement.test
    if statement.orelse or (found := tensor_test(site, line, test)) is None:
        return
    leaves = isinstance(statement.body[-1], (ast.Continue, ast.Return))
    if any(isinstance(each, (ast.Raise, ast.Break, ast.Assert)) for each in statement.body):
        return
    lead = "not torch.compiler.is_compiling() and " if leaves else "torch.compiler.is_compiling() or "
    whole = flat(source, test) if not isinstance(test, (ast.BoolOp, ast.IfExp)) else operand(source, test)
    if found.guard and not leaves and isinstance(test, ast.BoolOp):
        start = source.span(test.values[-1])[0]
        edit = Edit(source.path, start, source.span(test)[1], f"({lead}{flat(source, test.values[-1])})")
    else:
        edit = replacing(source, test, lead + whole)
    risk = "Compiled code then does the work that the test saves, which is right only if that work changes nothing."
    title = f"When compiling, {'never' if leaves else 'always'} take the branch."
    yield Change("skip_test", "rewrite", title, finished(source, [edit]), risk)


def branches(site: Site) -> Iterator[Change]:
    for line in site.lines if site.finding.topic in _TOPICS else ():
        if (statement := line.statement) is None:
            continue
        for each in header_of(statement):
            if isinstance(each, ast.IfExp):
                yield from _for_choice(site, line, each)
        if isinstance(statement, ast.If):
            yield from _for_statement(site, line, statement)
            yield from _always_taken(site, line, statement)
