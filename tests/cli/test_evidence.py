import json

from tests.support.clinic import QUICK, table


def test_a_validation_joins_the_report_and_the_list(cli, served, tmp_path):
    served.register(table(60, seed=1), name="local")
    assert [each["name"] for each in cli.json("suitable", "liver")] == ["local"]

    shown = cli.ok("validate", "liver", "--dataset", "local", "--html", "local.html")

    assert shown.startswith("liver, version 1, on local")
    assert "local, version 1" in (tmp_path / "local.html").read_text()
    [validation] = cli.json("report", "liver", "--html", "own.html")["validations"]
    assert "<html" in (tmp_path / "own.html").read_text()
    assert validation["job"] in cli.ok("report", "liver")
    assert cli.json("report", "liver", "--validation", validation["job"])["design"]["rows"] == 60
    assert f"local: {validation['metrics']['auroc']['value']:.3f}" in cli.ok("models", "liver")


def test_recipes_are_compared(cli, clinic):
    clinic.register()
    recipes = [json.dumps(QUICK), json.dumps(QUICK | {"method": "arc_x4"})]

    shown = cli.ok("compare", *recipes, "--dataset", "liver", "--validation", "random")

    assert {"bagging", "arc_x4", "verdict"} <= set(shown.split())
    assert [recipe["validation"] for recipe in cli.json("jobs")[0]["recipes"]] == ["random"] * 2
