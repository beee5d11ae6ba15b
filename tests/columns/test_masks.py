from random import Random
from string import ascii_letters, ascii_lowercase, digits

import polars as pl
import pytest

from logkin.columns.privacy import mask_column
from tests.logs import FIREFOX, GOOGLEBOT, IPHONE

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbmEifQ.dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
PATHS = {
    # Emails
    "/leave/ana@example.net": "/leave/{email}",
    "/leave/ana.lee+news%40mail.example.co.uk/now": "/leave/{email}/now",
    "/leave/ana%2540example%2Enet": "/leave/{email}",
    "/leave/%61%6e%61%40%65xample.net": "/leave/{email}",
    "/to/j%C3%B6rg@b%C3%BCcher.de,jörg@163.com": "/to/{email},{email}",
    "/to%20ana@example.net": "/to%20{email}",
    "/avatars/ana@example.net.png": "/avatars/{email}.png",
    # Tokens
    f"/login/{JWT}/next": "/login/{id}/next",
    "/reset/5f4dcc3b5aa765d61d8327deb882cf99": "/reset/{id}",
    "/reset/550e8400-e29b-41d4-a716-446655440000/": "/reset/{id}/",
    "/reset/Zx8Kq2LmP0vR7tYw3NbC5dFg": "/reset/{id}",
    "/files/invoice-k3k702ZOKiLJc3WVjuplzInF5uFd.pdf": "/files/invoice-{id}.pdf",
    "/s%20q7Zp%2Bx9KdL2mW%2FvT4nB8cY1eR%3D": "/s%20{id}%3D",
    "/a/token=abc": "/a/token={id}",
    # Parameters
    "/a?token=abc#b": "/a",
    "/a;sid=abc/b": "/a",
    "/a;JSESSIONID=abc": "/a",
    "/a&token=abc": "/a",
    "/a&amp;user[name]=ana": "/a",
    "/a%3Ftoken=abc": "/a",
    "/a%253ftoken%253dabc": "/a",
    "https://ana:pw@a.test/x": "https://a.test/x",
    # IPv4
    "/whois/203.0.113.78": "/whois/203.0.113.0",
    "/203.0.113.78,198.51.100.7": "/203.0.113.0,198.51.100.0",
    "/host_192.0.2.9": "/host_192.0.2.0",
    "/x192.0.2.9y": "/x192.0.2.0y",
    "/x/45.12.30.9": "/x/45.12.30.0",
    "/x/192.000.002.009.json": "/x/192.000.002.0.json",
    "/x/192.0.2.9.443": "/x/192.0.2.0.443",
    "/docs/203.0.113.78/": "/docs/203.0.113.0/",
    "/whois/8.8.8.8": "/whois/8.8.8.0",
    "/x/8.8.8.8:53": "/x/8.8.8.0:53",
    "http://1.2.3.4/": "http://1.2.3.0/",
    "/x/192%2E0%2e2%2E9": "/x/192.0.2.0",
    "/x/%31%39%32.0.2.%39": "/x/192.0.2.0",
    "/x%20192.0.2.9": "/x%20192.0.2.0",
    "/x/ec2-192-0-2-9.compute-1.amazonaws.com": "/x/ec2-0-0-0-0.compute-1.amazonaws.com",
    "/x/ec2-3-8-20-9": "/x/ec2-0-0-0-0",
    "/x/c-73-1-2-3.isp.example": "/x/c-0-0-0-0.isp.example",
    "/x/192_0_2_9": "/x/0_0_0_0",
    "/x/9.2.0.192.in-addr.arpa": "/x/0.0.0.0.in-addr.arpa",
    # IPv6
    "/ip/2001:db8:1:2::99": "/ip/2001:db8:1::",
    "/x_2001:DB8:1:2:3:4:5:6/y": "/x_2001:DB8:1::/y",
    "/x/[2001:db8::99]:80": "/x/[2001:db8::]:80",
    "/x/2001%3Adb8%3A1%3A2%3A%3A99": "/x/2001:db8:1::",
    "/x/2001-db8-1-2--99.ipv6-literal.net": "/x/2001-db8-1--.ipv6-literal.net",
    "/x/fe80::1ff:fe23:4567:890a": "/x/fe80::",
    "/x/::ffff:192.0.2.9": "/x/::ffff:192.0.2.0",
    f"/x/{'9.' * 20}1.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa": "/x/1.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa",
}
ORDINARY_PATHS = """
    /docs/1.2.3.4/ /docs/1.2.3.5/ /lib/1.2.3.4/ /docs/10.2.0.14/ /v12.1.0.25/ /x/4.8.1.435 /oid/1.3.6.1.4.1
    /jquery-1.2.3.4.min.js /dist/tool-10.2.0.14.tar.gz /npm/vue@3.4.1/ /npm/a@10.2.0.14/ /npm/vue@3.4.1-beta.rc/
    /pod/Feed::Atom /pod/Face::Add /std::vector /2024::Dec /at/10:20:30 /@ana /npm/@scope/name@next/
    /logo@2x.png //logo@2x.png /logo@2x.ab12cd.png /icon@dark.svg /npm/a@latest.min.js /maps/@37.77,-122.41,14z
    /2024-01-02-03 /2024-01-02-03-04-05-06-07 /2001-09-11--a /4-2-3-1-formation /IMG_20240101_123456_HDR.jpg
    /how-to-tell-a-version-from-an-address-in-10-easy-steps-2024 /iphone-15-pro-max-256gb-5g-a17-4k-x86-64-i18n
    /wiki/TransportMasterNodeOperationAction /wiki/List_of_HTTP2_and_IPv6_RFCs /wiki/HowToUseXMLHttpRequestInIE11
    /Donaudampfschifffahrtsgesellschaft /deutschsprachige-geschichtsschreibung /Screenshot-2024-09-16-1024x570.jpeg
    /%E4%B8%AD%E6%96%87%E6%A0%87%E9%A2%98-2024-%E5%B9%B4 /%41%2e%62 /A%20Long%20Title%20With%20Spaces
    /wiki/Who%3F /Tom&Jerry /a;b /x;=1+1;y /my-great-article-3f9a8b7c6d5e /post/521a30d4bee8d3cb1272ac0f
    /main.4b15624544f97cf0bb8f.js http://xn--80aswg6a1b2c3d4e5f6g7h.example/
""".split()
CHROME = "Mozilla/5.0 (Windows NT 10.0; rv:1.9.0.19) Chrome/120.0.6099.109 Edg/120.0.1.15 UCWEB7.0.3.45"
CASES = [
    *(("url", path, masked) for path, masked in PATHS.items()),
    *(("url", path, path) for path in ORDINARY_PATHS),
    *(("user_agent", agent, agent) for agent in (FIREFOX, IPHONE, GOOGLEBOT, CHROME)),
    ("user_agent", "Bot/1.0 (+ana@example.net; sid=abc) x", "Bot/1.0 (+{email}; sid={id}) x"),
    ("user_agent", "App/1.0 (2001:db8:1:2::99) from 1.2.3.4", "App/1.0 (2001:db8:1::) from 1.2.3.0"),
    ("user_agent", "A/1 (+http://a.test/by/192.0.2.9)", "A/1 (+http://a.test/by/192.0.2.0)"),
    ("user_agent", "A/1 ip/192.0.2.9", "A/1 ip/192.0.2.0"),
    ("host", "a-10-0-0-1.internal", "a-0-0-0-0.internal"),
    ("referrer_domain", "1.2.3.4", "1.2.3.0"),
    ("source", "1.2.3.4", "1.2.3.0"),
    ("source", "ana news@example.net", "{email}"),
    ("utm_campaign", "Q&A #5: release 1.2.3.4?", "Q&A #5: release 1.2.3.4?"),
    ("utm_medium", "mail?user=ana", "mail"),
    ("bot", JWT[:60], "{id}"),
    ("method", "ana@example.net", "{email}"),
    ("protocol", "HTTP/192.0.2.9", "HTTP/192.0.2.0"),
    ("http_x_forwarded_for", "1.2.3.4, 5.6.7.8", "1.2.3.0, 5.6.7.0"),
    ("http_cookie", "app_session=abc; user=ana", "app_session={id}"),
]


