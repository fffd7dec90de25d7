"""Studies of several files, one of which is damaged, and what must hold of `icm run` on any.

A token gives way to another of its kind, so that most of the damage gets past the parser.
"""

import io
import json
import re
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from icthmc_dsl.cli import main

NUMBERS = "0 1 2 3 7 0.5 0.999 1.5 (-1) (1/3) (1/0) (0/0) 1e-17 1e-300 1e17 1e308 1e999".split()  # noqa: SIM905
_TOKEN = re.compile(r'"[^"\n]*"|\d+(?:\.\d+)?|\w+|<=>|=>|->|\+-|=\?|\.\.|[<>!]=|.|\n')


def by_kind(kinds, keywords, text, choose):
    """Each of the `kinds` lists words that may stand for each other. Other words are `keywords` or names."""
    tokens = _TOKEN.findall(text)
    words = {word for word in tokens if word.isidentifier()}
    names = sorted(words.difference(keywords.split(), *map(str.split, kinds)))
    quoted = [*sorted({word for word in tokens if word.startswith('"')}), '"init"', '"deadlock"', '""']
    for _ in range(choose([1, 1, 1, 2, 3])):
        if choose(range(8)) == 0:
            tokens = _TOKEN.findall(_with_lines_moved("".join(tokens), choose))
            continue
        # Names are many, and most changes to them end at `unknown-name`, so the kind is chosen first.
        sorts = choose([None, None, [names, quoted], [kind.split() for kind in kinds]])
        if sorts is None:
            choices = [(place, NUMBERS) for place, word in enumerate(tokens) if word[0].isdigit()]
        else:
            choices = [
                (place, group)
                for place, word in enumerate(tokens)
                for group in sorts
                if word in group and not _is_definition(tokens, place)
            ]
        if choices:
            place, group = choose(choices)
            tokens[place] = choose(group)
    return "".join(tokens)


def _is_definition(tokens, place):
    """Whether an `=` is the first of a declaration or follows a prime, where no comparison may stand."""
    line = "".join(tokens[:place]).rpartition("\n")[2]
    return tokens[place] == "=" and bool(re.search(r"'$|^module|^(const|formula|label)[^=]*$", line))


def _with_lines_moved(text, choose):
    lines = text.splitlines(keepends=True) or [""]
    line = lines.pop(choose(range(len(lines))))
    for _ in range(choose([0, 1, 2])):
        lines.insert(choose(range(len(lines) + 1)), line)
    return "".join(lines)


damaged_prism = partial(
    by_kind,
    [
        *["+ - * / ^", "= != < <= > >=", "& | => <=>", "true false", "int double bool"],
        *["min max pow mod log", "floor ceil round", "F G X", "U W", "P S T Pmin Pmax LRA", "C I"],
        "state print range forall exists first sum avg count",
    ],
    "ctmc const formula label global module endmodule rewards endrewards init endinit filter R",
)
damaged_icm = partial(
    by_kind,
    [
        *["+ - * / ^", "< <= > >=", "mean total", "exp log sqrt fit", "ever always", "last first infinity"],
        *["Normal Gamma LogNormal Weibull Uniform Beta VonMises", "Poisson Bernoulli Exponential"],
        "measured planned grows",
    ],
    "states rate initial output observe query const param covariate function lookup data start exact assume "
    "constant rates in for at until during with by no not else time path state observations P E quantile "
    "tipping likeliest log_evidence Categorical Mixture Binomial discount after action do import spread",
)

CELLS = [
    *["0", "-1", "55", "0.5", "1e-300", "1e17", "1e308", "-1e308", "1e999", "inf", "-inf", "nan", "NA"],
    *["", "60+", "50-54", "<1", "5%", '"1,5"', "2024-01-01", "F", "f", "M", "Total", "TRUE", "\u0663"],
]


def damaged_cells(text, choose):
    for _ in range(choose([1, 1, 2])):
        if choose(range(4)) == 0:
            text = _with_lines_moved(text, choose)
            continue
        pattern, cells = choose([(r"[^,\n]+", CELLS), *[(r"\b\d[^,\n]*", CELLS[:8])] * 2])
        if found := list(re.finditer(pattern, text)):
            cell = choose(found)
            text = text[: cell.start()] + choose(cells) + text[cell.end() :]
    return text


