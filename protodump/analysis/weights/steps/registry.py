"""The steps that both searches for weights try."""

from protodump.analysis.weights.form import F
from protodump.analysis.weights.steps import (
    batch_norms,
    earlier_norms,
    scalars,
    shifted_norms,
    two_biases,
    weight_norms,
    window_biases,
)
from protodump.analysis.weights.steps.stock import Stock

# Each has `forms(stock)`. Of two forms that fit equally well, the earlier wins.
STEPS = [batch_norms, weight_norms, two_biases, earlier_norms, shifted_norms, window_biases, scalars]


def forms_after_steps(stock: Stock[F]) -> list[F]:
    return [form for step in STEPS for form in step.forms(stock)]
