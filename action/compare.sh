#!/usr/bin/env bash
# The GitHub Action's comparison. Without -P, a folder of the checkout could stand in for a module.
exec "${PROTODUMP_PYTHON:-python}" -P -m protodump.action
