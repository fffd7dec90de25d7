"""The long run's counts."""

from collections import Counter

from stress.constant.checks import check

SLOW_SECONDS = 2


def run(seeds):
    """Return the numbers of models with a fault, and with a member outside the bounds."""
    counts, rows, loose = Counter(), Counter(), Counter()
    for seed in seeds:
        try:
            outcome = check(seed)
        except Exception as error:
            print(seed, "raised", repr(error)[:300], flush=True)
            counts["faulty models"] += 1
            continue
        notes = ["loose"] * ("loose" in outcome.statuses)
        notes += [f"{outcome.seconds:.1f} s"] * (outcome.seconds > SLOW_SECONDS)
        if notes or outcome.faults:
            print(
                seed,
                ", ".join(sorted(outcome.features)),
                outcome.unknowns,
                *notes,
                *outcome.faults,
                sep=" | ",
                flush=True,
            )
        counts += {
            "models": 1,
            "members": outcome.members,
            "attained values reproduced": outcome.reproduced,
            "slow models": outcome.seconds > SLOW_SECONDS,
            "faulty models": bool(outcome.faults),
            "unsafe models": any("UNSAFE" in each for each in outcome.faults),
        }
        for feature in (*outcome.features, "all"):  # a crowd's further rows would drown the other models'
            rows[feature] += len(outcome.statuses[:2])
            loose[feature] += outcome.statuses[:2].count("loose")
    print(*(f"{count:8} {word}" for word, count in sorted(counts.items())), sep="\n")
    print(
        *(f"{loose[word]:8} of {count} rows loose: {word}" for word, count in sorted(rows.items())), sep="\n"
    )
    return counts["faulty models"], counts["unsafe models"]
