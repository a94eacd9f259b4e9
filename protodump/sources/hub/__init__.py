"""Models on the Hugging Face hub. Only `client.py` imports huggingface_hub, and only an address leads there."""