def damaged_json(text, choose):
    """A number is mostly scaled, since the reader checks how the numbers agree."""
    whole = [json.loads(text)]
    for _ in range(choose([1, 1, 2])):
        places = list(_places(whole))
        numbers = [(holder, key) for holder, key in places if isinstance(holder[key], float)]
        if numbers and choose(range(4)):
            holder, key = choose(numbers)
            holder[key] *= choose([0, -1, 0.5, 1.001, 2, 1e3, 1e17, 1e150, 1e307, 1e-17, 1e-300])
        else:
            holder, key = choose(places)
            holder[key] = choose([None, True, 0, -1, 10**400, "", "inf", "\ud800", [], {}, [[]], {"a": 1}])
    return json.dumps(whole[0], indent=1)


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


@dataclass(frozen=True)
class Study:
    name: str  # of the file that is damaged
    text: str
    damage: Callable
    arguments: str = "model.icm"
    others: dict[str, str] = field(default_factory=dict)


PRISM = """ctmc
const int N = 2;
const double mend = 0.5;
const bool spare = true;
global jobs : [0..N] init 1;
formula working = (up1 ? 1 : 0) + (up2 ? 1 : 0);
module pump1
  up1 : bool init true;
  [] up1 & jobs > 0 -> 0.1 * pow(jobs, 2) : (up1'=false) + 1 / 4 : (jobs'=jobs - 1);
  [mend1] !up1 -> (up1'=true);
endmodule
module pump2 = pump1 [up1=up2, mend1=mend2] endmodule
module crew
  tired : [0..2] init 0;
  [] jobs < N -> log(3, 2) : (jobs'=min(jobs + 1, N));
  [mend1] tired <= 2 -> mend : (tired'=mod(tired + 1, 3));
  [mend2] spare => tired != 1 -> mend ^ 2 : (tired'=floor(tired / 2));
endmodule
label "dry" = working = 0;
label "busy" = jobs >= 1 | !up1;
rewards "cost"
  [mend1] true : 2;
  jobs > 0 : jobs * 1.5;
endrewards
"""
PROPERTIES = [
    """const double horizon = 2;
label "safe" = !"dry" & tired < 2;
"soon": P=? [ F<=horizon "dry" ];
P>=0.9 [ "safe" U[1,3] jobs = 0 ];
S=? [ "busy" ];
R{"cost"}=? [ C<=2 ];
""",
    """R{"cost"}=? [ F "dry" ];
P=? [ G>=1 working > 0 ];
filter(max, P=? [ F=1 "dry" ], tired = 1 & "busy");
filter(forall, P<0.5 [ X up1 ], "dry");
""",
    """1 - P=? [ "busy" W<=2 "dry" ] / 2;
R{1}<=3 [ I=1 ];
T=? [ F tired = 2 {"init"} ];
filter(print, S=? [ jobs = 1 ], "dry" & tired = 0);
""",
]
IMPORTING = "m.prism --properties m.props"

LIFE_TABLE = "age,sex,rate\n50,F,0.01\n60,F,0.02\n70,F,0.1\n50,M,0.02\n60,M,0.04\n70,M,0.2\n"
AGEING = {
    "model.icm": """states alive, dead
covariate age grows
covariate sex in {F, M}
lookup mortality "life.csv"
rate alive -> dead = mortality(age, sex) +- 10%
initial observed
data "visits.csv"
query soon = P(dead at 15)
query life = E(time until dead)
""",
    "visits.csv": "subject,time,state,age,sex\na,0,alive,58,F\nb,0,alive,66,M\n",
}

