-- The public relations, described in docs/fleet-sql.md. They show committed rows only.
-- An old server takes one join in a select, and lets an alias hide a column; hence the nesting.
-- The stored ids of processes, stretches and spans are of one recording, so it is hashed into them.
-- The comments in C's style are part of a view when filtered.sql is applied.
-- A semicolon ends a view, so one in a text is written as \x3B.

-- These six are private.
create view if not exists commits as
select *
from {db}.recording{all}
where commit_id in (select last_commit_id from {db}.last_commit);

create view if not exists stored_contexts as
select context_id, kind, sampling, process_id = 0 as is_import, carried, open, idle,
       intDiv(cityHash64(recording_id, process_id), 2) as process_key,
       if(is_import, null, pid) as pid_or_null, if(is_import, null, tid) as tid_or_null,
       if(is_import and thread = '', null, thread) as thread_or_null, nullIf(phase, '') as phase_or_null,
       nullIf(state, '') as state_or_null, nullIf(reason, '') as reason_or_null,
       labels.key as label_keys, labels.value as label_values
from {db}.context
where batch_id in (select batch_id from {db}.committed_batch) /* and {passes_filter} */;

create view if not exists stored_events as
select bitShiftLeft(batch_id % 8796093022208, 20) + serial as event_id, recording_id, stack_id, time_ns,
       raw_value, end_ns, process_end_ns, value, count, samples,
       if(stretch_id = 0, null, intDiv(cityHash64(recording_id, stretch_id), 2)) as stretch_key,
       kind, sampling, is_import, carried, open, idle, process_key, pid_or_null, tid_or_null, thread_or_null,
       phase_or_null, state_or_null, reason_or_null, label_keys, label_values
from {db}.event{all} as e
all inner join (select * from {db}.stored_contexts) as c using context_id /* where {is_chosen_stretch} */;

create view if not exists stored_totals as
select recording_id, kind, stack_id, samples as some_samples, count as some_count, value as some_value
from {db}.total{all}
where batch_id in (select batch_id from {db}.committed_batch);

create view if not exists stored_processes as
select recording_id, pid, command, parent_pid, start_ns, end_ns,
       intDiv(cityHash64(recording_id, process_id), 2) as process_key
from {db}.process{all}
where batch_id in (select batch_id from {db}.committed_batch);

create view if not exists stored_stretches as
select recording_id, stretch_id as serial, later, name, pid, id, start_ns, duration_ns, between_ns, open,
       intDiv(cityHash64(recording_id, stretch_id), 2) as stretch_key,
       intDiv(cityHash64(recording_id, parent_stretch_id), 2) as parent_key,
       intDiv(cityHash64(recording_id, span_id), 2) as span_key
from {db}.stretch{all}
where batch_id in (select batch_id from {db}.committed_batch);

create view if not exists recordings as
select recording_id, nullIf(host, '') as host, nullIf(command, '') as command,
       nullIf(start_unix_ns, 0) as start_unix_ns,
       if(format not in ('log', 'perf') and duration_ns = 0, null, duration_ns) as duration_ns,
       if(format not in ('log', 'perf'), null, complete_from_ns) as complete_from_ns,
       source, format, state, state = 'finished' as finished,
       if(peak_ns < 0, null, peak_ns) as peak_ns, nullIf(processor, '') as processor, number
from {db}.commits as c
all inner join (select pushed.2 as recording_id, number
                from (select arraySort(groupArray((pushed_unix_ns, recording_id))) as in_order
                      from {db}.commits)
                array join in_order as pushed, arrayEnumerate(in_order) as number) as n using recording_id;

create view if not exists recording_tags as
select recording_id, tags.key as key, tags.value as value
from {db}.commits array join tags;

create view if not exists recording_totals as
select recording_id, kinds.name as kind, kinds.period as period, kinds.samples as samples,
       kinds.count as count, kinds.value as value
from {db}.commits array join kinds;

create view if not exists kinds as
select kinds.name as kind, kinds.unit as unit, max(kinds.period) as period
from {db}.commits array join kinds
group by kind, unit;

create view if not exists phases as
select recording_id, phases.name as name, phases.start_ns as start_ns, phases.end_ns as end_ns
from {db}.commits array join phases;

create view if not exists losses as
select recording_id, losses.reason as reason, losses.count as count, nullIf(losses.meaning, '') as meaning
from {db}.commits array join losses;

create view if not exists coverage as
select recording_id, accounts.kind as kind, accounts.recorded as recorded, accounts.expected as expected
from {db}.commits array join accounts
where kind != 'waits';

create view if not exists modules as
select first.1 as module, first.2 as build_id, first.3 as debug_info, first.4 as path,
       nullIf(first.5, '') as problem, module_id
from (select modules.id as module_id,
             argMin((modules.name, modules.build_id, modules.debug_info, modules.path, modules.problem),
                    pushed_unix_ns) as first
      from {db}.commits array join modules
      group by module_id);

