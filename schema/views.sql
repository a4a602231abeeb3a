-- The public relations, described in docs/sql.md. Later releases keep them and may add to them.

create view events as
select e.event_id, c.recording_id, c.kind, e.time_ns, c.pid, c.tid, c.thread, c.phase, e.stack_id,
       coalesce(e.count, 1.0) as count, coalesce(e.value, e.raw_value) as value, e.raw_value,
       coalesce(e.samples, 1) as samples, c.state, c.reason,
       case when e.stretch_id is not null then coalesce(
           (select span_id from span where span_id = e.stretch_id),
           (select span_id from later_stretch where stretch_id = e.stretch_id)) end as span_id,
       c.idle
from event e
cross join context c on c.context_id = e.context_id
where not c.carried and (c.sampling <> 'mapping' or c.process_id is null); -- an import's are events

create view event_labels as
select e.event_id, l.key, l.value
from event e
cross join context c on c.context_id = e.context_id
cross join label l on l.label_set_id = c.label_set_id;

create view allocations as
select c.recording_id, c.pid, e.stack_id, e.raw_value as size, coalesce(e.count, 1.0) as count,
       coalesce(e.value, e.raw_value) as value, e.time_ns as alloc_ns, e.end_ns as free_ns,
       c.tid, c.thread, c.phase, c.carried, e.event_id, c.process_id,
       case when e.stretch_id is not null then coalesce(
           (select span_id from span where span_id = e.stretch_id),
           (select span_id from later_stretch where stretch_id = e.stretch_id)) end as span_id
from event e
cross join context c on c.context_id = e.context_id
where c.sampling = 'heap' and c.process_id is not null;

-- The same with mappings too. `kind` is the one that a block is part of while it is live.
create view memory_blocks as
select c.recording_id, c.pid, e.stack_id, e.raw_value as size, coalesce(e.count, 1.0) as count,
       coalesce(e.value, e.raw_value) as value, e.time_ns as alloc_ns, e.end_ns as free_ns,
       c.tid, c.thread, c.phase, c.carried, e.event_id, c.process_id,
       case when e.stretch_id is not null then coalesce(
           (select span_id from span where span_id = e.stretch_id),
           (select span_id from later_stretch where stretch_id = e.stretch_id)) end as span_id,
       case c.sampling when 'heap' then 'inuse' else c.kind end as kind
from event e
cross join context c on c.context_id = e.context_id
where c.sampling in ('heap', 'mapping') and c.process_id is not null;

create view waits as
select e.event_id, c.recording_id, c.kind, e.time_ns, c.pid, c.tid, c.thread, c.phase, e.stack_id,
       coalesce(e.count, 1.0) as count, coalesce(e.end_ns - e.time_ns, e.raw_value) as duration_ns,
       c.open,
       case when e.stretch_id is not null then coalesce(
           (select span_id from span where span_id = e.stretch_id),
           (select span_id from later_stretch where stretch_id = e.stretch_id)) end as span_id
from event e
cross join context c on c.context_id = e.context_id
where c.sampling = 'wait' and c.process_id is not null and e.samples is null;

-- As `events`, and it also has the kinds inuse and peak: the allocations that make them up. Their
-- names are constants so that a query for another kind skips these parts. Those of mappings may
-- have been renamed, and are skipped by starting from `kind`.
create view costs as
select event_id, recording_id, kind, pid, tid, thread, phase, stack_id, count, value,
       state, reason, span_id, idle
from events
union all
select event_id, recording_id, 'inuse', pid, tid, thread, phase, stack_id, count, value,
       null, null, span_id, 0
from allocations
where free_ns is null
union all
select a.event_id, a.recording_id, 'peak', a.pid, a.tid, a.thread, a.phase, a.stack_id, a.count,
       a.value, null, null, a.span_id, 0
from peak_run r
cross join allocations a on a.event_id between r.first_event and r.last_event
union all
select b.event_id, b.recording_id, k.name, b.pid, b.tid, b.thread, b.phase, b.stack_id, b.count,
       b.value, null, null, b.span_id, 0
from kind k
cross join memory_blocks b
where k.name in ('mapped', 'stackreel.mapped') and b.kind = k.name and b.free_ns is null
union all
select b.event_id, b.recording_id, k.name, b.pid, b.tid, b.thread, b.phase, b.stack_id, b.count,
       b.value, null, null, b.span_id, 0
