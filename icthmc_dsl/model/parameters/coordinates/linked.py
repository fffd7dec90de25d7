"""Coordinates for the unknowns that parameters, hulls and constraints link, through exact arithmetic."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.parameters.coordinates.allocation import Coordinates, Form
from icthmc_dsl.model.parameters.coordinates.forms import Forms
from icthmc_dsl.model.parameters.coordinates.sharing import Section, Shared
from icthmc_dsl.model.parameters.joint import Component


class Linked:
    """The `wanted` unknowns and all that is linked to them. A wanted parameter gets a form in any case."""

    def __init__(self, sections: Sequence[Section], wanted: Bools, coordinates: Coordinates) -> None:
        shared = Shared.of(sections)
        self._stand_in = shared.stand_in
        self._forms: dict[int, Form] = {}
        self._coordinates = coordinates
        names = shared.joint.parameters
        for component in shared.components(wanted):
            self._add(component)
        for parameter in np.flatnonzero(wanted[: len(names)]).tolist():
            if parameter not in self._forms:
                self._add(Component(shared.joint, [parameter], []))
        self._known = np.array(list(self._forms), dtype=np.int64)
        self.named = {name: self._forms[u] for u, name in enumerate(names) if u in self._forms}
        self.parameters = Forms.line([self._forms.get(u, (0.0, {})) for u in range(len(names))])

    def _add(self, component: Component) -> None:
        forms = self._coordinates.place(component.region.system, list(component.forms.values()))
        self._forms.update(zip(component.forms, forms, strict=True))

    def _standing(self, copy: Ints, unknowns: Ints) -> Ints:
        """Where no linear statement follows a covariate, one copy serves for all."""
        return self._stand_in[copy % len(self._stand_in), unknowns]

    def has(self, count: int, unknowns: Ints) -> Bools:
        """For the first copies x these unknowns, whether each has a form."""
        return np.isin(self._standing(np.arange(count)[:, None], unknowns), self._known)

    def over(self, forms: Forms, unknowns: Ints, columns: Ints) -> Forms:
        """The table, with the forms of those unknowns that have one in their columns."""
        copy, place = np.nonzero(self.has(len(forms.constant), unknowns))
        used, which = np.unique(self._standing(copy, unknowns[place]), return_inverse=True)
        return forms.overlaid(copy, columns[place], [self._forms[u] for u in used.tolist()], which)
