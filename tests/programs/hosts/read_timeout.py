"""Puts a timeout on a read with SIGALRM, as Python's manual shows. It takes a number of rounds.

The signal comes from a child, once the read sleeps, so that no result depends on speed. The child
also ends and counts each read that goes back to sleep, where a real program would hang."""

import mmap
import os
import signal
import struct
import sys
import time
from types import FrameType

ROUNDS = int(sys.argv[1])
COUNTER = struct.Struct("i")
progress = mmap.mmap(-1, COUNTER.size)
stat_file = os.open("/proc/self/stat", os.O_RDONLY)
reading_end, writing_end = os.pipe()


def sleeps_in(round_number: int) -> bool:
    """Waits until the parent sleeps in that round's read, or has gone past it."""
    while True:
        before = COUNTER.unpack(progress)[0]
        asleep = b") S " in os.pread(stat_file, 512, 0)
        if COUNTER.unpack(progress)[0] > round_number:
            return False
        if asleep and before == round_number:
            return True
        time.sleep(0.00005)


def send_alarms() -> None:
    hangs = 0
    for round_number in range(ROUNDS):
        sleeps_in(round_number)
        os.kill(os.getppid(), signal.SIGALRM)
        if sleeps_in(round_number):
            hangs += 1
            os.write(writing_end, b".")
    print(f"{hangs} of {ROUNDS} reads outlasted their alarm")


def time_out(number: int, frame: FrameType | None) -> None:
    raise TimeoutError


def read_with_timeouts() -> None:
    for round_number in range(ROUNDS):
        try:
            sum(range(round_number * 37 % 10000))
            os.read(reading_end, 1)
        except TimeoutError:
            progress[:] = COUNTER.pack(round_number + 1)


signal.signal(signal.SIGALRM, time_out)
if os.fork() == 0:
    send_alarms()
else:
    read_with_timeouts()
    os.wait()
