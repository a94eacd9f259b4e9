#!/usr/bin/env bash
# The GitHub Action's one step. Its inputs arrive in the environment, so none is ever read as shell code.
set -euo pipefail

base=${PROTODUMP_BASE:-}
# The first push of a branch has no commit before it, which GitHub writes as zeros.
if [[ $base =~ ^0*$ ]]; then
  base=HEAD^
fi

arguments=(--format github)
if [[ -n ${PROTODUMP_FAIL_ON:-} ]]; then
  arguments+=("--fail-on=$PROTODUMP_FAIL_ON")
fi
if [[ -n ${PROTODUMP_IGNORE:-} ]]; then
  arguments+=("--ignore=$PROTODUMP_IGNORE")
fi
arguments+=("$base...HEAD" --)
while IFS= read -r path; do
  if [[ -n $path ]]; then
    arguments+=("$path")
  fi
done <<<"${PROTODUMP_PATHS:-}"

exec protodump git diff "${arguments[@]}"
