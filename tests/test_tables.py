"""Tables and edge lists as people save them."""

import csv
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvxplap.files import tables
from cvxplap.files.edge_lists import read_edges
from cvxplap.files.spelling import read_number, read_numbers
from cvxplap.files.tables import read_table, write_table

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
CLEAN = "x,y,height\n0.5,-1200.25,3\n1.5,1300,\n2.5,7,4.5\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def save(text, name="in.csv", encoding="utf-8"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",\n", "\n").rstrip(),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " ", "   ")),
        CLEAN.upper().replace("X,", " X ,"),
        "# " + CLEAN,
        "# " + CLEAN.replace(",", " "),
        "Heights, by survey; 2024\n\n" + CLEAN,
        "height\nheight,metres\n" + CLEAN.replace(",\n", ",NA\n"),
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1200", "1.200").replace("1300", "1.300"),
        EUROPEAN.replace("1200", "1\u00a0200"),
        CLEAN.replace("-1200.25", '"-1,200.25"').replace("1300", '"1,300"'),
        CLEAN.replace(",", ", ").replace("-1200.25", '"-1,200.25"'),
        CLEAN.replace("-", "−").replace("7", "７").replace("1300", "1.3E+03"),
    ],
)
def test_every_spelling_gives_the_clean_numbers(save, text):
    table = read_table(save(text), "height")
    columns = [table.numbers(table.find(name)) for name in ("x", "y", "height")]
    np.testing.assert_array_equal(
        [c[0] for c in columns], [[0.5, 1.5, 2.5], [-1200.25, 1300, 7], [3, np.nan, 4.5]]
    )
    assert len(table.header) == 3
    assert not any(is_text.any() for _, is_text in columns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,height\n", "no rows of data"),
        ("x,depth\n1,2\n", "no column 'height'. Its columns are: x, depth"),
        ("height,x,height\n1,2,3\n", "2 columns named 'height'"),
        ("x,height\n1,2\n\n1,5,3\n", "line 4: the row has more cells"),
        ("x,height\n" + "1,2\n" * 300 + "1,5,3\n", "line 302: the row has more cells"),
        ('x,height\n1,2\n"3,4\n5,6\n', "quotation mark on or after line 3"),
        ("x;height\n1,234;5\n", "'1,234' may be 1234 or 1.234"),
        ("x;height\n1.234;5\n", "'1.234' may be 1.234 or 1234"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(text), "height").find("height")


@pytest.mark.parametrize(("decimal", "number"), [(",", 1.234), (".", 1234)])
def test_the_decimal_mark_can_be_named(save, decimal, number):
    assert read_table(save("x;height\n1,234;5\n"), "height", decimal=decimal).numbers(0)[0] == [number]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(save, encoding):
    path = save("x,höhe\n1,2\n", encoding=encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path, "höhe")
    assert read_table(path, "höhe", encoding).header == ("x", "höhe")


def test_a_file_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="the limit is 10"):
        read_table(save(CLEAN), "height")


def test_letter_case_tells_columns_apart_when_it_must(save):
    table = read_table(save("t,T\n1,2\n"), "T")
    assert (table.find("t"), table.find("T")) == (0, 1)


@seeded
@given(st.text("0123456789.,-+e_ infa", max_size=7), st.sampled_from(".,"))
def test_a_column_reads_as_its_cells_do(cell, decimal):
    np.testing.assert_array_equal(read_numbers([cell], decimal), [read_number(cell, decimal)])


@seeded
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_are_read_to_the_last_bit(number):
    assert read_number(repr(number), ".") == read_number(repr(number).replace(".", ","), ",") == number


@pytest.mark.parametrize("cell", ["1,2", "12,34.5", "1_000", "1e999", "inf", "2024-01-15", "5 kg", "(3)"])
def test_what_is_no_number(cell):
    assert math.isnan(read_number(cell, "."))


@seeded
@given(st.lists(st.text(' \t\r\n,;|"é=0.', max_size=6), min_size=1, max_size=5), st.sampled_from(",;"))
def test_cells_come_back_unchanged(save, notes, separator):
    rows, path = [["x", "note", "y"], *(["007", note, "1.50"] for note in notes)], save("")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    write_table(path, read_table(path, "y"), "new", ["new"] * len(notes))
    with path.open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file, delimiter=separator)) == [[*row, "new"] for row in rows]


