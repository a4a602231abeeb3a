"""Builds, writes and reads JSON: `json_work.py batches N`, or `json_work.py seconds N` of CPU."""

import json
import sys
import time
import zlib


def one_batch(seed: int) -> int:
    orders = [
        {
            "id": seed * 1000 + number,
            "customer": f"customer-{number % 97}",
            "paid": number % 3 == 0,
            "items": [{"sku": f"sku-{number}-{item}", "price": item * 1.25} for item in range(4)],
        }
        for number in range(1000)
    ]
    text = json.dumps(orders)
    items = sum(len(order["items"]) for order in json.loads(text))
    return zlib.crc32(text.encode(), items)


def main(unit: str, amount: float) -> None:
    batches = checksum = 0
    while (batches if unit == "batches" else time.process_time()) < amount:
        checksum ^= one_batch(batches)
        batches += 1
    print(f"checksum {checksum}\ncpu_ns {time.process_time_ns()}")


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
