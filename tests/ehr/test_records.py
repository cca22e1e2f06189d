"""Whose record it is, whether all of it was sent, and who is eligible."""

import pytest

from concilium.ehr.refusals import Incomplete, Ineligible, SeveralPatients
from concilium.errors import InvalidInput, TooLarge
from tests.ehr.records import (
    FEATURES,
    OBESITY,
    SNOMED,
    WITHHELD,
    bundle,
    concept,
    condition,
    diagnosis,
    inputs,
    observation,
    outcome,
    page,
    patient,
    problem,
    reading,
)

LAB = {"x": FEATURES["cholesterol"]}
SORTED = "https://ehr.invalid/Observation?patient=p1&_sort=-date"
UNSORTED = {"severity": "information", "diagnostics": "Unknown parameter: _sort"}
MRN = {"system": "urn:mrn", "value": "12"}


def at(url, resource):
    return {"fullUrl": url, "resource": resource}


def during(start, end):
    return observation(6.0, None, effectivePeriod={"start": start, "end": end})


def chain(*pages, addressed=True):
    """Every page of one search. Epic's are not `addressed`: each has the first one's link."""
    search, total = "https://ehr.invalid/Observation?", sum(map(len, pages))

    def links(n):
        yield "self", search + f"patient=p1&page={n * addressed}"
        if n + 1 < len(pages):
            yield "next", search + (f"page={n + 1}&patient=p1" if addressed else f"session={n}")
        if n and addressed:
            yield "previous", search + f"page={n - 1}&patient=p1"

    linked = [[{"relation": r, "url": url} for r, url in links(n)] for n in range(len(pages))]
    return [
        bundle(*results, type="searchset", total=total, link=link)
        for results, link in zip(pages, linked, strict=True)
    ]


def of(reference, **fields):
    return observation(subject={"reference": reference}, **fields)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([observation()], "p1"),
        ([patient(), patient(), observation()], "p1"),
        ([at("urn:uuid:u", patient()), of("urn:uuid:u")], "p1"),
        ([at("urn:uuid:u", patient(id=None)), of("urn:uuid:u")], "u"),
        ([patient(), of("Patient/p1/_history/2")], "p1"),
        ([at("https://a.invalid/Patient/p1", patient()), of("https://a.invalid/Patient/p1")], "p1"),
        ([patient(identifier=[MRN]), observation(subject={"identifier": MRN})], "p1"),
    ],
)
def test_each_way_of_naming_the_patient(entries, expected):
    found = inputs(bundle(*entries), LAB)
    assert (found.patient_id, found.readings["x"].value) == (expected, 5.0)


@pytest.mark.parametrize(
    "entries",
    [
        [patient(), patient(id="p2"), observation()],
        [observation(), of("Patient/p2", when="2020-01-01")],
        [observation(), condition(subject={"reference": "Patient/p2"})],
        [of("https://a.invalid/Patient/p1"), of("https://b.invalid/Patient/p1")],
        [at(f"https://{host}.invalid/Patient/p1", patient()) for host in "ab"],
    ],
)
def test_several_patients_get_no_guess(entries):
    with pytest.raises(SeveralPatients):
        inputs(bundle(*entries), LAB)


@pytest.mark.parametrize(
    "stranger",
    [
        of("https://b.invalid/Patient/p1"),
        at("https://b.invalid/Observation/o", observation()),
        observation(subject={"identifier": MRN | {"system": "urn:other"}}),
    ],
)
def test_the_same_id_elsewhere_is_another_patient(stranger):
    ours = at("https://a.invalid/Patient/p1", patient(identifier=[MRN]))
    with pytest.raises(Incomplete, match="this patient"):
        inputs(bundle(ours, stranger), LAB)


@pytest.mark.parametrize(
    "content",
    [
        page(observation()),
        page(observation(), observation(4, "2020-01-01")),
        page(observation(), own=SORTED),
        page(observation(4, "2020-01-01"), observation(), observation(4, "2020-01-01"), own=SORTED),
        page(observation(), observation(4, "2020-01-01"), own=SORTED, relation="previous"),
        page(observation(), own="https://ehr.invalid/Condition?_revinclude=Observation:focus"),
        page(observation(), observation(4, "2020-01-01"), outcome(UNSORTED), own=SORTED),
        page(observation(), during("2020-05-03", "2020-05-04"), observation(4, "2020"), own=SORTED),
        page(observation(), during("2020-04-01", None), own=SORTED),
        bundle(*chain([observation()], [], [])[::2]),
        bundle(*chain([], [observation()], [])[1:]),
        bundle(observation(), type="searchset", total=2),
        bundle(observation(), outcome({"severity": "error"}), type="searchset"),
        bundle(observation(), {"resource": None, "response": {"status": "500"}}),
    ],
)
def test_an_unsent_part_that_could_change_the_answer_gets_no_guess(content):
    with pytest.raises(Incomplete, match="later result may exist"):
        inputs(content, {"x": LAB["x"] | {"optional": True}})


