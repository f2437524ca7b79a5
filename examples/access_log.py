"""Prints the pages of a web site that fail most often: python examples/access_log.py LOGS..."""

import re
import sys
from datetime import datetime

import dryas

REQUEST = re.compile(r'\S+ \S+ \S+ \[([^ \]]+) [^\]]*\] "\w+ ([^ ?"]+)[^"]*" (\d{3}) ')


def failures_in(line):
    """One record if the line is a failed request, and otherwise none."""
    if (match := REQUEST.match(line)) and int(match[3]) >= 400:
        time = datetime.strptime(match[1], "%d/%b/%Y:%H:%M:%S")
        yield {"page": match[2], "status": int(match[3]), "time": time}


def summary(group):
    return group.count(), group.key, group.max(lambda failure: failure["time"])


failures = dryas.read_text(sys.argv[1:]).flat_map(failures_in)
summaries = failures.group_by(lambda failure: (failure["page"], failure["status"])).map(summary)
for count, (page, status), latest in summaries.sort_by(lambda row: (-row[0], row[1])).take(10):
    print(f"{count} × {status} {page}, last at {latest}")
