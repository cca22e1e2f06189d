from tests.support.clinic import table

TRAIN = ("train", "liver", "--dataset", "liver", "--method", "bagging", "--param", "n_members=5")


def test_a_table_becomes_a_served_model(cli, tmp_path):
    (tmp_path / "liver.csv").write_bytes(table())
    cli.ok("register", "liver.csv", "--name", "liver", "--target", "diagnosis")
    assert "Version 1 of liver is stored, and not served." in cli.ok(*TRAIN)
    assert "no version 2" in cli.fails("promote", "liver", 2)
    assert cli.ok("promote", "liver", 1) == "Version 1 of liver is served.\n"
    assert [key["name"] for key in cli.json("keys", "list")] == ["admin"]
