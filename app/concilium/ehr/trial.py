"""Bindings tried on one Bundle: what a model would be given, or why it would not answer.

It holds no probabilities, since those are only ever given with an audit record.
"""

from pydantic import BaseModel, Field

from concilium.ehr.bindings import Bindings
from concilium.ehr.record.chart import Chart
from concilium.ehr.record.reading import Reading
from concilium.ehr.record.times import plain_date, read_as_of
from concilium.errors import InvalidInput
from concilium.tables.cases import CaseEncoder
from concilium.tables.schema import Schema


class FeatureTrial(BaseModel):
    feature: str
    optional: bool
    value: bool | int | float | str | None = Field(description="What the model would be given.")
    shown: str = Field(description="As a card shows it, with the unit that the record used.")
    when: str | None = Field(examples=["3 May 2024, 14:05 CEST"])
    reference: str | None = Field(examples=["Observation/1"])
    remarks: list[str]


class Trial(BaseModel):
    version: int
    features: list[FeatureTrial]
    refusal: str | None = Field(description="Why there would be no answer. Null if there would.")
    warnings: list[str] = Field(description="On the record as a whole, and on unlikely values.")


def try_bindings(
    bindings: Bindings, version: int, schema: Schema, bundle: bytes, as_of: str | None
) -> Trial:
    """The bindings must cover the schema. Only a Bundle that cannot be read is refused."""
    zone, chosen = bindings.zone, bindings.chosen_for(schema)
    chart = Chart.of_bundle(bundle, read_as_of(as_of, zone), zone)
    refusal, warnings = None, []
    try:
        inputs = chart.inputs(bindings.eligibility, chosen)
        notices = CaseEncoder(schema.features).encode(inputs.features).notices
        warnings = inputs.remarks + [each.message for each in notices if each.code != "missing"]
    except InvalidInput as error:
        refusal = error.message

    def tried(name: str, reading: Reading) -> FeatureTrial:
        return FeatureTrial(
            feature=name,
            optional=chosen[name].optional,
            value=reading.value,
            shown=reading.shown,
            when=plain_date(reading.when, zone, with_time=True) if reading.when else None,
            reference=reading.reference,
            remarks=list(reading.remarks),
        )

    features = [tried(name, chart.read(binding)) for name, binding in chosen.items()]
    return Trial(version=version, features=features, refusal=refusal, warnings=warnings)
