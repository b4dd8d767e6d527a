"""CPython's own tests of the language, from the installed Python, with their bodies interpreted by the tracer."""

import functools
import unittest

import pytest
import unspool

pytestmark = pytest.mark.usefixtures("quick_collections")

SUITES = [
    pytest.importorskip(f"test.test_{name}", reason="needs CPython's test package")
    for name in [
        "generators",
        "yield_from",
        "scope",
        "contextlib",
        "with",
        "positional_only_arg",
        "keywordonlyarg",
        "exception_variations",
        "super",
        "patma",
    ]
]

LEFT_OUT = {
    f"test_patma.TestTracing.test_{name}": "it tests sys.settrace, and the tracer sends no line events"
    for name in [
        "default_capture",
        "default_wildcard",
        "no_default",
        "only_default_capture",
        "only_default_wildcard",
        "unreachable_code",
    ]
}


def methods():
    loader = unittest.TestLoader()
    for suite in SUITES:
        for case in vars(suite).values():
            if isinstance(case, type) and issubclass(case, unittest.TestCase) and case.__module__ == suite.__name__:
                owner = f"{suite.__name__.removeprefix('test.')}.{case.__name__}"
                for name in loader.getTestCaseNames(case):
                    reason = LEFT_OUT.get(f"{owner}.{name}")
                    marks = [pytest.mark.skip(reason=reason)] if reason else []
                    yield pytest.param(case, name, id=f"{owner}.{name}", marks=marks)


def run(case):
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    return result


@pytest.mark.parametrize(("case_class", "name"), list(methods()))
def test_a_method_passes_under_the_tracer(case_class, name):
    case, steps = case_class(name), []
    method = getattr(case, name)
    setattr(case, name, functools.wraps(method)(lambda: steps.append(unspool.trace(method).steps)))
    result = run(case)
    if result.skipped:
        pytest.skip(result.skipped[0][1])
    if not result.wasSuccessful():
        if not run(case_class(name)).wasSuccessful():
            pytest.skip("it fails here without the tracer too")
        pytest.fail("\n".join(text for _, text in result.errors + result.failures), pytrace=False)
    assert steps[0] > 0