@pytest.mark.parametrize(
    ("separator", "name", "written"),
    [("\t", "out.csv", ","), (";", "out.csv", ";"), (",", "out.TSV", "\t"), ("|", "out.txt", "|")],
)
def test_the_separator_of_the_output(save, separator, name, written):
    write_table(path := save("", name), read_table(save(f"x{separator}y\n1{separator}2\n"), "y"), "z", ["3"])
    assert path.read_text().splitlines() == [written.join("xyz"), written.join("123")]


def edges_of(path, **options):
    edges = read_edges(path, **options)
    return {
        "".join(sorted(edges.names[end] for end in pair)): w
        for pair, w in zip(edges.pairs, edges.weights, strict=True)
    }


@pytest.mark.parametrize("names", ["abc", "123"])
@pytest.mark.parametrize(
    "text",
    [
        "{0} {1} 0.5\n{1} {2} 2\n",
        "# A comment\n% another\n {0}  {1}\t0.5 \r\n\n{1} {2} 2",
        "source,target,weight\n{0},{1},0.5\n{1},{2},2\n",
        "My network\n\nWeight;To;From;year\n0,5;{0};{1};1999\n2;{1};{2};2001\n",
        "one,other,weight,note\n{0},{1},0.5,x\n{1},{2},2,y\n",
        ",u,v,w\n0,{0},{1},0.5\n1,{1},{2},2\n",
        "{0},{1},0.5\n{1},{0},0.5\n{1},{2},2\n{2},{1},2\n",
        "{0} {1} {{'weight': 0.5}}\n{1} {2} {{'colour': 'red', 'weight': 2}}\n",
    ],
)
def test_every_spelling_of_an_edge_list(save, text, names):
    assert edges_of(save(text.format(*names))) == {names[:2]: 0.5, names[1:]: 2}


@pytest.mark.parametrize(
    ("text", "known", "edges"),
    [
        ("a,b\nb,c\n", (), ["ab", "bc"]),
        ("u,v\na,b\nb,c\n", (), ["ab", "bc"]),
        ("u,v\na,b\nb,c\n", ("u",), ["uv", "ab", "bc"]),
        ("8,9\n1,2\n2,3\n", (), ["89", "12", "23"]),
        ("1.0 2.000000e+00\n2 3\n", (), ["12", "23"]),
        ("a,b\nc,d\n", (), ["ab", "cd"]),
    ],
)
def test_a_header_is_told_from_an_edge(save, text, known, edges):
    assert edges_of(save(text), known=known) == dict.fromkeys(edges, 1)


@pytest.mark.parametrize("write", [nx.write_edgelist, nx.write_weighted_edgelist])
def test_what_networkx_writes(save, write):
    network = nx.les_miserables_graph()
    write(network, path := save(""))
    assert edges_of(path) == {"".join(sorted(pair)): w for *pair, w in network.edges(data="weight")}


@pytest.mark.parametrize(("rule", "weight"), [("sum", 4), ("mean", 2), ("max", 3)])
def test_repeated_edges_can_be_merged(save, rule, weight):
    assert edges_of(save("a b 1\nb a 3\n"), repeats=rule) == {"ab": weight}


def test_edge_columns_can_be_named(save):
    path = save("km,u,v,trips\n9,a,b,4\n")
    assert edges_of(path, columns=["u", "v"]) == {"ab": 1}
    assert edges_of(path, columns=["u", "v", "trips"]) == {"ab": 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 1\nb c 1\nb a 3\n", "lines 1 and 3: the same edge weighs 1 and 3"),
        ("a b 1\nb c -2\n", "line 2.*'-2'"),
        ("a b\nb c 2\n", "line 1.*is empty"),
        ("a,b\nb,\n", "line 2.*needs two nodes"),
        ("source,target,km\na,b,9\n", "--edge-columns"),
        ("1 2 1 1999\n", "--edge-columns"),
        ("a\nb\n", "no edge list"),
        ("source,target\n", "no rows"),
        ("# only a comment\n", "no rows"),
    ],
)
def test_a_faulty_edge_list_is_refused_with_the_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_edges(save(text))
