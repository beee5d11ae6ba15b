"""Large files are read in chunks. These tests make the chunks small."""

import gzip
import re
from contextlib import suppress
from random import Random

import networkx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import logkin
from logkin import friends
from logkin.friends import shards
from logkin.friends.read import chunks, layouts, lists, tables
from tests.friends.test_exports import WRITERS, both_ways, links_of
from tests.friends.test_jobs import followers_of, lists_of, pairs_of, suggestions_of
from tests.logs import run

RANDOM = Random(3)
LINKS = sorted({(f"p{RANDOM.randrange(300)}", f"p{RANDOM.randrange(300)}") for _ in range(1500)})
LISTS = {user: sorted(listed) for user, listed in lists_of(LINKS).items()}
NUMBERS = [(a, b) for a in range(1, 200) for b in range(a + 1, 200, 17)]


@pytest.fixture
def quick(monkeypatch):
    """Small chunks. Says for each chunk after the head whether it was plain."""
    were_plain, read = [], chunks.Chunk.read

    def noting(chunk, layout):
        links, words = read(chunk, layout)
        were_plain.extend([bool(words)] * (chunk.first_line > 1))
        return links, words

    for name, size in {"HEAD_SIZE": 600, "CHUNK_SIZE": 700, "RANGE_SIZE": 3000}.items():
        monkeypatch.setattr(chunks, name, size)
    monkeypatch.setattr(chunks.Chunk, "read", noting)
    return were_plain


def as_lists(layout, gap, *header):
    return [*header, *(layout.format(user, gap.join(listed)) for user, listed in LISTS.items())]


def as_edges(layout, *header):
    return [*header, *(layout.format(*link) for link in LINKS)]


PLAIN = [
    as_edges("{} {}", "# a comment"),
    as_edges("{}\t{}"),
    as_edges("{},{}", "user,friend"),
    as_edges("{} {} 0.5"),
    as_edges("{},{},2.5", "source,target,weight"),
    as_edges("{} {} 1 1300000000", "% asym weighted"),
    as_lists("{}\t{}", ","),
    as_lists("{}: {}", ", "),
    as_lists("{}:{}", " "),
    as_lists("{} {}", " "),
]
OTHERS = [
    as_edges('"{}";"{}"', "Source;Target"),
    as_edges("x,{1},{0}", "note,to,from"),
    as_edges("{},{}", "user,friend") * 2,
    as_edges("{} {} {{}}"),
    as_lists("{} -> {}", " "),
    as_lists('{},"{}"', "\n", "name,friends"),
]


@pytest.mark.parametrize("lines", PLAIN + OTHERS, ids=lambda lines: lines[1])
@pytest.mark.parametrize(
    "save", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig"))]
)
@pytest.mark.many_cases
def test_chunks_give_the_graph_that_was_written(quick, write, lines, save):
    assert friends.followers(write(save("\n".join(lines)))).rows() == followers_of(lists_of(LINKS))
    assert quick and all(quick) == (lines in PLAIN)


@pytest.mark.parametrize("name", WRITERS)
def test_what_a_tool_writes_is_read_whatever_its_size(quick, tmp_path, name):
    graph = networkx.relabel_nodes(networkx.gnp_random_graph(120, 0.05, seed=1, directed=True), "p{}".format)
    networkx.set_edge_attributes(graph, 1.5, "weight")
    WRITERS[name](graph, tmp_path / "graph")
    assert links_of(tmp_path / "graph") == set(graph.edges)


ODD_LINES = st.lists(st.sampled_from([*'ab7é#%-.:,;|\t \r"', "e\u0301", "\xa0", "->", "p1"]), max_size=6).map("".join)


def in_chunks_and_whole(graph, monkeypatch):
    """The followers, or None for an error."""

    def outcome():
        with suppress(logkin.LogkinError):
            return friends.followers(graph).rows()

    in_chunks = outcome()
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "HEAD_SIZE", 1 << 20)
        return in_chunks, outcome()


@given(st.sampled_from(PLAIN), ODD_LINES, st.integers(150, 290))
@pytest.mark.slow
def test_an_odd_line_means_what_it_does_in_a_small_file_or_is_refused(quick, write, monkeypatch, lines, odd, place):
    for module in (layouts, lists, tables):  # as in a large file, the line is past those that tell the separator
        monkeypatch.setattr(module, "SAMPLE", 20)
    in_chunks, whole = in_chunks_and_whole(write(*lines[:place], odd, *lines[place:]), monkeypatch)
    assert in_chunks == whole or (in_chunks is None and not re.fullmatch(r"[\w ]*", odd))


@pytest.mark.parametrize(
    "lines",
    [
        ["name,friends,age", *(f'a{n},"b,c",30' for n in range(100)), *(f"d{n},b,41" for n in range(300))],
        ["source,target,weight", *(f"{n},7,1" for n in range(300)), "1,2,13,4,1"],
        [*(f"{n} 7 0.5" for n in range(300)), "1 2 3 4 5"],
        [*(f"{n} 7 0.5" for n in range(300)), "1 2"],
        ["ann bob", *(f"{n} 7" for n in range(300)), "cy dan"],
        ["user,bob", *(f"a{n},c" for n in range(300)), "c,bob"],
        [*(f"p{n}: x" for n in range(200)), "a: b c", *(f"q{n}: x" for n in range(300)), "Ann Lee: x"],
        [*(f"{n}\t1 2" for n in range(300)), "7\t1\t2"],
    ],
    ids=lambda lines: lines[-1],
)
def test_a_late_line_changes_what_it_does_in_a_small_file(quick, write, monkeypatch, lines):
    in_chunks, whole = in_chunks_and_whole(write(*lines), monkeypatch)
    assert in_chunks == whole


