"""What the compiler made of a model, for a person to read."""

from collections.abc import Sequence

from icthmc_dsl.data import Observations
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.plan import Plan
from icthmc_dsl.report.plan_text import formulas, rows, steps, work
from icthmc_dsl.report.plan_text.phrases import indented
from icthmc_dsl.report.table import plain


def plan_text(
    observations: Observations,
    queries: Sequence[AnyQuery],
    cases: Sequence[Cases],
    planned: Sequence[Cases],
    plan: Plan,
    has_constant_rates: bool,
    is_partial: bool,
) -> str:
    """`planned` has what the plan asks for each part: its own cases, unless it is a `likeliest`."""
    chain, cohort = observations.chain, observations.cohort
    sections = {
        "Rates": rows.rates(chain, cohort),
        "Initial set": rows.initial(chain, cohort),
        **({"Actions": rows.actions(chain)} if chain.actions else {}),
        "Queries, each from late to early": steps.queries(
            chain, cohort, formulas.named(queries, cases), planned, plan
        ),
        **({"Formulas": joined} if (joined := formulas.steps(queries)) else {}),
        "Work": work.size(chain, cohort, cases, plan),
    }
    if is_partial:
        sections["Work"].insert(1, work.PARTIAL)
    if has_constant_rates:
        sections["Outer loop, for constant rates"] = list(work.OUTER_LOOP)
    return "\n".join(
        "".join(f"{plain(line)}\n" for line in [title, *indented(lines or ["none"])])
        for title, lines in sections.items()
    ) + "".join(f"\n{warning}\n" for warning in observations.warnings)
