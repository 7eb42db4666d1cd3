"""Greedy decoding with word times, on the layers of transformers' Whisper.

For word times `generate` keeps every attention map of encoder and decoder.
Here only the queries of the few heads that follow the audio are kept, and finished windows leave the batch.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, scaled_dot_product_attention
from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor, WhisperTimeStampLogitsProcessor
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from showtell.models.devices import Compute
from showtell.models.inference import for_inference
from showtell.models.model_files import load_pretrained
from showtell.models.options import Pretrained
from showtell.models.word_times import STEP_S, TimedWord, join_tokens, token_starts

SAMPLE_RATE = 16_000
UNSPACED = {"ja", "lo", "my", "th", "yue", "zh"}
QUERIES_AT_ONCE = 250  # so that their scores stay in the cache
WINDOW, SHORTEST_REST = 30 * SAMPLE_RATE, SAMPLE_RATE // 10  # samples
CANDIDATES = 4  # that are scored again in float32, since bfloat16 rounds close scores to the same

UntilStopped = Callable[[Iterable[Any]], Iterable[Any]]  # passes items on, and raises when the run is stopped


class Heard(NamedTuple):
    """What Whisper made of one window."""

    words: list[TimedWord]
    log_probability: float  # the mean over the tokens
    start_s: float
    end_s: float

    def later_by(self, by_s: float) -> Heard:
        words = [(text, start_s + by_s, end_s + by_s) for text, start_s, end_s in self.words]
        return Heard(words, self.log_probability, self.start_s + by_s, self.end_s + by_s)


@dataclass
class LayerMemory:
    """Keys and values, each (windows, heads, positions, width of a head)."""

    audio: list[Tensor]
    text: list[Tensor]  # with room for the longest text


class Whisper:
    def __init__(
        self, source: Pretrained, language: str, compute: Compute, until_stopped: UntilStopped = iter
    ) -> None:
        self.until_stopped = until_stopped  # one call of `hear` takes minutes, on a thread
        self.model = load_pretrained(AutoModelForSpeechSeq2Seq.from_pretrained, source, dtype=torch.float32)
        self.processor = load_pretrained(AutoProcessor.from_pretrained, source)
        self.compute, config = compute, self.model.generation_config
        if not getattr(config, "alignment_heads", None):
            raise ValueError("it names no `alignment_heads`, so it is no Whisper model that can time words")
        for_inference(self.model, compute)
        self.heads, self.end = config.alignment_heads, self.processor.tokenizer.eos_token_id
        name = re.split("[-_]", language.lower())[0]
        self.language = TO_LANGUAGE_CODE.get(name, name)
        self.prompt = [config.decoder_start_token_id]
        if getattr(config, "is_multilingual", True):
            if f"<|{self.language}|>" not in config.lang_to_id:
                raise ValueError(f"it does not know the language {language!r}")
            self.prompt += [config.lang_to_id[f"<|{self.language}|>"], config.task_to_id["transcribe"]]
        self.first_time = config.no_timestamps_token_id + 1  # from here on, a token for each step of time
        self.time_rules = WhisperTimeStampLogitsProcessor(config, len(self.prompt))
        # Added to the scores. The tokens between the end mark and the times are all special.
        self.bans = torch.zeros(self.model.config.vocab_size, device=compute.device)
        self.bans[[*(config.suppress_tokens or []), *range(self.end + 1, self.first_time)]] = -torch.inf
        self.first_bans = self.bans.clone()
        self.first_bans[list(config.begin_suppress_tokens or [])] = -torch.inf

    def hear(self, sounds: Sequence[np.ndarray]) -> list[list[Heard]]:
        """Each sound is float32 mono at 16 kHz. Threads may call this at once.

        A window begins where the last whole phrase of the one before ended, so that no word is cut in two.
        """
        heard: list[list[Heard]] = [[] for _ in sounds]
        starts = dict.fromkeys(range(len(sounds)), 0)  # in samples, of the sounds that are not finished
        while starts:
            windows = self._hear_once([sounds[n][start : start + WINDOW] for n, start in starts.items()])
            for (n, start), window in zip(starts.items(), windows, strict=True):
                heard[n].append(window.later_by(start / SAMPLE_RATE))
                starts[n] += round(window.end_s * SAMPLE_RATE)
            starts = {n: start for n, start in starts.items() if start + SHORTEST_REST < len(sounds[n])}
        return heard

    @torch.inference_mode()
    def _hear_once(self, windows: Sequence[np.ndarray]) -> list[Heard]:
        extract = partial(self.processor.feature_extractor, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        spectrograms = extract(list(windows), device=self.compute.device).input_features
        # On a CPU one window at a time is as fast, and takes less memory.
        parts = spectrograms.to(self.compute.device).split(
            1 if self.compute.device == "cpu" else len(windows)
        )
        with self.compute.autocast():
            audio = torch.cat([self._listen(part) for part in parts])
            memories = [self._memory(layer, audio) for layer in self.model.model.decoder.layers]
            keys = torch.stack([memories[layer].audio[0][:, head] for layer, head in self.heads], 1)
            written = self._write(memories)
        return [self._time(*parts) for parts in zip(windows, keys, written, strict=True)]

    def _listen(self, spectrograms: Tensor) -> Tensor:
        encoder = self.model.model.encoder
        x = gelu(encoder.conv2(gelu(encoder.conv1(spectrograms)))).mT.contiguous()
        x = x + encoder.embed_positions.weight
        for layer in self.until_stopped(encoder.layers):
            attention, normed = layer.self_attn, layer.self_attn_layer_norm(x)
            x = x + attend(
                attention, by_head(attention.q_proj(normed), attention), keys_and_values(attention, normed)
            )
            x = x + feed_forward(layer, x)
        return encoder.layer_norm(x)

    def _memory(self, layer: Any, audio: Tensor) -> LayerMemory:
        attention = layer.encoder_attn
        both = keys_and_values(attention, audio)
        shape = len(audio), attention.num_heads, self.model.config.max_target_positions, attention.head_dim
        return LayerMemory(both, [part.new_empty(shape) for part in both])

    def _write(self, memories: list[LayerMemory]) -> list[list[tuple[int, float, Tensor]]]:
        """For each window and each token up to its end mark: the token, its log probability, its queries."""
        running = list(range(len(memories[0].audio[0])))
        written: list[list[tuple[int, float, Tensor]]] = [[] for _ in running]
        text = tokens = torch.tensor([self.prompt] * len(running), device=self.compute.device)
        for length in self.until_stopped(range(len(self.prompt), self.model.config.max_target_positions)):
            state, queries = self._step(tokens, length, memories)
            tokens, scores = self._choose(state, text)
            text, chosen = torch.cat([text, tokens], 1), tokens[:, 0].tolist()
            for window, *step in zip(running, chosen, scores.tolist(), queries, strict=True):
                written[window].append(tuple(step))
            rows = [row for row, token in enumerate(chosen) if token != self.end]
            if not rows:
                break
            if len(rows) < len(running):
                running, tokens, text = [running[row] for row in rows], tokens[rows], text[rows]
                for memory in memories:
                    memory.audio, memory.text = (
                        [x[rows] for x in both] for both in (memory.audio, memory.text)
                    )
        return written

    def _step(self, tokens: Tensor, length: int, memories: list[LayerMemory]) -> tuple[Tensor, Tensor]:
        """Reads the newest `tokens` of `length`. Gives the last state, and the timing heads' queries."""
        decoder, first = self.model.model.decoder, length - tokens.shape[1]
        x, queries = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[first:length], []
        for layer, memory in zip(decoder.layers, memories, strict=True):
            attention, normed = layer.self_attn, layer.self_attn_layer_norm(x)
            for kept, new in zip(memory.text, keys_and_values(attention, normed), strict=True):
                kept[:, :, first:length] = new
            query = by_head(attention.q_proj(normed), attention)
            x = x + attend(attention, query, [kept[:, :, :length] for kept in memory.text], causal=first == 0)
            attention = layer.encoder_attn
            queries.append(by_head(attention.q_proj(layer.encoder_attn_layer_norm(x)), attention))
            x = x + attend(attention, queries[-1], memory.audio)
            x = x + feed_forward(layer, x)
        timing = torch.stack([queries[layer][:, head, -1] for layer, head in self.heads], 1)
        return decoder.layer_norm(x[:, -1]), timing

    def _choose(self, state: Tensor, text: Any) -> tuple[Tensor, Tensor]:
        """The likeliest tokens, (windows, 1), and their log probabilities."""
        bans = self.first_bans if text.shape[1] == len(self.prompt) else self.bans
        best, candidates = (
            self.time_rules(text, self.model.proj_out(state) + bans).log_softmax(-1).topk(CANDIDATES)
        )
        exact = (self.model.proj_out.weight[candidates].float() * state[:, None]).sum(-1)
        return candidates.gather(
            1, exact.masked_fill(best.isinf(), -torch.inf).argmax(1, keepdim=True)
        ), best[:, 0]

    def _time(self, window: np.ndarray, keys: Tensor, written: list[tuple[int, float, Tensor]]) -> Heard:
        tokens, scores, queries = zip(*written[1:], strict=True)  # the first is always a time
        keys = keys[:, : max(round(len(window) / SAMPLE_RATE / STEP_S), 1)].float()
        attention = (torch.stack(queries, 1).float() @ keys.mT / keys.shape[-1] ** 0.5).softmax(-1)
        starts_s = token_starts(attention.cpu().numpy())
        count, reached_s = whole_phrases(tokens[:-1], self.first_time)
        decode = partial(self.processor.tokenizer.decode, clean_up_tokenization_spaces=False)
        words = []
        for is_text, run in groupby(range(count), lambda n: tokens[n] < self.end):
            if is_text:
                places = list(run)
                text, times_s = [tokens[n] for n in places], starts_s[places[0] : places[-1] + 2]
                words += join_tokens(text, times_s, decode, spaced=self.language not in UNSPACED)
        end_s = min(reached_s, len(window) / SAMPLE_RATE)
        return Heard(words, float(np.mean([written[0][1], *scores])), 0, end_s)


