import gzip

import openpyxl
import pytest

import logkin
from logkin import friends
from tests.friends.test_jobs import followers_of, lists_of
from tests.logs import run

LISTS = {"Ana": ["Bob", "Cy", "Di", "NA"], "Bob": ["Ana", "Cy"], "Cy": ["Di"], "Di": ["Ana", "Bob", "Cy"], "NA": []}
LINKS = [(user, friend) for user, listed in LISTS.items() for friend in listed]
EXPECTED = followers_of(lists_of(LINKS))


def as_lists(layout, gap, *header):
    return [*header, *(layout.format(user, gap.join(listed)) for user, listed in LISTS.items())]


def as_edges(layout, *header):
    return [*header, *(layout.format(*link) for link in LINKS)]


def as_columns(gap, *header):
    return [*header, *(gap.join([user, *listed, *[""] * (4 - len(listed))]) for user, listed in LISTS.items())]


LAYOUTS = [
    as_lists("{}:{}", ","),
    as_lists(" {} : {} ", " , ", "# who lists whom", ""),
    as_lists("{}: {}", " "),
    as_lists("{}：{}", "，"),
    as_lists("{} -> {}", " "),
    as_lists("{}->({})", ", "),
    as_lists("{} → [{}]", ","),
    as_edges("{} => {};"),
    as_edges("{} {} 2"),
    as_lists('"{}:{}"', ","),
    as_lists("{}:{},,", ",", "user:friends"),
    as_lists("{}\t{}", ","),
    as_lists("{} {}", ","),
    as_lists("{} {}", " "),
    as_lists('{},"{}"', ", "),
    as_lists("{},{}", ";", "Name,Friends"),
    as_lists("{};{}", ", ", "sep=;", "user;friends"),
    as_lists('{},"{}"', "\n", "name,friends"),
    as_lists('7,{},"[{}]"', ", ", "age,name,friends"),
    as_lists("{},{}", ",", "user,friends"),
    as_edges("{} {}"),
    as_edges("  {}   {} ", "% a comment"),
    as_edges("{}\t{}", "# FromNodeId\tToNodeId"),
    as_edges("{1}\t{0}", "# ToNodeId\tFromNodeId"),
    as_edges("{}, {}"),
    as_edges('"{}";"{}"', '"Source";"Target"'),
    as_edges("1.5,{1},x,{0}", "weight,TO,note,From"),
    as_edges("{},{},,", "My friends,,,", ",,,", "user,friend,,"),
    as_edges("{},{}", "user_id,friend_id") * 2,
    as_edges("{},{}", "friend1,friend2"),
    as_edges("{},{}", "person,buddy"),
    as_columns(","),
    as_columns(";", "Name;Friend 1;Friend 2;Friend 3;Friend 4"),
]


@pytest.mark.parametrize("lines", LAYOUTS, ids=lambda lines: lines[0])
@pytest.mark.parametrize(
    "save", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig"))]
)
@pytest.mark.slow
def test_every_layout_gives_the_same_graph(write, lines, save):
    assert friends.followers(write(save("\n".join(lines)))).rows() == EXPECTED


@pytest.mark.parametrize(
    "lines",
    [
        as_lists("{}|{}", ", ", "Name|Friends"),
        as_columns("|", "name|friend 1|friend 2|friend 3|friend 4"),
        as_edges("{}|{}"),
        as_lists("{}:{}", ","),
    ],
)
def test_a_workbook_is_read_like_text(tmp_path, lines):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append([cell or None for cell in line.split("|")])
    book.save(tmp_path / "g.xlsx")
    assert friends.followers(tmp_path / "g.xlsx").rows() == EXPECTED


def test_the_classic_example_has_74_pairs_in_every_layout(data, write):
    lists = {line[0]: line[2:].split(",") for line in (data / "friends-classic/friends.txt").read_text().split()}
    layouts = [
        [f"{user}\t{','.join(listed)}" for user, listed in lists.items()],
        [f'{user},"{", ".join(listed)}"' for user, listed in lists.items()],
        [",".join([user, *listed]) for user, listed in lists.items()],
        [f"{user};{friend}" for user, listed in lists.items() for friend in listed],
    ]
    assert [len(friends.pairs(write(*lines))) for lines in layouts] == [74] * 4


def test_names_are_trimmed_and_normalised_and_links_count_once(write):
    done = run("friends", "pairs", write("Zoe\u0308 Lee: 007, 7, 7", " Zoë Lee :Zoë Lee, null", "Al: 7 ,null", "Bo:"))
    assert done.stdout.splitlines()[1:] == ['Al,Zoë Lee,2,"7,null"']
    assert done.stderr.startswith("Read 6 people and 5 one-way links (lists as A:B,C). Dropped 1 self-link. No link is")


def test_names_with_spaces_commas_and_colons_stay_whole(write):
    for a, b, gap in [
        ("Ana Lee", "Bo Ray", ","),
        ('"Lee, Ana"', '"Ray, Bo"', ","),
        ("http://a.test", "http://b.test", " "),
        ("Ana Lee", "Bo Ray", "\t"),
    ]:
        table = friends.followers(write(f"{a}{gap}{b}", f"{b}{gap}{a}"))
        assert table["user"].to_list() == [a.strip('"'), b.strip('"')]


