import csv
import io
import json
import statistics
from itertools import combinations
from random import Random
from xml.etree import ElementTree

import networkx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import logkin
from logkin import friends
from tests.logs import run

NAMES = ["007", "7", "NA", "null", "é", "a,b", "a-b", "=x", "Zoë Lee", "12345678901234567890"]
GRAPHS = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES)), max_size=50).map(
    lambda links: [("z", "y"), *links]
)


def frame(links):
    return pl.DataFrame(links, ["user", "friend"], orient="row")


def lists_of(links):
    lists = {name: set() for link in links for name in link}
    for user, friend in links:
        lists[user] |= {friend} - {user}
    return dict(sorted(lists.items()))


def pairs_of(lists):
    return [(a, b, len(shared), shared) for a, b in combinations(lists, 2) if (shared := sorted(lists[a] & lists[b]))]


def suggestions_of(lists, top):
    rows = []
    for user, listed in lists.items():
        ranked = sorted(
            (-len(listed & theirs), other)
            for other, theirs in lists.items()
            if listed & theirs and other not in {user, *listed}
        )
        rows += [(user, rank, other, -count) for rank, (count, other) in enumerate(ranked[:top], 1)]
    return rows


def followers_of(lists):
    found = {name: [user for user in lists if name in lists[user]] for name in lists}
    return [(name, len(users), users) for name, users in found.items() if users]


@given(GRAPHS, st.booleans())
@pytest.mark.slow
def test_every_job_agrees_with_set_intersection(tiny, links, undirected):
    lists = lists_of(links + [link[::-1] for link in links] * undirected)
    graph, options, expected = frame(links), {"undirected": undirected}, pairs_of(lists)
    user = links[-1][0]
    assert friends.pairs(graph, **options).rows() == expected
    assert friends.pairs(graph, min=2, counts_only=True, **options).rows() == [
        row[:3] for row in expected if row[2] > 1
    ]
    assert friends.pairs(graph, user=user, **options).rows() == [row for row in expected if user in row[:2]]
    assert friends.pairs(graph, linked=True, **options).rows() == [
        row for row in expected if row[0] in lists[row[1]] or row[1] in lists[row[0]]
    ]
    assert friends.followers(graph, **options).rows() == followers_of(lists)
    assert friends.suggest(graph, top=2, **options).rows() == suggestions_of(lists, 2)
    assert friends.suggest(graph, user=user, **options).rows() == [
        row for row in suggestions_of(lists, 10) if row[0] == user
    ]
    users = [user, links[-1][1], "z"]
    assert friends.pairs(graph, user=users, **options).rows() == [row for row in expected if {*users} & {*row[:2]}]
    assert friends.followers(graph, user=users, **options).rows() == [
        row for row in followers_of(lists) if row[0] in users
    ]
    assert friends.suggest(graph, user=users, why=True, **options).rows() == [
        (*row, sorted(lists[row[0]] & lists[row[2]])) for row in suggestions_of(lists, 10) if row[0] in users
    ]
    for limit in (None, 3):
        assert (
            friends.pairs(graph, sort="count", limit=limit, **options).rows()
            == sorted(expected, key=lambda row: -row[2])[:limit]
        )
    assert friends.pairs(graph, limit=2, **options).rows() == expected[:2]
    for row in expected[:2]:
        assert friends.common(graph, row[1], row[0], **options).rows() == [row]


def test_engines_agree(engine, tmp_path, monkeypatch):
    random = Random(1)
    links = [(f"p{random.randrange(60)}", f"p{int(60 * random.random() ** 2)}") for _ in range(400)]
    lists, graph = lists_of(links), frame(links)
    assert friends.pairs(graph, **engine).rows() == pairs_of(lists)
    assert friends.followers(graph, **engine).rows() == followers_of(lists)
    assert friends.suggest(graph, **engine).rows() == suggestions_of(lists, 10)
    jobs = [
        (friends.pairs, {"linked": True, "max_followers": 12}),
        (friends.pairs, {"sort": "count", "limit": 30, "max_followers": 12}),
        (friends.pairs, {"sort": "count"}),
        (friends.suggest, {"score": "jaccard", "why": True}),
        (friends.suggest, {"score": "adamic-adar"}),
    ]
    found = [job(graph, **options, **engine).rows() for job, options in jobs]
    friends.pairs(graph, output=f"{tmp_path}/out/", **engine)
    written = "".join(path.read_text() for path in sorted(tmp_path.glob("out/part-*")))
    assert written == "".join(f"{a}-{b}\t{','.join(shared)}\n" for a, b, _, shared in pairs_of(lists))
    monkeypatch.undo()  # which gives the usual sizes back
    assert found == [job(graph, **options).rows() for job, options in jobs]


