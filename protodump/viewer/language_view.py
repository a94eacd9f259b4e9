"""What the page shows of two language models: their text token by token, and the error that each layer adds."""

import math
import re

from protodump.base.json_text import Json
from protodump.compare.changes.language_results import LanguageRun, LayerError, Predictions, ScoredToken
from protodump.compare.changes.run_results import Run
from protodump.model.text import escape
from protodump.reports.causes import amount
from protodump.reports.language_lines import difference_spans, kl_text
from protodump.viewer.page_data import given, size_data
from protodump.viewer.panels import words

# A token's shade is full at the 99th percentile, or at this if that is less. Noise would otherwise look like harm.
_LEAST_FULL_KL = 0.01
_NUMBERED = re.compile(r"[^./]+\.[0-9]+(?![^./])")


def language_view(language: LanguageRun, run: Run) -> Json:
    layers = {layer.layer: layer for layer in language.layers}
    for cause in run.causes:
        # The search ends at a cause, which so comes last. One that only long texts show was found after that search.
        if cause.explained is not None and run.boundary is None:
            layers.pop(cause.layer, None)
            layers[cause.layer] = LayerError(cause.layer, "", cause.error.size, cause.explained)
    blamed = {cause.layer for cause in run.causes}
    return {
        "differences": differences_of(language),
        "layers": [_layer(layer) | given(isCause=layer.layer in blamed) for layer in layers.values()],
    } | given(text=language.predictions and _text(language.predictions))


def differences_of(language: LanguageRun) -> list[str]:
    return [words(difference_spans(difference)) for difference in language.differences]


def _text(predictions: Predictions) -> Json:
    full = max(_LEAST_FULL_KL, predictions.kl_p99) if math.isfinite(predictions.kl_p99) else _LEAST_FULL_KL
    return {
        "tokens": [_token(token) for token in predictions.first_tokens],
        "scored": predictions.tokens,
        "full": _heat(full),
    }


def _token(token: ScoredToken) -> Json:
    text = "\n".join(map(escape, token.text.replace("\r\n", "\n").split("\n")))
    return {"text": text} | given(kl=None if token.kl is None else _heat(token.kl), isOtherTop=not token.is_same_top)


def _heat(kl: float) -> tuple[float | None, str]:
    """Arithmetic can take a divergence a little below zero."""
    if not math.isfinite(kl):
        return None, "NaN/Inf"
    return size_data(max(kl, 0.0)), kl_text(max(kl, 0.0))


def _layer(layer: LayerError) -> Json:
    numbered = _NUMBERED.search(layer.layer)
    return {
        "name": escape(layer.layer),
        "storage": escape(layer.storage),
        "heat": (size_data(layer.error), amount(layer.error) if math.isfinite(layer.error) else "NaN/Inf"),
        "explained": (size_data(layer.explained), amount(layer.explained)),
    } | given(layer=numbered and escape(numbered[0]))
