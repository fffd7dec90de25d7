"""On studies simulated apart from the product, a right model looks right and a wrong one wrong."""

import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import DEAD, ILL, advance, generator, graded, named, study
from scipy.linalg import expm

import icthmc_dsl as icm
from icthmc_dsl.data import gather
from icthmc_dsl.data.sources import read_table
from icthmc_dsl.report.plots import model_check, rendered
from icthmc_dsl.runner.model_check import check

N = 3000
CHAIN = """states well, ill, dead
rate well -> ill = {onset}
rate ill -> well = 0.1
rate well -> dead = 0.03
rate ill -> dead = {dies}
"""
RATES = generator(0.2, 0.1, 0.03, 0.25)
PANEL = "initial observed\nexact dead\n"
HIDDEN = "initial well = 1\nexact dead\n"


def checked(text, table):
    specification = icm.compile(text)._specification
    table = read_table(table, specification)
    return check(specification, replace(gather(specification, table), table=table))


def plain(random, count=N, **design):
    ends = random.uniform(2, 10, count)
    return study(random, lambda *_: RATES, 0.5, np.zeros(count, int), 0, ends, **design)


def irregular_visits(random):
    return PANEL, named(plain(random))


def deaths_found_at_visits(random):
    return "initial observed\n", named(plain(random, is_exact=False))


def ill_seen_more_often(random):
    return PANEL, named(plain(random, gaps=lambda s: random.uniform(0.8, 1.2, len(s)) / (1 + 2 * (s == ILL))))


def own_covariates_and_first_states(random):
    """Men fall ill sooner and are followed for longer."""
    male = random.integers(2, size=N)
    rates = generator(0.2 * 3.0**male, 0.1, 0.03, 0.25)
    begins = random.uniform(40, 60, N)
    table = study(
        random, lambda k, _: rates[k], 0.7, random.integers(2, size=N), begins, begins + 3 + 6 * male
    )
    text = PANEL + "covariate male\nstart first\nrate well -> ill += 0.4 * male\n"
    return text, named(table).assign(male=male[table.subject])


def delayed_entry(random):
    """Only those who live until their first visit are in the table."""
    begins = random.uniform(0, 5, N)
    state, _ = advance(random, lambda *_: RATES, 0.5, np.zeros(N, int), np.zeros(N), begins)
    lives = state != DEAD
    return HIDDEN, named(study(random, lambda *_: RATES, 0.5, state[lives], begins[lives], begins[lives] + 4))


def no_row_at_the_start(random):
    return HIDDEN, named(plain(random).query("time > 0"))


def rates_that_follow_time(random):
    table = study(
        random, lambda _, t: generator(0.2, 0.1, 0.03 + 0.004 * t**2, 0.25), 0.7, np.zeros(N, int), 0, 10
    )
    return PANEL + "rate well -> dead += 0.004 * time^2\n", named(table)


def misclassified(random):
    text = """output grade {
    well: Categorical(1: 0.9, 2: 0.1)
    ill: Categorical(1: 0.3, 2: 0.7)
    dead: Constant(3)
    }"""
    return HIDDEN + text, graded(random, plain(random), 0.1, 0.3)


def marker_with_a_detection_limit(random):
    table = plain(random)
    dose = random.random(len(table)).round(2)
    values = random.normal(10 - 4 * table.state + 3 * dose, 2)
    marker = np.where(table.state == DEAD, "999", np.where(values < 7, "<7", values.astype(str)))
    text = """covariate dose
    output marker {
    well: Normal(10 + 3 * dose, 2)
    ill: Normal(6 + 3 * dose, 2)
    dead: Constant(999)
    }"""
    return HIDDEN + text, table.assign(marker=marker, dose=dose).drop(columns="state")


def censored_states(random):
    table = named(plain(random))
    is_censored = (table.time > 0) & (table.state != "dead") & (random.random(len(table)) < 0.3)
    return PANEL, table.assign(state=table.state.mask(is_censored, "{well, ill}"))


def full_histories(random):
    rows = []
    for subject in range(N):
        state, time, end = 0, 0.0, random.uniform(2, 10)
        while time < end:
            rows.append((subject, time, state))
            if state == DEAD:
                break
            time += random.exponential(1 / RATES[0, state].sum())
            if time >= end:
                rows.append((subject, end, state))
            state = RATES[0, state].cumsum().searchsorted(random.random() * RATES[0, state].sum())
    return "initial observed\nexact well, ill, dead\n", named(
        pd.DataFrame(rows, columns=["subject", "time", "state"])
    )


