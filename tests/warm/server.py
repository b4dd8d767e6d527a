"""Imports PyTorch once, and becomes a Python for each client.py by forking. It ends when its input does.

A fork gets the client's arguments, folder, environment and standard streams, and runs `sitecustomize` as Python would.
"""

import contextlib
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
import types

import torch._dynamo
import torch.export._trace  # noqa: F401


def report_ending(program, channel):
    def stop_with_client():
        with contextlib.suppress(OSError):
            channel.recv(1)
            os.kill(program, signal.SIGKILL)

    threading.Thread(target=stop_with_client, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
    with contextlib.suppress(OSError):
        channel.sendall(marshal.dumps(status))
    os._exit(0)


def serve(listener):
    """Returns only in a fork, with the client's request and streams."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as channel:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                streams = socket.recv_fds(channel, 1, 3)[1]
                with channel.makefile("rb") as reader:
                    request = marshal.load(reader)
                if program := os.fork():
                    report_ending(program, channel)
                return request, streams
    os._exit(0)


def take_over(folder, environment, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:1] = [os.path.abspath(each) for each in environment.get("PYTHONPATH", "").split(":") if each]
    importlib.invalidate_caches()
    sys.modules.pop("sitecustomize", None)
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module("sitecustomize")


def program_of(arguments):
    """A function and its arguments. The caller calls it, so that the program's stack has no frame of this file's."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if arguments[0] == "-m":
        sys.argv = ["-m", *arguments[2:]]
        sys.path.insert(0, os.getcwd())
        return runpy._run_module_as_main, arguments[1]
    if arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        sys.path.insert(0, "")
        return exec, compile(arguments[1], "<string>", "exec"), vars(main)
    sys.argv = arguments
    main.__file__ = os.path.join(os.getcwd(), arguments[0])
    sys.path.insert(0, os.path.dirname(os.path.realpath(arguments[0])))
    with open(arguments[0], "rb") as source:
        return exec, compile(source.read(), main.__file__, "exec"), vars(main)


def next_program():
    with socket.create_server(sys.argv[1], family=socket.AF_UNIX) as listener:
        print("listening", flush=True)
        gc.freeze()
        (arguments, folder, environment), streams = serve(listener)
    take_over(folder, environment, streams)
    return program_of(arguments)
