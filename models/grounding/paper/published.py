"""The figures that the paper prints, by preset and variant, in its order. Free of torch."""

from showtell.models.options import PaperVariant

TITLES: dict[PaperVariant, str] = {
    "msat": "De-VLTrans+MSA",
    "acb_msat": "ACB+De-VLTrans+MSA",
    "cab": "CAB+MSA",
    "acb_cab": "ACB+CAB+MSA",
    "vtc_msat": "VTC+De-VLTrans+MSA",
    "paper": "VTC+ACB+CAB+MSA",
}

# Tables 3 and 4: percent of test queries, with an IoU strictly above the threshold.
PUBLISHED: dict[str, dict[PaperVariant, dict[str, float]]] = {
    "activitynet": {
        "msat": {"R1@0.5": 48.02, "R1@0.7": 31.78, "R5@0.5": 78.02, "R5@0.7": 63.18},
        "acb_msat": {"R1@0.5": 47.99, "R1@0.7": 30.86, "R5@0.5": 77.51, "R5@0.7": 62.37},
        "cab": {"R1@0.5": 46.62, "R1@0.7": 29.54, "R5@0.5": 77.22, "R5@0.7": 60.91},
        "acb_cab": {"R1@0.5": 47.38, "R1@0.7": 30.32, "R5@0.5": 77.18, "R5@0.7": 61.20},
        "vtc_msat": {"R1@0.5": 47.98, "R1@0.7": 31.40, "R5@0.5": 77.61, "R5@0.7": 62.66},
        "paper": {"R1@0.5": 47.73, "R1@0.7": 31.21, "R5@0.5": 78.06, "R5@0.7": 63.63},
    },
    "tacos": {
        "msat": {"R1@0.3": 48.79, "R1@0.5": 37.57, "R5@0.3": 67.63, "R5@0.5": 57.91},
        "acb_msat": {"R1@0.3": 48.76, "R1@0.5": 36.79, "R5@0.3": 68.58, "R5@0.5": 57.49},
        "cab": {"R1@0.3": 46.23, "R1@0.5": 35.30, "R5@0.3": 65.64, "R5@0.5": 55.74},
        "acb_cab": {"R1@0.3": 47.44, "R1@0.5": 35.49, "R5@0.3": 68.71, "R5@0.5": 56.91},
        "vtc_msat": {"R1@0.3": 47.09, "R1@0.5": 37.78, "R5@0.3": 67.24, "R5@0.5": 58.08},
        "paper": {"R1@0.3": 49.77, "R1@0.5": 37.99, "R5@0.3": 68.31, "R5@0.5": 58.31},
    },
}

# Table 5: trainable parameters, in millions. MSAT's count includes a projection of the video that its
# release never uses (2.1 million on TACoS, 0.3 on ActivityNet), which is not built here.
MILLION_PARAMETERS: dict[str, dict[PaperVariant, int]] = {
    "activitynet": {"msat": 37, "paper": 25},
    "tacos": {"msat": 36, "paper": 22},
}
