"""perf.data that a test machine cannot record: of hardware events, newer versions of perf, other
machines, and damage."""

import os
import struct
from pathlib import Path

import perf_files as made
from harness import STACKREEL, Scenario
from perf_files import CPU_CLOCK, CYCLES, KERNEL_TEXT, ROUND_END, USUAL, event, sample, words

CLOCK = [event(CPU_CLOCK, "cpu-clock:ppp")]
START = [made.comm(7, "app", 1000, is_exec=True), made.mapping(7, 0x1000, 0x1000, "/gone/app", time=1001)]
SAMPLES = [sample(7, 2000 + index, 250, [0x1010 + index, 0x1801]) for index in range(50)]
TOTALS = "select kind, unit, samples, value from recording_totals join kinds using (kind) order by kind"


class Made(Scenario):
    def load(self, data, *options, status=0):
        (self.dir / "perf.data").write_bytes(data)
        return self.stackreel("analyze", "perf.data", "-o", "run.db", *options, status=status,
                              env={"HOME": str(self.dir), "TMPDIR": str(self.dir)}).stderr

    def folded(self):
        return self.stackreel("export", "run.db", "--format", "folded", "-o", "-").stdout.splitlines()

    def own_losses(self):
        return {reason: count for reason, count in self.losses().items() if reason.startswith("perf_")}


class Events(Made):
    def test_counters_are_not_shown_as_time(self):
        names = ["cycles:P", "instructions:uppp", "cpu_atom/cycles/P", "sched:sched_switch", "cycles", "cpu"]
        events = [event(CYCLES, name) for name in names] + [event(made.DUMMY, "dummy:HG")]
        samples = [sample(7, 2000 + number, 1000 * number + more, [0x1010], event_id=number)
                   for number in range(1, 7) for more in (0, 1)]
        self.load(made.perf_file(events, START + samples))
        kinds = ["cycles", "instructions:u", "cpu_atom/cycles/", "sched:sched_switch", "cycles#5", "cpu#6"]
        self.assertEqual(self.rows(TOTALS), sorted((kind, "count", 2, 2000 * number + 1)
                                                   for number, kind in enumerate(kinds, 1)))

    def test_diff_knows_that_cycles_are_sampled(self):
        for name, count in (("old", 30), ("new", 33), ("far", 300)):
            samples = [sample(7, 2000 + index, 10**6, [0x1010]) for index in range(count)]
            (self.dir / name).write_bytes(made.perf_file([event(CYCLES, "cycles")], START + samples))
        self.stackreel("analyze", "old", "new")
        self.assertIn("it counts once", self.stackreel("analyze", "run.db", "new").stderr)
        self.assertEqual(self.rows("select source, samples from recordings join recording_totals"
                                   " using (recording_id)"), [("old", 30), ("new", 33)])
        self.stackreel("diff", "old", "new", "--fail-above", "5")
        self.assertNotIn(self.stackreel("diff", "old", "far", "--fail-above", "5", status=None).returncode, (0, 1, 2))

    def test_a_group_that_its_leader_samples(self):
        events = [event(CYCLES, name, USUAL | made.READ, read_format=12) for name in ("cycles", "misses")]
        samples = [sample(7, 2000 + cycles, 1, [0x1010], read=words(2, cycles, 1, misses, 2))
                   for cycles, misses in ((100, 5), (250, 5), (300, 9))]
        self.load(made.perf_file(events, START + samples))
        self.assertEqual(self.rows(TOTALS), [("cycles", "count", 3, 300), ("misses", "count", 2, 9)])

    def test_the_processors_list_of_calls(self):
        lbr = event(CYCLES, "cycles", USUAL | made.BRANCHES, branches=1 << 11 | 1 << 17)
        calls = words(2, 99, 0x1200, 0x1000, 0, 0x1300, 0x1100, 0)
        self.load(made.perf_file([lbr], START + [sample(7, 2000, 5, [0x1010], rest=calls)]))
        self.assertEqual(self.folded(), ["app+0x300;app+0x200;app+0x10 5"])

    def test_a_chain_ends_where_it_leaves_the_code(self):
        self.load(made.perf_file(CLOCK, START + [sample(7, 2000, 5, [0x1010, 0x1801, 0xDEAD, 0x1901])]))
        self.assertEqual(self.folded(), ["app+0x800;app+0x10 5"])
        self.assertEqual(self.rows("select ending from stacks"), [("unwind",)])

    def test_stacks_that_cannot_be_unwound_are_counted(self):
        dwarf = event(CPU_CLOCK, "cpu-clock", USUAL | made.REGISTERS | made.STACK, registers=0x1C0)
        of_32_bits = sample(7, 2000, 5, [0x1010], rest=words(1, 0x7000, 0x7000, 0x1010, 16, 0, 0, 16))
        without_copy = sample(7, 2001, 5, [0x1010], rest=words(0, 0))
        of_guest = made.record(9, without_copy[8:], 5)
        self.load(made.perf_file([dwarf], START + [of_32_bits, without_copy, of_guest]))
        self.assertEqual(self.own_losses(), {"perf_not_unwound": 2})

    def test_periods_that_no_sum_could_hold_are_damage(self):
        self.load(made.perf_file(CLOCK, START + [sample(7, 2000, 2**48, [0x1010])] * (2**14 + 3)))
        self.assertEqual((self.rows(TOTALS), self.own_losses()),
                         ([("cpu", "nanoseconds", 2**14, 2**62)], {"perf_records_damaged": 3}))

    def test_what_perf_lost_is_counted_once(self):
        more = [made.lost(3, 3000), made.lost(4, 3001), made.timed(13, words(7), 0), made.timed(5, words(0, 1, 1), 3002),
                sample(7, 3003, 1, [made.DEFERRED_PART, 5], [KERNEL_TEXT]), made.record(71, words(16)), words(0, 0)]
        self.load(made.perf_file(CLOCK, START + more + SAMPLES))
        self.assertEqual(self.own_losses(), {"perf_samples_lost": 7, "perf_throttled": 1, "perf_chain_missing": 1,
                                             "perf_kernel_unknown": 1, "perf_trace_not_decoded": 1})
        self.assertEqual(self.value("select count(*) from events"), 51)


