-- receive allocating (recording_id, first_ns, last_ns)
select recording_id, min(time_ns), max(time_ns)
from {events}
where {is_block}
group by recording_id

-- send runs (recording UInt64, run_from_ns Int64, step_ns Int64)
select recording_id, from_ns, step_ns from runs

-- receive changes (stack_id, step, value, rate)
select stack_id, step, sum(sign * bytes), sum(sign * bytes_per_second)
from (select stack_id, sum(value) as bytes, sum(1e9 * value / step_ns) as bytes_per_second,
             least(9, greatest(0, intDiv(time_ns - run_from_ns, step_ns))) as born,
             least(9, greatest(0, intDiv(multiIf(end_ns < live_to_ns, end_ns,
                                                 process_end_ns < live_to_ns, process_end_ns,
                                                 {never}) - run_from_ns, step_ns))) as gone
      from event{all} as e
      all inner join (select context_id, is_import, live_from_ns, live_to_ns, run_from_ns, step_ns
                      from {contexts} as c all inner join runs using recording) as c using context_id
      where {is_block} and born < gone
      group by stack_id, born, gone)
array join [born, gone] as step, [1, -1] as sign
group by stack_id, step
