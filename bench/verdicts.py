"""The verdicts on real logs against labels: `python -m bench.verdicts`.

The labels are model-labelled, from each client's requests. A number is the place of the client's first page view among
the log's requests. docs/performance.md says how the samples were drawn.
"""

import warnings
from pathlib import Path

import polars as pl

import logkin

DATA = Path(__file__).parent.parent.parent / "shared/data"
# For each log the people, and then the bots. The rules were written with these in view.
LABELS = {
    "apache-2025": (
        "1100 1137 4491 4536",
        "44 48 61 149 151 155 157 162 165 166 168 190 197 327 337 389 465 669 675 751 849 918 920 1014 1205 1218 "
        "1221 1222 1253 1281 1293 1309 1424 1448 1494 1512 1514 1526 1815 1820 3578 3579 3581 3591 3595 3683 3717 "
        "3742 4270 4281 4310 4324 4345 4399 4473 4499 4510 4568 4728",
    ),
    "nginx-2024-rotated": (
        "2 248 1540 1997 2024 2300 2550 2920 3255",
        "104 108 184 247 310 477 504 512 516 534 544 554 614 635 1421 1425 1427 1525 1552 1582 1594 1597 1599 1717 "
        "1724 1787 1840 1854 1873 1886 1889 1942 2204 2226 2261 2279 2459 2530 2629 2715 2798 3063 3092 3198 3273 "
        "3286 3309",
    ),
    "fens": (
        "23 93 114 307 340 378 439 607 632 701 812 879 1315 1341 1391 1870 2508 2789 2840 2943 3129 3134 3170 3205 "
        "3260 3418 3507 3534 3563 3682 3713 3873 4430 4653 4699 4750 4794 4860 5143 5382 5449 5676 6147 6240 6279 "
        "6396 6561 6637 6965 7022 7114 7177 7293 7424 7565 7708 7824 7888 7979 8162 8259 8420 8421 8753 8931 9671 "
        "9707 9956 10708 10986 11109 11649 11827 11950 12003 12097 12178 12224 12285 12397 12516 12518 13473 13507 "
        "14241",
        "1192 1522 3485 4169 4197 4300 4475 5207 6683 7066 7510 7625 8292 8993 9403 9570 10208 10641 11256 11794 "
        "12115 13339 13409 14349 14617",
    ),
    "elastic-examples": (
        "134 144 239 291 300 824 958 960 1184 1214 1399 1575 1615 2321 2345 2375 2410 2437 2508 2558 2567 2800 "
        "2966 3057 3177 3426 3598 3704 3869 3968 4468 4557 4672 4728 4833 4992 5027 5126 5251 5287 5755 5772 5841 "
        "5876 5952 6014 6243 6295 6390 6588 6668 6684 6825 6840 6863 6875 6970 6981 6995 7202 7474 7658 7777 7794 "
        "7826 7849 7945 8049 8104 8142 8149 8160 8196 8291 8303 8375 8441 8486 8730 8967 9077 9223 9248 9297 9502 "
        "9547 9596 9666 9706 9851",
        "52 267 1159 1337 2267 2527 3393 4043 4223 4240 4335 4539 5104 5224 5322 5326 5406 7253 8976 9654",
    ),
}
# These were first looked at when the rules were done.
HELD_BACK = {
    "apache-2025": (
        "422",
        "160 170 173 209 826 914 1021 1210 1280 1520 3696",
    ),
    "nginx-2024-rotated": (
        "430 672 1698 1950",
        "2250 2503",
    ),
    "fens": (
        "543 860 1463 1510 1724 1894 2413 2429 2680 2884 4524 4677 4797 4974 5484 5617 5764 6048 6519 6910 7342 "
        "7503 7515 8820 9227 9795 9859 10241 10425 11589 11689 11796 12066 12199 12287 12319 12377 12441 12973 "
        "13048 13393 13711 13782 13831 14171",
        "710 2947 4231 4573 5808 6394 7108 8636 8962 9485 9638 10496 11354 12032 12364",
    ),
    "elastic-examples": (
        "366 441 590 643 840 992 996 1414 1993 2312 2366 2901 3109 3215 3327 3519 3659 3718 3908 4542 5013 5263 "
        "5279 5386 5556 5673 5830 6024 6204 6212 6374 6411 6695 6818 6921 7065 7106 7114 7171 7215 7228 7810 7886 "
        "8133 8173 8410 8479 8623 9057 9168 9215 9279 9524 9530 9738",
        "4778 5259 6318 7395 9636",
    ),
}


def judged(name, labels=LABELS):
    """Of the labelled people and of the labelled bots, how many are visitors; and all the log's visitors."""
    with warnings.catch_warnings(action="ignore"):  # a licence lies beside some logs
        hits = logkin.clean(DATA / name, fields="ip,user_agent,day,is_page_view").with_row_index("place", 1)
    visitors = hits.filter(pl.col("is_page_view").any().over("ip", "user_agent", "day"))
    people, bots = (visitors["place"].is_in([*map(int, places.split())]).sum() for places in labels[name])
    return people, bots, visitors.n_unique(["ip", "user_agent", "day"])


if __name__ == "__main__":
    for title, labels in (("In view", LABELS), ("Held back", HELD_BACK)):
        print(title)
        for name, (people, bots) in labels.items():
            kept_people, kept_bots, visitors = judged(name, labels)
            print(
                f"{name:20}{visitors:5} visitors. Still visitors: {kept_people} of {len(people.split())} people, "
                f"{kept_bots} of {len(bots.split())} bots"
            )
