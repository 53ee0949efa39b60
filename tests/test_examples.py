"""The examples and the README's code, each run as a user would run it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]
EXPECTED = {
    "bench_apps": ["mem0: the guard keeps fewer: True", "langgraph: the guard keeps fewer: True"],
    "check_claims": ["Has two cats: stated", "Has a dog: generated"],
    "mem0_memory_tool": ["Held: Does yoga", "[stated by the user] Is vegetarian"],
    "mcp_client": ["Saved golf: False", "[stated by the user] User is a nurse", "not seen] User has a cat"],
    "langchain_agent": ["NOT saved", "Stored: [{'content': 'User works as a nurse'}]"],
    "langmem_manager": ["Stored: User lives in Lisbon (stated", "Held: ['User surfs every weekend']"],
    "structured_profile": [
        "Stored: {'age': 34, 'city': 'Lisbon', 'hobbies': ['pottery']}",
        "After the move: {'age': 34, 'hobbies': ['pottery']}",
        "Restored: Lisbon",
    ],
}


def output_of(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "name",
    sorted({path.stem for path in ROOT.glob("examples/*.py")} - {"scripted_model", "own_traffic"}),
)
def test_example(name, home):
    printed = output_of(ROOT / "examples" / f"{name}.py")
    assert [line for line in EXPECTED[name] if line not in printed] == [], printed
    assert not home.exists()


@pytest.mark.parametrize(
    "code",
    re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL),
    ids=lambda code: code.split()[1],
)
def test_readme_code_prints_what_its_comments_say(code, chat, tmp_path):
    chat.default = {"memory": [{"text": "Has a cat named Miso"}, {"text": "Lives alone"}]}
    settings = {
        "OPENAI_API_KEY": "unused",
        "OPENAI_BASE_URL": chat.url,
        "TMPDIR": str(tmp_path),
        "MEM0_DIR": str(tmp_path),
    }
    # Mem0's default store is one folder for the whole machine.
    own = {"vector_store": {"config": {"path": str(tmp_path / "qdrant")}}}
    assert output_of(
        "-c", code.replace("(Memory())", f"(Memory.from_config({own}))"), **settings
    ).splitlines() == re.findall(r"^print\(.*# (.*)$", code, re.MULTILINE)


def test_own_traffic_ends_on_the_stats_page(page):
    command = [sys.executable, ROOT / "examples" / "own_traffic.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        try:
            _, gate, address = (example.stdout.readline() for _ in range(3))
            page.goto(address.strip())
            rows = page.locator("#figures tr")
            expect(rows.filter(has_text="judged proposals")).to_contain_text("18/42")
            expect(rows.filter(has_text="Would have held")).to_contain_text("18/42")
            expect(rows.filter(has_text="Would have retired")).to_contain_text("6/42")
            expect(rows.filter(has_text="Revision rate")).to_contain_text("0/6")
            expect(page.locator("svg rect.generated").last).to_be_visible()
            page.get_by_label("Since").fill("9 March 2026")
            page.get_by_role("button", name="Show").click()
            expect(rows.filter(has_text="judged proposals")).to_contain_text("18/30")
            assert "Leeds" not in page.content()
        finally:
            example.terminate()
    assert "Worse: True" in gate


def test_the_api_reference_is_up_to_date():
    made = output_of(ROOT / "docs" / "make_api.py", PYTHONUTF8="1")
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == made, "run: make docs"
