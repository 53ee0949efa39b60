import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenance_guard import InputError
from provenance_guard.audit._inputs import read_memories, read_transcripts
from provenance_guard.formats import Case, read_cases, read_rows, write_csv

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


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_formula_is_written_as_text_whatever_the_separator(tmp_path, delimiter):
    cells = ["=1+1", " @x", "x;=1+1;y", "x\t+1", 'x;"=1"', "x\n=1"]
    write_csv(tmp_path / "out.csv", ["id", "memory"], [[1, cell] for cell in [*cells, "a=b"]])
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        read_back = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert [cell for cell in read_back if cell.strip().startswith(tuple("=+@"))] == []
    assert "a=b" in read_back[-1]


@pytest.mark.parametrize("title", ["Memory", "Data\n"])
@pytest.mark.parametrize("table", ["user,text\nana,Cat\n", "memory\nCat\n"])
def test_a_one_word_title_is_not_the_header(tmp_path, title, table):
    (tmp_path / "m.csv").write_text(f"{title}\n{table}")
    assert [memory.text for _, memory in read_memories(tmp_path / "m.csv", "ana")] == ["Cat"]


def messages(tmp_path, table):
    (tmp_path / "t.csv").write_text(table)
    return [message for part in read_transcripts(tmp_path / "t.csv", "ana") for message in part.messages]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        *((name, "2024-03-05 10:30") for name in ("Time", "Sent", "created", "Timestamp (UTC)", "Zeitpunkt")),
        *(("ts", cell) for cell in ("1709634600", "1709634600000000", "45356.4375", "20240305T103000Z")),
        *(("Sent", cell) for cell in ("05-Mar-24 10:30", "Tue Mar 5 10:30:00 2024")),
        ("Member since,Time", "2020-01-01,2024-03-05 10:30"),
        ("date,response_time,sent", "2024-03-05 10:30,45:10,true"),
        ("Date,Time", "5 March 2024,10:30"),
        ("birth date,when", "1990-01-01,2024-03-05T10:30Z"),
    ],
)
def test_a_time_column_is_found_by_name_or_by_value(tmp_path, columns, cells):
    (message,) = messages(tmp_path, f"role,text,{columns}\nuser,Cat,{cells}\n")
    assert message["observed_at"].startswith("2024-03-05T10:30")


@pytest.mark.parametrize(
    ("dates", "days"),
    [
        (["05/03/2024", "13/03/2024 09:00"], ["2024-03-05", "2024-03-13"]),
        (["3/13/24", "5/3/24"], ["2024-03-13", "2024-05-03"]),
        (["05/03/2024"], "ambiguous"),
        (["24/03/14"], "ambiguous"),
        (["13/03/2024", "05/03/2024", "03/13/2024"], "both orders"),
    ],
)
def test_the_order_of_day_and_month_is_settled_by_the_file_or_refused(tmp_path, dates, days):
    table = "role,text,date\n" + "".join(f"user,Cat,{date}\n" for date in dates)
    if isinstance(days, str):
        with pytest.raises(InputError, match=days):
            messages(tmp_path, table)
    else:
        assert [message["observed_at"][:10] for message in messages(tmp_path, table)] == days


def test_the_role_is_in_the_column_that_holds_one(tmp_path):
    read_ = messages(tmp_path, "sender,type,text\nuser,text,Cat\nbot,text,Dog\n")
    assert [message["role"] for message in read_] == ["user", "assistant"]


def test_a_cell_that_is_nested_too_deeply_is_named(tmp_path):
    with pytest.raises(InputError, match=r"line 2: .*nested too deeply"):
        messages(tmp_path, "messages\n" + '"[{""a"":' + "[" * 100_000 + '"\n')


@pytest.mark.parametrize("column", ["Observed At", "observedAt", "timestamp"])
def test_cases_are_read_as_transcripts_are(tmp_path, column):
    talk = json.dumps([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Cat"}])
    (tmp_path / "c").write_text(json.dumps({"claim": "Cat", "messages": talk, column: "2024-03-05"}))
    (case,) = read_cases(tmp_path / "c", Case)
    assert ([m["role"] for m in case.messages], case.observed_at[:10]) == (
        ["user", "assistant"],
        "2024-03-05",
    )
