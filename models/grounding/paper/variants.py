"""What each row of the paper's ablation is made of. All have multi-stage aggregation (MSA) on top."""

from typing import NamedTuple

from showtell.models.options import PaperVariant


class Parts(NamedTuple):
    contrast: bool  # VTC: its loss, and its encoders in front of the backbone
    co_attention: bool  # ACB at the start of each block
    decoupled: bool  # each block ends in De-VLTrans, and not in CAB


PARTS: dict[PaperVariant, Parts] = {
    "msat": Parts(contrast=False, co_attention=False, decoupled=True),
    "acb_msat": Parts(contrast=False, co_attention=True, decoupled=True),
    "cab": Parts(contrast=False, co_attention=False, decoupled=False),
    "acb_cab": Parts(contrast=False, co_attention=True, decoupled=False),
    "vtc_msat": Parts(contrast=True, co_attention=False, decoupled=True),
    "paper": Parts(contrast=True, co_attention=True, decoupled=False),
}
