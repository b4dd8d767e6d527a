"""`unspool verify`, as it is typed."""

import json
import os

from harness import assert_refused, cli, needs_native, valid


def test_a_fault_gives_1_and_json_stands_alone_on_standard_output(program, tmp_path):
    source = program("""
        right, wrong = compiled(lambda x: x + 1), swapping("sin", "cos")(lambda x: x.sin())
        print("training")
        while True:
            wrong(right(torch.ones(2)))
    """)
    done = cli("verify", "--json", "--calls", 4, "-o", tmp_path / "a run.unspool", source)
    summary = valid("summary", json.loads(done.stdout))
    assert done.returncode == 1 and "training" in done.stderr and "Locating" in done.stderr
    assert [each["cause"] for each in summary["findings"]] == ["wrong_result"]
    assert (summary["verified"]["agreed"], summary["verified"]["wrong"]) == (2, 2)
    assert_refused(cli("repro", tmp_path / "a run.unspool", "-o", tmp_path / "repro.py"), "backend")


def test_agreement_gives_0(program, tmp_path):
    done = cli("verify", program("compiled(lambda x: x + 1)(torch.ones(2))"), cwd=tmp_path)
    assert done.returncode == 0 and "Compared 1 of 1 compiled call with eager: 1 in agreement." in done.stdout


def test_comparing_nothing_gives_2(tmp_path):
    (tmp_path / "idle.py").write_text("print('idle')")
    done = cli("verify", "idle.py", cwd=tmp_path)
    assert done.returncode == 2 and "nothing could be compared" in done.stderr
    assert_refused(cli("verify", "missing.py", cwd=tmp_path), "missing.py")


@needs_native
def test_diff_across_engines_says_that_it_compared_no_data(record):
    dynamo = record("compiled(lambda x: x + 1)(torch.ones(2))")
    native = record("import unspool\nunspool.compile(lambda x: x + 1)(torch.ones(2))")
    words = " ".join(cli("diff", dynamo.path, native.path).stdout.split())
    assert "No tensor's data was compared" in words and "unspool verify" in words


def test_a_fault_in_a_forked_child_has_a_finding_with_its_line(program, tmp_path):
    source = program("""
        import multiprocessing
        def wrong_when_large(module, inputs):
            return lambda *args: [each + (each > 5) for each in module(*args)]
        f = torch.compile(lambda x: x * 2, backend=wrong_when_large)
        f(torch.ones(2))
        child = multiprocessing.get_context("fork").Process(target=f, args=(torch.full((2,), 4.0),))
        child.start(), child.join()
    """)
    done = cli("verify", "--json", source, cwd=tmp_path)
    summary = valid("summary", json.loads(done.stdout))
    (found,) = summary["findings"]
    assert done.returncode == 1 and (summary["verified"]["agreed"], summary["verified"]["wrong"]) == (1, 1)
    assert "x * 2" in source.read_text().splitlines()[found["evidence"][0]["line"] - 1]


def test_a_fault_has_a_finding_when_nothing_more_can_be_written(program, tmp_path):
    source = program("""
        import resource, signal, time
        compiled(lambda x: x + 1)(torch.ones(2))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        time.sleep(2)
        swapping("sin", "cos")(lambda x: x.sin())(torch.ones(2))
    """)
    done = cli("verify", "--json", source, cwd=tmp_path)
    found = valid("summary", json.loads(done.stdout))["findings"][0]
    assert done.returncode == 1 and found["cause"] == "wrong_result" and found["stage"] == "backend"
    assert "x.sin()" in source.read_text().splitlines()[found["line"] - 1]


def test_a_program_that_fits_in_memory_alone_still_does_and_exits_with_0(program, tmp_path):
    source = program("""
        import resource
        SIZE = 64 << 20
        fast = compiled(lambda x: x + 1, dynamic=True)
        fast(torch.ones(8))
        used = int(next(each for each in open("/proc/self/status") if each.startswith("VmData")).split()[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + SIZE * 11 // 4, resource.RLIM_INFINITY))
        print("last element", fast(torch.ones(SIZE // 4))[-1].item())
    """)
    done = cli("verify", source, cwd=tmp_path, env={**os.environ, "OMP_NUM_THREADS": "1"})
    words = " ".join(done.stdout.split())
    assert done.returncode == 0 and "last element 2.0" in words and "not enough memory" in words, done.stderr