create view if not exists process_titles as
select recording_id, pid, start_ns, end_ns, title, process_key as process_id
from (select recording_id, start_ns, end_ns, title, intDiv(cityHash64(recording_id, process_id), 2) as process_key
      from {db}.title{all}
      where batch_id in (select batch_id from {db}.committed_batch)) as t
all inner join (select process_key, pid from {db}.stored_processes) as p using process_key;

create view if not exists processes as
select recording_id, pid, command, parent_pid, start_ns, nullIf(end_ns, 9223372036854775807) as end_ns,
       process_key as process_id, if(titles = 0, replaceRegexpOne(command, ' +$', ''), longest_title) as title
from {db}.stored_processes as p
all left join (select process_key, count() as titles, argMin(title, (-held_ns, title)) as longest_title
               from (select process_id as process_key, title, sum(end_ns - start_ns) as held_ns
                     from {db}.process_titles
                     group by process_key, title)
               group by process_key) as t using process_key;

create view if not exists process_stats as
select recording_id, pid, time_ns, cpu_ns, nullIf(rss_bytes, 0) as rss_bytes, nullIf(threads, 0) as threads,
       nullIf(anonymous_bytes, 0) as anonymous_bytes, process_key as process_id
from (select recording_id, time_ns, cpu_ns, rss_bytes, threads, anonymous_bytes,
             intDiv(cityHash64(recording_id, process_id), 2) as process_key
      from {db}.usage{all}
      where batch_id in (select batch_id from {db}.committed_batch)) as u
all inner join (select process_key, pid from {db}.stored_processes) as p using process_key;

create view if not exists events as
select event_id, recording_id, kind, if(is_import, null, time_ns) as time_ns, pid_or_null as pid,
       tid_or_null as tid, thread_or_null as thread, phase_or_null as phase, stack_id, count, value,
       raw_value, samples, state_or_null as state, reason_or_null as reason, stretch_key as stretch_id,
       idle, label_keys, label_values
from {db}.stored_events
where not carried and (sampling != 'mapping' or is_import);

create view if not exists event_labels as
select event_id, key, label as value
from {db}.stored_events array join label_keys as key, label_values as label;

create view if not exists memory_blocks as
select recording_id, pid_or_null as pid, stack_id, raw_value as size, count, value, time_ns as alloc_ns,
       nullIf(end_ns, 9223372036854775807) as free_ns, tid_or_null as tid, thread_or_null as thread,
       phase_or_null as phase, carried, event_id, process_key as process_id,
       stretch_key as stretch_id, if(sampling = 'heap', 'inuse', kind) as kind
from {db}.stored_events
where sampling in ('heap', 'mapping') and not is_import;

create view if not exists allocations as
select recording_id, pid, stack_id, size, count, value, alloc_ns, free_ns, tid, thread, phase, carried,
       event_id, process_id, stretch_id
from {db}.memory_blocks
where kind = 'inuse';

create view if not exists waits as
select event_id, recording_id, kind, time_ns, pid_or_null as pid, tid_or_null as tid,
       thread_or_null as thread, phase_or_null as phase, stack_id, count,
       if(end_ns = 9223372036854775807, raw_value, end_ns - time_ns) as duration_ns, open,
       stretch_key as stretch_id
from {db}.stored_events
where sampling = 'wait' and not is_import and samples = 1;

-- One pass: each row of stored_events is listed under every kind that it is a part of.
create view if not exists costs as
select event_id, recording_id, cost_kind as kind, pid_or_null as pid, tid_or_null as tid,
       thread_or_null as thread, phase_or_null as phase, stack_id, count, value, state_or_null as state,
       reason_or_null as reason, stretch_key as stretch_id, idle
from (select event_id, recording_id, pid_or_null, tid_or_null, thread_or_null, phase_or_null, stack_id,
             count, value, state_or_null, reason_or_null, stretch_key, idle,
             sampling in ('heap', 'mapping') and not is_import as is_block,
             if(sampling = 'heap', peak_ns, mapped_peak_ns) as moment_ns,
             arrayJoin(arrayFilter((name, holds) -> holds,
                 [kind, if(sampling = 'heap', 'inuse', kind), if(sampling = 'heap', 'peak', mapped_peak)],
                 [not carried and not (is_block and sampling = 'mapping'),
                  is_block and end_ns = 9223372036854775807,
                  is_block and time_ns <= moment_ns and moment_ns < least(end_ns, process_end_ns)])) as cost_kind
      from {db}.stored_events as e
      all inner join (select recording_id, peak_ns, mapped_peak_ns,
                             arrayFirst((name, sampling, shape) -> sampling = 'mapping' and shape = 'peak',
                                        kinds.name, kinds.sampling, kinds.shape) as mapped_peak
                      from {db}.commits) as r using recording_id);

