-- kind wall
-- What the windows of schema/queries/stalls.sql do is done here in an array for each thread.

-- send polls (name String, rank Int64)
select name, rank from polls

-- send polling_stacks (stack_id UInt64, rank Int64)
select stack_id, rank from polling_stacks

-- define rank
multiIf(stack_id in (select stack_id from polling_stacks where rank = 2)
            or reason in (select name from polls where rank = 2), 2,
        stack_id in (select stack_id from polling_stacks) or reason in (select name from polls), 1, 0)

-- A running maximum is each value plus a running sum of the falls that stays above 0.

-- define nesting
(select recording_id, pid, tid, stall.4 as thread_name, stall.1 as stall_from_ns,
        stall.1 - stall.2 as stall_to_ns, stall.3 as is_open, stall_to_ns <= latest_end as is_inner
 from (select recording_id, pid, tid, in_order,
              arrayPushFront(arrayMap(s -> if(s.3, -1, s.1 - s.2), in_order), toInt64(-1)) as ends,
              arrayPopBack(arrayMap((end_ns, fall) -> end_ns + fall, ends,
                  arrayCumSumNonNegative(arrayMap(rise -> -rise, arrayDifference(ends))))) as latest_ends
       from (select recording_id, pid, tid,
                    arraySort(groupArray((start_ns, -duration_ns, open, thread))) as in_order
             from {stalls}
             where duration_ns > 0
             group by recording_id, pid, tid))
 array join in_order as stall, latest_ends as latest_end)

-- receive nesting (recording_id, pid, tid, thread, start_ns, duration_ns, open, is_inner) in parts
select recording_id, pid, tid, thread_name, stall_from_ns, stall_to_ns - stall_from_ns as stall_ns, is_open, 1
from {nesting}
where is_inner
order by stall_ns desc, stall_from_ns
limit :limit

-- receive stalled (recording_id, pid, tid, open_from_ns) in parts
select recording_id, pid, tid, min(if(is_open and not is_inner, stall_from_ns, {never}))
from {nesting}
group by recording_id, pid, tid

-- send stalled (recording UInt64, pid Int64, tid Int64, open_from_ns Int64)
select * from stalled

-- define samples_of_stalled
event{all} as e
all inner join (select context_id, pid, tid, thread, reason, idle, from_ns, to_ns, open_from_ns
                from {contexts} as c all inner join stalled using (recording, pid, tid)) as c using context_id

-- receive measured (recording_id, pid, tid, thread, start_ns, duration_ns, open) in parts
select recording_id, pid, tid, thread_name, piece_ns, next_ns - piece_ns as length_ns, is_open
from (select recording_id, pid, tid, edge.5 as thread_name, edge.1 as piece_ns, next_edge.1 as next_ns,
             next_edge.4 as is_open, edge.3 or next_edge.3 as is_cut
      from (select recording_id, pid, tid,
                   arraySort(groupArray((at_ns, step, is_idle, is_open, thread_name))) as edges
            from (select recording_id, pid, tid, thread_name, stall_from_ns as begin_ns,
                         stall_to_ns as finish_ns, is_open, toUInt8(0) as is_idle
                  from {nesting}
                  where not is_inner
                  union all
                  select recording_id, pid, tid, thread as thread_name, {time_ns} as begin_ns,
                         {time_ns} + {value} as finish_ns, toUInt8(0) as is_open, idle as is_idle
                  from {samples_of_stalled}
                  where {is_cost} and idle and ({rank} = 0 or {time_ns} >= open_from_ns))
            array join [begin_ns, finish_ns] as at_ns, [1, -1] as step
            group by recording_id, pid, tid)
      array join edges as edge, arrayPushBack(arrayPopFront(edges), edges[-1]) as next_edge,
                 arrayCumSum(arrayMap(e -> if(e.3, 0, e.2), edges)) as in_stalls,
                 arrayCumSum(arrayMap(e -> if(e.3, e.2, 0), edges)) as in_waits
      where in_stalls > 0 and in_waits = 0 and next_ns > piece_ns) as pieces
all left join (select recording_id, pid, tid, min({time_ns}) as first_ns, max({time_ns} + {value}) as last_ns
               from {samples_of_stalled}
               where {is_cost}
               group by recording_id, pid, tid) as seen using (recording_id, pid, tid)
where not is_cut or (first_ns < next_ns and piece_ns < last_ns)
order by length_ns desc, piece_ns
limit :limit

-- receive loops (recording_id, pid, tid, poll_rank)
select recording_id, pid, tid, max(poll_rank)
from (select recording_id, pid, tid, {rank} as poll_rank
      from {events}
      where {is_cost} and idle and poll_rank > 0 and not is_import
      group by recording_id, pid, tid, poll_rank
      having sum({samples}) >= 3)
where (recording_id, pid, tid) not in (select recording_id, pid, tid from {stalls})
group by recording_id, pid, tid

-- send loops (recording UInt64, pid Int64, tid Int64, poll_rank Int64)
select * from loops

-- receive gaps (recording_id, pid, tid, thread, start_ns, end_ns, sampled_ns, open) in parts
select recording_id, pid, tid, max(sample_row.4), minIf(sample_row.1, sample_row.3) as gap_from_ns,
       maxIf(sample_row.1 + sample_row.2, sample_row.3) as gap_to_ns,
       sumIf(sample_row.2, sample_row.3) as sampled_ns, turn = any(last_turn)
from (select recording_id, pid, tid, countIf(not is_away) as last_turn,
             arraySort(groupArray((sample_from_ns, sample_ns, is_away, thread))) as in_order
      from (select recording_id, pid, tid, thread, {time_ns} as sample_from_ns, {value} as sample_ns,
                   not idle and {rank} != poll_rank as is_away
            from event{all} as e
            all inner join (select context_id, pid, tid, thread, state, reason, idle, from_ns, to_ns, poll_rank
                            from {contexts} as c all inner join loops using (recording, pid, tid)) as c
                using context_id
            where {is_cost} and ({rank} != poll_rank or state != 'runnable'))
      group by recording_id, pid, tid)
array join in_order as sample_row, arrayCumSum(arrayMap(s -> not s.3, in_order)) as turn
where turn > 0
group by recording_id, pid, tid, turn
having sampled_ns > 0
order by least(gap_to_ns - gap_from_ns, sampled_ns) desc, gap_from_ns
limit :limit

-- send longest (recording UInt64, pid Int64, tid Int64, stall Int64, stall_from_ns Int64, stall_to_ns Int64)
select recording_id, pid, tid, stall, start_ns, start_ns + duration_ns from longest

-- receive samples (stall, stack_id, state, reason, value)
select stall, stack_id, state, nullIf(reason, ''),
       sum(least({time_ns} + {value}, stall_to_ns) - greatest({time_ns}, stall_from_ns))
from event{all} as e
all inner join (select context_id, state, reason, from_ns, to_ns, stall, stall_from_ns, stall_to_ns
                from {contexts} as c all inner join longest using (recording, pid, tid)) as c using context_id
where {is_cost} and {time_ns} < stall_to_ns and {time_ns} + {value} > stall_from_ns
group by stall, stack_id, state, reason