VISITS = "subject,time,state,y,arm\n" + "".join(
    f"{subject},{time},{state},{(3 * subject + time) % 5 / 2 + (state == 'b')},{subject % 2}\n"
    for subject, states in enumerate(["aab", "abb", "aaa", "aba", "abb", "aab", "aaa", "aba"])
    for time, state in enumerate(states)
)
FITTED = """states a, b
covariate arm in {0, 1}
param effect = fit(0)
rate a -> b = fit(0.5) * exp(effect * arm)
rate b -> a = fit(0.3)
output y { a: Normal(fit(1), 1), b: Normal(2, fit(1)) }
initial a = 1
data "visits.csv"
query p = mean(P(b at 3 | with arm = 1) - P(b at 3))
query w = E(time until b after 0 | no data)
"""
SAVED_FIT = json.dumps(
    {
        "format": 1,
        "log_likelihood": -40.0,
        "aic": 90.0,
        "level": 0.95,
        "rows": 24,
        "subjects": 8,
        "parameters": [
            {"name": name, "estimate": estimate, "lower": lower, "upper": upper}
            for name, estimate, lower, upper in [
                ("effect", 0.1, -0.096, 0.296),
                ("a -> b", 0.5, 0.3379, 0.74),
                ("b -> a", 0.3, 0.1561, 0.5766),
                ("y[a].mean", 1.0, 0.804, 1.196),
                ("y[b].sd", 1.0, 0.822, 1.2165),
            ]
        ],
        "covariance": [[0.01 if j == k else 0.0 for j in range(5)] for k in range(5)],
        "diagnostics": [{"code": "fit-edge", "severity": "note", "message": "cause", "hint": "remedy"}],
    }
)
CHAIN = """states a, b, c
const k = 1
rate a -> b = 0.2 * k +- 10%
rate b -> a = 0.1
rate b -> c = 0.5 in [0.4, 0.6]
initial a = 1
"""
QUERIES = [
    CHAIN
    + """covariate arm in {0, 1}
output y { a: Normal(arm, 1), else: Normal(2, 1) }
function f { a: 2 * k, else: 0 }
data "visits.csv"
query m = mean(P(b at t | with k = 2)) by arm for t in {3, 4}
query r = total(P(c at last + 1) / P(b at 3 | no data, with k = 3)) >= 1
query g = 2 * E(f during [2, 5] | with k = 3) - E(f during [2, 5]) > 0
""",
    CHAIN
    + """query q = quantile(time until c after 1, p | with k = 2) for p in {0.1, 0.5}
query d = quantile(time until c, 0.9) - quantile(time until b, 0.5) <= 7
""",
    CHAIN
    + """query t = tipping(P(c at 2) <= 0.3)
query u = tipping(E(time until c | with k = 2) >= 3)
""",
    CHAIN
    + """param s = 1 in [0.5, 2]
output y { a: Normal([0, 1], 2 * s), b: Gamma(2 +- 10%, s ^ 2), c: Weibull([1, 2], 3) }
output n { a: Poisson(exp(s)), else: Categorical(0: 0.9 in [0.8, 0.95], 1: 0.1 in [0.05, 0.2]) }
observe y = 0.5, n = 1 at 1
observe y > 2 at 2
query l = likeliest(path at t) for t in observations
query p = P(y < 1 at 3) + log_evidence(data)
""",
    FITTED,
]

STUDIES = {
    "prism": [
        Study("m.prism", PRISM, damaged_prism, IMPORTING + spread, {"m.props": PROPERTIES[0]})
        for spread in ("", " --spread 10%")
    ],
    "properties": [
        Study("m.props", text, damaged_prism, IMPORTING, {"m.prism": PRISM}) for text in PROPERTIES
    ],
    "lookup": [Study("life.csv", LIFE_TABLE, damaged_cells, others=AGEING)],
    "fit": [
        Study(
            "fit.json",
            SAVED_FIT,
            damaged_json,
            "model.icm --fit fit.json",
            {"model.icm": FITTED, "visits.csv": VISITS},
        )
    ],
    "queries": [Study("model.icm", text, damaged_icm, others={"visits.csv": VISITS}) for text in QUERIES],
}


_OF_WHOLE_FILES = ("error[fit-mismatch]", "error[no-states]")


def check(study, text, folder: Path):
    """Runs the study with this text in its file, in `folder`. Returns the errors."""
    files = {**study.others, study.name: text}
    for old in folder.iterdir():
        old.unlink()
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    arguments = [str(folder / word) if word in files else word for word in study.arguments.split()]
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
        main(["run", *arguments, "--output", str(folder / "results.json")])
    errors = [part for part in said.getvalue().split("\n\n") if part.startswith("error")]
    for message in errors:
        assert re.match(rf"error\[[\w-]+\]: .+\n *--> {re.escape(str(folder))}", message), message
        assert re.search(r"--> .+:\d", message) or message.startswith(_OF_WHOLE_FILES), message
        assert "= hint: " in message, message
    written = {path.name for path in folder.iterdir()} - files.keys()
    assert written == (set() if errors else {"results.json"}), said.getvalue()
    for row in [] if errors else json.loads((folder / "results.json").read_text(encoding="utf-8")):
        if row["lower"] is not None:
            assert float(row["lower"]) <= float(row["upper"]), row
            assert float(row["error"]) >= 0, row
        else:
            assert row["status"] == "impossible" or row.get("answer"), row
    return errors
