from pydantic import Field, PositiveInt

from showtell.assets.settings.grounding import SMALL_TEXT_MODEL
from showtell.models.options import CobeHead, Options, RcnnShape, Schedule


class Cobe(Options):
    annotations: str = ""
    language_model: str = Field(default=SMALL_TEXT_MODEL, min_length=1)
    min_boxes: PositiveInt = 200
    min_class_boxes: PositiveInt = 20
    min_tuple_boxes: PositiveInt = 10
    network: RcnnShape = RcnnShape()
    head: CobeHead = CobeHead()
    training: Schedule = Schedule(max_steps=20_000, batch_size=4, learning_rate=5e-4)
