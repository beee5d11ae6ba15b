"""The verdicts on real logs against labels: `python -m bench.verdicts`.

The labels are model-labelled, from each client's requests and before the rules were written. Each log's sample is
`Random(1).sample` of 50 among the visitors of release 0.2.0, in order of their first page view. A number is the place
of that page view among the log's requests.
"""

import warnings
from pathlib import Path

import polars as pl

import logkin

DATA = Path(__file__).parent.parent.parent / "shared/data"
# For each log the people, and then the bots.
LABELS = {
    "apache-2025": (
        "4536",
        "44 61 151 155 157 168 197 327 337 389 465 669 675 751 849 1014 1218 1221 1222 1253 1281 1293 1309 1424 "
        "1448 1494 1512 1514 1526 1815 1820 3578 3579 3581 3591 3595 3683 3717 3742 4270 4281 4310 4324 4345 4399 "
        "4473 4499 4510 4728",
    ),
    "nginx-2024-rotated": (
        "2 1997 2024 2300 2550 3255",
        "104 108 184 247 310 477 504 512 516 534 544 554 635 1421 1425 1427 1525 1552 1582 1594 1597 1599 1717 "
        "1724 1787 1840 1854 1873 1889 1942 2204 2226 2261 2279 2459 2530 2629 2715 3063 3092 3198 3273 3286 3309",
    ),
    "fens": (
        "23 114 307 340 378 439 812 1315 1870 3418 3507 3534 3563 3682 3713 3873 4653 5143 5676 6240 6279 6396 "
        "6965 7022 7114 7293 7424 7824 8162 9707 10708 11109 11950 12003 12285 12397 12518",
        "1192 1522 4197 4300 7510 7625 8292 8993 9403 10208 13339 13409 14617",
    ),
    "elastic-examples": (
        "134 239 291 300 824 1214 1399 1575 2321 2375 2437 2966 3057 3598 4728 4833 4992 5027 5755 5841 6014 6243 "
        "6390 6825 6840 7474 7794 7826 8142 8149 8160 8196 8375 8486 9077 9502 9596 9666",
        "52 267 1159 2527 4223 4240 4335 5224 5326 5406 7253 8976",
    ),
}


def judged(name):
    """Of the labelled people and of the labelled bots, how many are visitors; and all the log's visitors."""
    with warnings.catch_warnings(action="ignore"):  # a licence lies beside some logs
        hits = logkin.clean(DATA / name, fields="ip,user_agent,day,is_page_view").with_row_index("place", 1)
    visitors = hits.filter(pl.col("is_page_view").any().over("ip", "user_agent", "day"))
    people, bots = (visitors["place"].is_in([*map(int, places.split())]).sum() for places in LABELS[name])
    return people, bots, visitors.n_unique(["ip", "user_agent", "day"])


if __name__ == "__main__":
    for name, (people, bots) in LABELS.items():
        kept_people, kept_bots, visitors = judged(name)
        print(
            f"{name:20}{visitors:5} visitors. Still visitors: {kept_people} of {len(people.split())} people, "
            f"{kept_bots} of {len(bots.split())} bots"
        )
