-- How a ready query is answered from ClickHouse. Its text in schema/queries runs in a digest, a
-- temporary SQLite database without events (analyzer/store/digest.h). This file fills the tables of
-- totals and processes there, for a query that reads them. If it also reads events, spans or stalls,
-- it has a file of its name in queries/ here, with steps that run in order. Each has a heading:
--
--   receive NAME (COLUMNS)  ClickHouse's SELECT takes the place of that part of the query's WITH, or
--                           of that relation. It need only give rows that lead to the same answer.
--   send NAME (COLUMNS)     SQLite's SELECT, which may use those parts, becomes an external table.
--   fill TABLE (COLUMNS)    As receive, for a table of schema/tables.sql.
--   kind NAME               The built-in kind that a query without a :kind is about.
--   define NAME             What {NAME} stands for. The first that holds is taken, and a query's own
--                           come first. One that contains itself is repeated for each level of nested
--                           spans, and then stands for {NAME_innermost}.
--
-- A heading may end in "if X" or "unless X", for a parameter or a flag, or in "in parts": the step
-- is then run for a few recordings at a time, to bound the server's memory. ready_terms.c sets the
-- flags and the other terms. Columns whose names begin with "recording" or end in "stack_id" are
-- translated between the server's ids and the digest's.

-- define never
toInt64(9223372036854775807)

-- define process_key
intDiv(cityHash64(recording_id, process_id), 2)

-- define is_in_part
recording_id in (select recording_id from chosen_time)

-- ---- The events that pass the filter: "from {events} where {is_cost}" or "{is_block}" ----

-- define is_listed if is_level
1

-- define is_listed
not carried

-- define is_chosen_context
{is_committed} and {is_in_part} and {is_of_kind} and {passes_filter} and {is_listed} and {is_in_phase}

-- define context_columns
context_id, recording_id as recording, process_id = 0 as is_import, {process_key} as process_key, sampling,
pid, tid, thread, phase, label_set_id, state, reason, idle

-- define contexts
(select {context_columns}, from_ns, to_ns, live_from_ns, live_to_ns, complete_from_ns
 from {db}.context as c
 all inner join chosen_time using recording_id
 where {is_chosen_context})

-- define events
event{all} as e any left join {contexts} as c using context_id

-- define is_chosen_event
context_id in (select context_id from {db}.context where {is_chosen_context}) and {is_chosen_stretch}

-- A block that was live at some time in the level's window. A free after that has not happened.
-- define is_block
{is_chosen_event} and not is_import
and time_ns < live_to_ns and end_ns >= live_from_ns and process_end_ns >= live_from_ns

-- define free_ns
if(end_ns < live_to_ns, end_ns, {never})

-- A row of the relation `costs`. An import has its levels as events, but no times.
-- define is_cost if is_level
{is_chosen_event} and if(is_import, from_ns < to_ns,
                         time_ns < live_to_ns and end_ns >= live_to_ns and process_end_ns >= live_from_ns)

-- define is_cost if cuts
{is_chosen_event} and time_ns < to_ns and time_ns + greatest(raw_value, 1) > from_ns

-- define is_cost if limits_time
{is_chosen_event} and time_ns < to_ns and time_ns >= from_ns

-- define is_cost
{is_chosen_event}

-- ---- An event's columns. Durations are cut to the window, as wait_clip has it. ----
-- A term for which no definition holds stands for the column of its name.

-- define time_ns if cuts
greatest(time_ns, from_ns)

-- define raw_value if cuts
(least(time_ns + raw_value, to_ns) - {time_ns})

-- define value if cuts
if(value = raw_value or raw_value <= 0, value - raw_value + {raw_value},
   toInt64(toFloat64(value) * (least(time_ns + raw_value, to_ns) - time_ns) / greatest(raw_value, 1))
   - toInt64(toFloat64(value) * ({time_ns} - time_ns) / greatest(raw_value, 1)))

