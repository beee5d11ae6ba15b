"""Every log job, to each of its formats and through the API, as Python's arguments. LOG and OUT stand for paths."""

import shlex

STEPS = "--step / --step /shop/* --step \"method = 'POST'\""
COMMANDS = {
    "report": "report LOG",
    **{f"report to {form}": f"report LOG -o OUT/r.{form}" for form in ("html", "json", "xlsx")},
    "count --by path": "count LOG --by path",
    "count --by path, to parquet": "count LOG --by path -o OUT/o.parquet",
    "count --by next_path": "count LOG --by next_path --where \"path = '/pricing'\"",
    "count --compare": "count LOG --by path --compare 7d",
    "kpi": "kpi LOG",
    "explain": "explain LOG",
    "blocklist": "blocklist LOG",
    "funnel": f"funnel LOG {STEPS} --by entry_channel",
    "sql": "sql 'SELECT status, COUNT(*) FROM hits GROUP BY status' LOG",
    **{
        f"clean to {form}": f"clean LOG --format {form} -o OUT/o"
        for form in ("csv", "tsv", "jsonl", "json", "parquet", "table")
    },
    "clean to xlsx, 500,000 rows": "clean LOG --limit 500000 -o OUT/o.xlsx",
    "clean with visits": "clean LOG --fields time,visit,entry_source,bot_reason -o OUT/o.csv",
    "clean --unique": "clean LOG --unique",
    "clean --sort --unique": "clean LOG --sort --unique",
    "ingest": "ingest OUT/store LOG",
}
CALLS = {
    "report": "report('LOG')",
    "count": "count('LOG', by='path')",
    "kpi": "kpi('LOG')",
    "explain": "explain('LOG')",
    "blocklist": "blocklist('LOG')",
    "funnel": "funnel('LOG', step=['/', '/shop/*'])",
    "scan": "scan('LOG').select('ip').collect()",
    "clean": "clean('LOG')",
}
JOBS = {
    **{label: ["-m", "logkin", *shlex.split(line)] for label, line in COMMANDS.items()},
    **{f"logkin.{name}": ["-c", f"import logkin; logkin.{call}"] for name, call in CALLS.items()},
}


def arguments(label, log, out):
    return [word.replace("OUT/", f"{out}/").replace("LOG", str(log)) for word in JOBS[label]]
