-- Memory that was never freed, by the line that allocated it, and whether it kept growing.
-- :limit = 20
-- :pattern = %      one of growing, once, startup, ended
-- :kind = inuse     one of inuse, mapped
-- --charge own      unless --charge leaf is given
with last_allocations as (
    select process_id, max(alloc_ns) as last_alloc_ns
    from memory_blocks where kind = coalesce(:kind, 'inuse') group by process_id
), lives as (
    select process_id, start_ns, end_ns is not null as has_ended, r.recording_id, last_alloc_ns,
           max(start_ns, complete_from_ns) as from_ns, coalesce(end_ns, duration_ns) as to_ns
    from last_allocations
    join processes p using (process_id)
    join recordings r on r.recording_id = p.recording_id
), owners as materialized (
    -- Quarters end with the load, unless all allocation was over very soon.
    select process_id, from_ns,
           max(1, (last_alloc_ns - from_ns) / 4, (to_ns - from_ns) / 20) as quarter_ns,
           has_ended and (to_ns < last_ns - (last_ns - first_ns) / 10
                          or to_ns - start_ns < (last_ns - first_ns) / 2) as ended_early
    from (select *, min(start_ns) over run as first_ns, max(to_ns) over run as last_ns
          from lives window run as (partition by recording_id))
), blocks as (
    select stack_id, ended_early, sum(value) as value, total(1.0 * value * value) as squares,
           max(size) as largest,
           min(3, max(0, (alloc_ns - from_ns) / quarter_ns)) as born,
           coalesce(min(3, max(0, (free_ns - from_ns) / quarter_ns)), 4) as freed
    from memory_blocks a join owners using (process_id)
    where kind = coalesce(:kind, 'inuse') and born < freed
    group by stack_id, ended_early, born, freed
), parts as (
    select stack_id, value as bytes, count, null as ended, null as first, 0 as second, 0 as third,
           0 as churn, 0 as largest_live, 0 as largest_freed
    from totals where kind = coalesce(:kind, 'inuse')
    union all
    -- What was live after each quarter. Blocks that come and go make that vary by chance.
    select stack_id, null, 0, value * (ended_early and freed = 4),
           value * (not ended_early and born <= 0 and freed > 0),
           value * (not ended_early and born <= 1 and freed > 1),
           value * (not ended_early and born <= 2 and freed > 2),
           squares * (not ended_early and freed < 4), largest * (freed = 4), largest * (freed < 4)
    from blocks
), sites as (
    select sum(bytes) as bytes, total(count) as count, sum(ended) as ended,
           sum(bytes) - sum(ended) as last, sum(first) as first, sum(second) as second,
           sum(third) as third, total(churn) as churn,
           max(largest_live) > max(largest_freed) as has_outgrown,
           f.function, caller.function as caller, f.file, f.line
    from parts t
    left join stack_frames f on f.stack_id = t.stack_id and f.position = 0
    left join stack_frames caller on caller.stack_id = t.stack_id and caller.position = 1
    group by f.function, caller.function, f.file, f.line
    having sum(bytes) is not null
), judged as (
    select *, min(first, last) as startup,
           case when ended is null then null
                when last > first and (second > first) + (third > second) + (last > third) >= 2
                    and (1.0 * (last - first) * (last - first) > 12 * churn
                         -- A buffer that is reallocated frees its own earlier sizes.
                         or has_outgrown and last >= 2 * first
                            and first <= second and second <= third and third <= last)
                    then 'growing'
                when ended > last then 'ended'
                when 2 * first >= last then 'startup'
                else 'once' end as pattern
    from sites
)
select bytes, cast(round(count) as integer) as blocks, function, caller, file, line, pattern,
       last - startup as later_bytes, startup as startup_bytes, ended as ended_bytes
from judged
where coalesce(pattern, '') like coalesce(:pattern, '%')
order by bytes desc, function
limit :limit;