-- define count if cuts
(count * (time_ns >= from_ns))

-- define samples if cuts
(samples * (time_ns >= from_ns))

-- define squares unless has_stored_totals
(pow({value}, 2) / greatest(samples, 1))

-- define pid
if(is_import, null, pid)

-- define tid
if(is_import, null, tid)

-- define thread
if(is_import and thread = '', null, thread)

-- ---- Spans and stalls stay whole. A stall of length 0 shows a loop, whatever the time. ----

-- define whole_spans
(select recording_id, span_id, any(name) as span_name, min(start_ns) as span_start_ns,
        max(start_ns + duration_ns) - min(start_ns) as span_ns, max(open) as is_open,
        greatest(0, span_ns - sum(duration_ns - between_ns)) as span_between_ns,
        argMin(parent_stretch_id, stretch_id) as outer_id, argMin({is_chosen_stretch}, stretch_id) as is_chosen
 from {db}.stretch{all}
 where {is_committed} and {is_in_part} and not later and {is_chosen_pid}
 group by recording_id, span_id
 having is_chosen)

-- define spans if limits_time
(select recording_id, span_id, span_name, span_ns, is_open, span_between_ns, outer_id
 from {whole_spans} as s
 all inner join chosen_windows using recording_id
 where from_ns <= span_start_ns and span_start_ns < to_ns)

-- define spans
{whole_spans}

-- define all_stalls
(select recording_id, pid, tid, thread, start_ns, duration_ns, open
 from {db}.stall{all}
 where {is_committed} and {is_in_part} and {is_chosen_pid} and {is_chosen_loop})

-- define stalls if limits_time
(select distinct recording_id, pid, tid, thread, start_ns, duration_ns, open
 from {all_stalls} as s
 all left join chosen_windows using recording_id
 where duration_ns = 0 or (from_ns < start_ns + duration_ns and start_ns < to_ns))

-- define stalls
{all_stalls}

-- ---- Sums that several queries need ----

-- FROM and WHERE, for sums by recording and stack.
-- define costs if has_stored_totals
total{all} where {is_committed} and kind in (select stored_kind from chosen_time)
                 and (recording_id, kind) in (select recording_id, stored_kind from chosen_time)
                 and {passes_filter}

-- define costs
{events} where {is_cost}

-- define costs_by_context
(select context_id, sum({value}) as sum_value, sum({count}) as sum_count, max({time_ns}) as last_ns
 from {events}
 where {is_cost}
 group by context_id) as sums
all inner join (select {context_columns} from context{all} where {is_chosen_context}) as c using context_id

-- What durations had lasted before a wrapped log is complete, as one that ends just then.
-- define time_before_wrap
select recording_id, :kind, nullIf(phase, ''), nullIf(state, ''), any(complete_from_ns) - 1, 1,
       sumIf({value} * least(1, (complete_from_ns - {time_ns}) / greatest({raw_value}, 1)), raw_value > 0),
       sum({count})
from {events}
where {is_cost} and complete_from_ns > 0 and {time_ns} < complete_from_ns
group by recording_id, phase, state

-- define first_stack_of_each_leaf
select stack_id, min(stack_id) over (partition by leaf) from stacks

-- fill total (kind_id, stack_id, samples, count, value, squares)
select 0, stack_id, sum({samples}), sum({count}), sum({value}), sum({squares})
from {costs}
group by stack_id

-- fill recording_kind (recording_id, kind_id, period, samples, count, value)
select recording_id, 0, toInt64(0), sum({samples}), sum({count}), sum({value})
from {costs}
group by recording_id

-- fill process (process_id, recording_id, pid, parent_pid, command, start_ns, end_ns)
select {process_key}, recording_id, pid, parent_pid, command, start_ns, nullIf(end_ns, {never})
from process{all}
where {is_committed}

-- fill title (process_id, start_ns, end_ns, title)
select {process_key}, start_ns, end_ns, title
from title{all}
where {is_committed}
