"""The long jobs and a switch of devices. Each round has its own reference, since a shared machine's speed drifts.

python -m bench.paired WORKLOAD [--rounds 5]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from bench import reference
from bench.measuring import CONTEXTSYNC, Run, environment, median_of, size_of, timed
from bench.speed import switch_times
from support.devices import Repository


def one_round(workload, folder):
    build, vault = (
        reference.measure(workload, folder / "reference.db", ["a question"])[0],
        Repository(folder / "vault.git"),
    )
    laptop, desktop = environment(workload, folder / "laptop"), environment(folder, folder / "desktop")
    steps = {
        "import": (laptop, "import", "--yes"),
        "keep all": (environment(workload, folder / "everything"), "import", "--keep", "all", "--yes"),
        "create": (laptop, "sync", "init", "--repo", vault),
        "push": (laptop, "sync", "push"),
        "join": (desktop, "sync", "init", "--repo", vault),
        "pull": (desktop, "sync", "pull"),
    }
    runs = {name: timed([*CONTEXTSYNC, *command], env) for name, (env, *command) in steps.items()}
    sizes = f"library {size_of(folder / 'laptop/profiles/default/library.db') / 1e6:.0f} MB"
    landings, resumes = zip(*switch_times(laptop, desktop, workload, vault.path), strict=True)
    runs |= {"turn": Run(statistics.median(landings), 0, ""), "resume": median_of(resumes)}
    print(f"R = {build:.1f} s; {sizes}, vault {size_of(vault.path) / 1e6:.0f} MB", flush=True)
    return build, runs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", type=Path, help="a folder that bench.workload has written")
    parser.add_argument("--rounds", type=int, default=5)
    options, rounds = parser.parse_args(), []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(one_round(options.workload.absolute(), Path(scratch)))
    for name in rounds[0][1]:
        seconds = statistics.median(runs[name].seconds for _, runs in rounds)
        ratio = statistics.median(runs[name].seconds / build for build, runs in rounds)
        peak = max(runs[name].peak_mb for _, runs in rounds)
        print(f"{name:8} {seconds:7.2f} s {ratio:6.3f} R", f"{peak:5.0f} MB" if peak else "")