def test_an_unsent_page_that_cannot_change_the_answer_is_harmless():
    older = page(observation(), observation(4, "2020-01-01"), own=SORTED)
    stale = page(observation(4, "2018-01-01"), own=SORTED)
    conditions = page(condition(), own="https://ehr.invalid/Condition?patient=p1")

    assert reading(older).value == 5.0
    assert reading(stale).value is None
    assert reading(conditions, observation()).value == 5.0
    assert reading(conditions, binding=FEATURES["obese"]).value == "yes"


@pytest.mark.parametrize("place", range(3))
def test_a_period_may_stand_anywhere_in_a_sorted_page(place):
    days = ["2020-05-20", "2020-05-10", "2020-05-01"]
    results = [observation(5.0, day) for day in days]
    results[place] = during(days[place], f"2020-05-{25 - 10 * place:02}")
    assert reading(page(*results, own=SORTED)).value == (5.0 if place else 6.0)


def test_a_search_whose_pages_were_all_sent_is_whole():
    pages = [observation(4, "2020-01-01")], [observation()], [observation(3, "2020-02-01")]

    in_any_order = inputs(bundle(*reversed(chain(*pages))), LAB)
    unaddressed = inputs(bundle(*chain(*pages, addressed=False)), LAB)

    assert (in_any_order.features, in_any_order.remarks) == ({"x": 5.0}, [])
    assert unaddressed.features == {"x": 5.0}
    assert "page between them" in unaddressed.remarks[0]


def test_a_page_that_links_to_itself_is_not_whole():
    looped = bundle(observation(), link=[{"relation": r, "url": SORTED} for r in ("self", "next")])
    with pytest.raises(Incomplete, match="next page"):
        inputs(looped, LAB)


@pytest.mark.parametrize("issue", [WITHHELD, {"severity": "information", "code": "incomplete"}])
def test_what_may_have_been_withheld_is_not_known(issue):
    def search(kind, *found):
        link = [{"relation": "self", "url": f"https://ehr.invalid/{kind}?patient=p1"}]
        return bundle(*found, outcome(issue), type="searchset", link=link)

    obese, whole = FEATURES["obese"], bundle(patient(), observation(), search("Condition"))

    assert reading(search("Condition"), binding=obese).value is None
    assert reading(search("Condition", condition()), binding=obese).value == "yes"
    assert reading(search("Observation"), condition(test="1"), binding=obese).value == "no"
    assert "withheld" in reading(search("Observation", observation())).remarks[0]
    assert inputs(whole, LAB).notices == []
    for rule in ("with_conditions", "without_conditions"):
        with pytest.raises(Incomplete, match="withheld"):
            inputs(whole, LAB, eligibility={rule: obese["conditions"]})


OTHER = concept("E66", "urn:icd")
BOTH = {"coding": [*concept(OBESITY, SNOMED)["coding"], *OTHER["coding"]]}
RECENT = diagnosis("2020-05-20")
VISITS = {
    "recent": ([RECENT], "yes", "yes", ""),
    "months ago": ([diagnosis("2019-12-01")], "yes", "yes", "Only a visit"),
    "undated": ([diagnosis(None)], "yes", "yes", "Only a visit"),
    "years ago": ([diagnosis("2018-03-01")], "no", "yes", ""),
    "doubted years ago": ([diagnosis("2018", verification="unconfirmed")], "no", "no", ""),
    "old, and again": ([diagnosis("2018"), RECENT], "yes", "yes", ""),
    "known by its encounter": (
        [condition(None, encounter={}, recordedDate="2018")],
        "no",
        "yes",
        "",
    ),
    "old, and on the list": ([diagnosis("2018"), problem("active")], "yes", "yes", ""),
    "listed, with no status": ([problem(None, recordedDate="2010")], "yes", "yes", ""),
    "ended since": ([RECENT, problem("inactive", recordedDate="2020-05-25")], "no", "yes", ""),
    "ended before": (
        [RECENT, problem("resolved", recordedDate="2019")],
        "no",
        "yes",
        "later visit",
    ),
    "mistaken": ([RECENT, problem(None, "entered-in-error")], "no", "no", ""),
    "mistaken, under its other code": (
        [diagnosis("2020-05-20", code=BOTH), problem(None, "entered-in-error", code=OTHER)],
        *("no", "no", ""),
    ),
    "another one mistaken": ([RECENT, problem(None, "refuted", code=OTHER)], "yes", "yes", ""),
    "another visit mistaken": (
        [RECENT, diagnosis("2020-05-25", verification="entered-in-error")],
        *("yes", "yes", ""),
    ),
    "another patient's list": (
        [RECENT, problem("inactive", subject={"reference": "Patient/p2"})],
        *("yes", "yes", ""),
    ),
}


@pytest.mark.parametrize(("entries", "now", "ever", "remark"), VISITS.values(), ids=VISITS)
def test_a_visits_diagnosis_ages_out_and_yields_to_the_problem_list(entries, now, ever, remark):
    for ordered in (entries, entries[::-1]):
        found = reading(*ordered, binding=FEATURES["obese"])

        assert (found.value, found.passed_over) == (now, remark == "later visit")
        assert [remark in each for each in found.remarks] == [True] * bool(remark)
        assert reading(*ordered, binding=FEATURES["obese"] | {"ever": True}).value == ever


