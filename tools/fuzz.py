"""Feed the model loader, the importers and the tree-building API damaged input; see docs/safety.md.

python tools/fuzz.py 100000            the seeds from 0
python tools/fuzz.py 1 --first 31337   one case again
"""

import argparse
import faulthandler
import os
import resource
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

TIMEOUT_SECONDS = 60  # a case should take milliseconds
MAX_BYTES = 1 << 28  # that a case may allocate


def run_worker(seeds):
    """Print each seed before its case and the outcome after it, so that a crash names its seed."""
    from fuzzing import cases, models

    warnings.simplefilter("ignore")  # absurd but finite values may overflow
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.ftree")
        corpus = models.build_corpus(path)
        limit_memory()
        for seed in seeds:
            print(seed, end=" ", flush=True)
            signal.alarm(TIMEOUT_SECONDS)
            try:
                print(cases.run(seed, corpus, path), flush=True)
            except Exception:
                print(f"seed {seed} failed\n{traceback.format_exc()}", file=sys.stderr)
                print("FAILED", flush=True)


def limit_memory():
    if (statm := Path("/proc/self/statm")).exists():
        size = int(statm.read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (size + MAX_BYTES, hard))


def supervise(seeds):
    """Count the outcomes, starting a new worker after each seed that kills one."""
    outcomes = Counter()
    while seeds:
        command = [sys.executable, __file__, str(len(seeds)), f"--first={seeds[0]}", "--worker"]
        worker = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        *finished, unfinished = worker.stdout.split("\n")
        outcomes.update(line.partition(" ")[2] for line in finished)
        if worker.returncode and not unfinished:
            sys.exit(f"the worker ended with status {worker.returncode} outside any case")
        if unfinished:
            print(f"seed {unfinished}ended the process: {worker.returncode}", file=sys.stderr)
            outcomes["FAILED"] += 1
        seeds = seeds[len(finished) + 1 :]
    return outcomes


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", type=int, help="the number of cases")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first")
    parser.add_argument("--worker", action="store_true", help="run in this process, to debug")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    if options.worker:
        return run_worker(seeds)
    outcomes = supervise(seeds)
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:>9,}  {outcome}")
    return "FAILED" in outcomes


if __name__ == "__main__":
    sys.exit(main())
