"""Prints the pages of a web site that fail most often: dryas run examples/access_log.py LOGS...

The logs are in the common log format. Lines that are not are skipped.
"""

import re
import sys
from datetime import datetime

import dryas

REQUEST = re.compile(r'\S+ \S+ \S+ \[([^ \]]+) [^\]]*\] "\w+ ([^ ?"]+)[^"]*" (\d{3}) ')


def failures_in(line):
    if (match := REQUEST.match(line)) and int(match[3]) >= 400:
        yield match[2], int(match[3]), datetime.strptime(match[1], "%d/%b/%Y:%H:%M:%S")


failures = dryas.read_text(sys.argv[1:]).flat_map(failures_in)
pages = failures.group_by(lambda failure: (failure[0], failure[1]))
summaries = pages.map(lambda g: (g.count(), g.key, g.max(lambda failure: failure[2])))
for count, (page, status), latest in summaries.sort_by(lambda row: (-row[0], row[1])).take(10):
    print(f"{count} × {status} {page}, last at {latest}")
