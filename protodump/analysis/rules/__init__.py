"""The rules that one model is held to, with no other to compare it with. docs/policy.md lists them."""
