"""Each kind of change, found and proved on a real program. A safe one is then tried on inputs that fix did not see."""

import runpy

import pytest
import torch
from harness import needs_torch

pytestmark = needs_torch(2, 9)


def step(body, calls="print(step(torch.ones(4)).sum())", options=""):
    lines = "".join(f"    {each}\n" for each in body.strip("\n").split("\n"))
    return f'\n\n@torch.compile(backend="eager"{options})\ndef step(x):\n{lines}\n\n{calls}\n'


def made(answer, plan="best"):
    return [(each.name, each.safety) for each in answer[plan].changes] if answer[plan] else []


def added(answer):
    return [line for change in answer.best.changes for hunk in change.hunks for line in hunk.added]


def eager_step(path):
    with torch.compiler.set_stance("force_eager"):
        return runpy.run_path(str(path))["step"].__wrapped__


UNSEEN = [[0.0] * 3, [-5.0, 1, 2], [1e30, 2, 3], [float("inf"), 1, -1], [float("nan"), 1, 1], [[-1.0], [-2.0]], []]


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("x = x * 3\nif x.isinf().any():\n    top = 1000 - 1  # room\n    x = x.clamp(-top, top)\nreturn x", "where"),
        ("y = x + 1\nif y.sum() > 0:\n    return y * 2\nreturn -y", "where"),
        ("x = x + 1\nif x.sum() > 0:\n    y = x.sqrt()\nelse:\n    y = x.cos()\nreturn y + 1", "cond"),
    ],
)
def test_a_safe_branch_holds_for_inputs_that_were_not_seen(fix, folder, body, name):
    answer = fix(step(body))
    original = eager_step(folder / "program.py")
    assert made(answer, "safe") == [(name, "safe")] and answer.status == 0 and answer.best.after.graphs == 1
    fix(apply=True)
    assert ("# room" in (folder / "program.py").read_text()) == ("# room" in body)
    edited = torch.compile(eager_step(folder / "program.py"), backend="aot_eager", fullgraph=True, dynamic=False)
    for values in UNSEEN:
        inputs = [torch.tensor(values, requires_grad=True) for _ in range(2)]
        results = [function(each) for function, each in zip((original, edited), inputs, strict=True)]
        for each in results:
            each.sum().backward()
        torch.testing.assert_close([results[1], inputs[1].grad], [results[0], inputs[0].grad], equal_nan=True)


@pytest.mark.parametrize(
    "body",
    [
        "x = x + 1\nn = x.norm()\nif n > 0:\n    x = x / n\nreturn x",  # the gradient of the side not chosen
        "x = x + 1\nif x.sum() < 0:\n    x = x + torch.rand_like(x)\nreturn x",  # a draw
        "y = x + 1\nif y.sum() < 0:\n    x = x.clamp(max=1)\nreturn x.add_(y)",  # the caller's own tensor
        "x = (x + 1).long()\nif x.sum() < 0:\n    x = x * 0.5\nreturn x",  # the dtype
        "x = x + 1\nif x.sum() < 0:\n    x = x[:1] * 2\nreturn x",  # the shape
        "x = x + 1\nif x.isnan().any():\n    raise ValueError('bad')\nreturn x * 2",  # the exception's class
    ],
)
def test_a_rewrite_that_a_rerun_would_pass_is_not_called_safe(fix, folder, body):
    answer = fix(step(body), apply=True)
    assert all(each.kind != "rewrite" for each in (answer.safe.changes if answer.safe else ()))
    assert body.split("\n")[-2].strip() in (folder / "program.py").read_text()


def test_a_branch_that_sets_two_variables(fix):
    body = "a, b = x + 1, x + 2\nif a.mean().item() > 0:\n    a = a * b\n    b = a + 1\nreturn a - b"
    answer = fix(step(body, "print(step(torch.ones(4)), step(-9 * torch.ones(4)))", ", fullgraph=True"))
    assert made(answer) == [("where", "unsafe")] and answer.original.failed and answer.best.proof.calls == 2
    assert "    b = torch.where(condition, b_if, b)" in added(answer)


def test_pythons_own_part_of_a_test_stays_a_branch(fix):
    answer = fix(step("x = x * 2\nif x.dtype == torch.float32 and x.isinf().any():\n    x = x.clamp(max=9)\nreturn x"))
    assert added(answer) == [
        "    if x.dtype == torch.float32:",
        "        x = torch.where(x.isinf().any(), x.clamp(max=9), x)",
    ]


def test_one_obstacle_hides_the_next_in_a_program_that_fails(fix):
    body = "\n".join(f"x = x + {each}\nif x.sum() > {each}:\n    x = x * 2" for each in (1, 2, 3)) + "\nreturn x"
    answer = fix(step(body, options=", fullgraph=True"))
    assert made(answer, "safe") == [("where", "safe")] * 3 and not answer.not_fixed


def test_a_setting_goes_under_the_imports_and_no_more_are_made_than_needed(fix, folder):
    answer = fix(step("y = x * 2\nreturn y[y > 0].sum() + y.max().item()"), apply=True)
    assert answer.best.after.graphs == 1 and all(each.kind == "setting" for each in answer.best.changes)
    assert (folder / "program.py").read_text().startswith("import torch\n\ntorch._dynamo.config.capture_")


