"""Each feature on one simulated study, through Python and the command, at two sizes."""

import sys

import numpy as np
from command import icm_process, saved
from timing import clock, duration

import icthmc_dsl as icm

SUBJECTS, VISITS = 100, 6
STUDY = """
unit year
states well, ill, severe, dead
covariate treated in {{0, 1}}
covariate age {age}
param effect = {effect}
rate well -> ill = {0}
rate ill -> well = {1}
rate ill -> severe = {2}
rate well -> dead = {3}
rate severe -> dead = {4}
initial well = 1
exact dead
output marker {{ well: Normal({mean}, 1), ill: Normal(2, 1), severe: Normal(4, 1), dead: Constant(99) }}
function quality {{ well: 0.9, ill: 0.7, severe: 0.4, dead: 0 }}
action cure {{ ill: Categorical(well: 0.7, ill: 0.3) }}
"""
RATES = ["{} * exp(effect * treated){}", "{}{}", "{}{}", "{}{}", "{}{}"]
VALUES = [0.2, 0.1, 0.25, 0.03, 0.3]


def study(number="{}", margin=" +- 15%", effect="-0.5 +- 0.2", age="measured", mean="0", death=None):
    rates = [rate.format(number.format(value), margin) for rate, value in zip(RATES, VALUES, strict=True)]
    rates[3] = death or rates[3]
    return STUDY.format(*rates, effect=effect, age=age, mean=mean)


PLAIN, CONSTANT = study(), "assume constant rates\n" + study()
AGEING = study(age="grows", death="0.01 * exp(0.08 * (age - 60)) +- 15%")
FITTED = study("fit({})", "", "fit(0)")
RISK = "P(dead at last + 5)"
GAIN = " - ".join(f"E(quality during [last, last + 20] | with treated = {arm})" for arm in (1, 0))
WORK = {
    "Filtering": (PLAIN, "P(ill at t | data until t) for t in observations"),
    "Smoothing": (PLAIN, "P(ill at t) for t in observations"),
    "An uncertain output": (study(mean="0 +- 0.3"), "P(ill at t) for t in observations"),
    "Likeliest states": (PLAIN, "likeliest(state at t) for t in observations"),
    "Unbeaten paths": (PLAIN, "likeliest(path at t) for t in observations"),
    "The evidence": (PLAIN, "total(log_evidence(data))"),
    "An event, after an action": (PLAIN, "P(ever severe during [last, last + 5] | do cure at last + 1)"),
    "A mean wait": (PLAIN, "E(time until dead)"),
    "A mean wait, ageing": (AGEING, "E(time until dead)"),
    "A quantile": (PLAIN, "quantile(time until dead, 0.5)"),
    "A tipping point": (PLAIN, f"tipping({RISK} <= 0.35)"),
    "A mean gain": (PLAIN, f"mean({GAIN})"),
    "Constant rates: smoothing": (CONSTANT, "P(ill at t) for t in observations"),
    "Constant rates: a mean gain": (CONSTANT, f"mean({GAIN})"),
    "A fit, and a forecast": (FITTED, RISK),
}


def table(subjects):
    random = np.random.default_rng(1)
    rows = []
    for subject in range(subjects):
        treated, age = subject % 2, round(random.uniform(50, 75), 1)
        rates = np.array([[0, 0.2 * np.exp(-0.5 * treated), 0, 0.03], [0.1, 0, 0.25, 0], [0, 0, 0, 0.3]])
        state, leaves = 0, random.exponential(1 / rates[0].sum())
        for time in np.append(0, random.uniform(0.5, 1.5, VISITS - 1).cumsum()):
            while leaves < time and state < 3:
                state = random.choice(4, p=rates[state] / rates[state].sum())
                leaves += random.exponential(1 / rates[state].sum()) if state < 3 else 0
            time = round(leaves + 0.001 if state == 3 else time, 3)
            rows.append((subject, time, treated, age + time, 99 if state == 3 else random.normal(2 * state)))
            if state == 3:
                break
    return dict(zip(("subject", "time", "treated", "age", "marker"), zip(*rows, strict=True), strict=True))


def in_python(text, data):
    start = clock()
    loose = icm.compile(text).run(data, jobs=1).count("loose")
    return clock() - start, loose


if __name__ == "__main__":
    tables = table(SUBJECTS), table(10 * SUBJECTS)
    print(
        f"| Work | Python, {SUBJECTS} subjects | 10x | Command | 10x | `loose` rows, at 10x |\n{'|---' * 6}|"
    )
    for name, (model, query) in WORK.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            text = f"{model}query q = {query}\n"
            in_python(text, tables[0])  # loads what it needs
            (small, _), (large, loose) = (in_python(text, each) for each in tables)
            times = [small, large]
            for each in tables:
                with saved(text, each) as arguments:
                    times.append(icm_process(*arguments, allowed=(0, 3)).seconds)
            print(f"| {name} | {' | '.join(map(duration, times))} | {loose} |", flush=True)
