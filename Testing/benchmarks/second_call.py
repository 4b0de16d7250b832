"""Print the seconds of a first call of the library, and then of a second.

python -m Testing.benchmarks.second_call FUNCTION FIRST_ARGUMENT KEYWORDS_AS_JSON
"""

import json
import sys
import time

import SegmentationUncertaintyLib

name, first, keywords = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
for number in range(2):
    own = {"out": f"{keywords['out']}/{number}"} if "out" in keywords else {}
    start = time.perf_counter()
    getattr(SegmentationUncertaintyLib, name)(first, **keywords | own)
    print(f"seconds {time.perf_counter() - start}")
