"""Functions as people write them, with their records. PyPy's Python 3.9 imports this too."""

import math
import random
import re
from collections import Counter
from datetime import datetime, timedelta


def escape_time(c):
    z = 0j
    for n in range(300):
        z = z * z + c
        if abs(z) > 2:
            return n
    return 300


def collatz_steps(n):
    steps = 0
    while n > 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    return steps


def kepler_anomaly(mean_anomaly):
    total = 0.0
    for tenths in range(1, 10):
        eccentricity, anomaly = tenths / 10, math.pi
        while True:
            error = anomaly - eccentricity * math.sin(anomaly) - mean_anomaly
            if abs(error) < 1e-12:
                break
            anomaly -= error / (1 - eccentricity * math.cos(anomaly))
        total += anomaly
    return total


def predators_and_prey(start):
    def slope(x, y):
        return 1.1 * x - 0.4 * x * y, 0.1 * x * y - 0.4 * y

    x, y, h = start, 5.0, 0.01
    for _ in range(500):
        a, b = slope(x, y)
        c, d = slope(x + h / 2 * a, y + h / 2 * b)
        e, f = slope(x + h / 2 * c, y + h / 2 * d)
        g, i = slope(x + h * e, y + h * f)
        x += h / 6 * (a + 2 * c + 2 * e + g)
        y += h / 6 * (b + 2 * d + 2 * f + i)
    return x, y


def darts_in_circle(seed):
    rng = random.Random(seed)
    hits = 0
    for _ in range(5000):
        x, y = rng.random(), rng.random()
        if x * x + y * y <= 1:
            hits += 1
    return hits


def prime_factors(n):
    factors, divisor = [], 2
    while divisor * divisor <= n:
        while n % divisor == 0:
            factors.append(divisor)
            n //= divisor
        divisor += 1
    if n > 1:
        factors.append(n)
    return factors


PRIMER = "GTGCCAGCAGCCGCGGTAATACGGAGGGTGCAAGCGTTAA"
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
AMINO_ACIDS = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
CODONS = dict(zip((a + b + c for a in "TCAG" for b in "TCAG" for c in "TCAG"), AMINO_ACIDS))  # noqa: B905


def edit_distance(read):
    previous = list(range(len(PRIMER) + 1))
    for i, a in enumerate(read, 1):
        current = [i]
        for j, b in enumerate(PRIMER, 1):
            current.append(min(previous[j] + 1, current[-1] + 1, previous[j - 1] + (a != b)))
        previous = current
    return previous[-1]


def longest_open_frame(read):
    longest = 0
    for frame in range(3):
        start = -1
        for at in range(frame, len(read) - 2, 3):
            codon = read[at : at + 3]
            if codon == "ATG" and start < 0:
                start = at
            elif codon in ("TAA", "TAG", "TGA") and start >= 0:
                longest, start = max(longest, at - start), -1
    return longest


def commonest_kmer(read):
    counts = Counter(read[at : at + 4] for at in range(len(read) - 3))
    return counts.most_common(1)[0]


def reverse_complement(read):
    return "".join(COMPLEMENT[base] for base in reversed(read))


def run_lengths(read):
    encoded, count = "", 1
    for at in range(1, len(read) + 1):
        if at < len(read) and read[at] == read[at - 1]:
            count += 1
        else:
            encoded += read[at - 1] + (str(count) if count > 1 else "")
            count = 1
    return encoded


def translated(read):
    protein = []
    for at in range(0, len(read) - 2, 3):
        protein.append(CODONS.get(read[at : at + 3], "X"))
    return "".join(protein)


REQUEST = re.compile(r'(\S+) \S+ \S+ \[([^ \]]+) [^\]]*\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)')


def request_of(line):
    match = REQUEST.match(line)
    if not match:
        return None
    host, when, method, path, status, size = match.groups()
    try:
        moment = datetime.strptime(when, "%d/%b/%Y:%H:%M:%S")
    except ValueError:
        return None
    return host, moment.hour, method, path, int(status), 0 if size == "-" else int(size)


def weighted_depth(line):
    fields = {}
    for part in line.split(";"):
        key, _, value = part.partition("=")
        fields[key.strip()] = value
    return int(fields["DP"]) * float(fields.get("AF", "0"))


