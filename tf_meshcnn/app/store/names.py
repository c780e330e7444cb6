"""The names that the store gives, and the kinds of result that it knows from earlier formats."""

RECORD = "result-record.json"
INDEX_RECORD = "index-record.json"  # apart from the other, since a folder of results can be a result too
REPORT = "report.html"
INDEX_PAGE = "index.html"
CORRECTIONS = "corrections.json"  # each kind of result has its own schema for it
SET_ASIDE = "set-aside"
LOCK = ".lock"
SCRATCH_PREFIX = ".partial-"

TEETH = "teeth"
ANALYSIS = "analysis"
COMPARISON = "comparison"
FINISH_LINE = "finish line"
LESIONS = "lesions"
TRACKS = "tracks"
INDEX = "index"
BATCH_TABLES = ("teeth.csv", "lesions.csv", "isic.csv")  # those that a batch joins


def record_name(kind: str | None) -> str:
    return INDEX_RECORD if kind == INDEX else RECORD
