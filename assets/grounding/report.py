from showtell.assets.grounding.judge import GroundingJudge
from showtell.assets.promotion import promote
from showtell.assets.reports import make_report
from showtell.assets.stage import Outcome
from showtell.assets.step import Step


def review(step: Step) -> Outcome:
    return promote(step, "grounding", GroundingJudge)


def report(step: Step) -> Outcome:
    return make_report(step, "grounding", GroundingJudge, advice=[])
