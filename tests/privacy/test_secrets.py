"""Plants marked secrets wherever a program keeps things, and looks for them in all that unspool gives out."""

import runpy
import shutil
import signal
import textwrap

import pytest
import torch
import unspool
from harness import ROOT, TORCH, Run, cli, fresh_cli, needs_native, python, run_program, texts, write_program

MARKS = """
import collections, dataclasses, os, numpy, unspool
def mark(name):
    return "ZQ" + name.upper() + "9F3K"
def number(last):
    return 7350000 + 1900 + last
"""

SURROUNDINGS = """
@dataclasses.dataclass
class Settings:
    scale: int
    password: str
    note: str

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(2, 2)
        self.linear.weight.data.fill_(number(1))
        self.linear.remark = mark("layer")
        self.register_buffer("mean", torch.full((2,), number(2.0)))
        self.table = torch.tensor([number(3.0), number(4.0)])
        self.owner = mark("attribute")
        self.settings = Settings(2, mark("password"), mark("field"))

    def forward(self, x, batch, names, note):
        y = passed_along(self.linear(x) - self.mean + self.table, note) * self.settings.scale
        if os.environ.get("UNSPOOL_TEST_READ").lower() != "off" and os.getenv("UNSPOOL_TEST_UNSET") is None:
            y = y + len(names) + len(batch["text"]) + len(batch["ids"]) + len(batch["by_name"])
        if self.settings.password.startswith("x") or batch["api_key"] == "" or batch["header"].endswith("!"):
            y = y * 2
        if batch["mode"] != "plain":
            y = y + torch.tensor(batch["ids"])
        return y

def passed_along(x, note):
    return x

def inputs():
    batch = {
        "text": [mark("item"), mark("long") * 40],
        "ids": [number(5), number(6)],
        "by_name": {mark("key"): 1},
        "api_key": mark("named"),
        "header": "Bearer " + mark("bearer"),
        "mode": mark("read"),
        "salary": number(7.0),
    }
    return torch.full((2,), number(8.0)), batch, (mark("tuple"), number(9)), mark("argument")
"""

BREAKS = """
def f(x, words, counts, queue, members, scalar):
    one = x.sum().item()
    y = x * one + x / (one + 1)
    label = f"{one:.1f}"
    many = x.tolist()
    y = y + many[0] + sum(many) / 2 + torch.tensor(many) + len(label)
    y = y + float(counts[0]) + len(queue) + len(members) + scalar
    return y + len(words), many

def run_breaks(compile):
    compile(f)(
        torch.tensor([number(20.0), 2.0]),
        numpy.array([mark("array"), number(32)], dtype=object),
        numpy.array([number(30.0)]),
        collections.deque([mark("deque")]),
        {mark("set"), mark("bytes").encode()},
        numpy.float64(number(31)),
    )
"""

EXPORT = """
class Lookup(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.array = numpy.array([number(40.0), number(41.0)], dtype="float32")
        self.words = numpy.array([mark("array")])

    def forward(self, x):
        first, second = self.array.tolist()
        label = f"{second:.1f}"
        return x * first + self.array[1] + torch.from_numpy(self.array) + len(self.words.tolist())

torch.export.export(Model(), inputs(), strict=False)
torch.export.export(Lookup(), (torch.ones(2),), strict=False)
"""

ENGINES = {
    "dynamo": "aot = functools.partial(torch.compile, backend='aot_eager')\naot(Model())(*inputs())\nrun_breaks(aot)",
    "native": "unspool.compile(Model())(*inputs())\nrun_breaks(unspool.compile)",
    "export": EXPORT,
}


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    for name, word in {"READ": "variable", "UNREAD": "other", "TOKEN": "token"}.items():
        monkeypatch.setenv(f"UNSPOOL_TEST_{name}", f"ZQ{word.upper()}9F3K")
    monkeypatch.setenv("UNSPOOL_TEST_" + "ZQ{}9F3K".format("NAME"), "1")
    monkeypatch.setenv("TORCHINDUCTOR_UNSPOOL_TEST", "ZQ{}9F3K".format("SWITCH"))


def program(tmp_path, text):
    return write_program(tmp_path / "program.py", MARKS + SURROUNDINGS + BREAKS + textwrap.dedent(text))


def recorded(tmp_path, text, record=unspool.record, **options):
    torch._dynamo.reset()
    with record(tmp_path / "run.unspool", **options):
        result = run_program(program(tmp_path, text))
    return Run(tmp_path / "run.unspool", tmp_path / "program.py", result)


@pytest.mark.parametrize("engine", ["dynamo", pytest.param("native", marks=needs_native), "export"])
def test_only_the_string_that_was_read_is_kept(engine, tmp_path, marks_in):
    found = marks_in(recorded(tmp_path, ENGINES[engine]).path)
    assert list(found) == ["read"], found


