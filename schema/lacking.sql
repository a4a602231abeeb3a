-- Stands in, for one connection, for the relations that an earlier release's database lacks.
create temp view process_stats (recording_id, pid, time_ns, cpu_ns, rss_bytes, threads,
                                anonymous_bytes, process_id) as
select 0, 0, 0, 0, 0, 0, 0, 0 where 0;

create temp view coverage (recording_id, kind, recorded, expected) as
select 0, '', 0, 0 where 0;
