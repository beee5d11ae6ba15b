"""The benchmarks' inputs, by name: `python -m bench.inputs FOLDER NAME`. All are seeded."""

import gzip
import shutil
import sys
from pathlib import Path

import polars as pl
from xopen import xopen

from bench import exposed, graph, weblog

USUAL = 4_000_000  # lines, which make 1 GB
QUARTER = USUAL // 4
number = pl.int_range(pl.len()).cast(pl.String)
FIELDS = {
    **{name: pl.col(name) for name in ("ip", "method", "url", "status", "bytes", "referrer")},
    "agent": pl.col("user_agent"),
    "ms": pl.col("duration_ms"),
    "seconds": pl.col("duration_ms") / 1000,
    "local": weblog.local_time(),
    "iso": pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S.250Z"),
    "date": pl.col("time").dt.strftime("%Y-%m-%d"),
    "clock": pl.col("time").dt.strftime("%H:%M:%S"),
    "haproxy": pl.col("time").dt.strftime("%d/%b/%Y:%H:%M:%S.250"),
    "epoch": pl.col("time").dt.epoch("s"),
    "plus": pl.col("user_agent").str.replace_all(" ", "+"),
    "percent": pl.col("user_agent").str.replace_all(" ", "%20"),
}
COMMON = '<ip> - - [<local>] "<method> <url> HTTP/1.1" <status> <bytes>'
COMBINED = COMMON + ' "<referrer>" "<agent>"'
ID = "5b1e0c7a93d24f68a0c3e1f7d9b24c86"
BALANCED = '<ip>:4100 10.1.0.7:80 0.001 <seconds> 0.002 <status> <status> 90 <bytes> "<method> https://a.test:443<url> HTTP/1.1" "<agent>" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2'
LAYOUTS = {
    "combined": COMBINED,
    "common": COMMON,
    "vhost_combined": "www.example.com:443 " + COMBINED,
    "main": COMBINED.replace("<ip>", "10.0.0.2") + ' "<ip>"',
    "combined_extra": COMBINED + ' rt=<seconds> cache="HIT"',
    "ingress-nginx": COMBINED + f" 412 <seconds> [shop-web-80] [] 10.1.0.7:80 <bytes> <seconds> <status> {ID}",
    "traefik": COMBINED + ' 7 "shop@docker" "http://10.1.0.7:80" <ms>ms',
    "alb": f'https <iso> app/shop/0f3a {BALANCED} arn:aws:elasticloadbalancing:eu-north-1:1:targetgroup/shop/1 "Root=1-{ID}" "a.test" "-" 0 <iso> "forward" "-" "-"',
    "elb": f"<iso> shop {BALANCED}",
    "s3": f'{ID}{ID} files [<local>] <ip> - 7D20C41B9E55A3F8 REST.GET.OBJECT key "<method> <url> HTTP/1.1" <status> - <bytes> <bytes> <ms> <ms> "<referrer>" "<agent>" - {ID} - - - files.s3.amazonaws.com - - -',
    "haproxy": '<ip>:4100 [<haproxy>] public~ shop/web2 1/0/2/<ms>/<ms> <status> <bytes> - - ---- 12/12/3/1/0 0/0 {<agent>} "<method> <url> HTTP/1.1"',
    "envoy": f'[<iso>] "<method> <url> HTTP/2" <status> - 0 <bytes> <ms> <ms> "<ip>" "<agent>" "{ID}" "a.test" "10.1.0.7:80"',
    "w3c": "<date> <clock> 10.1.0.7 <method> <url> - 443 - <ip> <plus> <referrer> <status> 0 0 <ms>",
    "cloudfront": f"<date>\t<clock>\tAMS1-C2\t<bytes>\t<ip>\t<method>\td1.example.net\t<url>\t<status>\t<referrer>\t<percent>\t-\t-\tHit\t{ID}\ta.test\thttps\t90\t<seconds>",
    "json": '{"time_local":"<local>","remote_addr":"<ip>","request":"<method> <url> HTTP/1.1","status":<status>,"body_bytes_sent":<bytes>,"request_time":<seconds>,"http_referer":"<referrer>","http_user_agent":"<agent>"}',
    "caddy": '{"level":"info","ts":<epoch>.25,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":"<ip>","remote_port":"4100","client_ip":"<ip>","proto":"HTTP/2.0","method":"<method>","host":"a.test","uri":"<url>","headers":{"User-Agent":["<agent>"],"Referer":["<referrer>"],"Accept":["*/*"]}},"bytes_read":0,"user_id":"","duration":<seconds>,"size":<bytes>,"status":<status>,"resp_headers":{"Server":["Caddy"]}}',
    "traefik_json": '{"ClientAddr":"10.0.0.2:4100","ClientHost":"<ip>","ClientUsername":"-","DownstreamContentSize":<bytes>,"DownstreamStatus":<status>,"Duration":1<ms>00000,"OriginStatus":<status>,"RequestHost":"a.test","RequestMethod":"<method>","RequestPath":"<url>","RequestProtocol":"HTTP/2.0","RouterName":"shop@docker","StartUTC":"<iso>","level":"info","msg":"","request_User-Agent":"<agent>"}',
    "cloudflare": '{"ClientIP":"<ip>","ClientRequestHost":"a.test","ClientRequestMethod":"<method>","ClientRequestURI":"<url>","ClientRequestUserAgent":"<agent>","ClientRequestReferer":"<referrer>","EdgeStartTimestamp":<epoch>000000000,"EdgeResponseBytes":<bytes>,"EdgeResponseStatus":<status>,"CacheCacheStatus":"hit"}',
    "squid": "<epoch>.250    <ms> <ip> TCP_MISS/<status> <bytes> <method> http://a.test<url> - HIER_DIRECT/10.1.0.7 text/html",
    "cloudstorage": f'"<epoch>000000","<ip>","1","","<method>","<url>","<status>","0","<bytes>","<ms>000","a.test","<referrer>","<agent>","{ID}","GET_Object","shop","key"',
    "custom": '<iso>|<ip>|<status>|<bytes>|<seconds>|"<method> <url> HTTP/1.1"|"<referrer>"|"<agent>"',
    "docker": '{"log":"' + COMBINED.replace('"', '\\"') + '\\n","stream":"stdout","time":"<iso>"}',
    "cri": "<iso> stdout F " + COMBINED,
    "compose": "web-1  | " + COMBINED,
    "syslog": "Mar  2 10:15:44 web nginx[12]: " + COMBINED,
    "tolerant": COMBINED.replace(" - - ", " - Ana Lee "),
}
HEADERS = {
    "w3c": "date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) sc-status sc-substatus sc-win32-status time-taken",
    "cloudfront": "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken",
}
DOTTED = r"^(\d+)\.(\d+)\.(\d+)\.(\d+)$"
UNUSUAL = {
    "one-address": lambda hits: hits.with_columns(ip=pl.lit("198.51.100.7")),
    "every-url": lambda hits: hits.with_columns(url="/" + number + "-" + pl.col("url").str.slice(1)),
    "every-agent": lambda hits: hits.with_columns(user_agent=pl.col("user_agent") + " build/" + number),
    "long-lines": lambda hits: hits.head(len(hits) // 16).with_columns(pl.col("url") + "?q=" + number + "x1y2" * 950),
    "ipv6": lambda hits: hits.with_columns(pl.col("ip").str.replace(DOTTED, "2001:db8:0:$1:$2:$3:0:$4")),
    "shuffled": lambda hits: hits.sample(fraction=1, shuffle=True, seed=1),
}


def line(layout):
    pieces = layout.replace(">", "<").split("<")
    return pl.concat_str(FIELDS[piece] if index % 2 else pl.lit(piece) for index, piece in enumerate(pieces))


def with_incidents(hits):
    """Four floods of half an hour, and four bad deploys of three hours."""
    day, hour = pl.col("time").dt.day(), pl.col("time").dt.hour()
    flooded = hits.filter(day % 7 == 3, day < 28, hour == 8 + day // 2, pl.col("time").dt.minute() < 30)
    flood = flooded.with_columns(ip=pl.lit("203.0.113.7"), url=pl.lit("/"), referrer=pl.lit("-"))
    fails = (day % 7 == 5) & (hour - 6 - day // 2).is_between(0, 2) & pl.col("url").str.starts_with("/shop/")
    hits = hits.with_columns(pl.when(fails).then(502).otherwise("status").alias("status"))
    return pl.concat([hits, *[flood] * 3]).sort("time", maintain_order=True)


def make(folder, name, path):
    kind, _, variant = name.partition("-")
    if name == "graph-huge":
        graph.write_half(path, 100_000_000, 10_000_000)
    elif kind == "graph":
        links = (
            graph.links(50_000, tail=2.1, most=3000)
            if variant == "hubs"
            else graph.links(500_000 if variant in ("large", "text") else 50_000)
        )
        graph.write(links, path, "person." if variant == "text" else "")
    elif kind == "format":
        with path.open("wb") as file:
            file.write(f"#Fields: {HEADERS[variant]}\n".encode() if variant in HEADERS else b"")
            hits = weblog.hits(QUARTER, seed=2).filter(~pl.col("url").str.contains(r"[\\ ]"))
            weblog.write(hits, line(LAYOUTS[variant]), file)
    elif variant == "json":
        hits = weblog.hits(USUAL * 7 // 10).filter(~pl.col("url").str.contains(r"[\\ ]"))  # which make 1 GB too
        weblog.write(hits, line(LAYOUTS["json"]), path)
    elif kind in ("x4", "x10"):
        # Each month has its own clients and pages, so these grow with the log too.
        with path.open("wb") as file:
            for month in range(int(kind[1:])):
                weblog.write(weblog.hits(USUAL, seed=10 + month, first_day=30 * month), weblog.combined(), file)
    elif kind == "busy":  # as many requests as x10 has, in one month
        with path.open("wb") as file:
            for part in range(10):
                weblog.write(weblog.hits(USUAL, seed=10 + part, days=3, first_day=3 * part), weblog.combined(), file)
    elif kind == "exposed":
        exposed.write(USUAL * 11 // 10, path, months=10 if variant == "x10" else 1)
    elif kind == "next":
        weblog.write(weblog.hits(USUAL * 6 // 10, seed=3, days=18, first_day=30), weblog.combined(), path)
    elif kind == "eventful":
        weblog.write(with_incidents(weblog.hits(USUAL)), weblog.combined(), path)
    elif kind == "half":
        weblog.write(weblog.hits(USUAL).tail(USUAL // 2), weblog.combined(), path)
    elif kind in ("servers", "rotated"):
        path.mkdir()
        hits, row = weblog.hits(USUAL), pl.int_range(pl.len())
        file = row.shuffle(seed=1) % 2 if kind == "servers" else 6 - row * 7 // USUAL
        for (place,), some in hits.with_columns(file=file).partition_by("file", as_dict=True).items():
            weblog.write(some, weblog.combined(), path / (f"web{place}.log" if kind == "servers" else f"log.{place}"))
    elif kind == "month":  # as logrotate leaves it
        path.mkdir()
        for age, day in enumerate(reversed([*weblog.hits(USUAL).iter_slices(USUAL // 30 + 1)])):
            text = day.select(weblog.combined()).write_csv(include_header=False, quote_style="never").encode()
            name = "access.log" + (f".{age}" if age else "") + (".gz" if age > 1 else "")
            (path / name).write_bytes(gzip.compress(text, 6) if age > 1 else text)
    elif variant == "files":
        path.mkdir()
        for index, part in enumerate(weblog.hits(USUAL).select(weblog.combined()).iter_slices(USUAL // 5000)):
            text = part.write_csv(include_header=False, quote_style="never")
            (path / f"{index}.log.gz").write_bytes(gzip.compress(text.encode(), 1))
    elif variant in ("gz", "zst"):
        with need(folder, "usual").open("rb") as plain, xopen(path, "wb", format=variant, threads=0) as packed:
            shutil.copyfileobj(plain, packed)
    else:
        hits = weblog.hits(10_000 if kind == "small" else USUAL, days=365 if variant == "year" else 30)
        weblog.write(UNUSUAL.get(variant, lambda same: same)(hits), weblog.combined(), path)


def need(folder, name):
    path, draft = folder / name, folder / f"{name}.draft"
    if not path.exists():
        shutil.rmtree(draft, ignore_errors=True)
        make(folder, name, draft)
        draft.rename(path)
    return path


if __name__ == "__main__":
    need(Path(sys.argv[1]), sys.argv[2])