@pytest.mark.parametrize(
    ("score", "index"), [("jaccard", networkx.jaccard_coefficient), ("adamic-adar", networkx.adamic_adar_index)]
)
def test_scores_agree_with_networkx(score, index):
    graph = networkx.powerlaw_cluster_graph(80, 3, 0.4, seed=1)
    expected = []
    for user in graph:
        scored = index(graph, [(user, other) for other in networkx.non_neighbors(graph, user)])
        ranked = sorted((-round(value, 9), other) for _, other, value in scored if value)
        expected += [(str(user), str(other), pytest.approx(-value)) for value, other in ranked[:5]]
    table = friends.suggest(frame(list(graph.edges)), undirected=True, score=score, top=5)
    assert table.select("user", "suggestion", "score").rows() == expected


def test_integer_names_sort_by_number_however_long():
    names = ["-30", "-4", "007", "7", "10", "9" * 25, "1" + "0" * 25]
    assert friends.followers(frame([(name, "0") for name in reversed(names)]))["followers"].item().to_list() == names


def test_text_formats_escape_separators_and_formulas(write, tmp_path):
    graph = tmp_path / "g.csv"
    frame(
        [("Jean-Luc", "Lee, Ana"), ("=Bo", "Lee, Ana"), ("Lee, Ana", "c"), ("=Bo", "c"), ("Jean-Luc", "c")]
    ).write_csv(graph)
    assert run("friends", "pairs", graph, "--min", 2).stdout.splitlines()[1] == '\'=Bo,Jean-Luc,2,"Lee\\, Ana,c"'
    assert json.loads(run("friends", "pairs", graph, "--format", "json").stdout)[0]["common"] == ["Lee, Ana", "c"]
    run("friends", "pairs", graph, "--min", 2, "-o", f"{tmp_path}/pairs/")
    assert (tmp_path / "pairs/part-00000").read_text() == "=Bo-Jean\\\\-Luc\tLee\\\\, Ana,c\n"
    run("friends", "followers", write("A:B", "C:B"), "-o", f"{tmp_path}/followers/")
    assert (tmp_path / "followers/part-00000").read_text() == "B\tA,C\n"


@pytest.mark.parametrize("counts_only", [False, True])
@pytest.mark.parametrize("prefix", ["p", "ü" * 20])
def test_delimited_text_holds_the_rows_of_the_frame(tmp_path, counts_only, prefix):
    links = [(f"{prefix}{user}", f"{prefix}{friend}") for user in range(9) for friend in range(20, 21 + user**3)]
    rows = [(*row[:3], ",".join(row[3]))[: 3 if counts_only else 4] for row in pairs_of(lists_of(links))]
    for name, separator in {"csv": ",", "tsv": "\t"}.items():
        friends.pairs(frame(links), counts_only=counts_only, output=tmp_path / name, format=name, no_header=True)
        expected = io.StringIO()
        csv.writer(expected, delimiter=separator, lineterminator="\n").writerows(rows)
        assert (tmp_path / name).read_text("utf-8") == expected.getvalue()
    friends.pairs(frame(links), counts_only=counts_only, output=f"{tmp_path}/job/")
    assert (tmp_path / "job/part-00000").read_text("utf-8") == "".join(
        f"{row[0]}-{row[1]}\t{row[-1]}\n" for row in rows
    )


def test_pairs_come_in_order_among_very_many_people():
    people = ["5", "63", "64", "4095", "4096", "262143", "262144", "299999"]
    graph = {**{str(number): [] for number in range(300_000)}, **{name: ["7"] for name in people}}
    assert friends.pairs(graph).select("user_a", "user_b").rows() == list(combinations(people, 2))


