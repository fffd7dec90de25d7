"""Print the patients of disease.csv, drawn from one chain that disease.icm allows."""

from collections.abc import Iterator
from random import Random

PATIENTS, VISITS = 40, 8
DEAD = 3
RATES = [{1: 0.2, DEAD: 0.02}, {2: 0.25, DEAD: 0.06}, {DEAD: 0.38}]
GRADES = [(0.9, 0.1, 0), (0.15, 0.75, 0.1), (0, 0.2, 0.8)]
MARKERS = [(90, 12), (70, 12), (45, 15)]


def jumps(random: Random) -> Iterator[tuple[float, int]]:
    time, state = 0.0, 0
    yield time, state
    while state != DEAD:
        wait, state = min((random.expovariate(rate), target) for target, rate in RATES[state].items())
        time += wait
        yield time, state


def visits(random: Random) -> Iterator[str]:
    path, time = list(jumps(random)), 0.0
    for _ in range(VISITS):
        entered, state = max(jump for jump in path if jump[0] <= time)
        if state == DEAD:
            yield f"{entered:.3f},died,"
            return
        (grade,) = random.choices((1, 2, 3), GRADES[state])
        marker = f"{random.gauss(*MARKERS[state]):.1f}" if random.random() > 0.15 else "NA"
        yield f"{time:.3f},{grade},{marker}"
        time += random.uniform(0.7, 1.3)


if __name__ == "__main__":
    random = Random(1)
    print("patient,years,grade,marker")
    for patient in range(1, PATIENTS + 1):
        for visit in visits(random):
            print(f"{patient:03},{visit}")
