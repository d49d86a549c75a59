"""Drops repeated orders and archives the rest. docs/guides/languages.md finds the slow steps."""

import json
import zlib

Order = dict[str, int]


def load_orders(count: int) -> list[Order]:
    ids = (number * 7919 % 5003 for number in range(count))
    return [{"id": order_id, "cents": order_id % 977} for order_id in ids]


def drop_repeats(orders: list[Order]) -> list[Order]:
    kept: list[Order] = []
    for order in orders:
        if order not in kept:
            kept.append(order)
    return kept


def archive(orders: list[Order]) -> bytes:
    return zlib.compress(json.dumps(orders * 16).encode(), level=9)


def main() -> None:
    orders = drop_repeats(load_orders(8000))
    print(f"{len(orders)} orders in {len(archive(orders))} bytes")


if __name__ == "__main__":
    main()
