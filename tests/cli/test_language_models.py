"""Hugging Face configs. Expected flops and bytes are counted here from the sizes."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT, refusal, report

HIDDEN, MLP, HEADS, KV_HEADS, DIM, WORDS, LAYERS = 256, 512, 4, 2, 64, 1024, 2
ATTENTION = 2 * HIDDEN * (HEADS + KV_HEADS) * DIM
WEIGHTS = LAYERS * (ATTENTION + 3 * HIDDEN * MLP)
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LLAMA = ROOT / "docs/models/llama-3-8b.json"


def model(family="llama", **more):
    sizes = {"hidden_size": HIDDEN, "intermediate_size": MLP, "num_attention_heads": HEADS, "head_dim": DIM,
             "num_key_value_heads": KV_HEADS, "vocab_size": WORDS, "num_hidden_layers": LAYERS}  # fmt: skip
    Path("config.json").write_text(json.dumps({"model_type": family, **sizes, **more}))
    return "config.json"


def scores(pairs):
    return LAYERS * 2 * HEADS * DIM * pairs


def sent(result):
    return sum(link["bytes"] for link in result["slice"]["links"])


@pytest.mark.parametrize("platform", ["tpu-v5e", "tpu-v4", "h100"])
def test_a_prefill_does_the_models_products(platform):
    result = report(f"{model()} -p {platform} --batch 2 --context 64")
    assert result["flops"] == 2 * 2 * (64 * WEIGHTS + scores(64 * 65 // 2) + HIDDEN * WORDS)
    figures = result["model"]
    assert figures["time_to_first_token_us"] == pytest.approx(result["time_us"])
    assert figures["tokens_per_second"] == pytest.approx(128e6 / result["time_us"])
    assert figures["mfu"] == pytest.approx(result["utilization"])
    assert sum(step["flops"] for step in result["steps"]) == result["flops"]


def test_a_decode_reads_every_weight_and_the_cache_once():
    result = report(f"{model()} --phase decode --batch 4 --context 512")
    assert result["flops"] == 2 * 4 * (WEIGHTS + scores(512) + HIDDEN * WORDS)
    cache = LAYERS * 4 * 512 * 2 * KV_HEADS * DIM
    assert result["memory"]["hbm"]["read_bytes"] == pytest.approx(2 * (WEIGHTS + HIDDEN * WORDS + cache), rel=0.05)
    assert result["model"]["memory_needed_bytes"] == pytest.approx(2 * (WEIGHTS + 2 * HIDDEN * WORDS + cache), rel=0.05)


def test_int8_weights_are_half_the_bytes():
    wide, narrow = (report(f"{model()} --phase decode --context 16 --layers 2 --weights {kind}") for kind in ("bf16", "int8"))
    assert narrow["memory"]["hbm"]["read_bytes"] == pytest.approx(wide["memory"]["hbm"]["read_bytes"] / 2, rel=0.05)


@pytest.mark.parametrize("phase", ["prefill", "decode", "train"])
@pytest.mark.parametrize(
    "family, more",
    [
        ("mistral", {"sliding_window": 16}),
        ("qwen2", {}),
        ("qwen3_moe", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 128}),
        ("gemma2", {"sliding_window": 16}),
        ("mixtral", EXPERTS),
        ("gpt2", {"n_embd": 128, "n_head": 2, "n_layer": 2, "n_positions": 64}),
    ],
)
def test_every_family_does_at_least_the_products_that_it_needs(family, more, phase):
    result = report(f"{model(family, **more)} --phase {phase} --context 32")
    assert result["utilization"] / 2 < result["model"]["mfu"] <= result["utilization"] * (1 + 1e-9)


def test_training_takes_three_times_the_products_and_hides_its_all_reduce():
    alone = report(f"{model()} --phase train --context 512 --layers 2")
    assert alone["flops"] >= 3 * 2 * (512 * WEIGHTS + scores(512 * 513 // 2))
    shared = report(f"{model()} --phase train --context 512 --layers 2 --slice 2")
    assert shared["flops"] == 2 * alone["flops"]
    assert sent(shared) >= 2 * 2 * WEIGHTS
    assert shared["slice"]["exposed_communication_us"] < 0.7 * shared["slice"]["communication_us"]


@pytest.mark.parametrize("platform", ["tpu-v5e", "h100"])
def test_tensor_parallelism_shares_the_work_and_the_weights(platform):
    one, two = (report(f"{model()} -p {platform} --context 64 --layers 2 --slice {chips}") for chips in (1, 2))
    assert two["flops"] == one["flops"]
    assert two["model"]["mfu"] == pytest.approx(two["utilization"])
    assert two["model"]["memory_needed_bytes"] < 0.6 * one["model"]["memory_needed_bytes"]
    assert sent(two) >= 2 * LAYERS * 2 * 64 * HIDDEN * 2


def test_pages_chunks_and_mixed_decodes_do_the_same_products():
    command = f"{model()} --context 128 --layers 2"
    plain = report(command)["flops"]
    assert report(f"{command} --page-size 16")["flops"] == plain
    assert report(f"{command} --chunk 32")["flops"] == plain
    assert report(f"{command} --chunk 32 --decodes 3")["flops"] == plain + 4 * 3 * 2 * (WEIGHTS + scores(128))


def test_padding_costs_time_and_counts_for_nothing():
    full, padded = (report(f"{model()} --layers 2 --context {context} --buckets 64,128") for context in (128, 65))
    assert padded["cycles"] == full["cycles"]
    assert padded["model"]["tokens_per_second"] == pytest.approx(full["model"]["tokens_per_second"] * 65 / 128)


def test_skewed_routing_overflows_an_experts_capacity():
    command = f"{model('mixtral', **EXPERTS)} --context 256 --layers 1"
    assert report(f"{command} --skew 8")["model"]["dropped_tokens"] == 0
    # Nearly every token then picks the first two experts, which have room for half of them.
    assert 230 <= report(f"{command} --skew 8 --capacity-factor 1")["model"]["dropped_tokens"] <= 256
    assert sent(report(f"{command} --slice 2 --expert-parallel 2")) > 0


def test_a_draft_tree_gains_the_expected_tokens():
    figures = report(f"{model()} --phase decode --context 64 --tree 2x1 --acceptance 0.5")["model"]
    assert figures["tokens_per_step"] == pytest.approx(1 + 0.75 + 0.75 * 0.5)


@pytest.mark.parametrize("platform", ["tpu-v5e", "h100"])
def test_an_offloaded_cache_crosses_pcie(platform):
    command = f"{model()} -p {platform} --phase decode --batch 4 --context 1024 --set pcie.bandwidth=1GB/s"
    near, far = report(command), report(f"{command} --offload 0.5")
    cache = 4 * 1024 * 2 * KV_HEADS * DIM * 2
    assert near["time_us"] < cache / 1e3 <= far["time_us"] < 1.5 * cache / 1e3
    assert far["flops"] == near["flops"]


def test_a_model_that_does_not_fit_is_told_a_slice_that_holds_it():
    command = f"{model()} --phase decode --context 64 --set hbm.size=2MiB"
    advice = re.search(r"more than the 2 MiB of device memory; (--slice .*) holds it", refusal(f"run {command}"))
    assert report(f"{command} {advice[1]}")["model"]["memory_needed_bytes"] <= 2 << 20


@pytest.mark.parametrize(
    "name, options", [("prefill-2048", "--context 2048"), ("decode-32x2048", "--phase decode --batch 32 --context 2048")]
)
def test_a_config_and_jaxs_module_agree_on_a_layer(name, options):
    module = ROOT.parent / f"shared/silicon/models/llama3-8b-layer-{name}.mlir"
    if not module.exists():
        pytest.skip("shared/silicon/models is absent")
    assert report(f"{LLAMA} --layers 1 {options}")["cycles"] == pytest.approx(report(f"{module} --timing-only")["cycles"], rel=0.05)


@pytest.mark.parametrize(
    "more, options, message",
    [
        ({"model_type": "lama"}, "", 'did you mean "llama"'),
        ({"hidden_size": "big"}, "", '"hidden_size": it must be a number'),
        ({"num_hidden_layers": None}, "", '"num_hidden_layers": it is missing'),
        ({}, "--phase sleep", "not prefill, decode or train"),
        ({}, "--layers 3", "the model has 2"),
        ({}, "--skew 1", "a model with experts"),
        ({}, "--slice 3 --tensor-parallel 3", "cannot share 4 heads"),
        ({}, "--out y=y.npy", "timing only"),
        ({}, "-p tpu-v1", "vector unit"),
    ],
)
def test_a_bad_model_or_option_is_refused_by_name(more, options, message):
    assert message in refusal(f"run {model(**more)} {options}")
