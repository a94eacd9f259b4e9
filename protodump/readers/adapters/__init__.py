"""A PEFT LoRA adapter: its settings, its tensors, and a base model with it applied."""