@pytest.mark.parametrize("is_directed", [False, True])
def test_the_summary_agrees_with_networkx(is_directed):
    graph = networkx.gnp_random_graph(150, 0.02, seed=2, directed=is_directed)
    both, degrees = graph.to_undirected(), [len(graph[node]) for node in graph]
    audiences = dict(graph.in_degree if is_directed else graph.degree)
    assert friends.summary(graph).row(0, named=True) == {
        "people": 150,
        "links": graph.number_of_edges(),
        "mutual": not is_directed,
        "returned_share": pytest.approx(networkx.reciprocity(graph) if is_directed else 1),
        "mean_degree": pytest.approx(statistics.mean(degrees)),
        "median_degree": statistics.median(degrees),
        "max_degree": max(degrees),
        "max_followers": max(audiences.values()),
        "hubs": [str(node) for node in sorted(graph, key=lambda node: -audiences[node])[:5]],
        "components": networkx.number_connected_components(both),
        "largest_component": max(map(len, networkx.connected_components(both))),
        "triangles": sum(networkx.triangles(both).values()) // 3,
        "pair_work": friends.pairs(graph)["count"].sum(),
    }


def test_the_friends_of_three_are_listed_and_drawn_as_text(write, tmp_path):
    graph = write("A: x,<b>&y,z", "B: x,<b>&y", "C: <b>&y,x,w")
    assert run("friends", "common", graph, "C", "A", "B").stdout == 'users,count,common\n"A,B,C",2,"<b>&y,x"\n'
    run("friends", "common", graph, "A", "B", "C", "-o", tmp_path / "x.svg")
    picture = ElementTree.parse(tmp_path / "x.svg")
    assert [node.text for node in picture.findall("{*}text")] == ["2 common friends", "A", "B", "C", "<b>&y", "x"]
    assert len(picture.findall("{*}path")) == 6


def test_too_much_work_is_refused_with_the_way_out():
    star = frame([*((str(number), "hub") for number in range(200_000)), ("1", "x"), ("2", "x")])
    with pytest.raises(logkin.LogkinError, match=r"19,999,900,001 pairs.*hub \(200,000\).*--max-followers 199999"):
        friends.pairs(star)
    assert friends.pairs(star, max_followers=199_999).rows() == [("1", "2", 1, ["x"])]
    assert friends.common(star, 1, 2)["common"].item().to_list() == ["hub", "x"]


def test_an_unknown_name_is_an_error(write):
    assert "'Q'" in run("friends", "common", write("A:B", "C:D"), "A", "Q", status=1).stderr
    assert run("friends", "common", write("A:B", "C:D"), "C", "A").stdout.splitlines()[1] == 'A,C,0,""'


def test_the_classic_example_gives_the_published_pairs(data):
    published = [
        line.split(None, 1) for line in (data / "friends-classic/pairs.published.txt").read_text().splitlines()
    ]
    expected = sorted((*pair.split("-"), len(names.split()), sorted(names.split())) for pair, names in published)
    assert friends.pairs(data / "friends-classic/friends.txt").rows() == expected


def test_livejournal_gives_the_published_suggestions(data):
    graph = data / "cs246/soc-LiveJournal1Adj.txt"
    published = dict(
        line.split("\t") for line in (data / "cs246/recommendations.published.txt").read_text().splitlines()
    )
    assert dict(friends.suggest(graph).group_by("user").agg(pl.col("suggestion").str.join(",")).rows()) == published
    assert len(friends.pairs(graph, counts_only=True)) == 6_255_945
    assert friends.common(graph, 0, 1).rows() == [("0", "1", 2, ["5", "20"])]


def test_snap_graphs(data):
    facebook = data / "snap/facebook_combined.txt"
    assert len(friends.pairs(facebook, counts_only=True)) == 1_446_223
    assert friends.pairs(facebook, sort="count", limit=1).row(0)[:3] == ("1912", "2543", 293)
    assert friends.summary(facebook).select("people", "links", "triangles").row(0) == (4039, 88_234, 1_612_010)
    assert friends.followers(data / "snap/Wiki-Vote.txt")["count"].sum() == 103_689