create view if not exists stretches as
select recording_id, stretch_key as stretch_id, span_key as span_id
from {db}.stored_stretches;

create view if not exists spans as
select recording_id, span_key as span_id, nullIf(outer_key, 0) as parent_id, span_name as name,
       first_ns as start_ns, span_ns as duration_ns, span_pid as pid, given_id as id, is_open as open,
       greatest(0, span_ns - worked_ns) as between_ns
from (select recording_id, span_key, argMin(parent_key, serial) as stretch_id, any(name) as span_name,
             min(start_ns) as first_ns, max(start_ns + duration_ns) - first_ns as span_ns,
             any(pid) as span_pid, any(id) as given_id, max(open) as is_open,
             sum(duration_ns - between_ns) as worked_ns
      from {db}.stored_stretches
      where not later
      group by recording_id, span_key) as s
all left join (select stretch_id, span_id as outer_key from {db}.stretches) as o using stretch_id;

create view if not exists loop_stalls as
select recording_id, pid, tid, thread, start_ns, duration_ns, open
from {db}.stall{all}
where batch_id in (select batch_id from {db}.committed_batch);

create view if not exists totals_by_recording as
select recording_id, kind, stack_id, sum(some_samples) as samples, sum(some_count) as count,
       sum(some_value) as value
from {db}.stored_totals
where kind != ''
group by recording_id, kind, stack_id;

create view if not exists totals as
select kind, stack_id, sum(some_samples) as samples, sum(some_count) as count, sum(some_value) as value
from {db}.stored_totals
where kind != ''
group by kind, stack_id;

-- These three are private too. A stack or a location may have two rows.
create view if not exists stored_stacks as
select stack_id, any(ending) as stack_ending, any(locations) as location_ids,
       argMax(inlined, inlined_count) as inlined_flags
from (select * from {db}.stack{all})
where stack_id in (select stack_id from {db}.total{all}
                   where batch_id in (select batch_id from {db}.committed_batch))
group by stack_id;

create view if not exists stored_frames as
select stack_id, place - 1 as position, is_inlined, location.1 as function_id, location.2 as function,
       location.3 as file, location.4 as line, if(build_name = '', location.5, build_name) as module,
       module_id, location.6 as origin
from (select stack_id, location_id, place, is_inlined
      from {db}.stored_stacks
      array join location_ids as location_id, inlined_flags as is_inlined,
                 arrayEnumerate(location_ids) as place) as f
all inner join (select location_id, location, module_id, build_name
                from (select location_id, any((function_id, function, file, line, module, origin)) as location,
                             any(module_id) as module_id
                      from {db}.location{all} group by location_id) as l
                all left join (select module_id, module as build_name from {db}.modules) as m
                    using module_id) as l using location_id;

create view if not exists stack_functions as
select stack_id, arraySort((id, place) -> place, groupArray(function_id), groupArray(position)) as function_ids,
       arraySort((name, place) -> place, groupArray(function), groupArray(position)) as names
from {db}.stored_frames
group by stack_id;

create view if not exists stack_frames as
select stack_id, position, function, file, line, nullIf(module, '') as module, is_inlined as inlined,
       nullIf(module_id, 0) as module_id, origin
from {db}.stored_frames;

create view if not exists stacks as
select stack_id, length(names) as depth, if(empty(names), null, names[1]) as leaf,
       arrayStringConcat(arrayReverse(names), '\x3B') as folded, stack_ending as ending, names as functions
from {db}.stored_stacks as s
all left join {db}.stack_functions as f using stack_id;

create view if not exists function_totals as
select kind, function, self, total, defined_in
from (select kind, function_id, any(name) as function, sumIf(value, place = 1) as self, sum(value) as total
      from (select kind, value, function_ids, names
            from {db}.totals as t all inner join {db}.stack_functions as f using stack_id)
      array join function_ids as function_id, names as name, arrayEnumerate(names) as place,
                 arrayEnumerateUniq(function_ids) as occurrence
      where occurrence = 1
      group by kind, function_id) as sums
all left join (select function_id, argMin(file, (-toInt64(lines), file)) as defined_in
               from (select function_id, file, uniqExact(location_id) as lines
                     from {db}.location{all} where file != '' group by function_id, file)
               group by function_id) as files using function_id;

create view if not exists call_totals as
select kind, any(caller_name) as caller, any(callee_name) as callee, sum(value) as total
from (select kind, value, arrayPopFront(function_ids) as caller_ids, arrayPopBack(function_ids) as callee_ids,
             arrayPopFront(names) as caller_names, arrayPopBack(names) as callee_names
      from {db}.totals as t all inner join {db}.stack_functions as f using stack_id)
array join caller_ids as caller_id, callee_ids as callee_id, caller_names as caller_name,
           callee_names as callee_name, arrayEnumerateUniq(caller_ids, callee_ids) as occurrence
where occurrence = 1
group by kind, caller_id, callee_id;
