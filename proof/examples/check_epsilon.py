"""Holds the privacy that `three_labs` prints, on standard input, to OpenDP's for the same noise."""

import math
import re
import sys

import opendp.prelude as dp

deviation, epsilon, delta = map(float, re.findall(r"deviation (\S+), epsilon (\S+), delta (\S+)", sys.stdin.read())[0])
dp.enable_features("contrib")
gaussian = dp.m.make_gaussian(dp.atom_domain(T=int), dp.absolute_distance(T=int), scale=deviation)
theirs = dp.c.make_zCDP_to_approxDP(gaussian).map(1).epsilon(delta)  # type: ignore[no-untyped-call]
print(f"epsilon is {epsilon:.6f}, and {theirs:.6f} by OpenDP")
sys.exit(not math.isclose(epsilon, theirs, rel_tol=1e-6))
