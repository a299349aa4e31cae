"""A UAI model's best assignments, for people and for programs."""

from pathlib import Path
from typing import Any

from noisyor.mbest.methods import check_method, solve
from noisyor.mbest.search import Deadline, check_count, check_seconds
from noisyor.mbest.uai import read_evidence, read_model
from noisyor.progress import Progress

Record = dict[str, Any]


def assignments_of(
    file: Path, evidence: Path | None, m: int, method: str, time_limit: float, progress: Progress
) -> Record:
    check_method(method)
    check_count(m)
    check_seconds(time_limit)
    model = read_model(file)
    observed = read_evidence(evidence, model, progress) if evidence else {}
    deadline = Deadline(time_limit)
    with progress.task("Searching"):
        ranking = solve(model.observed(observed), m, method, time_limit)
    solutions = [
        found._asdict() | {"assignment": found.assignment.tolist()} for found in ranking.solutions
    ]
    if ranking.is_impossible:
        subject = "The evidence is" if observed else "Every assignment is"
        progress.warn(f"{subject} impossible: the model gives it a probability of 0.")
    elif method == "bmmf":
        progress.note("bmmf may miss assignments; the default method proves that it does not.")
    elif ranking.is_exhausted and len(solutions) < m:
        progress.note(f"The model has no possible assignment beyond these {len(solutions):,}.")
    else:
        warn_of_gaps([found["gap"] for found in solutions], m, deadline, progress)
    return {"solutions": solutions, "impossible": ranking.is_impossible}


def warn_of_gaps(gaps: list[float], m: int, deadline: Deadline, progress: Progress) -> None:
    n_certified = gaps.count(0)
    if n_certified < m:
        advice = (
            "Raise --time-limit, or lower -m."
            if deadline.remaining() <= 0
            else "More time would not help: an LP was too large to build, or HiGHS failed on it."
        )
        progress.warn(f"The search stopped with {n_certified:,} of {m:,} ranks certified. {advice}")


def standing(found: Record) -> str:
    return "certified" if found["certified"] else f"gap {found['gap']:.3g}"


def assignments_as_text(record: Record) -> str:
    """The best in full, and each other as the variables in which it differs."""
    if not record["solutions"]:
        return "No assignment is possible." if record["impossible"] else "No assignment was found."
    best = record["solutions"][0]["assignment"]
    lines = [f"{'Rank':>4}  {'Log score':>14}  {'Proof':<12}  Assignment, or changes from the best"]
    for rank, found in enumerate(record["solutions"], 1):
        states = enumerate(found["assignment"])
        shown = [f"x{v}={s}" for v, s in states if s != best[v]] if rank > 1 else map(str, best)
        lines.append(
            f"{rank:>4}  {found['log_score']:>14.6f}  {standing(found):<12}  {' '.join(shown)}"
        )
    return "\n".join(lines)
