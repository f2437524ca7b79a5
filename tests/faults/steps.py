"""The steps of a run, at each of which its process waits for the harness, which may strike.

Faults are placed by counting steps and not seconds, so a busy machine does not move them.
"""

import os
import socket
import sys

_FILE_EVENTS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.rmtree"}


def step():
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(f"{os.environ['FAULTS_FOLDER']}/steps")
        line.sendall(os.getpid().to_bytes(4))
        line.recv(1)


def answer_steps(listener, at_step):
    while True:
        with listener.accept()[0] as line:
            if pid := int.from_bytes(line.recv(4)):
                at_step(pid)


def _step_before_each_use_of(disk):
    def hook(event, arguments):
        if event in _FILE_EVENTS and str(arguments[0]).startswith(disk):
            step()

    sys.addaudithook(hook)


# A worker imports this with the functions that it is sent. The harness has done so beforehand.
if "FAULTS_FOLDER" in os.environ:
    _step_before_each_use_of(f"{os.environ['FAULTS_FOLDER']}/disk/")
