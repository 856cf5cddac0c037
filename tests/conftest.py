"""Tests count what their own runs have learnt, so their knowledge bases begin empty."""

import os

os.environ["LANDRACE_STARTER"] = "off"
