"""Summarises each weather station's readings: python examples/station_means.py READINGS RESULT"""

import sys

import dryas


def celsius(row):
    return row.celsius


def summary(group):
    mean, high = group.mean(celsius, skip_none=True), group.max(celsius, skip_none=True)
    return {"station": group.key, "mean": mean, "high": high}


readings, result = sys.argv[1:]
stations = dryas.read_csv(readings).group_by(lambda row: row.station).map(summary)
stations.sort_by(lambda station: station["station"]).write_csv(result)
print("wrote", result)
