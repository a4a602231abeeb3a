-- Stands in, for one connection, for what an earlier database lacks. A part runs if the database has
-- no relation, or column of `recordings`, of the name in its heading.

-- without coverage
create temp view process_stats (recording_id, pid, time_ns, cpu_ns, rss_bytes, threads,
                                anonymous_bytes, process_id) as
select 0, 0, 0, 0, 0, 0, 0, 0 where 0;

create temp table usage (process_id, time_ns, cpu_ns, rss_bytes, anonymous_bytes, threads);

create temp view coverage (recording_id, kind, recorded, expected) as
select 0, '', 0, 0 where 0;

-- without recording_tags
create temp view recording_tags (recording_id, key, value) as select 0, '', '' where 0;

-- without function_home
create temp view function_home as
select function_id, (select file from main.location l where l.function_id = f.function_id
                     group by file order by file = '', count(*) desc, file limit 1) as file,
       0 as is_unique
from main.function f
where name in (select name from main.function group by name having count(*) > 1);

-- without library_rule
create temp table library_rule (rule_id, place, rule);

-- without process_titles
create temp view processes as select *, rtrim(command) as title from main.processes;

create temp view process_titles (recording_id, pid, start_ns, end_ns, title, process_id) as
select 0, 0, 0, 0, '', 0 where 0;

-- without spans
create temp view events as
select *, null as state, null as reason, null as span_id, 0 as idle from main.events;

create temp view costs as
select *, null as state, null as reason, null as span_id, 0 as idle from main.costs;

create temp view allocations as select *, null as span_id from main.allocations;
create temp view waits as select *, null as span_id from main.waits;
create temp view stack_frames as select *, 'native' as origin from main.stack_frames;

create temp view spans (recording_id, span_id, parent_id, name, start_ns, duration_ns, pid, id, open,
                        between_ns) as
select 0, 0, 0, '', 0, 0, 0, 0, 0, 0 where 0;

create temp view loop_stalls (recording_id, pid, tid, thread, start_ns, duration_ns, open) as
select 0, 0, 0, '', 0, 0, 0 where 0;

create temp view event as select *, null as stretch_id from main.event;
create temp view subtotal as select *, 0 as activity_id from main.subtotal;

create temp view context as
select *, null as activity_id, null as state, null as reason, 0 as idle from main.context;

create temp table loop (loop_id, recording_id, pid, tid, thread);
create temp table stall (loop_id, start_ns, duration_ns, open);
create temp table activity (activity_id, state, reason, idle);
create temp table span (span_id, parent_stretch_id, span_name_id, start_ns, duration_ns, id, open,
                        between_ns);
create temp table later_stretch (stretch_id, parent_stretch_id, span_id);
create temp table span_name (span_name_id, recording_id, pid, name);

-- without recordings.processor
create temp view recordings as
select *, case when format in ('log', 'perf') then 'x86_64' end as processor from main.recordings;

-- without memory_blocks
create temp view memory_blocks as select *, 'inuse' as kind from allocations;