from kind k
cross join peak_run r
cross join memory_blocks b on b.event_id between r.first_event and r.last_event
where k.name = (select max(name) from kind where name in ('mapped_peak', 'stackreel.mapped_peak'))
  and b.kind <> 'inuse';

create view totals as
select k.name as kind, t.stack_id, t.samples, t.count, t.value
from total t
join kind k on k.kind_id = t.kind_id;

-- The conditions overlap so that SQLite can start from a stack or from a function.
create view stack_frames as
select s.stack_id, p.position, f.name as function, l.file, l.line,
       (select name from module m where m.module_id = l.module_id) as module, n.inlined, l.module_id,
       l.origin
from path s
join position p on likelihood(p.position >= s.first_position, 0.5)
               and likelihood(p.position <= s.last_position, 0.5)
join node n on n.node_id = cast(substr(s.nodes, 8 * (p.position - s.first_position) + 1, 8) as integer)
           and s.tier = n.level / 128
           and s.rank between n.first_rank and n.last_rank
           and p.position = s.depth - 1 - n.level
join location l on l.location_id = n.location_id
join function f on f.function_id = l.function_id;

create view stacks as
select s.stack_id, s.depth, f.name as leaf,
       coalesce(t.folded, (select group_concat(function, ';')
                           from (select function from stack_frames
                                 where stack_id = s.stack_id order by position desc))) as folded,
       s.ending
from stack s
left join function f on f.function_id = s.leaf_function_id
left join stack_text t on t.stack_id = s.stack_id;

-- `defined_in` is the file of most locations, as in main_files of analyzer/profile/namesakes.c.
create view function_totals as
select k.name as kind, f.name as function, t.self, t.total,
       coalesce((select l.file from location l where l.function_id = t.function_id and l.file <> ''
                 group by l.file order by count(*) desc, l.file limit 1), '') as defined_in
from function_total t
join kind k on k.kind_id = t.kind_id
join function f on f.function_id = t.function_id;

create view call_totals as
select k.name as kind, caller.name as caller, callee.name as callee, t.total
from call_total t
join kind k on k.kind_id = t.kind_id
join function caller on caller.function_id = t.caller_id
join function callee on callee.function_id = t.callee_id;

create view recordings as
select recording_id, host, command, start_unix_ns, duration_ns, complete_from_ns, source, format,
       state, state = 'finished' as finished, peak_ns, processor
from recording;

create view recording_tags as
select recording_id, key, value
from tag;

create view recording_totals as
select r.recording_id, k.name as kind, r.period, r.samples, r.count, r.value
from recording_kind r
join kind k on k.kind_id = r.kind_id;

create view kinds as
select k.name as kind, k.unit,
       (select max(period) from recording_kind r where r.kind_id = k.kind_id) as period
from kind k;

create view phases as
select recording_id, name, start_ns, end_ns
from phase;

create view processes as
select recording_id, pid, command, parent_pid, start_ns, end_ns, process_id,
       coalesce((select t.title from title t where t.process_id = p.process_id group by t.title
                 order by sum(t.end_ns - t.start_ns) desc, t.title limit 1),
                rtrim(command)) as title
from process p;

create view process_titles as
select p.recording_id, p.pid, t.start_ns, t.end_ns, t.title, t.process_id
from title t
cross join process p on p.process_id = t.process_id;

create view modules as
select name as module, build_id, debug_info, path, problem, module_id
from module;

create view losses as
select recording_id, reason, count, meaning
from loss;

create view process_stats as
select p.recording_id, p.pid, u.time_ns, u.cpu_ns, u.rss_bytes, u.threads, u.anonymous_bytes,
       u.process_id
from usage u
cross join process p on p.process_id = u.process_id;

create view coverage as
select recording_id, kind, recorded, expected
from account
where kind <> 'waits';

create view spans as
select n.recording_id, s.span_id,
       case when s.parent_stretch_id is not null then coalesce(
           (select span_id from span where span_id = s.parent_stretch_id),
           (select span_id from later_stretch where stretch_id = s.parent_stretch_id)) end as parent_id,
       n.name, s.start_ns, s.duration_ns, n.pid, s.id, s.open, s.between_ns
from span s
cross join span_name n on n.span_name_id = s.span_name_id;

create view loop_stalls as
select l.recording_id, l.pid, l.tid, l.thread, s.start_ns, s.duration_ns, s.open
from stall s
cross join loop l on l.loop_id = s.loop_id;
