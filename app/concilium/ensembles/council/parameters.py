"""The council's parameters. This module must stay free of scikit-learn."""

from typing import Annotated

from pydantic import Field

from concilium.ensembles.parameters import parameters


@parameters
class CouncilParameters:
    """Members of several families, pooled and calibrated out of fold."""

    n_members: Annotated[
        int | None,
        Field(
            ge=1,
            le=200,
            description="By default one member of each family. Fewer leaves families out; more "
            "adds members fitted on part of the rows.",
        ),
    ] = None
