"""The definitions of the metrics, in plain Python."""

import math
from collections import Counter, defaultdict
from datetime import timedelta


def visitor(hit):
    return hit["host"], hit["ip"], hit["user_agent"], hit["day"]


def mark(hits):
    """Give each page view its visit, and its place in it."""
    views = defaultdict(list)
    fetchers = {visitor(hit) for hit in hits if hit["kind"] == "asset"}
    for hit in hits:
        if hit["is_page_view"]:
            views[visitor(hit)].append(hit)
    for who, pages in views.items():
        pages.sort(key=lambda hit: (hit["time"], hit["url"]))
        visits = [[pages[0]]]
        for page in pages[1:]:
            if page["time"] - visits[-1][-1]["time"] > timedelta(minutes=30):
                visits.append([])
            visits[-1].append(page)
        for number, visit in enumerate(visits):
            for page in visit:
                page.update(
                    visit=(who, number), entry=page is visit[0], exit=page is visit[-1], confirmed=who in fetchers
                )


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
    return {
        "requests": len(hits),
        "bytes": total(hit["bytes"] for hit in hits),
        "errors": total(hit["status"] >= 400 for hit in hits if hit["status"] is not None),
        "bot_requests": total(hit["is_bot"] for hit in hits if hit["logs_agent"]),
        "ips": len({hit["ip"] for hit in hits}),
        "page_views": len(views),
        "visitors": len({visitor(hit) for hit in views}),
        "confirmed_visitors": len({visitor(hit) for hit in views if hit["confirmed"]}),
        "visits": len({hit["visit"] for hit in views}),
        "entries": sum(hit["entry"] for hit in views),
        "exits": sum(hit["exit"] for hit in views),
        "bounces": sum(hit["entry"] and hit["exit"] for hit in views),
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
