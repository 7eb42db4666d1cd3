from showtell.assets.cobe.judge import CobeJudge
from showtell.assets.promotion import promote
from showtell.assets.reports import make_report
from showtell.assets.stage import Outcome
from showtell.assets.step import Step


def review(step: Step) -> Outcome:
    return promote(step, "cobe", CobeJudge)


def report(step: Step) -> Outcome:
    pseudo_boxes = step.store.ancestry([step.inputs["cobe_checkpoint"]])["pseudo_boxes"]
    return make_report(step, "cobe", CobeJudge, advice=pseudo_boxes.record.notes)