def treated_when_found_ill(random):
    state, who, rows = np.zeros(N, int), np.arange(N), []
    entered = np.zeros(N)
    for visit in range(8):
        time = np.where(state == DEAD, entered, visit)
        rows.append(pd.DataFrame({"subject": who, "time": time, "state": state}))
        who, state = who[state != DEAD], state[state != DEAD]
        state = np.where(random.random(len(who)) < 0.5, 0, state)
        times = np.full(len(who), visit)
        state, entered = advance(random, lambda *_: RATES, 0.5, state, times, times + 1)
    table = named(pd.concat(rows).sort_values(["subject", "time"]))
    text = PANEL + "action treat { ill: Categorical(well: 0.5, ill: 0.5) }\n"
    return text, table.assign(action=np.where(table.state == "ill", "treat", ""))


DESIGNS = [
    irregular_visits,
    deaths_found_at_visits,
    ill_seen_more_often,
    own_covariates_and_first_states,
    delayed_entry,
    no_row_at_the_start,
    rates_that_follow_time,
    misclassified,
    marker_with_a_detection_limit,
    censored_states,
    full_histories,
    treated_when_found_ill,
]


def misfits(found):
    """The worst of the shares and means, and of the survival, in units of their 95% margins."""
    curve = found.survivals[0]
    is_settled = curve.observed < 0.98
    margins = (curve.upper - curve.lower)[is_settled] / 2
    return (
        max((abs(each.observed - each.expected) / each.margin).max() for each in found.prevalences),
        (abs(curve.observed - curve.expected)[is_settled] / margins).max(),
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_only_the_right_model_looks_right(design):
    text, table = design(np.random.default_rng(1))
    # 1.75 margins are 3.4 standard deviations, which the worst of a dozen points seldom reaches.
    right = checked(CHAIN.format(onset=0.2, dies=0.25) + text, table)
    assert max(misfits(right)) < 1.75
    assert ("those before it" in right.notes[0]) == (design in (ill_seen_more_often, treated_when_found_ill))
    if design is not censored_states:
        assert misfits(checked(CHAIN.format(onset=0.4, dies=0.25) + text, table))[0] > 2
    assert misfits(checked(CHAIN.format(onset=0.2, dies=0.45) + text, table))[1] > 2


@pytest.mark.parametrize("unused", [0, 50])
def test_expected_values_are_those_of_the_matrix_exponential(unused):
    """With unused states, the chain is too large for dense matrices."""
    table = named(
        study(np.random.default_rng(2), lambda *_: RATES, 0.5, np.zeros(99, int), 0, 4, np.ones_like)
    )
    text = CHAIN.format(onset=0.2, dies=0.25).replace(
        "dead", "dead" + "".join(f", s{k}" for k in range(unused)), 1
    )
    found = checked(text + PANEL, table)
    rates = RATES[0] - np.diag(RATES[0].sum(axis=1))
    chances = np.array([expm(rates * time)[0] for time in range(1, 5)])
    assert [each.title for each in found.prevalences] == ["well", "ill"]
    assert found.prevalences[1].expected == pytest.approx(chances[:, 1] / chances[:, :2].sum(axis=1))
    assert found.prevalences[1].observed == pytest.approx(
        [(table.state[table.time == t] == "ill").mean() for t in range(1, 5)]
    )
    curve = found.survivals[0]
    assert np.interp(range(1, 5), curve.times, curve.expected) == pytest.approx(1 - chances[:, 2], abs=1e-4)


def test_one_long_series_without_an_absorbing_state():
    random = np.random.default_rng(3)
    table = named(study(random, lambda *_: generator(0.2, 0.1, 0, 0), 0.3, np.zeros(1, int), 0, 1500))
    text = "states well, ill\nrate well -> ill = {}\nrate ill -> well = 0.1\ninitial observed"
    right, wrong = (checked(text.format(onset), table) for onset in (0.2, 1))
    assert not right.survivals
    right, wrong = (
        (abs(p.observed - p.expected) / p.margin).max() for p in (right.prevalences[0], wrong.prevalences[0])
    )
    assert right < 1.75 < wrong


def test_a_hidden_absorbing_state_is_no_death():
    random = np.random.default_rng(4)
    table = study(random, lambda *_: generator(0.2, 0, 0, 0), 0.3, np.zeros(N, int), 0, 8)
    text = "states well, ill\nrate well -> ill = 0.2\ninitial well = 1\n"
    text += "output grade {\nwell: Constant(1)\nill: Categorical(1: 0.3, 2: 0.7)\n}"
    found = checked(text, graded(random, table, 0, 0.3))
    high = found.prevalences[1]
    assert not found.survivals
    assert high.expected == pytest.approx(0.7 * -np.expm1(-0.2 * high.times), abs=0.005)
    assert (abs(high.observed - high.expected) < 1.75 * high.margin).all()


TWO_DEATHS = (
    "states well, ill, dead, lost\nrate well -> ill = 0.2\nrate ill -> dead = 0.3\nrate well -> lost = 0.1\n"
)
TWO_DEATHS += "initial well = 1\nexact dead, lost\n"


def competing(count):
    """With delayed entry, and ties."""
    random = np.random.default_rng(5)
    rates = np.zeros((1, 4, 4))
    rates[0, [0, 1, 0], [1, 2, 3]] = 0.2, 0.3, 0.1
    begins = random.integers(3, size=count)
    table = study(
        random,
        lambda *_: rates,
        0.4,
        np.zeros(count, int),
        begins,
        random.integers(4, 9, count),
        np.ones_like,
    )
    names = np.array(["well", "ill", "dead", "lost"])
    return table.assign(state=names[table.state], time=np.ceil(table.time * 64) / 64)


def test_each_of_several_final_states_has_its_incidence():
    whole, dead, lost = checked(TWO_DEATHS, competing(N)).survivals
    for name in ("observed", "expected"):
        assert sum(getattr(each, name) for each in (whole, dead, lost)) == pytest.approx(1)
    for each in (dead, lost):
        assert each.observed == pytest.approx(each.expected, abs=0.025)


def test_kaplan_meier_by_hand():
    rows = [(1, 0, "well"), (1, 1, "dead"), (2, 0, "well"), (2, 2, "ill"), (3, 0, "ill"), (3, 3, "dead")]
    rows += [(4, 1, "well"), (4, 4, "well")]
    table = pd.DataFrame(rows, columns=["subject", "time", "state"])
    (curve,) = checked(CHAIN.format(onset=0.2, dies=0.25) + HIDDEN, table).survivals
    places = curve.times.searchsorted([1, 2, 3, 4])
    assert curve.at_risk[places].tolist() == [3, 3, 2, 1]
    assert curve.observed[places] == pytest.approx([2 / 3, 2 / 3, 1 / 3, 1 / 3])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_curves_and_limits_are_those_of_r():
    table = competing(300)
    spells = table.groupby("subject").agg(
        begin=("time", "first"), end=("time", "last"), state=("state", "last")
    )
    script = """library(survival); d <- read.csv(file("stdin"))
    d$why <- factor(match(d$state, c("dead", "lost"), 0))
    a <- survfit(Surv(begin, end, why != 0) ~ 1, d, conf.type = "log-log")
    b <- summary(survfit(Surv(begin, end, why) ~ 1, d, id = subject, conf.type = "log-log"), a$time)
    columns <- cbind(a$time, a$n.risk, a$surv, a$lower, a$upper, b$pstate[, 2], b$upper[, 2])
    write.csv(columns, row.names = FALSE)"""
    printed = subprocess.run(
        ["Rscript", "-e", script], input=spells.to_csv(), capture_output=True, text=True, check=True
    )
    times, *theirs, upper = pd.read_csv(io.StringIO(printed.stdout)).dropna().to_numpy().T
    whole, dead, _ = checked(TWO_DEATHS, table).survivals
    places = whole.times.searchsorted(times)
    ours = np.array([whole.at_risk, whole.observed, whole.lower, whole.upper, dead.observed])
    assert ours[:, places] == pytest.approx(np.array(theirs), abs=1e-9)
    assert dead.upper[places] == pytest.approx(upper, abs=0.003)  # R's variance is a jackknife's


def test_the_figure_has_a_panel_for_each_grade_and_for_survival():
    text, table = misclassified(np.random.default_rng(6))
    found = checked(CHAIN.format(onset=0.2, dies=0.25) + text, table)
    figure = model_check(found)
    assert [axes.get_title("left") for axes in figure.axes] == ["grade = 1", "grade = 2", "not yet “dead”"]
    assert figure.axes[1].lines[1].get_ydata() == pytest.approx(found.prevalences[1].observed)
    assert rendered(figure, "svg").count(b'<g id="axes_') == 3


def test_a_table_without_follow_up_says_so():
    found = checked(
        CHAIN.format(onset=0.2, dies=0.25) + PANEL, pd.DataFrame({"time": [0], "state": ["well"]})
    )
    assert "No subject" in model_check(found).texts[0].get_text()