def test_the_bindings_say_how_long_a_visits_diagnosis_counts():
    brief = reading(RECENT, binding=FEATURES["obese"] | {"max_age_days": 7})
    lasting = reading(diagnosis("2018"), binding=FEATURES["obese"] | {"max_age_days": 1000})
    rules = {"without_conditions": FEATURES["obese"]["conditions"], "max_age_days": 7}

    assert brief.shown == "absent, last noted at a visit on 20 May 2020"
    assert (lasting.value, lasting.remarks) == ("yes", [])
    assert inputs(bundle(RECENT, observation()), LAB, eligibility=rules).features == {"x": 5.0}


@pytest.mark.parametrize("sent", [condition(test="1"), RECENT])
def test_only_the_problem_list_settles_a_condition_while_a_page_is_unsent(sent):
    others = page(sent, own="https://ehr.invalid/Condition?patient=p1")
    with pytest.raises(Incomplete, match="Condition may exist"):
        reading(others, binding=FEATURES["obese"])


def test_a_searchs_warning_is_passed_on():
    found = inputs(
        bundle(observation(), outcome({"severity": "warning"}), type="searchset", total=1), LAB
    )
    assert "warning" in found.notices[0].message


@pytest.mark.parametrize(
    ("fields", "now", "ever"),
    [
        ({}, "yes", "yes"),
        ({"clinical": "relapse", "abatementDateTime": "2019"}, "yes", "yes"),
        ({"clinical": "resolved"}, "no", "yes"),
        ({"clinical": None, "abatementDateTime": "2019"}, "no", "yes"),
        ({"clinical": "resolved", "abatementDateTime": "2020-07-01"}, "yes", "yes"),
        ({"onsetDateTime": "2020-07-01"}, "no", "no"),
        ({"verification": "refuted"}, "no", "no"),
        ({"verification": "entered-in-error"}, "no", "no"),
        ({"verification": "differential"}, "no", "no"),
        ({"subject": {"reference": "Patient/p2"}}, "no", "no"),
        ({"test": "1"}, "no", "no"),
    ],
)
def test_which_conditions_count(fields, now, ever):
    assert reading(condition(**fields), binding=FEATURES["obese"]).value == now
    assert reading(condition(**fields), binding=FEATURES["obese"] | {"ever": True}).value == ever


def test_a_bundle_with_no_condition_at_all_says_so():
    assert "taken as absent" in reading(binding=FEATURES["obese"]).remarks[0]
    assert reading(condition(test="1"), binding=FEATURES["obese"]).remarks == []


@pytest.mark.parametrize(
    ("born", "age"),
    [("1960-06-01", 60), ("1960-06-02", 59), ("1960-05", 60), ("1960", None), ("2021-01-01", None)],
)
def test_age_is_in_completed_years_or_not_known(born, age):
    features = LAB | {"age": {"patient": "age", "optional": True}}
    found = inputs(bundle(patient(birthDate=born), observation()), features)
    assert found.readings["age"].value == age


@pytest.mark.parametrize(
    ("rules", "fields", "refusal"),
    [
        ({"min_age": 60}, {}, Ineligible),
        ({"max_age": 58}, {}, Ineligible),
        ({"sex": "male"}, {}, Ineligible),
        ({"sex": "male", "min_age": 18}, {"birthDate": None}, Ineligible),
        ({"without_conditions": [f"{SNOMED}|{OBESITY}"]}, {}, Ineligible),
        ({"with_conditions": [f"{SNOMED}|1"]}, {}, Ineligible),
        ({}, {"deceasedBoolean": True}, Ineligible),
        ({}, {"deceasedDateTime": "2020-05-31"}, Ineligible),
        ({"min_age": 18}, {"birthDate": None}, Incomplete),
        ({"sex": "female"}, {"gender": "unknown"}, Incomplete),
    ],
)
def test_who_is_not_eligible(rules, fields, refusal):
    with pytest.raises(refusal, match="model is for"):
        inputs(bundle(patient(**fields), observation(), condition()), LAB, eligibility=rules)


def test_who_is_eligible():
    rules = {"min_age": 59, "max_age": 59, "sex": "female"}
    rules |= {"with_conditions": [f"{SNOMED}|{OBESITY}"], "without_conditions": [f"{SNOMED}|1"]}
    content = bundle(patient(deceasedDateTime="2020-06-02"), observation(), condition())
    assert inputs(content, LAB, eligibility=rules).readings["x"].value == 5.0


@pytest.mark.parametrize(
    ("content", "refusal", "words"),
    [
        (bundle(observation(), type="history"), InvalidInput, "history"),
        (bundle(bundle(bundle(observation()))), InvalidInput, "nested"),
        (bundle(entry=[{}] * 100_001), TooLarge, "100,000"),
        (bundle(patient(id=None), observation()), InvalidInput, "neither an id"),
    ],
)
def test_bundles_that_are_refused_whole(content, refusal, words):
    with pytest.raises(refusal, match=words):
        inputs(content, LAB)
