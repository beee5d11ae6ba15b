"""The definitions of the metrics, in plain Python."""

import math
from collections import Counter, defaultdict
from datetime import timedelta

from logkin.metrics import METRICS

GAP = timedelta(minutes=30)
EVERY_METRIC = {"metrics": list(METRICS), "goal": "unchanged=status = 304"}  # as options of `count`


def visitor(hit):
    return hit["host"], hit["ip"], hit["user_agent"], hit["day"]


def mark(hits):
    """Give each request of a visitor its visit, and each page view its place in that."""
    views, others = defaultdict(list), defaultdict(list)
    for hit in hits:
        (views if hit["is_page_view"] else others)[visitor(hit)].append(hit)
    for who, pages in views.items():
        pages.sort(key=lambda hit: (hit["time"], hit["url"]))
        visits = [[pages[0]]]
        for page in pages[1:]:
            if page["time"] - visits[-1][-1]["time"] > GAP:
                visits.append([])
            visits[-1].append(page)
        for number, visit in enumerate(visits):
            paths = [None, *(page["path"] for page in visit), None]
            for page, before, after in zip(visit, paths, paths[2:], strict=False):
                page.update(entry=page is visit[0], exit=page is visit[-1], previous_path=before, next_path=after)
                page.update(visit=(who, number), entry_path=paths[1], exit_path=paths[-2])
        for hit in others[who]:
            if earlier := [page for page in pages if timedelta(0) <= hit["time"] - page["time"] <= GAP]:
                if hit["method"] == "POST":
                    earlier = [page for page in earlier if page["time"] < hit["time"]] or earlier
                hit.update({name: earlier[-1][name] for name in ("visit", "entry_path", "exit_path", "next_path")})
                hit["previous_path"] = earlier[-1]["path"]
        is_confirmed = any(hit["kind"] == "asset" for hit in others[who])
        for hit in pages + others[who]:
            hit.update(of_visitor=True, confirmed=is_confirmed)
    converted = {hit["visit"] for hit in hits if "visit" in hit and hit["status"] == 304 and not hit["is_bot"]}
    for hit in hits:
        hit["converted"] = hit.get("visit") in converted


def would_be_view(hit):
    is_delivered = hit["status"] in (None, 304) or (200 <= hit["status"] < 300 and hit["status"] != 206)
    return hit["kind"] == "page" and hit["method"] == "GET" and is_delivered


def is_download(hit):
    return (
        hit["kind"] == "download" and hit["method"] == "GET" and hit["status"] in (None, 200, 206) and not hit["is_bot"]
    )


def share(some, whole):
    return some / whole if whole else None


def percentile(hits, percent):
    durations = sorted(hit["duration_ms"] for hit in hits if hit["duration_ms"] is not None)
    return durations[math.ceil(len(durations) * percent / 100) - 1] if durations else None


def total(values):
    """Of the hits whose logs have the field. None if there are only others."""
    logged = [value for value in values if value is not None]
    return sum(logged) if logged else None


def measure(hits):
    """For logs with addresses and URLs, in which only a format without statuses or sizes leaves one out."""
    views = [hit for hit in hits if hit["is_page_view"]]
    statuses = [hit["status"] for hit in hits if hit["status"] is not None]
    entries, bounces = sum(hit["entry"] for hit in views), sum(hit["entry"] and hit["exit"] for hit in views)
    set_aside = {visitor(hit) for hit in hits if hit["bot_reason"] not in (None, "agent") and would_be_view(hit)}
    visits = {hit["visit"] for hit in hits if "visit" in hit}
    conversions = {hit["visit"] for hit in hits if hit["converted"]}
    return {
        "requests": len(hits),
        "bytes": total(hit["bytes"] for hit in hits),
        "errors": total(status >= 400 for status in statuses),
        "server_errors": total(500 <= status < 600 for status in statuses),
        "error_rate": share(sum(status >= 400 for status in statuses), len(statuses)),
        "bot_requests": total(hit["is_bot"] for hit in hits if hit["logs_agent"]),
        "ips": len({hit["ip"] for hit in hits}),
        "page_views": len(views),
        "visitors": len({visitor(hit) for hit in hits if "of_visitor" in hit}),
        "confirmed_visitors": len({visitor(hit) for hit in hits if hit.get("confirmed")}),
        "set_aside": len(set_aside) if any(hit["logs_agent"] for hit in hits) else None,
        "visits": len(visits),
        "entries": entries,
        "exits": sum(hit["exit"] for hit in views),
        "bounces": bounces,
        "bounce_rate": share(bounces, entries),
        "conversions": len(conversions),
        "conversion_rate": share(len(conversions), len(visits)),
        "downloads": len({(*visitor(hit), hit["path"]) for hit in hits if is_download(hit)}),
        **{f"p{percent}_ms": percentile(hits, percent) for percent in (50, 95, 99)},
        "peak_per_minute": max(Counter((hit["ip"], hit["time"].timestamp() // 60) for hit in hits).values()),
        "first_seen": min(hit["time"] for hit in hits),
        "last_seen": max(hit["time"] for hit in hits),
    }


def count(hits, by, where=lambda hit: True):
    mark(hits)
    groups = defaultdict(list)
    for hit in filter(where, hits):
        groups[tuple(hit[name] for name in by)].append(hit)
    return {key: measure(group) for key, group in groups.items()}
