-- define waits
(select stack_id, count as weight, if(end_ns = {never}, raw_value, end_ns - time_ns) as wait_ns
 from {events}
 where {is_cost} and sampling = 'wait' and not is_import and {samples} = 1)

-- send leaves (stack_id UInt64, first_stack_id UInt64)
{first_stack_of_each_leaf}

-- receive by_leaf (stack_id, waited_ns, all_waits, p50_ns, p90_ns, p99_ns, max_ns)
select first_stack_id, waited_ns, all_waits,
       durations[arrayFirstIndex(up_to_here -> up_to_here >= 0.50 * all_waits, running)],
       durations[arrayFirstIndex(up_to_here -> up_to_here >= 0.90 * all_waits, running)],
       durations[arrayFirstIndex(up_to_here -> up_to_here >= 0.99 * all_waits, running)],
       durations[-1]
from (select first_stack_id, sum(weight * wait_ns) as waited_ns, sum(weight) as all_waits,
             arraySort(groupArray(wait_ns)) as durations,
             arrayCumSum(arraySort((w, d) -> d, groupArray(weight), groupArray(wait_ns))) as running
      from {waits} as waits
      all inner join leaves using stack_id
      group by first_stack_id)

-- receive by_stack (stack_id, value)
select stack_id, sum(weight * wait_ns) from {waits} group by stack_id