def masked(column, values, **options):
    return mask_column(column, pl.Series(values, dtype=pl.String), **options).to_list()


@pytest.mark.parametrize(("column", "text", "expected"), CASES)
def test_secrets_go_and_ordinary_text_stays(column, text, expected):
    assert masked(column, [text, None, expected]) == [expected, None, expected]


def test_a_value_is_masked_alike_among_others():
    assert masked("url", [*PATHS, *ORDINARY_PATHS]) == [*PATHS.values(), *ORDINARY_PATHS]


def test_addresses_can_be_kept_without_the_secrets():
    assert masked("path", ["/192.0.2.9/ana@example.net;sid=1"], keep_addresses=True) == ["/192.0.2.9/{email}"]


@pytest.mark.parametrize("alphabet", [ascii_letters + digits + "-_", ascii_lowercase + digits, "0123456789abcdef"])
def test_nearly_every_random_token_of_32_characters_goes(alphabet):
    random = Random(1)
    tokens = ["".join(random.choices(alphabet, k=32)) for _ in range(2000)]
    assert sum("{id}" not in path for path in masked("path", tokens)) < 20


@pytest.mark.parametrize("column", ["url", "user_agent", "host", "source"])
def test_masking_twice_changes_nothing_more(column):
    random, texts = Random(1), [text for _, text, _ in CASES]
    joined = [random.choice("/ ,").join(random.choices(texts, k=3)) for _ in range(3000)]
    once = masked(column, joined)
    assert [(a, b) for a, b in zip(once, masked(column, once), strict=True) if a != b] == []