@pytest.mark.parametrize("engine", ["dynamo", pytest.param("native", marks=needs_native), "export"])
def test_keep_data_keeps_numbers_and_no_secret(engine, tmp_path, marks_in):
    found = marks_in(recorded(tmp_path, ENGINES[engine], keep_data=True).path, commands=False)
    assert {5, 7, 40 if engine == "export" else 22} <= set(found)
    assert not {word: place for word, place in found.items() if isinstance(word, str) and word not in ("read", "array")}


@needs_native
def test_check_keeps_no_secret(tmp_path, marks_in):
    source = program(tmp_path, ENGINES["dynamo"] + EXPORT)
    done = cli("check", "-o", tmp_path / "run.unspool", source)
    assert done.returncode == 1 and "9F3K" not in done.stdout.upper(), done.stderr
    found = marks_in(tmp_path / "run.unspool")
    assert list(found) == ["read"], found


def test_verify_keeps_no_secret(tmp_path, marks_in):
    text = """
        def faulty(module, inputs):
            for node in module.graph.nodes:
                node.target = "cos" if node.target == "sin" else node.target
            module.recompile()
            return module.forward
        def wrong(x, note):
            return (x * x.sum().item()).clamp(max=1).sin()
        compiled(Model())(*inputs())
        torch.compile(wrong, backend=faulty)(torch.tensor([number(20.0), 2.0]), mark("argument"))
    """
    run = recorded(tmp_path, text, unspool.verify)
    assert run.problem("wrong_result")
    found = marks_in(run.path)
    assert list(found) == ["read"], found


def test_frozen_weights_stay_out_of_every_stage(tmp_path, marks_in):
    text = """
        import torch._inductor.config
        class Frozen(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.each = torch.nn.Parameter(torch.tensor([number(1.0), number(2.0)]))
                self.alike = torch.nn.Parameter(torch.full((2,), number(3.0)))
                self.register_buffer("count", torch.tensor(number(4)))
            def forward(self, x):
                return x * (self.each + 1) + self.alike * 1 + self.count + 0.25
        for _ in range(2):  # the second comes from the cache
            torch._dynamo.reset()
            with torch.no_grad(), torch._inductor.config.patch(freezing=True):
                torch.compile(Frozen())(torch.ones(2))
    """
    run = recorded(tmp_path, text)
    assert not marks_in(run.path)
    if "code" in run.graphs[0].stages:
        code = run.graphs[0].export(stage="code")
        assert "(0.25)" in code and "1 stands in for data" in code


def test_the_ring_of_a_killed_program_holds_no_secret(tmp_path, marks_in):
    text = """
        torch.compile(Model(), backend=lambda *_: os.kill(os.getppid(), 9) or os.kill(os.getpid(), 9))(*inputs())
    """
    done = fresh_cli("record", "-o", tmp_path / "run.unspool", program(tmp_path, text))
    assert done.returncode == -signal.SIGKILL and (tmp_path / "run.unspool-ring").exists()
    found = marks_in(tmp_path / "run.unspool", unpack=False, commands=False)
    assert list(found) == ["read"] * (TORCH >= (2, 5)), found  # 2.4 ends its first graph before it reads that one


def test_messages_and_source_are_masked(tmp_path, marks_in):
    hard_coded = "hf_" + "ZQ{}9F3K".format("SOURCE") * 3, "ZQ{}9F3K".format("ASSIGNED")
    text = f"""
        ADDRESS = "drowssap"
        HUB = "{hard_coded[0]}"
        def fails(x):
            database_password = "{hard_coded[1]}"
            y = x + len(HUB) + len(database_password)
            print(end="")
            raise ValueError(f"no way to postgres://me:{{ADDRESS[::-1]}}@db for {{os.environ['UNSPOOL_TEST_READ']}}")
        def prints(x):
            torch._dynamo.graph_break()
            raise ValueError(f"bad input {{x}} in {{x.numpy()}}")
        compiled(fails)(torch.ones(1))
    """
    with pytest.raises(ValueError, match="no way"):
        recorded(tmp_path, text)
    with pytest.raises(ValueError, match="bad input"), unspool.record(tmp_path / "data.unspool"):
        run_program(program(tmp_path, text.replace("fails)(torch.ones(1)", "prints)(torch.tensor([number(1.0)])")))
    assert not marks_in(tmp_path / "run.unspool") and not marks_in(tmp_path / "data.unspool")
    if TORCH < (2, 5):  # it has no place from which to see an exception that the program catches
        return
    message = Run(tmp_path / "run.unspool").problem("raised_at_run").message
    assert message == "no way to postgres://me:<credential>@db for <environment>"


def test_an_unread_value_shows_its_type_and_length(record):
    run = record("""
        def f(x, words, mode, sizes):
            if mode == "plain":
                x = x + sizes[0] + len(words)
            return x
        compiled(f)(torch.ones(1), ["é" * 300, b"abc"], "PLAIN".lower(), [100 + 23, 400 + 56])
    """)
    shown = texts(run.last_in("f")[0].locals)
    assert shown["words"] == "[<str, length 300>, <bytes, length 3>]"
    assert (shown["mode"], shown["sizes"]) == ("'plain'", "[<int>, <int>]")


