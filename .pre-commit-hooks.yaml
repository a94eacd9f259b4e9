- id: protodump
  name: protodump
  description: Show how the models in a commit changed, and stop the commit if the policy fails. With --all-files, check them all.
  entry: protodump git diff --pre-commit
  language: python
  # A commit that only deletes a model has no file to start the hook.
  always_run: true
  require_serial: true
  verbose: true
