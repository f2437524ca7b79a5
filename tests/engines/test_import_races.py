"""A task may start while another thread is part of the way through an import."""

from tests.programs import python


def test_a_query_runs_while_another_thread_is_importing_numpys_generators():
    source = """
import sys, threading, time, dryas

def pause(frame, event, _):
    if event == "return" and "_rand" in vars(sys.modules.get("numpy.random.mtrand", sys)):
        if frame.f_globals.get("__name__") == "numpy.random._pickle":
            sys.setprofile(None)
            halfway.set()
            time.sleep(1)

def load():
    sys.setprofile(pause)
    import numpy.random

halfway = threading.Event()
query = dryas.range(2).map(lambda n: time.sleep(0) or n)
with dryas.engine("serial"):
    query.collect()
    threading.Thread(target=load).start()
    print(halfway.wait(20), query.collect())
"""
    assert python(source).strip() == "True [0, 1]"
