"""The HTML report, in a real browser, and what a notebook shows."""

import re
import shutil

import pytest
import unspool
from harness import FIXTURE, ROOT, assert_refused, cli

TOUR = ROOT / "tests/fixtures/format-2.unspool"
MARKUP = "</script><img src=x onerror=alert(1)>"

BLANK_LINES = "\n" * 30

HOSTILE = f"""
def step(x):
    label = "{MARKUP}"
    x = x + 1
    if x.sum() > len(label + "{MARKUP}"):
        return x
    return -x

compiled(step)(torch.ones(2))
{BLANK_LINES}
def elsewhere():
    return "a secret far from any finding"
"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, or any HTML, offline. The test fails if a page has an error or asks for anything."""
    faults, contexts = [], []

    def opened(source, fragment="", **options):
        path = tmp_path / f"page{len(contexts)}.html"
        if isinstance(source, str):
            path.write_text('<meta charset="utf-8">' + source, encoding="utf-8")
        else:
            unspool.report(source, path)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield opened
    for each in contexts:
        each.close()
    assert faults == []


def variables(stepper):
    return set(stepper.locator(".values > .variable .name, .values > details > summary .name").all_text_contents())


def test_the_first_screen_has_the_cause_its_line_and_the_advice(visit):
    page = visit(TOUR, viewport={"width": 1366, "height": 768})
    findings = unspool.open(TOUR).summary().findings
    assert page.locator("article h3").all_text_contents() == [each.summary for each in findings]
    for part, text in [("h3", findings[0].summary), (".evidence .here", "peak > ceiling"), (".advice", "torch.")]:
        element = page.locator(f"#finding-1 {part}").filter(has_text=text).first
        assert element.bounding_box()["y"] < 700


def test_stepping_shows_what_the_recording_holds_and_a_step_has_a_link(visit):
    run = unspool.open(TOUR)
    page = visit(TOUR)
    stepper = page.locator("#finding-1 .stepper")
    last = run.summary().findings[0].step
    for step in range(last, last - 12, -1):
        frames = run.at(step).frames
        assert stepper.locator(".step").text_content() == f"Step {step}"
        assert stepper.locator(".source .here").get_attribute("data-number") == str(frames[0].line)
        assert stepper.locator(".frames button").count() == len(frames)
        shown = stepper.locator(".values").text_content()
        assert all(f"{name} = {each.text}" in shown for name, each in (frames[0].locals | frames[0].cells).items())
        stepper.press("ArrowLeft")
    assert page.url.endswith(f"#finding-1-step-{last - 12}")
    stepper.locator(".frames button").last.click()
    assert "x" in variables(stepper) and "ceiling" not in variables(stepper)

    second = run.summary().findings[1]
    linked = visit(TOUR, f"#finding-2-step-{second.step - 1}").locator("#finding-2 .step")
    assert linked.text_content() == f"Step {second.step - 1}" and 0 < linked.bounding_box()["y"] < 700
    assert visit(TOUR, f"#{second.id}").locator("#finding-2").bounding_box()["y"] < 100


def test_a_box_of_a_graph_leads_to_its_code(visit):
    graph = visit(TOUR).locator("#graph-failed")
    graph.locator("svg g").filter(has_text="matmul").first.click()
    assert "matmul" in graph.locator(".listing .here").first.text_content()


def test_it_is_light_or_dark_and_reads_without_scripts_or_on_a_phone(visit):
    def brightness(page, part):
        return sum(map(int, re.findall(r"\d+", page.evaluate(f"getComputedStyle(document.body).{part}"))[:3])) / 3

    light = visit(FIXTURE, color_scheme="light", viewport={"width": 400, "height": 800})
    dark = visit(FIXTURE, color_scheme="dark", java_script_enabled=False)
    assert brightness(light, "color") < 60 and brightness(light, "backgroundColor") > 200
    assert brightness(dark, "color") > 200 and brightness(dark, "backgroundColor") < 60
    assert light.evaluate("document.documentElement.scrollWidth") <= 400
    assert dark.locator("#finding-1 .evidence .here").filter(has_text="peak > ceiling").is_visible()


