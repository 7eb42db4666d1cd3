"""A model's scores on test, beside its baselines and the previous checkpoint, and their lineage."""

from typing import Any

from showtell.assets.errors import Damaged
from showtell.assets.fitting import CURVES
from showtell.assets.judging import Incomparable, Judge, Scorer, intervals, paired, scores_of
from showtell.assets.lineage.changes import changes
from showtell.assets.lineage.trace import trace
from showtell.assets.promotion import MakeJudge
from showtell.assets.report_summary import PAGE, REPORT, summarize_report
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.keys import digest
from showtell.assets.store.state import WHOLE, State, own_facts

FEW_VIDEOS = 10


def what_came_before(step: Step, checkpoint: State, basis: str) -> dict[str, Any]:
    """The number of the project's last report, and the key of the last other checkpoint that was scored."""
    last = step.previous.manifest.get(WHOLE) if step.previous else None
    if last and last.facts.get("basis") == basis:
        return last.facts["before"]
    before = step.store.current(step.stage.name)
    if not before or before.record.off:
        return {"report": None, "checkpoint": None}
    own = checkpoint.manifest[WHOLE].key
    theirs = step.store.ancestry([before]).get(checkpoint.record.asset)
    if theirs and theirs.manifest[WHOLE].key != own and "message" not in theirs.manifest[WHOLE].facts:
        other = theirs.manifest[WHOLE].key
    else:  # the one that the last report was compared with
        other = before.manifest[WHOLE].facts.get("before", {}).get("checkpoint")
    return {"report": before.record.number, "checkpoint": None if other == own else other}


def against(judge: Judge, scorer: Scorer, previous: Folder) -> dict[str, Any]:
    if not previous.intact():
        return {"message": "It is damaged or was removed."}
    try:
        theirs, videos = judge.score(previous), judge.samples["videos"]
    except Incomparable as reason:
        return {"message": str(reason)}
    return {"test": scores_of(theirs, videos), "paired": paired(scorer, theirs, videos)}


def evaluate(judge: Judge, checkpoint: Folder, previous: Folder | None, result: Folder) -> dict[str, Any]:
    if judge.lack:
        return {"message": judge.lack}
    scorer, videos = judge.score(checkpoint), judge.samples["videos"]
    scored: dict[str, Any] = {
        "test": scores_of(scorer, videos),
        "intervals": intervals(scorer, videos, centred=judge.metric == "mAP"),
        "baselines": {name: scores_of(baseline, videos) for name, baseline in judge.baselines().items()},
        "samples": judge.samples,
    }
    if previous:
        scored["previous"] = {"checkpoint": previous.path.rpartition("/")[2]} | against(
            judge, scorer, previous
        )
    return scored | judge.details(result)


def changes_since(step: Step, number: int | None) -> list[str]:
    if not (before := step.store.state(step.stage.name, number) if number else None):
        return []
    try:
        earlier = step.store.ancestry([before])
        return changes(step.store, [earlier[name] for name in step.inputs], list(step.inputs.values()))
    except Damaged:
        return ["the records of the score before are damaged"]


def make_report(step: Step, model: str, make_judge: MakeJudge, advice: list[str]) -> Outcome:
    """`advice` is added to the message when there is no score."""
    checkpoint = step.inputs[f"{model}_checkpoint"]
    # The snapshot that training saw, since ingest may have gone on beside it.
    snapshot = step.inputs[f"{model}_shards"] = step.store.ancestry([checkpoint])[f"{model}_shards"]
    shards, trained = Shards.of(step.store, snapshot), own_facts(checkpoint.manifest[WHOLE])
    basis = step.key(checkpoint.record.version, shards.identity("test"), shards.about["truth"], advice)
    before = what_came_before(step, checkpoint, basis)

    def work(result: Folder) -> Facts:
        from showtell.assets.report_page import render_page

        report = {
            "test": {},
            "intervals": {},
            "baselines": {},
            "samples": {},
            "truth": shards.about["truth"]["test"],
        }
        if "message" in trained:
            report["message"] = trained["message"]
        else:
            weights, key = step.store.result_of(checkpoint), before["checkpoint"]
            previous = step.store.result(checkpoint.record.asset, key) if key else None
            report |= evaluate(make_judge(step, shards, "test", weights), weights, previous, result)
            result.write(CURVES, weights.read(CURVES))
            report["training"] = trained
        if "message" in report:
            report["message"] = " ".join([report["message"], *advice])
        elif (videos := report["samples"]["videos"]) < FEW_VIDEOS:
            report["message"] = f"There are too few test videos ({videos}) to trust this."
        if step.experiment:
            report["experiment"] = {
                "name": step.experiment,
                "settings": step.project.experiment.of(step.stage.name),
            }
        report["changes"] = changes_since(step, before["report"])
        report["lineage"] = trace(step.store, list(step.inputs.values()))
        result.write_json(REPORT, report)
        result.write(PAGE, render_page(model, report, result).encode())
        return {"basis": basis, "before": before}

    key = digest(basis, before, step.experiment)
    return step.refresh_whole(key, work, lambda result, _: summarize_report(step, result))
