"""Models with lookups, formulas of parameters and further outputs, some of them written as systems."""

import re
from pathlib import Path
from random import Random

from stress import rows
from stress.models import Model
from stress.outputs import BASIC, FAMILIES
from stress.shapes import Shape

LEVELS = Path(__file__).with_name("levels.csv")  # level(z + 1) is z, for each value of the covariate
LOOKED_UP = Shape(" * level(time)", lambda t: (2, 0.5, 1, 2)[int(min(t, 3))], 0.5, 2, (1, 2, 3))
FURTHER = (*(name for name in FAMILIES if name not in BASIC), "vector")


class DressedModel(Model):
    """`kinds` are those of its rows."""

    def __init__(self, seed, kinds=None, covariate_share=Model.covariate_share):
        self.covariate_share = covariate_share
        tailor = Random(f"dress {seed}")
        self.is_system, self.has_lookup = tailor.random() < 0.25, tailor.random() < 0.5
        self.families = FURTHER if tailor.random() < 0.3 else BASIC
        kinds = kinds or [*rows.DRAWN_KINDS, *["formula"] * tailor.choice([0, 0, 3])]
        self.kinds = [kind for kind in kinds if not (self.is_system and kind == "hull")]
        super().__init__(seed)
        self.state_names = [
            f"hi={x // 2}, lo={x % 2}" if self.is_system else f"s{x}" for x in range(self.size)
        ]

    @property
    def features(self):
        present = {
            "systems": self.is_system,
            "lookups": "level(" in self.text(),
            "parameters in formulas": any(row.kind == "formula" for row in self.rows),
        }
        return {name for name, is_present in present.items() if is_present}

    def _draw_row(self, x, targets, factor):
        return rows.random_row(self.random, x, targets, self._rate, factor, self.kinds)

    def _shape(self, random):
        return LOOKED_UP if self.has_lookup and random.random() < 0.5 else super()._shape(random)

    def data(self):
        columns = super().data()
        if columns and self.family.endswith("vector"):
            cells = [cell.partition(";") for cell in columns["y"]]
            columns |= {"y": [each[0] for each in cells], "y2": [each[2] for each in cells]}
        return columns

    def text(self, rates=None):
        text = super().text(rates)
        if self.family.endswith("vector"):
            text = text.replace("output y", "output (y, y2)")
        if self.kinds == ["fixed"]:  # a tipping point needs estimates, which equal ends in time do not give
            text = re.sub(r"(?m)^(rate .*) in \[(.+), \2\]$", r"\1 = \2", text)
        if self.has_lookup:
            text = text.replace(" * z", " * level(z + 1)")
        if "level(" in text:
            text += f'lookup level "{LEVELS.as_posix()}"\n'
        for name, ends in rows.FORMULA_PARAMETERS.items():
            text += f"param {name} in {ends}\n" * bool(re.search(rf"\b{name}\b", text))
        return self._as_system(text) if self.is_system else text

    def _as_system(self, text):
        """Each state becomes a set, and each rate a transition. Unused actions reach every state."""

        def update(x):
            return f"{{ hi: {x // 2}, lo: {x % 2} }}"

        def transition(match):
            x, y = map(int, match.groups())
            return f"transition t{x}_{y} when 2 * hi + lo = {x} {update(y)} rate"

        lines = [f"variable hi in 0..{self.size // 2} = 0", "variable lo in 0..1 = 0"]
        for x in range(self.size):
            lines += [f"set s{x} = where hi = {x // 2} and lo = {x % 2}", f"action reach{x} {update(x)}"]
        lines += ["constraint initial(where hi >= 0) = 1"] * (not self.initial_lines)
        text = re.sub(r"(?m)^rate s(\d+) -> s(\d+)", transition, text)
        return re.sub(r"(?m)^states .*", "\n".join(lines), text)
