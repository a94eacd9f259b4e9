"""A file for each runtime, named as it is, with its helpers beside it. `runtime.py` says what each must do."""