class Order(Made):
    def test_a_mapping_may_come_a_round_after_its_samples(self):
        records = START + [ROUND_END, sample(7, 3000, 1, [0x5010]), sample(7, 5000, 2, [0x5010]), ROUND_END,
                           made.mapping(7, 0x5000, 0x1000, "/gone/first", time=2500),
                           made.mapping(7, 0x5000, 0x1000, "/gone/second", time=4000), ROUND_END]
        self.load(made.perf_file(CLOCK, records))
        self.assertCountEqual(self.folded(), ["first+0x10 1", "second+0x10 2"])

    def test_samples_that_lose_their_time_are_counted(self):
        times = (2000, 0, 2**64 - 2**32, 10**9 - 5)
        self.load(made.perf_file(CLOCK, START + [sample(7, 10**9, 1, [0x1010]), ROUND_END, ROUND_END] +
                                 [sample(7, time, 1, [0x1010]) for time in times]))
        self.assertEqual(self.own_losses(), {"perf_times_unknown": 3})

    def test_a_chain_that_comes_after_its_samples(self):
        records = START + [sample(7, 2000, 1, [made.DEFERRED_PART, 5], [KERNEL_TEXT]),
                           sample(7, 2001, 2, [made.DEFERRED_PART, 6], [KERNEL_TEXT]), ROUND_END, ROUND_END,
                           sample(7, 2002, 4, [made.DEFERRED_PART, 5], [KERNEL_TEXT]),
                           made.deferred_chain(6, [0x1020], 2003), made.deferred_chain(5, [0x1010, 0x1801], 2004)]
        self.load(made.perf_file(CLOCK, records))
        self.assertCountEqual(self.folded(), ["app+0x800;app+0x10;[unnamed kernel code] 5", "app+0x20;[unnamed kernel code] 2"])
        self.assertEqual(self.rows("select time_ns from events order by value"), [(1000,), (1001,), (1002,)])

    def test_forks_execs_and_a_pid_that_is_used_again(self):
        records = START + [
            made.fork(8, 7, 2000), sample(8, 2100, 1, [0x1010]), made.comm(8, "renamed", 2200),
            sample(8, 2300, 2, [0x1010]), made.comm(8, "other", 2400, is_exec=True),
            made.mapping(8, 0x1000, 0x1000, "/gone/other", time=2401), sample(8, 2500, 3, [0x1010]),
            made.leave(8, 2600), made.fork(8, 7, 2700), sample(8, 2800, 4, [0x1010])]
        self.load(made.perf_file(CLOCK, records))
        self.assertEqual(self.rows("select thread, function from events join stack_frames using (stack_id) order by value"),
                         [("app", "app+0x10"), ("renamed", "app+0x10"), ("other", "other+0x10"), ("app", "app+0x10")])
        self.assertEqual(self.rows("select command, parent_pid, start_ns, end_ns from processes order by 3"),
                         [("app", 7, 1000, 1400), ("other", 7, 1400, 1600), ("app", 7, 1700, None)])

    def test_both_kinds_of_compressed_record_may_cut_any_other(self):
        for is_padded in (False, True):
            packed = made.compressed(START + SAMPLES, 37, is_padded)
            for data in (made.perf_file(CLOCK, packed), made.perf_pipe(CLOCK, packed)):
                self.load(data)
                self.assertEqual((self.rows(TOTALS), self.own_losses()), ([("cpu", "nanoseconds", 50, 12500)], {}))
        self.assertEqual(sorted(os.listdir(self.dir)), ["perf.data", "run.db"])


