import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenance_guard import InputError
from provenance_guard.formats import read_rows, write_csv

COLUMNS = {"id": (), "memory": ("text",)}
ROWS = [{"id": "1", "memory": "Has a café; open late"}, {"id": "2", "memory": 'Says "hi",\noften'}]
CLEAN = 'id,memory\n1,Has a café; open late\n2,"Says ""hi"",\noften"\n'


def read(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return list(read_rows(tmp_path / "file", COLUMNS, ("id", "memory")))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"[Export] of 3 May, 2026\n\n{CLEAN},\n\n".encode(),
        'sep=;\n ID ;Text;\n1;"Has a café; open late";\n2;"Says ""hi"",\noften";\n'.encode(),
        "\n\n".join(map(json.dumps, ROWS)).replace('"memory"', '"Text"').encode(),
        "".join(map(json.dumps, ROWS)).encode(),
        json.dumps(ROWS, indent=2, ensure_ascii=False).encode("utf-16"),
    ],
    ids=[
        "clean",
        "Windows",
        "UTF-16",
        "title and blank rows",
        "semicolons",
        "JSON Lines",
        "one line",
        "JSON",
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, data):
    assert [row for _, row in read(tmp_path, data)] == ROWS


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"id,memory\n1,a\n2,a,b\n", "line 3: more cells"),
        (b'id,memory\n1,"a\n2,b\n', "line 2: a quotation mark"),
        (b"id,memory\n1,caf\xe9\n", "not UTF-8"),
        (b"id,memory,memory\n", "twice"),
        (b"a,b\n1,2\n", "columns id, memory"),
        (b'[{"id": 1},\n{"id": 2}', "line 2: not valid JSON .*EOF"),
        (b"PK\x03\x04\x14\0\x08\xa7\xf2", "Save it as UTF-8 JSON or CSV"),
    ],
)
def test_an_ambiguous_file_names_the_cause_and_line(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, data)


@given(st.lists(st.text(min_size=1), max_size=6))
def test_a_list_and_json_lines_read_alike_with_the_line_of_each_row(tmp_path_factory, texts):
    rows, folder = (
        [{"id": n + 1, "memory": text, "flag": True} for n, text in enumerate(texts)],
        tmp_path_factory.mktemp("f"),
    )
    assert read(folder, "\n".join(map(json.dumps, rows)).encode()) == list(enumerate(rows, 1))
    assert read(folder, json.dumps(rows, indent=1).encode()) == [
        (2 + 5 * n, row) for n, row in enumerate(rows)
    ]


def test_a_list_on_one_line_is_read_as_it_comes(tmp_path):
    (tmp_path / "file").write_text(json.dumps(ROWS * 20_000) + "!")
    assert next(read_rows(tmp_path / "file")) == (1, ROWS[0])


def test_a_formula_is_written_as_text(tmp_path):
    write_csv(tmp_path / "out.csv", ["memory"], [["=1+1"], [" @x"], [-1], ["a=b"]])
    assert (tmp_path / "out.csv").read_text("utf-8-sig").splitlines() == [
        "memory",
        "'=1+1",
        "' @x",
        "-1",
        "a=b",
    ]
