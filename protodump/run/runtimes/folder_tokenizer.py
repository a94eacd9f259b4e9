"""The tokenizer of a folder, as transformers loads it. The folder's own code is never run."""

import os

import transformers

from protodump.model.tokenizer import DEFAULT_TEMPLATE
from protodump.run.modules import error_text
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.language_runtime import RunTokenizer, Tokens
from protodump.run.runtimes.quiet_transformers import quiet


class FolderTokenizer(RunTokenizer):
    def __init__(self, folder: str, label: str) -> None:
        # A model's own class would build some steps anew, whatever tokenizer.json says.
        has_steps = os.path.exists(os.path.join(folder, "tokenizer.json"))
        loader = transformers.PreTrainedTokenizerFast if has_steps else transformers.AutoTokenizer
        try:
            with quiet():
                own = loader.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        except Exception as error:
            raise RunFailed(f"transformers cannot load the tokenizer of {label}: {error_text(error)}") from None
        self._own, template = own, own.chat_template
        self.template = template.get(DEFAULT_TEMPLATE) if isinstance(template, dict) else template
        self.special = {name: token for name, token in own.special_tokens_map.items() if isinstance(token, str)}
        self.special_tokens = [token.content for _, token in sorted(own.added_tokens_decoder.items()) if token.special]

    def tokens(self, text: str, adds_special: bool = False) -> Tokens:
        with quiet():
            found = self._own(text, add_special_tokens=adds_special, return_offsets_mapping=self._own.is_fast)
        ids = found["input_ids"]
        if not self._own.is_fast:
            return Tokens(ids, self._own.convert_ids_to_tokens(ids))
        pieces, start = [], 0
        for _, end in found["offset_mapping"]:
            pieces.append(text[start:end])
            start = max(start, end)
        return Tokens(ids, pieces)

    def name_of(self, token: int) -> str:
        return str(self._own.convert_ids_to_tokens(token))
