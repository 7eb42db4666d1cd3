"""How well a sentence's own words match a query's. One vector for a whole sentence blurs them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

SHARE = 0.3  # of `said`. The cosine of the sentence vectors has the rest.


@dataclass(frozen=True)
class Wording:
    """Each token of the query counts by the token most like it in the sentence."""

    likeness: np.ndarray  # [the query's tokens, vocabulary], weighted so that a perfect match sums to 1

    def match(self, tokens: pa.ChunkedArray) -> np.ndarray:
        """[sentences], from the tokens of each. None may be empty."""
        lists = tokens.combine_chunks()
        flat, offsets = lists.flatten().to_numpy().astype(np.intp), lists.offsets.to_numpy()
        firsts, total = (offsets[:-1] - offsets[0]).astype(np.intp), np.zeros(len(lists), np.float32)
        for row in self.likeness:  # one at a time, to bound the memory
            total += np.maximum.reduceat(row.take(flat), firsts)
        return total

    def said(self, cosines: np.ndarray, sentences: pa.Table) -> np.ndarray:
        return (1 - SHARE) * cosines + SHARE * self.match(sentences["tokens"])

    def rescored(self, hits: pa.Table) -> pa.Table:
        """An index's best rows with `said` for their score, best first."""
        said = self.said(hits["score"].to_numpy(), hits)
        kept = hits.select(["video", "start_s", "end_s"]).append_column("score", pa.array(said))
        return kept.sort_by([("score", "descending")])
