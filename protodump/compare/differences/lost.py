"""Data that the old model had and the new one has lost. Such a model cannot run, whatever may change."""

from protodump.analysis.summary.missing_data import missing_data
from protodump.compare.changes.not_compared import Lost, NotCompared
from protodump.compare.differences.findings import Findings
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category


def lost_data(pairing: Pairing, policy: Policy) -> Findings:
    if Category.WEIGHTS in policy.ignore:
        return Findings()
    old_missing, new_missing = missing_data(pairing.old.model), missing_data(pairing.new.model)
    old_names = {new.name: old.name for old, new in pairing.weights}
    old_names |= {link.new.weight.name: link.old.weight.name for link in pairing.followed.links}
    for old, new in pairing.weights:
        if new.tensor.data is None and old.tensor.data is not None and new.tensor.count:
            new_missing[new.name] = "it is stored with no data"
    if not new_missing:
        return Findings()
    users = {weight.name: [[user.name] for user, _ in weight.uses] for weight in pairing.new.weights}
    findings = Findings()
    for name, reason in new_missing.items():
        # A tensor with no partner is lost too, unless the old model also came without its data.
        was_missing = old_names[name] in old_missing if name in old_names else bool(old_missing)
        if not policy.skips_tensor([name, old_names.get(name, name)], users.get(name, [])):
            findings.not_compared.append((NotCompared if was_missing else Lost)("new", name, reason))
    return findings
