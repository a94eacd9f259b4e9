#!/usr/bin/env bash
# The GitHub Action's one step. Its inputs arrive in the environment, so none is ever read as shell code.
set -euo pipefail

base=${PROTODUMP_BASE:-}
dots=...
if [[ $base =~ ^0*$ ]]; then
  # The first push of a branch has no commit before it, which GitHub writes as zeros.
  base=origin/${PROTODUMP_DEFAULT_BRANCH:-HEAD}
elif [[ ${GITHUB_EVENT_NAME:-} == push ]]; then
  # A forced push may go back to an ancestor, which three dots would call no change.
  dots=..
fi

# A change must not get to choose the rules that it is judged by.
arguments=(--format github --old-policy)
if [[ -n ${PROTODUMP_FAIL_ON:-} ]]; then
  arguments+=("--fail-on=$PROTODUMP_FAIL_ON")
fi
if [[ -n ${PROTODUMP_IGNORE:-} ]]; then
  arguments+=("--ignore=$PROTODUMP_IGNORE")
fi
arguments+=("$base${dots}HEAD" --)
while IFS= read -r path; do
  if [[ -n $path ]]; then
    arguments+=("$path")
  fi
done <<<"${PROTODUMP_PATHS:-}"

exec protodump git diff "${arguments[@]}"
