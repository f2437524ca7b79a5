"""Flattens nested orders into a table, and totals them: python examples/nested_json.py ORDERS..."""

import sys

import dryas


def lines_of(order):
    """A flat record for each item of one order."""
    country = order.get("customer", {}).get("country") or "unknown"
    for item in order.get("items", []):
        value = item["price"] * item.get("quantity", 1)
        yield {"order": order["id"], "country": country, "product": item["name"], "value": value}


def total_of(group):
    return group.key, group.sum(lambda line: line["value"])


lines = dryas.read_json(sys.argv[1:]).flat_map(lines_of)
lines.write_parquet("order_lines.parquet")

for country, total in sorted(lines.group_by(lambda line: line["country"]).map(total_of)):
    print(f"{country:8} {total:8.2f}")
