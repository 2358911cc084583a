"""The networks that predict tokens, and Whisper, are transformers' own."""

import pytest
import torch
import transformers
from oracle import PLACES, ProbeError, assert_same_tensors, distance, needs_gpu
from text_references import VOCABULARY, randomised

HASH_SEED = 7
COMMON = {"vocab_size": VOCABULARY, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
SMALL = {
    # More logits than a block of the fused loss takes at once, and not a multiple of 8.
    "bert-mlm": COMMON | {"seq_len": 24, "intermediate_size": 96, "vocab_size": 2101},
    "opt-1_3b": COMMON | {"seq_len": 24},
    # Past the last bucket of distances, and not a multiple of 8.
    "t5-small": COMMON | {"seq_len": 141, "intermediate_size": 96},
    "reformer": COMMON
    | {"seq_len": 48, "intermediate_size": 96, "num_hidden_layers": 4, "attention_head_size": 16}
    | {"chunk_length": 16, "num_buckets": 4, "hash_seed": HASH_SEED},
}
WHISPER = {"d_model": 64, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 96}
WHISPER |= {"num_mel_bins": 16, "max_source_positions": 20, "num_labels": 5}


def reference(name):
    shape = SMALL[name]
    if name == "bert-mlm":
        return transformers.BertForMaskedLM(transformers.BertConfig(**shape))
    if name == "opt-1_3b":
        return transformers.OPTForCausalLM(transformers.OPTConfig(**shape, ffn_dim=256))
    if name == "t5-small":
        sizes = {"d_model": 64, "d_kv": 32, "d_ff": 96, "num_layers": 2, "num_heads": 2}
        config = transformers.T5Config(vocab_size=VOCABULARY, decoder_start_token_id=0, **sizes)
        return transformers.T5ForConditionalGeneration(config)
    sizes = {"local_attn_chunk_length": 16, "lsh_attn_chunk_length": 16, "feed_forward_size": 96}
    sizes |= {"axial_pos_shape": (3, 16), "axial_pos_embds_dim": (16, 48), "attn_layers": ["local", "lsh"] * 2}
    still = {"hidden_dropout_prob": 0.0, "local_attention_probs_dropout_prob": 0.0, "use_cache": False}
    model = transformers.ReformerForMaskedLM(transformers.ReformerConfig(**shape, **sizes, **still))
    model.lm_head.decoder.bias = model.lm_head.bias  # As in milabench's transformers. Later ones leave it unused.
    return model


def small_case(name):
    """The reference, its weights and a batch."""
    model = randomised(reference(name)).train(name == "reformer")  # Which has a backward pass only in training.
    tokens, labels = torch.randint(SMALL[name]["vocab_size"], (2, 3, SMALL[name]["seq_len"]))
    tokens[0, 3:5] = torch.tensor([0, 1])  # The padding tokens.
    return model, dict(model.named_parameters()), [tokens] if name == "opt-1_3b" else [tokens, labels]


def gradients_of(model):
    return {name: parameter.grad for name, parameter in model.named_parameters() if parameter.grad is not None}


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("bert-mlm", 109_514_298),
        ("t5-small", 60_506_624),
        ("reformer", 5_975_872),
        ("whisper-tiny", 8_307_458),
        ("opt-1_3b", 1_315_758_080),
        ("opt-6_7b", 6_658_473_984),
    ],
)
def test_has_milabenchs_parameter_count(probe, name, count):
    assert probe.count(name) == count


@pytest.mark.parametrize("where", [*PLACES, pytest.param({"engine": "graph"}, id="cpu-padded")])
@pytest.mark.parametrize("name", SMALL)
def test_has_the_references_loss_logits_and_gradients(probe, name, where):
    model, weights, batch = small_case(name)
    theirs = model(batch[0], labels=batch[-1])
    theirs.loss.backward()

    [found] = probe.assess(name, weights, batch, config=SMALL[name], **where)

    assert found.answer["notes"] == []
    assert distance(found["loss"], theirs.loss) < 1e-5
    assert distance(found.outputs[0], theirs.logits[:, :-1] if name == "opt-1_3b" else theirs.logits) < 2e-5
    assert_same_tensors(found.gradients, gradients_of(model), 1e-3)


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize(("name", "precision"), [*((name, "amp_float16") for name in SMALL), ("opt-1_3b", "float16")])
def test_computes_the_same_in_float16(probe, name, precision, where):
    _, weights, batch = small_case(name)
    # With two chunks each position sees all others, so rounding that changes a bucket changes nothing else.
    config = SMALL[name] | ({"chunk_length": 24} if name == "reformer" else {})
    if name == "reformer":
        weights["reformer.embeddings.position_embeddings.weights.0"] = torch.randn(2, 1, 16)
        weights["reformer.embeddings.position_embeddings.weights.1"] = torch.randn(1, 24, 48)
    [exact] = probe.assess(name, weights, batch, config=config)
    [mixed] = probe.assess(name, weights, batch, config=config, precision=precision, **where)
    assert 0 < distance(mixed.outputs[0], exact.outputs[0]) < 0.02
    assert distance(mixed["loss"], exact["loss"]) < 1e-3
    assert_same_tensors(mixed.gradients, exact.gradients, 0.15)


