"""The logistic model's parameters. This module must stay free of scikit-learn."""

from typing import Annotated, Literal

from pydantic import Field

from concilium.ensembles.parameters import parameters

Terms = Literal["splines", "linear"]


@parameters
class LogisticParameters:
    """One penalised logistic regression, which its report shows as odds ratios and curves."""

    terms: Annotated[
        Terms,
        Field(
            description="`splines` takes the logarithm of a skewed number, and lets its curve bend "
            "as far as the data ask. `linear` gives each number one odds ratio a unit."
        ),
    ] = "splines"
    n_members: Annotated[
        int,
        Field(
            ge=1,
            le=200,
            description="The first member gives the answer. Any others are refitted on resampled "
            "patients, and their votes show how stable it is.",
        ),
    ] = 1
