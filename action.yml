name: protodump
description: Report how a pull request changes its models, and fail on the changes that you choose.
inputs:
  base:
    description: The revision to compare with. By default the pull request's base, or the commit before a push.
    default: ""
  paths:
    description: Limit the check to these paths, one on each line.
    default: ""
  fail-on:
    description: Categories that fail the check, or breaking, all or none. By default the policy file decides.
    default: ""
  ignore:
    description: Categories to leave out.
    default: ""
runs:
  using: composite
  steps:
    - name: Install protodump
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/protodump"
        "$RUNNER_TEMP/protodump/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH[gguf,run]"
    - name: Compare models
      shell: bash
      env:
        PROTODUMP_BASE: ${{ inputs.base || github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        PROTODUMP_DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        PROTODUMP_PATHS: ${{ inputs.paths }}
        PROTODUMP_FAIL_ON: ${{ inputs.fail-on }}
        PROTODUMP_IGNORE: ${{ inputs.ignore }}
      run: PATH="$RUNNER_TEMP/protodump/bin:$PATH" bash "$GITHUB_ACTION_PATH/action/compare.sh"