@pytest.mark.parametrize(
    ("usual", "late"),
    [
        ("a{}\tb", "c\ta1,a2"),
        ("a{}: b", "c: a1|a2"),
        ("a{}: 1 2", "c: 1,2"),
        ("{} 7 0.5", "1 2 x"),
        ("a{} -> b", "b -- c"),
    ],
)
def test_a_line_past_the_sample_that_would_change_the_layout_is_refused(quick, write, monkeypatch, usual, late):
    monkeypatch.setattr(chunks, "SAMPLED_SIZE", 1000)
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 50_000)
    lines = [usual.format(number) for number in range(20_000)]
    assert len(links_of(write(*lines))) >= 19_998
    with pytest.raises(logkin.LogkinError, match="line 20001 "):
        friends.followers(write(*lines, late))


def test_names_that_start_as_the_header_does_are_plain(quick, write):
    assert len(links_of(write("user,friend", *(f"user{n},friend{n}" for n in range(300))))) == 300
    assert quick and all(quick)


def test_later_lines_settle_what_the_head_left_open(quick, write, monkeypatch):
    few = [f"a{number} b{number}" for number in range(200)]
    many = [" ".join(map(str, range(number, number + 3 + number % 7))) for number in range(400)]
    graph = write(*few, *many)
    expected = {(line.split()[0], friend) for line in few + many for friend in line.split()[1:]}
    assert links_of(graph) == expected
    monkeypatch.setattr(chunks, "SAMPLED_SIZE", 0)
    with pytest.raises(logkin.LogkinError, match="--graph-format"):
        friends.followers(graph)
    assert links_of(graph, graph_format="wide") == expected


def test_words_that_head_only_later_lines_are_friends(quick, write):
    names = [a + b + c for a in "ABCDEFGH" for b in "aeiou" for c in "lmnrst"]
    links = {(name, names[(number + step) % 240]) for number, name in enumerate(names) for step in (100, 101)}
    for mark in ("\t", ": "):
        lines = [f"{name}{mark}{' '.join(b for a, b in links if a == name)}" for name in names]
        assert links_of(write(*lines)) == links


def test_matrix_markets_count_and_zeros_and_konects_items(quick, write):
    banner = "%%MatrixMarket matrix coordinate real symmetric"
    entries = [f"{b} {a} {0 if a == 150 else 0.5}" for a, b in NUMBERS]
    graph = write(banner, f"250 250 {len(entries)}", *entries)
    assert links_of(graph) == both_ways(link for link in NUMBERS if link[0] != 150)
    assert friends.summary(graph)["people"].item() == 250
    with pytest.raises(logkin.LogkinError, match=f"has {len(entries) - 1}"):
        friends.summary(write(banner, f"250 250 {len(entries)}", *entries[:-1]))
    apart = [f"{a} {b + 1000}" for a, b in NUMBERS]
    assert links_of(write("% bip", *apart)) == {tuple(line.split()) for line in apart}
    assert ("1", "item 1002") in links_of(write("% bip", *apart, "1002 1003"))


def test_one_falling_link_at_the_end_keeps_a_list_one_way(quick, write, engine):
    lines = [f"{a} {b}" for a, b in NUMBERS]
    assert links_of(write(*lines), **engine) == both_ways(NUMBERS)
    assert len(links_of(write(*lines, "199 1"), **engine)) == len(NUMBERS) + 1


@pytest.mark.parametrize("last", ["p1 p2 p3", "p1", b"p1 caf\xe9\n", "#p2 p1"])
def test_a_late_fault_has_its_lines_number(quick, write, engine, last):
    lines = as_edges("{} {}", "p1 #p2")
    with pytest.raises(logkin.LogkinError, match=rf"(?s)line {len(lines) + 1} .*\.$"):
        friends.pairs(write(*lines, last), **engine)


def test_a_long_pipe_is_read_to_its_end():
    done = run("friends", "summary", "-", input="".join(f"a{number} b\n" for number in range(400_000)))
    assert "400,000 one-way links" in done.stderr


@pytest.mark.parametrize("undirected", [False, True])
def test_on_spark_the_links_of_large_files_stay_on_the_cluster(
    quick, tiny, session, write, tmp_path, monkeypatch, caplog, undirected
):
    spread, of = [], shards.ShardedGraph.of
    monkeypatch.setattr(shards, "SHARD_LINKS", 600)
    monkeypatch.setattr("logkin.engines.spark.SMALL", 0)
    monkeypatch.setattr(
        shards.ShardedGraph, "of", lambda *words, **more: spread.append(of(*words, **more)) or spread[-1]
    )
    pl.DataFrame(LINKS[1300:], ["user", "friend"], orient="row").write_parquet(tmp_path / "rest")
    graph = [write(*as_edges("{} {}")[:1350]), tmp_path / "rest"]
    listed = lists_of([*LINKS, *(link[::-1] for link in LINKS if undirected)])
    options = {"undirected": undirected, "spark": session}
    with caplog.at_level("INFO", "logkin"):
        assert friends.pairs(graph, **options).rows() == pairs_of(listed)
        friends.followers(graph, undirected=undirected)
    assert caplog.messages[0] == caplog.messages[1] and "self-link" in caplog.messages[0]
    assert type(spread[0].shards).__name__ == "SparkDataset"
    assert friends.followers(graph, **options).rows() == followers_of(listed)
    assert friends.suggest(graph, top=2, **options).rows() == suggestions_of(listed, 2)
    for job, more in [
        (friends.pairs, {"linked": True, "max_followers": 6}),
        (friends.suggest, {"score": "jaccard", "user": ["p1", "p2"], "max_followers": 9}),
    ]:
        assert job(graph, **more, **options).rows() == job(graph, **more, undirected=undirected).rows()
