"""Small copies of well-known architectures, with random weights. Nothing is downloaded.

ARCHITECTURES maps "library/name" to an Architecture. A library is imported only when one of its models is built.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch


class Architecture(NamedTuple):
    family: str
    build: Callable[[], torch.nn.Module]
    inputs: Callable[[], tuple[tuple, dict]]  # new values on each call, of the same shapes


# Configurations spell the same few sizes in many ways. Each takes the spellings that it has.
SMALL = {
    spelling: size
    for size, spellings in [
        (128, "vocab_size"),
        (32, "hidden_size d_model n_embd dim emb_dim embedding_size word_embed_proj_dim pooler_hidden_size"),
        (48, "intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim intermediate_size_mlp"),
        (16, "moe_intermediate_size shared_expert_intermediate_size projection_dim"),
        (2, "num_hidden_layers n_layer n_layers num_layers num_decoder_layers encoder_layers decoder_layers"),
        (4, "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads"),
        (2, "num_key_value_heads num_experts_per_tok"),
        (8, "head_dim d_kv rotary_dim patch_size"),
        (4, "num_experts num_local_experts n_routed_experts"),
        (64, "max_position_embeddings n_positions"),
        (32, "image_size"),
        (0, "pad_token_id"),
        (1, "bos_token_id"),
        (2, "eos_token_id"),
    ]
    for spelling in spellings.split()
}
TOWERS = ("text_config", "vision_config")


def small_settings(config_class):
    stored = vars(config_class())
    return {name: size for name, size in SMALL.items() if name in stored}


def from_transformers(model_type, auto, settings):
    import transformers

    config_class = transformers.CONFIG_MAPPING[model_type]
    parts = {name: small_settings(part) for name, part in config_class.sub_configs.items() if name in TOWERS}
    config = config_class(**{**small_settings(config_class), **parts, **settings})
    return getattr(transformers, auto).from_config(config)


def from_timm(name, settings):
    import timm

    return timm.create_model(name, pretrained=False, num_classes=10, **settings)


def from_torchvision(path, settings):
    import torchvision

    return functools.reduce(getattr, path.split("."), torchvision.models)(**settings)


def tokens(length=8):
    return torch.randint(3, 100, (2, length))


def padded():
    mask = torch.ones(2, 8, dtype=torch.long)
    mask[1, int(torch.randint(4, 8, ())) :] = 0
    return (), {"input_ids": tokens(), "attention_mask": mask}


def uncached():
    return (), {"input_ids": tokens(), "use_cache": False}


def cached():
    return (), {**padded()[1], "use_cache": True}


def translation():
    return (), {**padded()[1], "decoder_input_ids": tokens(6)}


def pixels():
    return (), {"pixel_values": torch.randn(2, 3, 32, 32)}


def captioned():
    return (), {**pixels()[1], "input_ids": tokens()}


def waveform():
    return (), {"input_values": torch.randn(2, 400)}


def spectrogram():
    return (), {"input_values": torch.randn(2, 32, 16)}


def speech():
    return (), {"input_features": torch.randn(2, 16, 32), "decoder_input_ids": tokens(6)}


def images(*shape):
    return lambda: ((torch.randn(2, 3, *shape),), {})


ARCHITECTURES: dict[str, Architecture] = {}


def add_transformers(family, model_types, inputs, auto="AutoModel", suffix="", **settings):
    for model_type in model_types.split():
        build = functools.partial(from_transformers, model_type, auto, settings)
        ARCHITECTURES[f"transformers/{model_type}{suffix}"] = Architecture(family, build, inputs)


def add_timm(names, side=32, **settings):
    for name in names.split():
        build = functools.partial(from_timm, name, settings)
        ARCHITECTURES[f"timm/{name}"] = Architecture("vision", build, images(side, side))


def add_torchvision(name, path=None, shape=(32, 32), **settings):
    build = functools.partial(from_torchvision, path or name, {"num_classes": 10, **settings})
    ARCHITECTURES[f"torchvision/{name}"] = Architecture("vision", build, images(*shape))


CAUSAL = "AutoModelForCausalLM"
SEQ2SEQ = "AutoModelForSeq2SeqLM"
STAGES = {"depths": [1, 1], "hidden_sizes": [16, 32]}
CONVOLUTIONS = {
    "conv_dim": (16, 16),
    "conv_stride": (4, 4),
    "conv_kernel": (8, 8),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}

add_transformers("encoder", "bert roberta distilbert albert electra deberta-v2 mpnet roformer convbert", padded)
add_transformers("encoder", "modernbert", padded, cls_token_id=1, sep_token_id=2)
add_transformers("decoder", "gpt2 llama opt bloom gpt_neox gptj falcon phi olmo2 stablelm", uncached, CAUSAL)
add_transformers("decoder", "mamba", uncached, CAUSAL, state_size=4)
add_transformers("cached decoder", "gpt2 llama", cached, CAUSAL, suffix="+cache")
add_transformers("cached decoder", "qwen2 qwen3 gemma phi3 cohere starcoder2 granite gpt_bigcode", cached, CAUSAL)
add_transformers("cached decoder", "mistral gemma2 gemma3_text", cached, CAUSAL, sliding_window=4)
add_transformers("encoder-decoder", "t5 mt5 bart mbart pegasus m2m_100 blenderbot-small", translation, SEQ2SEQ)
add_transformers("encoder-decoder", "marian", translation, SEQ2SEQ, decoder_vocab_size=128, decoder_start_token_id=0)
add_transformers("experts", "mixtral qwen2_moe qwen3_moe olmoe granitemoe phimoe gpt_oss", cached, CAUSAL)
add_transformers(
    "experts",
    "deepseek_v3",
    cached,
    CAUSAL,
    num_key_value_heads=4,
    first_k_dense_replace=1,
    n_group=2,
    topk_group=1,
    kv_lora_rank=8,
    q_lora_rank=8,
    qk_rope_head_dim=8,
    qk_nope_head_dim=8,
    v_head_dim=8,
)
add_transformers(
    "experts", "switch_transformers", translation, SEQ2SEQ, num_sparse_encoder_layers=1, num_sparse_decoder_layers=1
)
add_transformers("vision", "vit deit beit dinov2", pixels)
add_transformers("vision", "swin", pixels, patch_size=2, embed_dim=16, depths=[2, 2], num_heads=[2, 2], window_size=4)
add_transformers("vision", "convnext", pixels, patch_size=4, num_stages=2, **STAGES)
add_transformers("vision", "resnet", pixels, **STAGES)
add_transformers("vision and text", "clip siglip", captioned)
add_transformers("audio", "wav2vec2 hubert wavlm", waveform, **CONVOLUTIONS)
add_transformers("audio", "audio-spectrogram-transformer", spectrogram, max_length=32, num_mel_bins=16)
add_transformers("audio", "whisper", speech, num_mel_bins=16, max_source_positions=16, decoder_start_token_id=1)

add_timm("test_resnet test_efficientnet test_convnext test_byobnet test_nfnet test_mambaout", 64)
add_timm("mobilenetv3_small_050 regnety_002 ghostnet_050 lcnet_035 mobilevit_xxs edgenext_xx_small", 64)
add_timm("vit_tiny_patch16_224 deit_tiny_distilled_patch16_224", img_size=32, depth=2)
add_timm("eva02_tiny_patch14_224", 28, img_size=28, depth=2)
add_timm("xcit_nano_12_p16_224 cait_xxs24_224", img_size=32, depth=2)
add_timm("mixer_s16_224 gmlp_ti16_224", img_size=32)
add_timm("swin_tiny_patch4_window7_224", 64, img_size=64, window_size=4, embed_dim=12, depths=(2, 2), num_heads=(2, 2))
add_timm("poolformer_s12", 64)
add_timm("pvt_v2_b0", 64, depths=(1, 1, 1, 1))

add_torchvision("resnet18")
add_torchvision("squeezenet1_1", shape=(64, 64))
add_torchvision("mobilenet_v2", width_mult=0.25)
add_torchvision("mobilenet_v3_small", width_mult=0.5)
add_torchvision("shufflenet_v2_x0_5")
add_torchvision("mnasnet0_5")
add_torchvision("efficientnet_b0")
add_torchvision("regnet_x_400mf")
add_torchvision("googlenet", shape=(64, 64), init_weights=False, aux_logits=False)
add_torchvision("densenet", "DenseNet", growth_rate=4, block_config=(2, 2), num_init_features=8)
add_torchvision(
    "vit", "VisionTransformer", image_size=32, patch_size=8, num_layers=2, num_heads=2, hidden_dim=16, mlp_dim=32
)
add_torchvision(
    "swin", "SwinTransformer", patch_size=[2, 2], embed_dim=8, depths=[2, 2], num_heads=[2, 2], window_size=[4, 4]
)
add_torchvision("lraspp", "segmentation.lraspp_mobilenet_v3_large", weights_backbone=None)
add_torchvision("r3d_18", "video.r3d_18", shape=(2, 16, 16))

#: Those that are exported in the tests.
EXPORTED = [
    *(f"transformers/{name}" for name in "bert distilbert albert electra gpt2 llama opt bloom gpt_neox phi".split()),
    *(f"transformers/{name}" for name in "qwen2 bart mixtral vit convnext resnet wav2vec2".split()),
    *(f"timm/{name}" for name in "test_resnet vit_tiny_patch16_224".split()),
    "torchvision/squeezenet1_1",
]
