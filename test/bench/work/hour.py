"""python.py's work, for as long as it takes the profile to reach a size."""
import os
import runpy
import sys

work = runpy.run_path(os.path.join(os.path.dirname(__file__), "python.py"))["work"]
while os.path.getsize(os.environ["CPUPROFILE"]) < int(sys.argv[1]):
    sorted([0], key=lambda _: work())  # Through C, to bring the stacks to some 25 frames.
