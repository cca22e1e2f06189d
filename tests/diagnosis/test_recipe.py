import pytest
from pydantic import ValidationError

from concilium.diagnosis.recipe import Recipe
from concilium.errors import InvalidInput


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ({"method": "bagging", "params": {"n_members": 0}}, ("params", "n_members")),
        ({"method": "bagging", "params": {"trees": 5}}, ("params", "trees")),
        ({"method": "magic"}, ("method",)),
        ({"coverage": 90}, ("coverage",)),
        ({"operating_point": {}}, ("operating_point",)),
        ({"operating_point": {"sensitivity": 0.9, "specificity": 0.9}}, ("operating_point",)),
    ],
)
def test_a_bad_recipe_names_its_field(given, place):
    with pytest.raises(ValidationError) as caught:
        Recipe(**given)
    assert [error["loc"] for error in caught.value.errors()] == [place]


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"subgroups": ["age"]}, "subgroups"),
        ({"prevalence": {"sick": 0.1}}, "prevalence"),
        ({"prevalence": {"ill": 10}}, "prevalence"),
        ({"prevalence": {"ill": 0.1, "well": 0.1}}, "prevalence"),
        ({"prevalence": {"ill": float("nan")}}, "prevalence"),
        ({"prevalence": {}}, "prevalence"),
        ({"operating_point": {"sensitivity": 0.9, "positive": ["x"]}}, "operating_point.positive"),
    ],
)
def test_a_recipe_that_does_not_suit_the_dataset_is_refused(clinic, given, field):
    with pytest.raises(InvalidInput) as caught:
        Recipe(**given).check(clinic(20).schema)
    assert caught.value.where == {"field": field}


def test_the_class_to_flag_is_never_guessed(clinic):
    schema = clinic(20).schema.model_copy(update={"normal": []})
    with pytest.raises(InvalidInput, match=r"labels\.normal"):
        Recipe(operating_point={"sensitivity": 0.9}).check(schema)
    named = Recipe(operating_point={"sensitivity": 0.9, "positive": ["well"]})
    assert named.flagged_classes(schema) == ["well"]


def test_a_class_left_out_of_the_prevalence_takes_the_rest(clinic):
    assert Recipe(prevalence={"ill": 0.25}).stated_shares(clinic(20).schema) == [0.75, 0.25]


@pytest.mark.parametrize(
    ("method", "params", "unused"),
    [
        ("bagging", {"member": "knn", "max_depth": 3}, "max_depth"),
        ("stacked_networks", {"max_depth": 3}, "max_depth"),
        ("bagging", {"threshold_recall": 0.9}, "threshold_recall"),
        ("adaboost", {"combiner": "network", "voting": "majority"}, "voting"),
    ],
)
def test_a_parameter_with_no_effect_is_refused_in_a_new_recipe_only(clinic, method, params, unused):
    recipe, schema = Recipe(method=method, params=params), clinic(20).schema
    recipe.check(schema)
    with pytest.raises(InvalidInput) as caught:
        recipe.check_new(schema)
    assert caught.value.where == {"field": f"params.{unused}"}
    assert params.keys() - recipe.params_in_effect.keys() == {unused}
    Recipe(method=method, params=recipe.params_in_effect).check_new(schema)
    Recipe(method="logitboost", params={"max_depth": 3}).check_new(schema)


def test_every_fault_of_a_recipe_is_named_at_once(clinic):
    recipe = Recipe(
        features=["a"], scores=["b"], validation="site", prevalence={"ill": 10, "well": 90}
    )
    with pytest.raises(InvalidInput) as caught:
        recipe.check(clinic(20).schema)
    faults = {fault.where["field"]: fault.message for fault in caught.value.faults}
    assert list(faults) == ["features", "scores", "validation", "prevalence"]
    assert "cover 10000% of patients" in faults["prevalence"]