def test_a_counter_becomes_a_buffer_or_an_input(fix):
    answer = fix(
        """
        class Ramp(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.level = 0.5

            def forward(self, x):
                self.level += 0.25
                return x.clamp(max=self.level) + torch.full((), 1.0).sub(1, alpha=1) * (self.level // 1)

        ramp = torch.compile(Ramp(), backend="aot_eager", dynamic=False)
        print([ramp(torch.ones(2) * 9).sum().item() for _ in range(5)])
        """
    )
    assert made(answer) == [("buffer", "unsafe")] and answer.best.after.recompiles == 0


def test_a_value_that_was_put_in_a_tensor_is_kept_plain(fix):
    body = 'data = {}\ndata["mode"] = torch.tensor(x.ndim)\nx = x + 1\n'
    body += 'if data["mode"].item() == 1:\n    x = x[1:]\nreturn x'
    answer = fix(step(body).replace("data = {}", "data = DATA").replace("\n\n@", "\nDATA = {}\n@"))
    assert answer.best.after.graphs == 1 and not answer.not_fixed


def test_a_constant_is_hoisted(fix):
    answer = fix("import zlib\n" + step('x = x + 1\nsalt = zlib.crc32(b"a") % 7\nreturn x * salt'))
    assert made(answer) == [("hoist", "unsafe")] and 'CRC32 = zlib.crc32(b"a")' in added(answer)


def test_a_helper_that_only_reports_is_left_outside(fix):
    answer = fix(
        """
        def report(x):
            for each in x:
                print(f"{float(each):.1f}", flush=True)
            print(x.tolist(), flush=True)

        @torch.compile(backend="eager")
        def step(x):
            x = x.sin().cos().exp().tanh().sigmoid()
            report(x)
            return x.sin().cos().exp().tanh().sigmoid()

        step(torch.ones(3))
        """
    )
    assert "+@torch.compiler.disable" in answer.best.diff and answer.best.after.skips == 0
    assert answer.best.proof.output


def test_what_would_lose_output_is_tried_in_vain(fix):
    answer = fix(step('x = x + 1\nprint("step", x.shape, flush=True)\nreturn x * 2'))
    objections = [each.objection for each in answer.not_fixed[0].tried]
    assert answer.status == 1 and answer.best is None and any("prints" in each for each in objections), objections


def test_calls_past_the_limit_are_compiled_and_no_idle_edit_is_a_gain(fix):
    answer = fix(
        """
        @torch.compile(backend="eager")
        def step(x, start, end):
            for row in range(start, end):
                x = x + row
            return x + 1

        for start in range(9):
            step(torch.ones(2), start, 8)
        """
    )
    assert answer.best.after.skips == 0 and "torch.tensor" not in answer.best.diff


LAZY_LIBRARY = """import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.is_ready = False

    def prepare(self):
        self.is_ready = True

    def forward(self, x):
        print("a break that has to stay", flush=True)
        if not self.is_ready:
            self.prepare()
        return x * 2
"""


def test_what_a_library_sets_up_at_the_first_call_is_set_up_before_it(fix, folder):
    (folder / "site-packages").mkdir()
    (folder / "site-packages/lazy.py").write_text(LAZY_LIBRARY)
    answer = fix(
        """
        import os, sys
        sys.path.append(os.path.abspath("site-packages"))
        from lazy import Model

        model = torch.compile(Model(), backend="eager")
        for _ in range(2):
            model(torch.ones(2))
        """
    )
    assert made(answer) == [("set_up_first", "unsafe")] and answer.best.after.graphs == 1


@pytest.mark.parametrize(("warm_up", "calls"), [("model(torch.ones(2))", 4), ("", 3)])
def test_what_generate_calls_is_compiled_and_compared_where_it_was_not(fix, warm_up, calls):
    answer = fix(
        f"""
        class Model(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x).tanh()

            def generate(self, x):
                for _ in range(3):
                    x = self(x)
                return x

        model = Model(2, 2).requires_grad_(False)
        model = torch.compile(model, backend="eager")
        {warm_up}
        model.generate(torch.ones(2))
        """
    )
    assert made(answer) == [("compile_forward", "safe")] and answer.best.proof.calls == calls


EXPORT = """
    class Model(torch.nn.Module):
        def forward(self, x):
            return x + torch.stack([x.sum(0)] * x.shape[0])

    shapes = {"x": {0: torch.export.Dim("rows", min=2, max=9)}}
    torch.export.export(Model(), (torch.ones(3, 2),), dynamic_shapes=shapes)
"""


def test_an_export_is_mended_and_compared_across_its_sizes(fix):
    answer = fix(EXPORT)
    assert made(answer) == [("idiom", "unsafe")] and answer.best.proof.export_inputs > 2


@pytest.mark.parametrize(
    ("edit", "objection"),
    [
        (("dynamic_shapes=shapes", "dynamic_shapes=None"), "gives up a size"),
        (("torch.stack([x.sum(0)] * x.shape[0])", "x.mean(0) * 3"), "the result"),  # right for the example alone
    ],
)
def test_an_export_that_only_seems_mended_is_refused(fix, edit, objection):
    assert objection in fix(EXPORT, edit).patch.objection
