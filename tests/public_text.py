"""Tiny random encoder-decoders of each family, saved as the hub would have them."""

WORDS = "abcdefghijklmnopqrstuvwxyz"
_BART = {
    **{"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.5},
    **{"encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": 128},
    **{"encoder_ffn_dim": 24, "decoder_ffn_dim": 24, "forced_eos_token_id": None},
}
_T5 = {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2}
_FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>", "de"]
# The type and its sizes; the special tokens, in order; a sequence's form; start and forced tokens.
FAMILIES = {
    "t5": ("t5", _T5, ["<pad>", "</s>", "<unk>"], "$A </s>", "<pad>", None),
    "bart": ("bart", _BART, _FAIRSEQ, "<s> $A </s>", "</s>", "<s>"),
    "marian": ("marian", _BART, ["</s>", "<unk>", "<pad>"], "$A </s>", "<pad>", None),
    "mbart": ("mbart", _BART, _FAIRSEQ, "de $A </s>", "</s>", "de"),
    "nllb": ("m2m_100", _BART, _FAIRSEQ, "de $A </s>", "</s>", "de"),
}
LANGUAGES = {
    "mbart": ("en_XX", "de_DE"),
    "mbart50": ("en_XX", "de_DE"),
    "nllb": ("eng_Latn", "deu_Latn"),
}


def save_own_tokenizer(kind, folder):
    """Save a model with the tokeniser class that the published one has, over a few letters."""
    import torch
    import transformers

    pieces = [*_FAIRSEQ[:4], "▁", *WORDS, *(f"▁{letter}" for letter in WORDS)]
    if kind == "nllb":
        ids, merges = {x: n for n, x in enumerate(pieces)}, [("▁", letter) for letter in WORDS]
        tokenizer = transformers.NllbTokenizer(ids, merges, extra_special_tokens=[*LANGUAGES[kind]])
    else:
        own = transformers.MBartTokenizer if kind == "mbart" else transformers.MBart50Tokenizer
        tokenizer = own(vocab=[(piece, -1.0) for piece in pieces])
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        FAMILIES[kind.removesuffix("50")][0],
        vocab_size=len(tokenizer),
        decoder_start_token_id=None if kind == "mbart" else tokenizer.eos_token_id,
        **_BART,
    )
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def save_model(family, folder):
    import tokenizers
    import torch
    import transformers

    kind, sizes, special, form, start, forced = FAMILIES[family]
    ids = {word: index for index, word in enumerate([*special, *WORDS])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.post_processor = tokenizers.processors.TemplateProcessing(
        form, special_tokens=[(word, ids[word]) for word in special]
    )
    words.add_special_tokens(special)
    named = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **named).save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(ids),
        pad_token_id=ids["<pad>"],
        eos_token_id=ids["</s>"],
        decoder_start_token_id=ids[start],
        **sizes,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=ids[start],
        eos_token_id=ids["</s>"],
        pad_token_id=ids["<pad>"],
        forced_bos_token_id=ids.get(forced),
    )
    model.save_pretrained(folder)
    return folder
