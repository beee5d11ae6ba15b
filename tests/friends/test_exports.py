"""What graph tools write, and whether its links are mutual."""

import json

import networkx
import polars as pl
import pytest

import logkin
from logkin import friends
from tests.logs import run

GRAPH = networkx.relabel_nodes(networkx.gnp_random_graph(12, 0.3, seed=1, directed=True), "p{}".format)
networkx.set_edge_attributes(GRAPH, 1.5, "weight")
RISING = [(a, b) for a in range(30) for b in range(a + 1, 30, 3)]


def links_of(graph, **options):
    return {(user, row[0]) for row in friends.followers(graph, **options).rows() for user in row[2]}


def both_ways(links):
    return {(str(a), str(b)) for link in links for a, b in (link, link[::-1])}


def as_json(convert):
    return lambda graph, path: path.write_text(json.dumps(convert(graph), indent=1))


def as_matrix(corner, separator):
    def write(graph, path):
        rows = [[user, *(str(int(graph.has_edge(user, friend))) for friend in graph)] for user in graph]
        path.write_text("\n".join(separator.join(row) for row in [[*corner, *graph], *rows]))

    return write


def records(graph):
    return [{"weight": 2, "target": b, "source": a} for a, b in graph.edges]


WRITERS = {
    "edgelist": networkx.write_edgelist,
    "edgelist with commas": lambda graph, path: networkx.write_edgelist(graph, path, delimiter=","),
    "weighted edgelist": networkx.write_weighted_edgelist,
    "adjlist": networkx.write_adjlist,
    "adjlist with commas": lambda graph, path: networkx.write_adjlist(graph, path, delimiter=","),
    "edgelist with bars": lambda graph, path: networkx.write_edgelist(graph, path, delimiter="|"),
    "multiline with commas": lambda graph, path: networkx.write_multiline_adjlist(graph, path, delimiter=","),
    "columns": as_json(lambda graph: pl.DataFrame(records(graph)).to_dict(as_series=False)),
    "columns by row": as_json(
        lambda graph: {
            name: dict(enumerate(values))
            for name, values in pl.DataFrame(records(graph)).to_dict(as_series=False).items()
        }
    ),
    "rows by number": as_json(lambda graph: dict(enumerate(records(graph)))),
    "wrapped lists": as_json(lambda graph: {"friends": networkx.to_dict_of_lists(graph)}),
    "multiline adjlist": networkx.write_multiline_adjlist,
    "node-link": as_json(networkx.node_link_data),
    "adjacency": as_json(networkx.adjacency_data),
    "cytoscape": as_json(networkx.cytoscape_data),
    "dict of lists": as_json(networkx.to_dict_of_lists),
    "dict of dicts": as_json(networkx.to_dict_of_dicts),
    "pairs": as_json(lambda graph: list(graph.edges)),
    "records": as_json(records),
    "JSON lines": lambda graph, path: pl.DataFrame(records(graph)).write_ndjson(path),
    "Parquet": lambda graph, path: pl.DataFrame(records(graph)).write_parquet(path),
    "Gephi's matrix": as_matrix([""], ";"),
    "a matrix with a corner": as_matrix(["name"], ","),
    "R's matrix": as_matrix([], " "),
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_a_tool_writes_is_the_graph_that_it_had(tmp_path, name):
    WRITERS[name](GRAPH, tmp_path / "graph")
    assert links_of(tmp_path / "graph") == set(GRAPH.edges)


def test_the_api_takes_a_dict_and_networkxs_graphs(tmp_path):
    assert links_of(GRAPH) == links_of(networkx.to_dict_of_lists(GRAPH)) == set(GRAPH.edges)
    WRITERS["node-link"](GRAPH.to_undirected(), tmp_path / "graph")
    assert links_of(GRAPH.to_undirected()) == links_of(tmp_path / "graph") == both_ways(GRAPH.edges)


def test_the_api_takes_links_as_tuples():
    assert links_of(list(GRAPH.edges)) == links_of(GRAPH.edges) == set(GRAPH.edges)
    assert links_of({(1, "Ana")}) == {("1", "Ana")}
    with pytest.raises(logkin.UsageError, match="two names"):
        links_of([("Ana", "Bob"), ("Ana", "Cy", "Eve")])


@pytest.mark.parametrize(
    ("lines", "links"),
    [
        (
            ["%%MatrixMarket matrix coordinate pattern symmetric", "% note", "5 5 2", "2 1", "5 3"],
            both_ways([(1, 2), (3, 5)]),
        ),
        (["%%MatrixMarket matrix coordinate real general", "3 3 2", "2 1 0.5", "3 1 0"], {("2", "1")}),
        (["% sym weighted", "% 2 3 3", "2\t1\t5\t1300000000", "3\t1\t1\t1300000001"], both_ways([(1, 2), (1, 3)])),
        (["% asym unweighted", "2 1 "], {("2", "1")}),
        (["% bip unweighted", "1 1", "2 1"], {("1", "item 1"), ("2", "item 1")}),
        (["# Undirected graph: g.txt", "# FromNodeId\tToNodeId", "2\t1"], both_ways([(1, 2)])),
        (["Source,Target,Type", "Ana,Bob,Undirected"], both_ways([("Ana", "Bob")])),
        (["# This graph is not undirected", "2 1"], {("2", "1")}),
        (["1,2,3,4", "2,1,,", "3,4,,", "4,1,3,"], {tuple(link) for link in "12 13 14 21 34 41 43".split()}),
        ([",source,target", "0,0,1", "1,1,0"], {("0", "1"), ("1", "0")}),
        (["[[0,1,1],[0,0,0],[0,1,0]]"], {("0", "1"), ("0", "2"), ("2", "1")}),
        (['{"user": "Ana", "friends": "Bob,Cy"}'], {("Ana", "Bob"), ("Ana", "Cy")}),
        (['{"Ana": ["Bob"], "Ana": ["Cy"]}'], {("Ana", "Bob"), ("Ana", "Cy")}),
        (["Ana -> ['Bob', 'Cy']"], {("Ana", "Bob"), ("Ana", "Cy")}),
        (["Ana -> Bob [weight=2];"], {("Ana", "Bob")}),
        (["Ana:\xa0(Bob,\xa0Cy)"], {("Ana", "Bob"), ("Ana", "Cy")}),
        (["A -> (B C)", "B -> A"], {("A", "B"), ("A", "C"), ("B", "A")}),
        (["A: {'B', 'C'}"], {("A", "B"), ("A", "C")}),
        (["(0, 1)", "(2, 1)"], {("0", "1"), ("2", "1")}),
        (["source,target,label", "Ana,Cy,Ana->Cy", "#removed on Monday, see ticket"], {("Ana", "Cy")}),
        (["<a@x.test>,<c@x.test>"], {("<a@x.test>", "<c@x.test>")}),
        (["Ana -- Bob"], both_ways([("Ana", "Bob")])),
        (["0 1 1", "0 0 1", "0 0 0"], {("0", "1"), ("0", "2"), ("1", "2")}),
        (["1 2 0.5", "3 2 2"], {("1", "2"), ("3", "2")}),
    ],
)
def test_a_file_says_what_its_links_are(write, lines, links):
    assert links_of(write(*lines)) == links


def test_a_list_with_each_friendship_once_is_mutual_and_says_why(write):
    lines = [f"{a} {b}" for a, b in RISING]
    assert links_of(write(*lines)) == links_of([write(*lines[:70]), write(*lines[70:])]) == both_ways(RISING)
    assert "mutual, since the smaller number comes first" in run("friends", "summary", write(*lines)).stderr
    assert len(links_of(write(*lines), directed=True)) == len(RISING)


@pytest.mark.parametrize(
    "lines",
    [
        [f"{a} {b}" for a, b in RISING[:99]],
        [*(f"{a} {b}" for a, b in RISING), "29 0"],
        [f"{a} {b + 100}" for a, b in RISING],
        ["# Directed graph (each unordered pair of nodes is saved once)", *(f"{a} {b}" for a, b in RISING)],
        ["follower,followee", *(f"{a},{b}" for a, b in RISING)],
    ],
    ids=["few", "one falls", "users and items", "it says so", "followers"],
)
@pytest.mark.many_cases
def test_any_other_list_stays_one_way(write, lines):
    done = run("friends", "summary", write(*lines), "--format", "jsonl")
    assert not json.loads(done.stdout)["mutual"]
    assert "pass --undirected" in done.stderr


@pytest.mark.parametrize(
    ("write_graph", "words"),
    [
        (networkx.write_graphml, "is XML"),
        (lambda _, path: path.write_text("[[1,2],[0,2,3],[0,1]]"), "no graph"),
        (networkx.write_gml, "is GML"),
        (networkx.write_pajek, "is Pajek"),
        (lambda _, path: path.write_text('{"Ana": ["Bob"'), "starts as JSON"),
        (lambda _, path: path.write_text('{"a": [{"b": 1}], "c": []}'), "holds records"),
        (
            lambda _, path: path.write_text("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n2 1\n"),
            "announces 2",
        ),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, write_graph, words):
    write_graph(GRAPH, tmp_path / "graph")
    with pytest.raises(logkin.LogkinError, match=words):
        friends.pairs(tmp_path / "graph")


PRINTED = {
    "Spark and Pig": "({user},[{bare}])",
    "Python": "({user!r}, {friends})",
    "Pig's bag": "({user},{{{tuples}}})",
    "Scala": "({user},CompactBuffer({spaced}))",
    "Spark's row": "[{user},WrappedArray({spaced})]",
    "a row with a list": "[{user},[{spaced}]]",
    "no outer brackets": "{user},[{bare}]",
    "a space": "{user} [{spaced}]",
    "single quotes": "{user!r}, {friends}",
}


@pytest.mark.parametrize("name", PRINTED)
def test_no_bracket_or_quote_of_a_printed_pair_ends_up_in_a_name(write, name):
    lists = {"ana": ["bob", "cy", "di"], "bob": ["ana"], "cy": [], "di": ["ana", "cy"]}

    def line(user, names):
        forms = {"bare": ",".join(names), "spaced": ", ".join(names), "tuples": ",".join(f"({one})" for one in names)}
        return PRINTED[name].format(user=user, friends=names, **forms)

    graph = write(*(line(*item) for item in lists.items()))
    assert links_of(graph, directed=True) == {(user, one) for user, names in lists.items() for one in names}


def test_singly_quoted_cells_lose_their_quotes(write):
    assert links_of(write("'ana','bob'", "'ana','cy'"), directed=True) == {("ana", "bob"), ("ana", "cy")}


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["dl n=3 format=edgelist1", "data:", "1 2", "2 3"], "UCINET"),
        (["DL", "N=2", "DATA:", "0 1", "1 0"], "UCINET"),
        (["ana,bob,cy,di,ed", "cy,di", "bob,[ana,cy]"], r"line 3 has \[ana where a name"),
    ],
)
def test_a_layout_that_is_not_read_is_refused(write, lines, words):
    with pytest.raises(logkin.LogkinError, match=words):
        links_of(write(*lines))
