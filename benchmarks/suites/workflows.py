"""What a workflow adds to its steps."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks import jobs
from benchmarks.contenders.service import start_service
from benchmarks.timing import Options, format_ratio, print_row, print_table, time_contenders

STEPS = 10


def run_suite(options: Options) -> None:
    print_table("Workflows", ["What", "Seconds", "The same jobs, submitted one by one", "Ratio"])
    with start_service(options.scratch / "workflows") as mapmill:
        tiny = mapmill.build_spec(jobs.TINY)
        chain = {f"s{n}": tiny | {"after": [f"s{n - 1}"] if n else []} for n in range(STEPS)}

        def run_workflow(_: object = None) -> None:
            mapmill.run({"kind": "workflow", "steps": chain})

        def run_separate_jobs(_: object = None) -> None:
            for _ in range(STEPS):
                mapmill.run(tiny)

        def run_five_concurrently(call: Callable[[object], None]) -> Callable[[], object]:
            return lambda: list(clients.map(call, range(5)))

        with ThreadPoolExecutor(5) as clients:
            for what, ours, theirs in [
                ("A chain of ten tiny steps", run_workflow, run_separate_jobs),
                (
                    "Five such chains at once",
                    run_five_concurrently(run_workflow),
                    run_five_concurrently(run_separate_jobs),
                ),
            ]:
                times = time_contenders({"ours": ours, "theirs": theirs}, options.repeats)
                print_row(what, times["ours"], times["theirs"], format_ratio(times["ours"], times["theirs"]))