def test_a_value_is_known_by_the_name_of_its_keyword(record):
    run = record("""
        def add(x, shift):
            return x + shift
        compiled(lambda x, **options: add(x, **options))(torch.ones(1), shift=torch.ones(1))
    """)
    assert "['shift']" in run.last_in("add")[0].locals["shift"].source


def test_a_recompile_names_what_changed_unless_it_is_a_secret(tmp_path, marks_in):
    text = """
        def by_mode(x, mode):
            return x + (mode == "a")
        def by_item(x):
            return x * x.sum().item()
        def by_key(x, api_key):
            return x + (api_key == "a")
        def by_variable(x):
            return x + (os.environ["UNSPOOL_TEST_READ"] == "a")
        for word, count in (("first", 1234), ("second", 5678)):
            os.environ["UNSPOOL_TEST_READ"] = mark("variable" + word)
            compiled(by_mode)(torch.ones(1), word.title())
            compiled(by_item)(torch.tensor([count + 1]))
            compiled(by_key)(torch.ones(1), mark(word))
            compiled(by_variable)(torch.ones(1))
    """
    run = recorded(tmp_path, text)
    changes = set(run.rows("SELECT was, now FROM problem WHERE kind = 'recompile'"))
    assert {("'First'", "'Second'"), ("1235", "5679"), ("<credential>", "<credential>")} <= changes
    assert not marks_in(run.path)


@pytest.mark.parametrize("keep_data", [False, True])
def test_an_export_runs_without_data_and_says_what_it_lacks(keep_data, tmp_path):
    text = """
        def scaled(x):
            scale = x.sum().item()
            return x * scale * torch.tensor([0.25, 0.125])
        given = torch.ones(2) / 7
        expected = compiled(scaled, dynamic=False)(given)
    """
    run = recorded(tmp_path, text, keep_data=keep_data)
    run.graphs[-1].export(path=tmp_path / "graph.py")
    script = runpy.run_path(str(tmp_path / "graph.py"))
    (result,) = script["Graph"]()(run.result["given"])
    assert torch.equal(result, run.result["expected"]) == keep_data
    assert ("withheld" in script) != keep_data and "[0.25, 0.125]" in (tmp_path / "graph.py").read_text()


@pytest.mark.parametrize(
    "words",
    [
        ["record", "--keep-data", "-o", "out/run.unspool", "test_kept.py"],
        ["-m", "pytest", "--unspool-keep-data", "--unspool-output=out"],
    ],
    ids=["record", "pytest"],
)
def test_the_command_and_the_plugin_keep_data_when_asked(words, tmp_path, marks_in):
    (tmp_path / "out").mkdir()
    text = "compiled(lambda x, ids: x + len(ids))(torch.ones(1), [number(1)])\ndef test_nothing(): pass"
    write_program(tmp_path / "test_kept.py", MARKS + text)
    done = (cli if words[0] == "record" else python)(*words, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    (path,) = (tmp_path / "out").glob("*.unspool")
    assert list(marks_in(path, commands=False)) == [1]


def test_a_report_leaves_out_the_secrets_of_an_earlier_release(tmp_path, marks_in):
    """The file is of the programs above, under Dynamo, export and freezing, by a release that had no screen."""
    old = tmp_path / "job" / "secrets-2.unspool"
    old.parent.mkdir()
    shutil.copy(ROOT / "tests/privacy/secrets-2.unspool", old)
    assert {"other", "item", "named", "array", 3, 22} <= set(marks_in(old)), "it must open whole"
    unspool.report(old, tmp_path / "page.html")
    unspool.report(old.parent, tmp_path / "page.html-job")
    assert not marks_in(tmp_path / "page.html", unpack=False, commands=False)
    assert "Model.forward" in (tmp_path / "page.html").read_text()


def test_repro_shows_a_failure_without_the_data_in_its_graph(tmp_path, marks_in):
    text = """
        def step(x, ids, note):
            hidden = x.sin() * torch.tensor(ids)
            spread = (hidden * ids[0]).std() + hidden.std()
            return hidden.mul_(ids[1]), spread
        try:
            aot = torch.compile(step, backend="aot_eager")
            aot(torch.ones(2, requires_grad=True), [number(5.0), number(6.0)], mark("argument"))
        except Exception:
            pass
    """
    run = recorded(tmp_path, text)
    script = run.path.with_name(run.path.name + ".py")
    done = cli("repro", run.path, "-o", script)
    assert done.returncode == 0 and "withheld(" in script.read_text(), done.stdout + done.stderr
    script.with_suffix(".txt").write_text(done.stdout + done.stderr)
    assert not marks_in(run.path, commands=False)