class OtherMachines(Made):
    def test_the_cached_symbols_of_a_kernel_that_has_moved(self):
        moved = KERNEL_TEXT + 0x200000
        records = [made.kernel_mapping(moved), made.kernel_symbol(2**64 - 8192, 64, "bpf_prog_1"), *START,
                   sample(7, 2000, 5, [0x1010], [2**64 - 8190, moved + 0x110, moved + 0x200])]
        data = made.perf_file(CLOCK, records, [made.build_id("[kernel.kallsyms]", "ab" * 20, made.IN_KERNEL)])
        self.assertIn("perf_kernel_unknown", self.load(data))
        self.assertEqual(self.folded(), ["app+0x10;[unnamed kernel code];bpf_prog_1 5"])
        cache = self.dir / ".debug/.build-id/ab" / ("ab" * 19)
        cache.mkdir(parents=True)
        names = ["_text", "inner", "outer", "_etext"]
        (cache / "kallsyms").write_text("".join(
            f"{KERNEL_TEXT + offset:x} T {name}\n" for offset, name in zip((0, 0x100, 0x180, 0x200), names)))
        self.load(data)
        self.assertEqual(self.folded(), ["app+0x10;outer;inner;bpf_prog_1 5"])
        charged = self.stackreel("export", "run.db", "--charge", "own", "--format", "folded", "-o", "-")
        self.assertEqual(charged.stdout, "app+0x10 5\n")

    def test_a_live_process_with_a_recorded_pid_is_not_looked_at(self):
        pid = self.start("sleep", "600").pid
        dwarf = event(CPU_CLOCK, "cpu-clock", USUAL | made.REGISTERS | made.STACK, registers=0x1C0)
        copy = words(2, 0x7000, 0x7000, 0x9010, 16, 0, 0, 16)
        records = [made.mapping(pid, 0x9000, 0x1000, "//anon"), sample(pid, 2000, 5, rest=copy)]
        (self.dir / "perf.data").write_bytes(made.perf_file([dwarf], records))
        self.execute("strace", "-f", "-o", "calls", STACKREEL, "analyze", "perf.data", env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertNotRegex((self.dir / "calls").read_text(), rf"/proc/{pid}\b|process_vm_readv|pidfd_open|kill\(")
        self.assertEqual(self.rows("select pid, command from processes"), [(pid, "[unknown]")])
        self.assertEqual(self.rows("select * from process_stats"), [])

    def test_generated_code_is_named_by_its_map(self):
        pid = 2**30 + os.getpid()  # above any real one
        data = made.perf_file(CLOCK, [made.mapping(pid, 0x9000, 0x1000, "//anon"), sample(pid, 9, 5, [0x9010, 0x9200])])
        self.assertIn("perf_map_missing", self.load(data))
        perf_map = Path(f"/tmp/perf-{pid}.map")
        self.addCleanup(perf_map.unlink)
        perf_map.write_text("9000 100 old\n9000 100 inner\n9100 100 outer\n")
        self.load(data)
        self.assertEqual(self.folded(), ["outer;inner 5"])

    def test_a_named_binary_does_not_stand_for_every_program(self):
        records = [made.comm(7, "big", 1, is_exec=True), made.mapping(7, 0x1000, 1 << 30, "/gone/big", 0x2000, 2),
                   sample(7, 3, 5, [0x1500])]
        self.load(made.perf_file(CLOCK, records), "--binary", "/bin/true")
        self.assertEqual((self.folded(), "import_file_unchecked" in self.losses()), (["big+0x2500 5"], False))

    def test_the_time_of_day(self):
        features = {21: words(2000, 2049), 29: struct.pack("<II", 1, 1) + words(10**18, 500)}
        self.load(made.perf_file(CLOCK, START + SAMPLES, features=features))
        self.assertEqual(self.rows("select host, command, start_unix_ns, duration_ns from recordings"),
                         [("elsewhere", "perf record", 10**18 + 1500, 49)])


class Damage(Made):
    def test_refusals_name_the_file_and_the_cause(self):
        whole = made.perf_file(CLOCK, START + SAMPLES)
        for data, cause in ((b"2ELIFREP" + whole[8:], "big-endian"), (b"PERFFILE" + whole[8:], "version 2"),
                            (made.perf_file(CLOCK, START, processor="riscv64"), "processor riscv64"),
                            (made.perf_file(CLOCK, START, features={19: b""}), "perf stat"),
                            (made.perf_file(CLOCK, START, features={24: b""}), "perf.data.0"),
                            (whole[:60], "cut short"), (whole[:150], "cut short"), (made.perf_pipe([], []), "no event")):
            self.assertRegex(self.load(data, status=1), f"^stackreel: perf.data.*{cause}")
            self.assertEqual(os.listdir(self.dir), ["perf.data"])

    def test_a_part_that_is_a_pipe_is_not_waited_for(self):
        os.mkfifo(self.dir / "perf.data.0")
        self.assertIn("perf.data.0 as a regular file", self.load(made.perf_file(CLOCK, START, features={24: b""}), status=1))

    def test_what_comes_before_a_cut_or_damage_is_read(self):
        whole = made.perf_file(CLOCK, START + SAMPLES)
        tenth, end = whole.index(SAMPLES[10]), whole.index(SAMPLES[-1]) + len(SAMPLES[-1])
        packed = made.compressed(START + SAMPLES[:10], 500, True)
        # Each block is 128 KiB of ones, which read as records of 257 bytes.
        bomb = made.record(81, b"\x28\xb5\x2f\xfd\x00\x50" + b"\x02\x00\x10\x01" * 257)
        for data, count, loss in (
                (made.perf_file(CLOCK, START + SAMPLES + [bomb]), 50, "perf_rest_damaged"),
                (whole[:tenth + 20], 10, "perf_cut_short"), (whole[:tenth], 10, "perf_cut_short"),
                (whole[:48] + bytes(8) + whole[56:end], 50, "perf_cut_short"),
                (whole[:end + 20], 50, "perf_header_cut_short"),
                (made.perf_pipe(CLOCK, START + SAMPLES)[:-4], 49, "perf_cut_short"),
                (whole[:tenth] + bytes(8) + whole[tenth + 8:], 10, "perf_rest_damaged"),
                (made.perf_file(CLOCK, packed + [made.record(81, b"\xff" * 8)] + SAMPLES), 10, "perf_rest_damaged"),
                (made.perf_file(CLOCK, START + [made.record(9, words(1, 2))] + SAMPLES), 50, "perf_records_damaged")):
            self.assertIn(loss, self.load(data))
            self.assertEqual((self.value("select count(*) from events"), self.own_losses()), (count, {loss: 1}))


class Commands(Made):
    def test_each_takes_the_file_itself_and_none_replaces_it(self):
        data = made.perf_file(CLOCK, START + SAMPLES)
        (self.dir / "a").write_bytes(data)
        (self.dir / "b").write_bytes(data)
        for command, expected in ((["top", "a", "--pid", "7", "--to", "1010ns"], "from 10 samples"),
                                  (["info", "a"], "(perf)"), (["query", "a", "by-thread"], "app"),
                                  (["export", "a", "--format", "folded", "-o", "-"], "app+0x800;app+0x10 250"),
                                  (["report", "a", "-o", "-"], "<html"), (["diff", "a", "b"], "cpu")):
            self.assertIn(expected, self.stackreel(*command).stdout)
        self.assertIn("holds a recording", self.stackreel("analyze", "a", "-o", "b", status=1).stderr)
        self.assertIn("--base", self.stackreel("analyze", "a", "--base", "b", status=2).stderr)
        self.assertIn("temporary file in /absent", self.stackreel("analyze", "a", status=1, env={"TMPDIR": "/absent"}).stderr)