@pytest.mark.parametrize("name", SMALL)
def test_starts_as_the_reference_does_and_makes_its_own_batch(probe, name):
    [found] = probe.assess(name, None, 4, config=SMALL[name])
    for key, theirs in reference(name).named_parameters():
        ours = found.values[key]
        assert 0.6 * theirs.norm() <= ours.norm() <= 1.6 * theirs.norm(), key
    for tokens in found.batch:
        assert tokens.shape == (4, SMALL[name]["seq_len"])
        assert 0.9 * SMALL[name]["vocab_size"] < tokens.max() < SMALL[name]["vocab_size"]
    assert found["loss"].isfinite()


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("name", SMALL)
def test_drops_out_as_much_as_the_reference(probe, name, where):
    model, weights, batch = small_case(name)
    batch = [part.repeat(200 // part.size(1), 1) for part in batch]
    with torch.no_grad():
        plain = model(batch[0], labels=batch[-1]).logits
        for module in model.modules():
            if name == "reformer" and hasattr(module, "dropout") and "LSH" not in type(module).__name__:
                module.dropout = 0.05
        theirs = distance(model.train()(batch[0], labels=batch[-1]).logits, plain)
    [found] = probe.assess(name, weights, batch, config=SMALL[name], dropout=True, **where)
    ours = distance(found.outputs[0], plain[:, : found.outputs[0].size(1)])
    assert ours == pytest.approx(theirs, rel=0.1)


@pytest.mark.parametrize("where", PLACES)
def test_reformers_backward_pass_repeats_the_dropout_and_hash_of_the_forward_pass(probe, where):
    _, weights, batch = small_case("reformer")
    # Of three layers only the second hashes, so the loss has no steps along that one's values.
    options = {"config": SMALL["reformer"] | {"hash_seed": None, "num_hidden_layers": 3}, "dropout": True, **where}
    moved = "reformer.encoder.layers.1.attention.self_attention.value.weight"
    gradient = probe.assess("reformer", weights, batch, **options)[0].gradients[moved]
    slope = float(gradient.norm())

    def loss_after(step):
        changed = weights | {moved: weights[moved] + step / slope * gradient}
        return float(probe.assess("reformer", changed, batch, **options)[0]["loss"])

    assert (loss_after(0.002) - loss_after(-0.002)) / 0.004 == pytest.approx(slope, rel=0.015)


def test_reformer_draws_a_new_hash_unless_it_is_given_a_seed(probe):
    _, weights, batch = small_case("reformer")

    def logits(hash_seed, seed):
        config = SMALL["reformer"] | {"hash_seed": hash_seed}
        return probe.assess("reformer", weights, batch, config=config, seed=seed)[0].outputs[0]

    assert torch.equal(logits(HASH_SEED, 1), logits(HASH_SEED, 2))
    assert distance(logits(None, 1), logits(None, 2)) > 1e-2


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("bert-mlm", {"seq_len": 513}, "positions for 512 tokens"),
        ("opt-1_3b", {"seq_len": 1}, "no next token"),
        ("opt-1_3b", {"seq_len": 2049}, "positions for 2048 tokens"),
        ("t5-small", {"hidden_size": 100}, "multiple of num_attention_heads"),
        ("reformer", {"seq_len": 100}, "whole chunks"),
        ("reformer", {"seq_len": 64}, "two or more"),
        ("reformer", {"num_buckets": 5}, "must be even"),
        ("reformer", {"hidden_size": 3}, "at least 4"),
        ("whisper-tiny", {"seq_len": 3001}, "positions for 3000 frames"),
        ("whisper-tiny", {"hidden_size": 9, "num_attention_heads": 3}, "even"),
    ],
)
def test_refuses_a_shape_that_cannot_be(probe, name, config, cause):
    with pytest.raises(ProbeError, match=cause):
        probe.count(name, config)


def small_whisper(folder):
    model = randomised(transformers.WhisperForAudioClassification(transformers.WhisperConfig(**WHISPER)))
    model.save_pretrained(folder)
    return model, torch.randn(3, 16, 40), torch.randint(5, (3,))


@pytest.mark.parametrize("where", PLACES)
def test_whisper_has_the_references_output_and_gradients(probe, tmp_path, where):
    model, frames, labels = small_whisper(tmp_path)
    theirs = model(frames, labels=labels)
    theirs.loss.backward()

    found = probe.run("whisper-tiny", tmp_path, frames, labels, training=True, config={"seq_len": 40}, **where)

    assert found.answer["notes"] == []
    assert distance(found["logits"], theirs.logits) < 2e-5
    assert_same_tensors({name: t.squeeze() for name, t in found.gradients.items()}, gradients_of(model), 1e-3)


def test_whispers_positions_are_the_references_and_are_not_trained(probe):
    config = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "seq_len": 40}
    found = probe.train("whisper-tiny", None, torch.randn(2, 3, 80, 40), torch.randint(2, (2, 3)), config=config)
    waves = transformers.models.whisper.modeling_whisper.sinusoids(1500, 64)
    assert distance(found.values["encoder.embed_positions.weight"], waves) < 1e-4
    assert found.values["encoder.conv1.bias"].any()


@needs_gpu
def test_whispers_captured_step_under_autocast_trains_as_the_eager_one(probe, tmp_path):
    small_whisper(tmp_path)
    steps = torch.randn(7, 3, 16, 40), torch.randint(5, (7, 3))
    options = {"optimizer": "sgd", "learning_rate": 1e-4, "config": {"seq_len": 40}}
    # Both are scaled, so that both leave out the steps that overflow.
    options |= {"device": "cuda:0", "precision": "amp_float16"}
    eager = probe.train("whisper-tiny", tmp_path, *steps, **options)
    options |= {"engine": "graph"}
    assert distance(probe.train("whisper-tiny", tmp_path, *steps, **options)["losses"], eager["losses"]) < 1e-2
