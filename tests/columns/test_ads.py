import pytest

import logkin
from tests.conduct.clients import GOOGLE, SITE
from tests.logs import hit

CHANNELS = {
    "gclid=Cj0KCQ": "paid",
    "a=1&gad_source=1": "paid",
    "yclid=123456": "paid",
    "MSCLKID=ab12&utm_campaign=spring": "paid",
    "utm_source=x&amp;wbraid=Cl4K": "paid",
    "utm_medium=CPC": "paid",
    "utm_medium=paid%20social": "paid",
    "utm_source=chatgpt.com&utm_medium=cpc": "paid",
    "ob_click_id=1": "paid",
    "utm_medium=non-paid": "campaign",
    "utm_medium=email_banner": "campaign",
    "utm_medium=unpaid": "campaign",
    "utm_medium=email&fbclid=IwAR3": "campaign",
    "fbclid=IwAR3": "search",
    "srsltid=AfmB": "search",
    "ysclid=lx2": "search",
    "gclid=": "search",
    "notgclid=1": "search",
    "q=gclid": "search",
}


@pytest.mark.parametrize("anonymize", [False, True])
def test_a_click_id_or_a_medium_makes_a_visit_paid_and_a_store_keeps_that(write, tmp_path, anonymize):
    log = write(*(hit(url=f"/?{query}", at=at, referrer=GOOGLE) for at, query in enumerate(CHANNELS)))
    logkin.ingest(tmp_path / "store", log, anonymize=anonymize)
    for source in (log, tmp_path / "store"):
        assert logkin.clean(source, fields="channel")["channel"].to_list() == list(CHANNELS.values())
    assert logkin.clean(tmp_path / "store")["url"][0] == ("/?gclid=1" if anonymize else "/?gclid=Cj0KCQ")


def test_a_visit_without_a_source_is_direct(write, engine):
    lines = [hit("192.0.2.1"), hit("192.0.2.2", referrer=SITE + "/a"), hit("192.0.2.3", referrer=GOOGLE)]
    log, options = write(*lines, hit("192.0.2.4", agent="curl/8")), {"site": "example.com", **engine}
    assert logkin.clean(log, fields="entry_source", **options).to_series().to_list() == [
        "Direct",
        "Direct",
        "Google",
        None,
    ]
    assert logkin.report(log, **options)["sources"].select("source", "entries").rows() == [("Direct", 2), ("Google", 1)]
    without_referrers = write(lines[0].partition(' "-"')[0])
    assert logkin.clean(without_referrers, fields="entry_source").item() is None


def test_a_referrer_of_an_ad_network_is_paid(write):
    log = write(hit(referrer="https://www.googleadservices.com/"), hit(referrer="https://googleads.g.doubleclick.net/"))
    assert logkin.clean(log, fields="channel,source").rows() == [("paid", "Google Ads")] * 2
