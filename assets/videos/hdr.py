"""Map HDR, which otherwise looks washed out, to ordinary colours. Not every ffmpeg build has zscale."""

from showtell.assets.videos.process import Filter

# From a code value, `val`, to light in cd/m², by ITU-R BT.2100. HLG's system gamma goes on each channel.
_PQ = "pow(val/maxval,1/78.84375)"
_HLG = "if(lte(val/maxval,0.5),pow(val/maxval,2)/3,(exp((val/maxval-0.55991073)/0.17883277)+0.28466892)/12)"
TO_LIGHT = {
    "smpte2084": f"10000*pow(max({_PQ}-0.8359375,0)/(18.8515625-18.6875*{_PQ}),1/0.1593017578125)",
    "arib-std-b67": f"1000*pow({_HLG},1.2)",
}
WHITE = 203  # cd/m² of a white sheet of paper in HDR
BT2020_TO_BT709 = {
    **{"rr": 1.6605, "rg": -0.5876, "rb": -0.0728},
    **{"gr": -0.1246, "gg": 1.1329, "gb": -0.0083},
    **{"br": -0.0182, "bg": -0.1006, "bb": 1.1187},
}


def tone_map(transfer: str) -> list[Filter]:
    """Keep light as it is up to half of white, and roll it off smoothly above. The result is 16-bit RGB."""
    roll_off = f"st(0,{TO_LIGHT[transfer]}/{WHITE});maxval*if(lt(ld(0),0.5),ld(0),0.5+0.5*tanh(2*ld(0)-1))"
    gamma = "maxval*pow(val/maxval,1/2.4)"
    return [
        ("format", {"pix_fmts": "rgb48le"}),
        ("lutrgb", dict.fromkeys("rgb", roll_off)),
        ("colorchannelmixer", BT2020_TO_BT709),
        ("lutrgb", dict.fromkeys("rgb", gamma)),
    ]
