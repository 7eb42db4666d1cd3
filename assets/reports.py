"""What the two reports have in common: their file, their lineage and their summary."""

from collections.abc import Callable
from typing import Any

from showtell.assets.fitting import CURVES
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.ledger import SPLITS
from showtell.assets.store.state import WHOLE

REPORT, EXAMPLES = "report.json", "examples.jpg"
FEW_VIDEOS = 10

# Scores the checkpoint on the test shards. Gives `test`, `baselines` and `samples`, or else a `message`.
Evaluate = Callable[[Shards, Folder], dict[str, Any]]


def lineage(step: Step, shards: Shards) -> dict[str, Any]:
    kept = {"version", "code_version", "settings", "models", "provenance"}
    states = step.store.ancestry(list(step.inputs.values())).items()
    assets = {name: state.record.model_dump(include=kept) for name, state in states if not state.record.off}
    return {"videos": {split: shards.videos(split) for split in SPLITS}, "assets": assets}


def make_report(step: Step, model: str, evaluate: Evaluate, advice: list[str]) -> Outcome:
    """`advice` is added to the message when there is no score."""
    checkpoint = step.inputs[f"{model}_checkpoint"]
    # The snapshot that training saw, since ingest may have gone on beside it.
    snapshot = step.inputs[f"{model}_shards"] = step.store.ancestry([checkpoint])[f"{model}_shards"]
    shards, trained = Shards.of(step.store, snapshot), checkpoint.manifest[WHOLE].facts

    def work(result: Folder) -> Facts:
        scored = {"message": trained["message"]} if "message" in trained else evaluate(shards, result)
        report = {
            "test": {},
            "baselines": {},
            "samples": {},
            "truth": shards.about["truth"]["test"],
            **scored,
        }
        if "message" in report:
            report["message"] = " ".join([report["message"], *advice])
        elif report["samples"]["videos"] < FEW_VIDEOS:
            report["message"] = (
                f"There are too few test videos ({report['samples']['videos']}) to trust this."
            )
        if "message" not in trained:
            result.write(CURVES, step.result(f"{model}_checkpoint").read(CURVES))
            report["training"] = trained
        result.write_json(REPORT, report | {"lineage": lineage(step, shards)})
        return {}

    def summarize(result: Folder, _: Facts) -> Summary:
        report = result.read_json(REPORT)
        shown = report["test"] | {"truth": report["truth"]}
        shown |= {f"test {name}": count for name, count in report["samples"].items()}
        if report["baselines"]:
            shown["baselines"] = [
                {"baseline": name, **scores} for name, scores in report["baselines"].items()
            ]
        shown |= {
            name.split(".")[0]: step.picture(result, name) for name in (EXAMPLES, CURVES) if result.has(name)
        }
        return Summary(shown, [report["message"]] if "message" in report else [])

    key = step.key(checkpoint.record.version, shards.identity("test"), shards.about["truth"], advice)
    return step.refresh_whole(key, work, summarize)
