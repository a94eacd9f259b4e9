"""Commit models to a repository of a test's own."""

import shutil
from pathlib import Path

from tests.support.running import cli, run, strict_json

NAME = "models/-größe v1.onnx"


EDIT = "Conv strides"


def git(*arguments, **options):
    done = run("git", *arguments, **options)
    assert done.returncode == 0 and "Traceback" not in done.err, done.err
    return done.out


def commit():
    git("add", "-A")
    git("commit", "-qm", "Change")


def put(source, path=NAME):
    Path(path).parent.mkdir(exist_ok=True)
    shutil.copyfile(source, path)


def models(*arguments, **options):
    return {
        each["path"]: each
        for each in strict_json(cli("git", "diff", "--format", "json", *arguments, **options).out)["models"]
    }