def test_spaces_separate_friends_in_a_list_but_not_in_a_link(write):
    assert friends.pairs(write("A: x y", "B: y z")).rows() == [("A", "B", 1, ["y"])]
    assert friends.pairs(write("Ana,Bob Ray", "Bob,Bob Ray")).rows() == [("Ana", "Bob", 1, ["Bob Ray"])]


def test_a_comma_or_the_heads_decide_what_spaces_mean(write):
    assert friends.pairs(write("Ana: Mary Jane,", "Bob: Mary Ann,")).rows() == []
    assert friends.pairs(write("Ana: Mary Jane", "Bob: Mary Ann", "Mary Ann: Ana")).rows() == []
    assert friends.pairs(write("Ana: Mary Jane", "Bob: Mary Ann", "Mary: Ana Bob")).rows() == [
        ("Ana", "Bob", 1, ["Mary"])
    ]


def test_a_row_below_a_header_may_start_with_a_hash(write):
    graph = write("# my friends", "user,friend", "#ana,Cy", "# a note, in passing", "Bob,Cy")
    assert friends.pairs(graph).rows() == [("#ana", "Bob", 1, ["Cy"])]


def test_ids_that_became_floats_are_the_same_people(write):
    assert friends.summary(write("source,target", "1,2.0", "2,3.0", "3,1.0"))["people", "triangles"].row(0) == (3, 1)
    assert friends.summary(write("1,1.0", "1.0,1.1"))["people"].item() == 3


@pytest.mark.parametrize("header", ["sender,recipient", "employee,manager", "a.name,b.name", "0,1"])
def test_an_unknown_header_above_many_ids_is_no_link(write, header):
    assert friends.summary(write(header, *(f"u{number},u7" for number in range(200))))["people"].item() == 200


def test_three_unnamed_columns_are_ambiguous(write):
    graph = write("1 2 5", "3 2 7")
    with pytest.raises(logkin.LogkinError, match=r"(?s)weight or a second friend.*--graph-format"):
        friends.followers(graph)
    assert friends.followers(graph, graph_format="edges")["user"].to_list() == ["2"]
    assert friends.followers(graph, graph_format="wide")["user"].to_list() == ["2", "5", "7"]
    assert friends.followers(graph, columns="3,1")["user"].to_list() == ["1", "3"]


def test_other_columns_can_be_named(write):
    graph = write(*as_edges("x,{1},{0}", "note,idol,fan"))
    assert friends.followers(graph, columns=["fan", "idol"]).rows() == EXPECTED
    with pytest.raises(logkin.UsageError, match="Did you mean 'idol'"):
        friends.followers(graph, columns="fan,idle")


@pytest.mark.parametrize(
    ("lines", "number"),
    [
        (["A:B", "B:C", "", "C B", "D:A"], 4),
        (["A:B", ":C", "D:A"], 2),
        (["A:B", "B:C D:A", "E:A"], 2),
        (["1 2", "# note", "3", "4 5"], 3),
        ([*["1 2"] * 30, "3 4 5"], 31),
        (["user,friend", "a,b", ",c"], 3),
        (["user,friend", "a,b", "a,c,d"], 3),
        (["a,b", 'c,"d', "e,f"], 2),
        (["1\t2,3", "2 1,3", "3\t1"], 2),
        (["a,#b", "#b,a"], 2),
        (["Ana: Mary Jane", "Bob: Mary Ann"], 1),
        (["Ana -> Bob", "Bob -> Cy -> Di"], 2),
        (["Ana -> Bob", "Bob -- Cy"], 2),
        (["Ana -> Bob 2", "Cy -> Bob 2", "Bob -> Ana 2"], 1),
        (["Ana: Mary Jane", "Bob: Mary Ann", "Mary: Ana"], 1),
        (["Ana - Bob Cy Di", "Bob - Ana"], 1),
        (["a,b", b"c,caf\xe9\n"], 2),
    ],
)
def test_a_malformed_line_is_an_error_with_its_number(write, lines, number):
    with pytest.raises(logkin.LogkinError, match=f"line {number} "):
        friends.pairs(write(*lines))


def test_another_encoding_must_be_named(write):
    graph = write("é:a\nb:a\n".encode("utf-16"))
    with pytest.raises(logkin.LogkinError, match="--encoding"):
        friends.pairs(graph)
    assert friends.pairs(graph, encoding="utf-16").rows() == [("b", "é", 1, ["a"])]


def test_an_empty_graph_gives_empty_tables(write):
    assert [job(write("# nothing")).shape for job in (friends.pairs, friends.followers, friends.suggest)] == [
        (0, 4),
        (0, 3),
        (0, 4),
    ]


@pytest.mark.parametrize("header", ["Person.id|Person.id|creationDate", "user|user|since", "id|id|weight"])
def test_a_header_that_names_both_ends_alike_has_links_below_it(write, header):
    graph = write(header, "41|7|2024", "230|7|2025")
    assert logkin.friends.pairs(graph, directed=True).rows() == [("41", "230", 1, ["7"])]
