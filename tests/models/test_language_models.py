"""Each family of the paper's Table 3, and some later ones, as its real classes with a tiny vocabulary."""

import json

import pytest
import torch
import transformers as hf

from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from showtell.models.text_encoders import load_word_encoder

WORDS, PIECES = ["cut", "onions", "", "a", "pan"], [1, 2, 0, 1, 1]  # "" is what is left of punctuation
SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 40}
WIDE = SIZES | {"intermediate_size": 8}
T5 = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "vocab_size": 40}
BART = {f"{half}_{name}": 2 for half in ("encoder", "decoder") for name in ("layers", "attention_heads")}


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def merges_for(words):
    """From lists of letters: those that join each from the left."""
    return [("".join(word[:end]), word[end]) for word in words for end in range(1, len(word))]


def word_pieces(folder):
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    return hf.BertTokenizer(vocab=numbered([*special, "cut", "onion", "##s", "a", "pan"]))


def pairs(kind, space):
    def make(folder):
        merges = merges_for([[space, *word] for word in ("cut", "onion", "a", "pan")])
        tokens = ["<s>", "<pad>", "</s>", "<unk>", space, *"cutoniaps", *map("".join, merges)]
        return getattr(hf, kind)(vocab=numbered(tokens), merges=merges)

    return make


def unigrams(kind, special, **options):
    pieces = [(piece, -1.0) for piece in [*special, "▁", "▁cut", "▁onion", "s", "a", "▁pan", "▁a"]]
    return lambda folder: getattr(hf, kind)(vocab=pieces, **options)


def ctrl_pieces(folder):
    merges = merges_for([["c", "u", "t</w>"], ["o", "n", "i", "on"], ["p", "a", "n</w>"]])
    (folder / "vocab.json").write_text(json.dumps(numbered(["<unk>", "cut", "onion@@", "s", "a", "pan"])))
    (folder / "merges.txt").write_text("#version\n" + "".join(f"{a} {b}\n" for a, b in merges))
    return hf.CTRLTokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))


t5_pieces = unigrams("T5Tokenizer", ["<pad>", "</s>", "<unk>"], extra_ids=0)
# The tokenizer, the model's class and sizes, and the number of special tokens before the first word.
FAMILIES = {
    "bert": (word_pieces, "Bert", WIDE, 1),
    "electra": (word_pieces, "Electra", WIDE, 1),
    "albert": (
        unigrams("AlbertTokenizer", ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"]),
        "Albert",
        WIDE,
        1,
    ),
    "roberta": (pairs("RobertaTokenizer", "Ġ"), "Roberta", WIDE | {"max_position_embeddings": 18}, 1),
    "xlnet": (
        unigrams("XLNetTokenizer", ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>"]),
        "XLNet",
        {"d_model": 8, "n_layer": 1, "n_head": 2, "d_inner": 8, "vocab_size": 40},
        0,
    ),
    "t5": (t5_pieces, "T5", T5, 0),
    "t5 without its decoder": (t5_pieces, "T5Encoder", T5, 0),
    "bart": (pairs("RobertaTokenizer", "Ġ"), "Bart", BART | {"d_model": 8, "vocab_size": 40}, 1),
    "ctrl": (ctrl_pieces, "CTRL", SIZES | {"dff": 8}, 0),
    "llama": (pairs("LlamaTokenizer", "▁"), "Llama", WIDE, 0),
    "opt": (pairs("GPT2Tokenizer", "Ġ"), "OPT", SIZES | {"ffn_dim": 8, "word_embed_proj_dim": 4}, 0),
}
CAUSAL = {"ctrl", "llama", "opt"}


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_a_word_is_the_mean_of_its_own_tokens_in_the_whole_sentence(tmp_path, family):
    make_tokenizer, name, sizes, opening = FAMILIES[family]
    torch.manual_seed(0)
    tokenizer, kind = make_tokenizer(tmp_path), getattr(hf, f"{name}Model")
    model = kind(kind.config_class(**sizes)).eval()
    tokenizer.save_pretrained(tmp_path)
    model.save_pretrained(tmp_path)
    ids = tokenizer.encode(" cut onions a pan")
    assert tokenizer.unk_token_id not in ids
    stack = model.get_encoder() if model.config.is_encoder_decoder else model
    states = stack(torch.tensor([ids])).last_hidden_state[0, opening:][: sum(PIECES)]
    expected = torch.stack([own.sum(0) / max(1, len(own)) for own in states.split(PIECES)])

    encoder = load_word_encoder(Pretrained(name=str(tmp_path)), Compute())
    ours, other_end, other_start, _ = encoder.encode(
        [WORDS, [*WORDS[:-1], "cut"], ["pan", *WORDS[1:]], ["a"] * 40]
    )
    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-4)
    assert encoder.width == expected.shape[1] and not encoder.encode([[""]])[0].any()
    # Why a tuple's context goes before its noun: every model sees it there.
    assert not torch.allclose(ours[1], other_start[1], atol=1e-5)
    assert torch.allclose(ours[1], other_end[1], atol=1e-5) == (family in CAUSAL)


def test_a_model_that_reads_no_text_is_refused_as_it_is_loaded(tmp_path):
    word_pieces(tmp_path).save_pretrained(tmp_path)
    hf.ViTModel(hf.ViTConfig(**WIDE, image_size=16)).save_pretrained(tmp_path)
    with pytest.raises(ValueError):
        load_word_encoder(Pretrained(name=str(tmp_path)), Compute())


def test_a_models_own_code_is_not_run_even_for_a_user_who_would_say_yes(tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda question: "y")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    word_pieces(tmp_path).save_pretrained(tmp_path)
    (tmp_path / "own.py").write_text(f"import os\nos.mkdir({str(tmp_path / 'ran')!r})\nclass Own: pass\n")
    config = {"model_type": "own", "auto_map": dict.fromkeys(["AutoConfig", "AutoModel"], "own.Own")}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="code of its own"):
        load_word_encoder(Pretrained(name=str(tmp_path)), Compute())
    assert not (tmp_path / "ran").exists()
