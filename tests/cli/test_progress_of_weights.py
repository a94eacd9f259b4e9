"""What the bar is told while two formats are compared."""

import pytest

import protodump
from protodump.base.progress import Progress, progress

language_models = pytest.importorskip("benchmarks.language_models")
LLAMA = language_models.Llama(layers=1, width=256, inner_width=256, heads=4, key_heads=2, tokens=9000)


@pytest.mark.parametrize("write", ["write_gguf", "write_gptq", "write_fine_tuned"])
def test_the_bar_moves_within_a_weight_and_never_past_its_end(tmp_path, monkeypatch, write):
    """These are also the files that the benchmark times, so each must be the right copy that it is meant to be."""
    source, copy = tmp_path / "source", tmp_path / ("copy.gguf" if write == "write_gguf" else "copy")
    language_models.write_source(source, LLAMA)
    getattr(language_models, write)(copy, LLAMA)
    shares = []

    def advance(amount=1):
        Progress.advance(progress, amount)
        if progress.stage == "Comparing weights":
            shares.append(progress.done / progress.total)

    monkeypatch.setattr(progress, "advance", advance)
    found = protodump.diff(source, copy, max_error="3%" if write == "write_fine_tuned" else "rounding")
    assert found.verdict == "allowed"
    assert max(shares) == pytest.approx(1, abs=0.01)
    # The embeddings alone are most of the model.
    assert any(0.1 < share < 0.5 for share in shares)
