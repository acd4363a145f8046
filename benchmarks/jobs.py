"""The jobs that every contender runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import data

SCRIPTS = Path(__file__).parent / "scripts"
_LIBRARY = "org.apache.hadoop.mapred.lib"


@dataclass(frozen=True)
class Job:
    name: str
    input: Callable[[], Path]
    mapper: str
    reducer: str | None = None
    reducers: int = 2
    # Spark and the shell have no combiners, and are faster without a stand-in for one.
    combiner: str | None = None
    # For the order of keys, if not by bytes: the flags of each field, as for `sort`.
    order: tuple[str, ...] = ()
    # The peers' commands, where they cannot run ours.
    peer_mapper: str | None = None
    peer_reducer: str | None = None
    hadoop_tuning: dict[str, object] = field(default_factory=dict)

    @property
    def sort_options(self) -> str:
        return " ".join(f"-k{at},{at}{flags}" for at, flags in enumerate(self.order or [""], 1))

    @property
    def properties(self) -> dict[str, str]:
        if not self.order:
            return {}
        return {
            "stream.num.map.output.key.fields": str(len(self.order)),
            "mapred.partitioner.class": f"{_LIBRARY}.KeyFieldBasedPartitioner",
            "mapreduce.partition.keypartitioner.options": "-k1,1",
            "mapreduce.job.output.key.comparator.class": f"{_LIBRARY}.KeyFieldBasedComparator",
            "mapreduce.partition.keycomparator.options": self.sort_options,
        }

    @property
    def scripts(self) -> list[Path]:
        words = " ".join(filter(None, (self.mapper, self.reducer, self.peer_mapper))).split()
        return [SCRIPTS / word for word in dict.fromkeys(words) if (SCRIPTS / word).is_file()]


_WORDS, _DELAYS, _TOTAL = "python3 words.py", "python3 delays.py", "python3 total.py"
_FLIGHTS = partial(data.generate_flights, 248)

TINY = Job("2 KB word count", data.generate_page, _WORDS, _TOTAL, reducers=1)
WORD_COUNT = Job("40 MB word count", data.generate_book, _WORDS, _TOTAL)
GROUPING = Job("248 MB CSV grouping", _FLIGHTS, _DELAYS, _TOTAL)
SORT = Job("500 MB sort", partial(data.generate_random_keys, 500), "cat", "cat")
GREP = Job("248 MB grep", _FLIGHTS, "grep ,JFK,", reducers=0)
HUGE_KEY = Job("one 200 MB key", partial(data.generate_one_key, 200), "cat", "wc -l", reducers=1)
MAIN = [WORD_COUNT, GROUPING, SORT, GREP]
SHAPES = [
    Job("combiner", data.generate_book, _WORDS, _TOTAL, combiner=_TOTAL),
    Job("secondary sort", _FLIGHTS, "awk -f routes.awk", "awk -f worst.awk", order=("", "nr")),
    Job("numeric sort", _FLIGHTS, "awk -f numbers.awk", "cat", order=("n",)),
    Job("aggregate", data.generate_book, "python3 aggregate_words.py", "aggregate"),
    Job("gzip input", partial(data.generate_flights_gzip, 248), _DELAYS, _TOTAL),
    Job("CRLF input", partial(data.generate_flights_crlf, 248), _DELAYS, _TOTAL),
    HUGE_KEY,
    Job("64 reducers", data.generate_book, _WORDS, _TOTAL, reducers=64),
    Job("a counter per record", partial(data.generate_flights, 100), "python3 counted_delays.py", _TOTAL),
    Job("100 KB lines", partial(data.generate_random_keys, 500, 100_000), "cat", "cat"),
    Job(
        "console JavaScript",
        data.generate_book,
        "count.js",
        "count.js",
        peer_mapper="node console.cjs count.js map",
        peer_reducer="node console.cjs count.js reduce",
    ),
    Job(
        "10,000 small files",
        partial(data.generate_pages, 10_000),
        "awk -f words.awk",
        _TOTAL,
        hadoop_tuning={"mapreduce.task.io.sort.mb": 1},
    ),
]
