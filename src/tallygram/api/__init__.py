"""The public functions and classes, which join the stages."""
