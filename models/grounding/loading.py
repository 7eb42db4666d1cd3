from showtell.models.checkpoints import Locate, unpack
from showtell.models.devices import Compute
from showtell.models.grounding.grounder import Grounder
from showtell.models.grounding.paper.grounder import PaperGrounder
from showtell.models.grounding.pyramid.grounder import PyramidGrounder
from showtell.models.options import Pretrained

C3D_FILE = "c3d.safetensors"  # a tensor of bytes: the checkpoint of the C3D whose features it reads


def load_grounder(checkpoint: bytes, compute: Compute, locate: Locate = lambda model: model) -> Grounder:
    weights, card = unpack(checkpoint)
    weights.pop(C3D_FILE, None)
    card["text_model"] = locate(Pretrained(**card["text_model"])).model_dump()
    # The first checkpoints name no model, and are the paper's.
    grounder = (PyramidGrounder if card.get("model") == "pyramid" else PaperGrounder)(card, compute)
    grounder.network.load_state_dict(weights)
    return grounder
