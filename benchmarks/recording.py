"""What `report=` adds to a run."""

import tempfile
from functools import partial

import dryas
from benchmarks.timing import print_header, print_row, race
from benchmarks.workloads import SHAPES, gaussian_points
from dryas.sessions.choice import current_session
from dryas.sessions.session import chosen_session

if __name__ == "__main__":
    points = gaussian_points(*SHAPES["middle"])
    jobs = {
        "k-means, 100 rounds": lambda: (
            dryas.apps.kmeans(points, 64, init="first", tol=0, max_iter=100).inertia
        ),
        "a Python lambda": dryas.range(3_000_000).map(lambda x: hash(str(x)[::-1]) * 0).sum,
    }
    print_header("job", "without `report=`", "with it", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        sessions = {"without": current_session()}
        with dryas.engine(report=f"{folder}/run.html"):
            sessions["with"] = current_session()

            def on(session, job):
                token = chosen_session.set(session)
                answer = job()
                chosen_session.reset(token)
                return answer

            for name, job in jobs.items():
                contenders = {key: partial(on, each, job) for key, each in sessions.items()}
                plain, recorded = race(contenders, runs=11).values()
                print_row(name, plain, recorded, f"{recorded.median / plain.median:.3f}×")
