"""client.py SOCKET ARGUMENT...: stands for `python ARGUMENT...`, which a fork of server.py runs."""

import marshal
import os
import signal
import socket
import sys

channel = socket.socket(socket.AF_UNIX)
channel.connect(sys.argv[1])
socket.send_fds(channel, [b"."], [0, 1, 2])
channel.sendall(marshal.dumps((sys.argv[2:], os.getcwd(), dict(os.environ))))
status = marshal.load(channel.makefile("rb"))
if status < 0:
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
sys.exit(status)
