-- Waits for locks by the function that waited, with percentiles of their durations.
-- :kind = mutex     or block
-- :limit = 20
-- --charge own      unless --charge leaf is given
with running as (
    -- A sampled wait stands for `count` like it, so the percentiles are weighted.
    select s.leaf, stack_id, w.duration_ns, w.count,
           total(w.count) over (partition by s.leaf order by w.duration_ns) as up_to_here,
           total(w.count) over (partition by s.leaf) as all_waits
    from waits w
    join stacks s using (stack_id)
    where w.kind = :kind
), by_leaf as (
    select min(stack_id) as stack_id, total(count * duration_ns) as waited_ns, all_waits,
           min(duration_ns) filter (where up_to_here >= 0.50 * all_waits) as p50_ns,
           min(duration_ns) filter (where up_to_here >= 0.90 * all_waits) as p90_ns,
           min(duration_ns) filter (where up_to_here >= 0.99 * all_waits) as p99_ns,
           max(duration_ns) as max_ns
    from running
    group by leaf
), by_stack as (
    -- This reads the waits again, so it is left out where no frame is managed.
    select stack_id, total(count * duration_ns) as value
    from (select 1 from modules where debug_info = 'runtime' limit 1) cross join waits
    where kind = :kind group by stack_id
), heaviest as materialized (
    select leaf, stack_id, max(value) from by_stack join stacks using (stack_id) group by leaf
)
select cast(round(waited_ns) as integer) as total_ns, cast(round(all_waits) as integer) as waits,
       p50_ns, p90_ns, p99_ns, max_ns, s.leaf as function,
       (select file || ':' || line from stack_frames
        where stack_id = (select stack_id from heaviest h where h.leaf = s.leaf)
          and origin in ('python', 'jit') and line > 0
        order by position limit 1) as managed_line
from by_leaf cross join stacks s using (stack_id)
order by total_ns desc, function
limit :limit;
