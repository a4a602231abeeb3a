-- What takes the place of a view of views.sql or commits.sql in a user's statement that has a filter.
-- Within it, the view's own name means the view. The form and the terms are those of digest.sql.

-- define view_committed_batch
select batch_id from chosen_batch

-- define view_last_commit
select commit as last_commit_id from chosen_commit

-- define lasts
(sampling in ('wait', 'wall') and raw_value > 0)

-- define view_stored_events if limits_time
select event_id, recording_id, stack_id, cut_time_ns as time_ns, cut_raw_value as raw_value,
       whole_end_ns as end_ns, process_end_ns, cut_value as value, cut_count as count, cut_samples as samples,
       {uncut_columns}
from (select event_id, recording_id, stack_id, process_end_ns, {uncut_columns}, {time_ns} as cut_time_ns,
             if({lasts}, {raw_value}, raw_value) as cut_raw_value, if({lasts}, {value}, value) as cut_value,
             if({lasts} and end_ns = {never}, time_ns + raw_value, end_ns) as whole_end_ns,
             {count} as cut_count, {samples} as cut_samples
      from {db}.stored_events as e
      all inner join chosen_time using recording_id
      where time_ns < to_ns and time_ns + if({lasts}, raw_value, 1) > from_ns
        and {is_in_phase_or_null})

-- define uncut_columns
stretch_key, kind, sampling, is_import, carried, open, idle, process_key, pid_or_null, tid_or_null,
thread_or_null, phase_or_null, state_or_null, reason_or_null, label_keys, label_values

-- The sums that `top` gives. `chosen_level` has the window of each recording's levels.
-- define view_stored_totals if leaves_events_out
select recording_id, kind, stack_id, samples as some_samples, count as some_count, value as some_value
from {db}.events
union all
select recording_id, level as kind, stack_id, samples as some_samples, count as some_count, value as some_value
from {db}.event{all} as e
all inner join (select context_id, level, live_from_ns, live_to_ns
                from {db}.context as c
                all inner join chosen_level using (recording_id, sampling)
                where {is_committed} and {passes_filter} and process_id != 0) as c using context_id
where {is_chosen_stretch} and time_ns < live_to_ns and end_ns >= live_to_ns and process_end_ns >= live_from_ns

-- define view_recording_totals if leaves_events_out
select recording_id, kind, period, sum_samples as samples, sum_count as count, sum_value as value
from (select recording_id, kind, period from {db}.recording_totals) as r
all left join (select recording_id, kind, sum(some_samples) as sum_samples, sum(some_count) as sum_count,
                      sum(some_value) as sum_value
               from {db}.stored_totals
               group by recording_id, kind) as t using (recording_id, kind)

-- define view_spans if leaves_events_out
select * from {db}.spans
where span_id in (select intDiv(cityHash64(recording_id, span_id), 2) from {spans})

-- define view_loop_stalls if leaves_events_out
select * from {stalls}
