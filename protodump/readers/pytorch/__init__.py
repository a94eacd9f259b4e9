"""What torch.save and torch.jit.save write. Nothing that a pickle names is ever imported or called."""
