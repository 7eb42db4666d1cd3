"""Reads out the review that `promotion.py` made of a checkpoint."""

from collections.abc import Callable
from typing import Any

from showtell.assets.project import Project
from showtell.assets.stage import Verdict
from showtell.assets.store.state import WHOLE, State


def from_review(judge: Callable[[dict[str, Any]], Verdict]) -> Callable[[Project, State], Verdict]:
    def check(project: Project, checkpoint: State) -> Verdict:
        asset = checkpoint.record.asset
        review = project.current(asset.replace("_checkpoint", "_promotion"))
        if not review or review.record.inputs[asset].version != checkpoint.record.version:
            return Verdict(False, f"This checkpoint has not been scored on val. Materialize {asset}.")
        return judge(review.manifest[WHOLE].facts)

    return check


@from_review
def beats_baseline(review: dict[str, Any]) -> Verdict:
    if "val" not in review:
        return Verdict(False, review["lack"])
    score, baseline, metric = review["val"], review["baseline"], review["metric"]
    message = f"Val {metric} is {score}, and {baseline} for the baseline ({review['baseline name']})."
    return Verdict(score > baseline, message, {f"val {metric}": score, f"baseline's val {metric}": baseline})


@from_review
def no_worse(review: dict[str, Any]) -> Verdict:
    scores = {"val": review.get("val"), "promoted checkpoint's val": review.get("promoted val")}
    shown = {f"{name} {review['metric']}": score for name, score in scores.items() if score is not None}
    return Verdict(review["no worse"], review["why"], shown)
