"""The options that the neural model adds to `train` and `perplexity`."""

from tallygram.cli.options import group

training = group()
interpolating = group()