def whole_phrases(tokens: Sequence[int], first_time: int) -> tuple[int, float]:
    """How many tokens to keep, and the second that they reach.

    Two times stand between phrases, and a single one at the end says that nothing follows.
    """
    is_time = [token >= first_time for token in tokens]
    pairs = [n for n in range(len(tokens) - 1) if is_time[n] and is_time[n + 1]]
    if not pairs or is_time[-2:] == [False, True]:
        return len(tokens), math.inf
    return pairs[-1], (tokens[pairs[-1]] - first_time) * STEP_S


def by_head(x: Tensor, attention: Any) -> Tensor:
    return x.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)


def keys_and_values(attention: Any, x: Tensor) -> list[Tensor]:
    return [by_head(project(x), attention).contiguous() for project in (attention.k_proj, attention.v_proj)]


def attend(attention: Any, query: Tensor, memory: list[Tensor], causal: bool = False) -> Tensor:
    keys, values = memory
    if query.is_cpu and query.dtype == torch.bfloat16 and not causal:
        # Twice as fast as the fused kernel on a CPU with AVX-512's bfloat16 products.
        blocks = (query * attention.scaling).split(QUERIES_AT_ONCE, 2)
        mixed = torch.cat([(block @ keys.mT).softmax(-1) @ values for block in blocks], 2)
    else:
        mixed = scaled_dot_product_attention(query, keys, values, is_causal=causal)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


def feed_forward(layer: Any, x: Tensor) -> Tensor:
    return layer.fc2(gelu(layer.fc1(layer.final_layer_norm(x))))
