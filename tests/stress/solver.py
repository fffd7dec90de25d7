"""Lower expectations of a payoff times the likelihoods. It shares no code with the product."""

import itertools

import numpy as np

from stress.flow import follow, follow_curves, follow_on_grid, follow_quickly
from stress.shapes import FLAT

GRID_ROUNDING = 1e-12  # what thousands of steps in doubles may gain


class Solver:
    """With `is_fine` it works in long doubles, and looks for switches four times as often."""

    def __init__(self, model, query, is_fine=False):
        until = query.until
        self.has_race, self.z = query.has_race, query.z
        self.model, self.size, self.is_fine = model, model.size, is_fine
        self.number = np.longdouble if is_fine else np.float64
        self.last = model.last_reading(until)
        self.readings = {each.time: each for each in model.readings if each.time <= self.last}
        self.known = [each for each in model.readings if each.time <= until or model.timing == "planned"]
        self.taken = model.taken(query.decisions)
        self.shapes = list(dict.fromkeys([FLAT, *(shape for row in model.rows for shape in row.shapes.flat)]))
        self.calm = max(shape.calm for shape in self.shapes)
        breaks = (float(time) for shape in self.shapes for time in shape.breaks)
        self.changes = sorted(
            {*(each.time for each in self.known), *(time for time, _ in self.taken), *breaks}
        )
        self.settled = max(self.changes, default=0.0)
        self.counts = np.array([len(row.vertices) for row in model.rows])
        self.targets = np.zeros((self.size, 3), np.int64)
        self.vertices = np.zeros((self.size, self.counts.max(), 3), self.number)
        self.shape = np.zeros(self.vertices.shape, np.int64)
        for x, row in enumerate(model.rows):
            for place, shape in np.ndenumerate(row.shapes):
                self.shape[x, *place] = self.shapes.index(shape)
            self.targets[x, : len(row.targets)] = row.targets
            self.vertices[x, : len(row.vertices), : len(row.targets)] = row.vertices
        self.follows_z = np.array([bool(row.factor) for row in model.rows])[:, None, None]
        peaks = {time: np.nan_to_num(each.logs.max(), neginf=0) for time, each in self.readings.items()}
        self.factors = {t: np.exp(self.readings[t].logs.astype(self.number) - peaks[t]) for t in peaks}
        self.log_scale = sum(peaks.values())

    def for_ever(self):
        """A time far beyond the longest mean wait, in which each jump has to win against the fastest."""
        settled = self.vertices * self._factors(self.settled)
        rates = np.append(settled[settled > 0], 1).astype(float)
        return 1e4 * (6 * rates.max() / rates.min()) ** (self.size - 1) / rates.min()

    def _factors(self, time):
        return np.array([shape.at(time) for shape in self.shapes])[self.shape]

    def _vertices(self, begin, time):
        """At a time in the gap that follows `begin`."""
        earlier = [each for each in self.known if each.time <= begin] or self.model.readings[:1]
        z = self.z if self.z and begin >= self.last else earlier[-1].z if earlier else 1
        return self.vertices * np.where(self.follows_z, z, 1) * self._factors(time)

    def final_vertices(self):
        return self._vertices(self.settled, self.settled)

    def _gap(self, targets, built_on, counts, u, begin, length):
        """`built_on` makes the vertices for these targets from the model's."""
        if begin >= self.calm or np.isnan(u).any():
            return self._flow(targets, built_on(self._vertices(begin, begin)), counts, u, length)
        last = np.nextafter(begin + length * (1 - 1e-15), 0)  # a step at the end belongs to the next gap

        def vertices_at(back):
            return built_on(self._vertices(begin, min(max(begin + length - back, begin), last))).astype(float)

        accuracy = 3e-14 if self.is_fine else 1e-12
        return follow_curves(targets, vertices_at, counts, u, float(length), accuracy).astype(self.number)

    def _flow(self, targets, vertices, counts, u, duration):
        speed = float(vertices.sum(axis=2).max())
        if speed * duration == 0 or np.isnan(u).any():
            return u
        if not self.is_fine:
            return follow_quickly(targets, vertices, counts, u, float(duration), speed, 4e-15, 8)
        found = follow(targets, vertices, counts, u, np.longdouble(duration), speed, 4e-18, 32)
        if speed * duration > 1:
            return found
        # A process may pick either way of switching by the state that it starts from.
        other = follow_on_grid(targets, vertices.astype(float), counts, u.astype(float), float(duration))
        return np.where(other < found - GRID_ROUNDING * np.abs(found) - 1e-300, other, found)

    def _noting(self, visits, begin, end):
        """Where each pair of a memory and a state goes, once the open visits are noted."""
        bits = sum((1 << k) * mask for k, (mask, a, b) in enumerate(visits) if a <= begin and end <= b)
        memory = np.arange(1 << len(visits))[:, None]
        if self.has_race:
            bits = np.where(memory & 3, bits & ~3, bits)
        return (memory | bits) * self.size + np.arange(self.size)

    def _cross(self, u, begin, end, visits):
        copies, listed = 1 << len(visits), self.model.listed
        targets = np.ascontiguousarray(self._noting(visits, begin, end)[:, self.targets].reshape(-1, 3))
        counts = np.tile(self.counts, copies)

        def tiled(vertices):
            return np.concatenate([vertices] * copies)

        def with_sink(vertices):
            return np.concatenate([tiled(vertices), 0 * vertices[:1]])

        if end in self.readings and self.readings[end].entry:
            sums = (tiled(self._vertices(begin, end)) * u.ravel()[targets][:, None]).sum(axis=2)
            u = np.array([row[:count].min() for row, count in zip(sums, counts, strict=True)]).reshape(
                u.shape
            )
        if end > self.last or not listed.any():
            return self._gap(targets, tiled, counts, u.ravel(), begin, end - begin).reshape(u.shape)
        # Jumps that the table would have recorded end in one more state, which is worth nothing.
        targets = np.vstack([np.where(listed[targets % self.size], u.size, targets), np.full(3, u.size)])
        found = self._gap(targets, with_sink, np.append(counts, 1), np.append(u, 0), begin, end - begin)
        return found[:-1].reshape(u.shape)

    def _actions_at(self, time):
        """From the last to the first."""
        return [action for when, action in reversed(self.taken) if when == time]

    def _arrive(self, u, time, visits):
        u = u.ravel()[self._noting(visits, time, time)]
        # A window that opens at this time sees only the state that the actions leave.
        opened = [(mask & (a < time), a, b) for mask, a, b in visits]
        for action in self._actions_at(time):
            u = np.array([action.least(each) for each in u.ravel()[self._noting(opened, time, time)]])
        return u * np.where(u >= 0, *self.factors[time]) if time in self.factors else u

    def _back(self, u, begin, end, visits=()):
        """From `end`, with its reading, to `begin`, without."""
        marks = {
            begin,
            end,
            *self.changes,
            *(time for _, *ends in visits for time in ends),
        }
        for earlier, later in reversed(
            list(itertools.pairwise(sorted(t for t in marks if begin <= t <= end)))
        ):
            u = self._cross(self._arrive(u, later, visits), earlier, later, visits)
        return u

    def lower(self, payoff, time, visits=()):
        """`payoff[memory, state]` is due at `time`. Bit k of the memory says that visit k has happened.

        A visit is (states, from, to).
        """
        u = np.atleast_2d(payoff).astype(self.number)
        if time < self.last:
            ones = np.ones((1, self.size), self.number)
            u = u * np.where(u >= 0, self._back(ones, time, self.last), -self._back(-ones, time, self.last))
        u = self._arrive(self._back(u, 0.0, time, visits), 0.0, visits)[0]
        return (self.model.initial @ u).min()

    def step(self, u, begin, end):
        """The lower expectation of `u` times the reading at `end`, from each state. None is the start."""
        u = self._back(u[None].astype(self.number), begin or 0.0, end)
        if begin is not None:
            return u[0]
        return np.full(self.size, (self.model.initial @ self._arrive(u, 0.0, ())[0]).min())

    def evidence(self):
        """The least and the greatest, over exp(`log_scale`)."""
        return [sign * self.lower(np.full(self.size, sign), self.last) for sign in (1, -1)]

    def total(self, reward, start, duration, discount=0.0, stops=None, paid=None, fine=0.0):
        """The least total from each state, as the value of ending in one of some added states.

        `paid[x, y]` is due at each jump, and `fine` if the chain has not stopped by the end.
        """
        size, rate = self.size, self.number(discount or 1e-19 / duration)
        peak = np.abs(reward).max() or 1.0
        share = np.abs(reward).astype(self.number) / peak
        added = 3 if paid is None else 5
        targets = np.zeros((size + added, 2 + added), np.int64)
        targets[:size, :4] = np.column_stack([self.targets, size + (reward < 0)])
        targets[:size, 4:] = np.arange(size + 2, size + added)
        u = np.zeros(size + added, self.number)
        u[size : size + 2] = peak / rate, -peak / rate
        if fine:
            u[:size] = fine * ~stops
        if paid is not None:
            chance = 1e-24 / max(duration * self.vertices.max(), 1)  # that a payment of 1 ends the chain
            u[size + 3 :] = 1 / chance, -1 / chance
            chances = chance * np.take_along_axis(paid, self.targets, axis=1)[:, None]
        changes = [time for time in self.changes if 0 < time - start < duration]
        ends = [*(time - start for time in changes), duration]

        def with_ends(own):
            vertices = np.zeros((len(u), own.shape[1], targets.shape[1]), self.number)
            vertices[:size, :, :3] = own
            if stops is not None:
                vertices[:size][stops] = 0
            vertices[:size, :, 3], vertices[:size, :, 4] = rate * share[:, None], rate * (1 - share[:, None])
            for column, sign in ((5, 1), (6, -1)) if paid is not None else ():
                vertices[:size, :, column] = (vertices[:size, :, :3] * np.maximum(sign * chances, 0)).sum(
                    axis=2
                )
            return vertices

        for time, end in reversed(list(zip([start, *changes], ends, strict=True))):
            u = self._gap(
                targets, with_ends, np.append(self.counts, [1] * added), u, time, end - (time - start)
            )
            for action in self._actions_at(time) if time > start else ():
                u[:size] = action.least(u[:size], stops)
        return u[:size]
