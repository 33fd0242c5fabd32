"""Run the benchmarks and print their table, from which docs/performance.md takes its rows.

    python tests/benchmarks/run.py [MODULE[:WORDS]...]

Each bench_MODULE.py has a generator `races`. WORDS picks those whose description holds them.
"""

import sys
from importlib import import_module
from pathlib import Path

from harness import run

if __name__ == "__main__":
    modules = [path.stem[6:] for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
    print("| Work | heldout | Against | Its time | Ratio | Target | heldout's peak memory |")
    print("|---|--:|---|--:|--:|--:|---|")
    for choice in sys.argv[1:] or modules:
        module, _, words = choice.partition(":")
        try:
            for race in import_module(f"bench_{module}").races():
                if words in race.work:
                    print(run(race), flush=True)
        except ModuleNotFoundError as error:
            print(f"The rest of {module} is skipped: {error}", file=sys.stderr)
