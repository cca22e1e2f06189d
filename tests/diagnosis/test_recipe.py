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
