"""Scores a new checkpoint on val, beside its baselines and the promoted checkpoint, which it may replace."""

import dataclasses
from collections.abc import Callable

from showtell.assets.errors import Damaged
from showtell.assets.judging import Incomparable, Judge, scores_of
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.keys import digest
from showtell.assets.store.promoted import HOLDER, promoted
from showtell.assets.store.state import WHOLE

MakeJudge = Callable[[Step, Shards, str, Folder], Judge]


def promote(step: Step, model: str, make_judge: MakeJudge) -> Outcome:
    checkpoint, rival = step.inputs[f"{model}_checkpoint"], promoted(step.store, model)
    shards = Shards.of(step.store, step.store.ancestry([checkpoint])[f"{model}_shards"])
    try:
        rival_weights = step.store.result_of(rival) if rival else None
    except Damaged:
        rival = rival_weights = None
    is_holder = bool(rival and rival.record.version == checkpoint.record.version)
    basis = digest(step.recipe, checkpoint.record.version, shards.identity("val"))

    def work(_: Folder) -> Facts:
        if message := checkpoint.manifest[WHOLE].facts.get("message"):
            return {"lack": message, "no worse": False, "why": "No model was trained, so none is promoted."}
        weights = step.store.result_of(checkpoint)
        judge = make_judge(step, shards, "val", weights)
        if judge.lack and rival_weights and not make_judge(step, shards, "val", rival_weights).lack:
            why = "It cannot be scored on val, and the promoted checkpoint can."
            facts: Facts = {"lack": judge.lack, "no worse": False, "why": why}
        else:
            facts = review(judge, weights, rival_weights, is_holder)
        if step.experiment:
            facts["why"] += " An experiment is never promoted."
        elif not is_holder:
            facts["why"] += " It is promoted." if facts["no worse"] else " The promoted one stays."
        return facts | {"basis": basis}

    last = step.previous.manifest.get(WHOLE) if step.previous else None
    # Having won, a checkpoint would otherwise be held against itself on the next run.
    won = last and is_holder and last.facts.get("basis") == basis
    key = last.key if last and won else digest(basis, rival and rival.record.version, step.experiment)
    outcome = step.refresh_whole(key, work, lambda *_: Summary())
    replaces = outcome.manifest[WHOLE].facts["no worse"] and not step.experiment
    holder = checkpoint if replaces else rival
    if holder:
        step.checked.trust(step.store.locate(holder.folder), holder.folder.names())
    return dataclasses.replace(
        outcome,
        summarize=lambda _: Summary({HOLDER: holder.record.number} if holder else {}),
        location=step.store.result_of(holder) if holder else None,
    )


def review(judge: Judge, checkpoint: Folder, rival: Folder | None, is_holder: bool) -> Facts:
    if judge.lack:
        return {"lack": judge.lack, "no worse": True, "why": "There is nothing in val to compare on."}
    metric, videos = judge.metric, judge.samples["videos"]
    score = scores_of(judge.score(checkpoint), videos)[metric]
    baselines = {name: scores_of(scorer, videos)[metric] for name, scorer in judge.baselines().items()}
    best = max(baselines, key=baselines.__getitem__)
    facts = {"metric": metric, "val": score, "baseline": baselines[best], "baseline name": best}
    if is_holder or not rival:
        why = "It is the promoted checkpoint." if is_holder else "There is no promoted checkpoint yet."
        return facts | {"no worse": True, "why": why}
    try:
        theirs = scores_of(judge.score(rival), videos)[metric]
    except Incomparable as reason:
        return facts | {"no worse": True, "why": f"The promoted checkpoint cannot be compared. {reason}"}
    why = f"Val {metric} is {score}, and {theirs} for the promoted checkpoint on the same videos."
    return facts | {"promoted val": theirs, "no worse": score >= theirs, "why": why}
