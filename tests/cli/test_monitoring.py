from pathlib import Path

from tests.records.trail import ask


def test_confirmed_cases_are_watched_and_join_the_dataset(cli, served):
    for case, marker in zip("abc", (1.0, 2.5, 4.0), strict=True):
        ask(served, marker, case_id=case)
    Path("confirmed.csv").write_text("case_id,diagnosis\na,healthy\nb,hepatitis\nc,")

    assert cli.json("outcomes", "liver", "confirmed.csv")["recorded"] == 2
    assert "unchanged" in cli.ok("outcomes", "liver", "confirmed.csv").lower()
    assert "cirrhosis" in cli.ok("confirm", "liver", "cirrhosis", "--case-id", "c")
    assert "--withdraw" in cli.fails("confirm", "liver", "--case-id", "a")
    assert cli.json("confirm", "liver", "--case-id", "a", "--withdraw")[-1]["diagnosis"] is None

    watched = cli.ok("monitor", "liver")
    assert "expected" in watched.lower()
    assert "coverage of hepatitis" in watched
    assert cli.json("extend", "liver", "--dry-run")["added"] == 2
    assert cli.json("extend", "liver", "--dry-run", "--without", "admin")["added"] == 0
    assert "liver, version 2: 92 rows" in cli.ok("extend", "liver")
    assert "92" not in cli.ok("extend", "liver", "--without", "admin")
    assert cli.json("extend", "liver", "--without", "")["rows"] == 92
