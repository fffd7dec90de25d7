"""Sets the initial distribution apart from the rates, if covariates decide it."""

from dataclasses import replace

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import initial as messages
from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.parameters.joint import Joint


def split_off_initial(joint: Joint) -> tuple[Joint, Joint | None]:
    """Both parts keep the numbering of the unknowns. Raises ModelError if a parameter joins them."""
    if not (following := joint.initial_clauses_with_covariates):
        return joint, None
    linked = _linked_to_initial(joint)
    of_rates = replace(joint, clauses=tuple(c for c in joint.clauses if joint.is_rate[c.subjects].any()))
    if (linked & joint.is_rate).any() or linked[of_rates.formula_parameters].any():
        raise ModelError(messages.tied_to_rates(following[0].span))
    # Both parts define every parameter, since one without a statement would be unbounded.
    shared = {clause for clause in joint.clauses if (joint.source[clause.subjects] < 0).any()}
    own = [clause for clause in joint.clauses if clause in shared or linked[clause.unknowns].any()]
    rest = [clause for clause in joint.clauses if clause in shared or not linked[clause.unknowns].any()]
    return replace(joint, clauses=tuple(rest)), replace(joint, clauses=tuple(own))


def _linked_to_initial(joint: Joint) -> Bools:
    linked = joint.is_initial.copy()
    joining = [clause for clause in joint.clauses if not clause.is_plain]
    count = 0
    while count < (count := int(linked.sum())):
        for clause in joining:
            linked[clause.unknowns] |= linked[clause.unknowns].any()
    return linked