def test_the_users_text_stays_text_on_the_page_and_in_a_notebook(visit, record):
    formatters = pytest.importorskip("IPython.core.formatters")
    run = record(HOSTILE, "<b>&'é.py")
    page = visit(run)
    assert MARKUP in page.locator(".evidence .here").first.text_content()
    assert MARKUP in page.locator(".values").text_content() and "<b>&'é.py" in page.locator(".where").text_content()
    assert page.locator("img, b").count() == 0

    shown = [formatters.HTMLFormatter()(each) for each in (run.summary(), run, run.graphs[0])]
    notebook = visit("".join(shown))
    assert notebook.locator("td code").filter(has_text=MARKUP).count() >= 2 and notebook.locator("img").count() == 0
    assert "add" in notebook.locator("svg").text_content()
    notebook.get_by_text("The whole report").click()
    assert MARKUP in notebook.frame_locator("iframe").locator(".values").text_content()


def test_it_lists_the_source_that_it_discloses_and_holds_no_other(record, tmp_path):
    run = record(HOSTILE)
    done = cli("report", run.path, cwd=tmp_path)
    page = (tmp_path / "report.html").read_text()
    first, last = map(int, re.search(rf"{run.source.name}</td><td>(\d+)–(\d+)</td>", page).groups())
    assert first <= run.line("def step") and run.line("return -x") <= last
    assert f"It shows {last - first + 1} lines of source from 1 file" in done.stdout
    assert "a secret" not in page


def test_it_has_sizes_costs_and_the_backends_stages(record, tmp_path):
    run = record("""
        def halve(x):
            return x[:2].sin() if x.size(0) > 4 else x
        torch.compile(halve, backend="aot_eager", dynamic=True)(torch.ones(8, requires_grad=True))
    """)
    unspool.report(run, tmp_path / "report.html")
    parts = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', (tmp_path / "report.html").read_text(), re.S))
    assert "x.size(0) &gt; 4" in parts["sizes"]
    assert "halve" in parts["cost"] and 'href="#graph-1"' in parts["cost"]
    assert "aten.sin" in parts["graphs"] and "aten.cos" in parts["graphs"]


def test_suggestions_have_their_safety_and_a_finding_leads_to_those_that_follow_from_it(visit, record):
    run = record("""
        def inner(x):
            x = x + 1
            return x * x.sum().item()
        def scaled(x, n): return x * n
        @compiled
        def step(x, n):
            for _ in range(2):
                x = inner(scaled(x, n))
            return x
        for n in 2, 3: step(torch.ones(2), n)
    """)
    first, *later = run.summary().findings
    page = visit(run.path)
    assert page.locator("#finding-1 .safety").all_text_contents() == [
        each.safety or "manual" for each in first.suggestions
    ]
    unsafe = next(each for each in first.suggestions if each.changes)
    assert unsafe.changes in page.locator("#finding-1 .advice li").filter(has_text="unsafe").first.text_content()
    assert [each.parent for each in later] == [first.id]
    page.locator("#finding-1 .effects > summary").click()
    page.locator("#finding-1 .effects a").click()
    assert page.locator("article:target a.chip").text_content() == "follows from finding 1"


def test_a_job_says_which_processes_have_each_finding(visit, record, tmp_path):
    (tmp_path / "job").mkdir()
    for name, path in [("a", TOUR), ("b", TOUR), ("c", record(HOSTILE).path)]:
        shutil.copy(path, tmp_path / f"job/{name}.unspool")
    page = visit(tmp_path / "job")
    assert page.locator("#processes tr").count() == 4
    odd = page.locator("#processes tr").filter(has_text="Unlike the others")
    odd.locator("a").click()
    finding = page.locator("article:target")
    assert "only c" in finding.locator(".chip").first.text_content()
    finding.locator(".steps > summary").click()
    assert MARKUP in finding.locator(".values").text_content()


def test_bad_input_is_refused_and_a_recording_is_never_overwritten(tmp_path):
    copy = shutil.copy(TOUR, tmp_path / "run.unspool")
    assert_refused(cli("report", copy, "-o", copy), "recording")
    assert copy.read_bytes() == TOUR.read_bytes()
    assert_refused(cli("report", copy, "-o", tmp_path / "no/such.html"), "cannot write")
    assert_refused(cli("report", __file__, cwd=tmp_path), "recording")
    assert not (tmp_path / "report.html").exists()