def reference_span(cigar):
    span = 0
    for length, operation in re.findall(r"(\d+)([MIDNS])", cigar):
        if operation in "MDN":
            span += int(length)
    return span


def mean_reading(line):
    station, day, *cells = line.split(",")
    readings = []
    for cell in cells:
        try:
            readings.append(float(cell))
        except ValueError:
            continue
    total = 0.0
    for reading in readings:
        total += reading
    return station, datetime.fromisoformat(day).weekday(), total / max(1, len(readings))


def masked(line):
    line = re.sub(r"\b\d{1,3}(?:\.\d{1,3}){3}\b", "<host>", line)
    return re.sub(r"\d+", "#", line)


def reads(rng, count, length):
    return ["".join(rng.choices("ACGT", k=length)) for _ in range(count)]


def requested(line):
    """Tuplex crashes if `find` is given a start."""
    rest = line[line.find('"') + 1 :]
    rest = rest[rest.find(" ") + 1 :]
    return rest[: rest.find(" ")]


def log_lines(rng, count):
    def line():
        host = ".".join(str(rng.randrange(256)) for _ in range(4))
        when = datetime(2024, 1, 1) + timedelta(seconds=rng.randrange(3 * 10**7))
        request = f"{rng.choice(['GET', 'POST'])} /data/{rng.randrange(9999)}.html HTTP/1.1"
        answer = f"{rng.choice([200, 304, 404])} {rng.choice(['-', rng.randrange(10**6)])}"
        whole = f'{host} - - [{when:%d/%b/%Y:%H:%M:%S} +0000] "{request}" {answer}'
        return whole[:40] if rng.random() < 0.01 else whole

    return [line() for _ in range(count)]


def annotations(rng, count):
    def line():
        others = [f"{key}={rng.randrange(999)}" for key in ("NS", "AC", "AN", "MQ", "QD", "SB")]
        return ";".join([*others, f"DP={rng.randrange(200)}", f"AF={rng.random():.3f}"])

    return [line() for _ in range(count)]


def cigars(rng, count):
    def cigar():
        return "".join(f"{rng.randint(1, 150)}{rng.choice('MMMIDNS')}" for _ in range(12))

    return [cigar() for _ in range(count)]


def station_lines(rng, count):
    def line():
        cells = ["NA" if rng.random() < 0.05 else f"{rng.gauss(12, 8):.1f}" for _ in range(12)]
        day = f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        return ",".join([f"S{rng.randrange(99)}", day, *cells])

    return [line() for _ in range(count)]


def points(rng, count):
    return [complex(rng.uniform(-2, 0.6), rng.uniform(-1.2, 1.2)) for _ in range(count)]


# By kind: each function, and how to make about two seconds of CPython's work for it.
CASES = {
    "numbers": {
        escape_time: lambda rng: points(rng, 200_000),
        collatz_steps: lambda rng: list(range(200_000)),
        kepler_anomaly: lambda rng: [rng.uniform(0, 6) for _ in range(120_000)],
        predators_and_prey: lambda rng: [rng.uniform(1, 20) for _ in range(3000)],
        darts_in_circle: lambda rng: list(range(3000)),
        prime_factors: lambda rng: [rng.randrange(2, 10**7) for _ in range(30_000)],
    },
    "text": {
        edit_distance: lambda rng: reads(rng, 2000, 100),
        longest_open_frame: lambda rng: reads(rng, 30_000, 400),
        commonest_kmer: lambda rng: reads(rng, 30_000, 400),
        reverse_complement: lambda rng: reads(rng, 80_000, 400),
        run_lengths: lambda rng: reads(rng, 25_000, 400),
        translated: lambda rng: reads(rng, 100_000, 400),
    },
    "parsing": {
        request_of: lambda rng: log_lines(rng, 150_000),
        weighted_depth: lambda rng: annotations(rng, 800_000),
        reference_span: lambda rng: cigars(rng, 400_000),
        mean_reading: lambda rng: station_lines(rng, 500_000),
        masked: lambda rng: log_lines(rng, 200_000),
    },
}


def case(name):
    """A function and its records, the same in every process."""
    function, make = next(
        each for kind in CASES.values() for each in kind.items() if each[0].__name__ == name
    )
    return function, make(random.Random(0))
