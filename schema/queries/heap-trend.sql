-- The lines whose live memory rises through the run, steady ones first. It needs no marks.
-- :limit = 20
-- :kind = inuse     one of inuse, mapped
-- --charge own      unless --charge leaf is given
with allocating as (
    select recording_id, min(alloc_ns) as first_ns, max(alloc_ns) as last_ns
    from memory_blocks where kind = coalesce(:kind, 'inuse') group by recording_id
), runs as materialized (
    -- The time in which something was allocated, in ten steps.
    select recording_id, max(complete_from_ns, first_ns) as from_ns,
           max(1, (last_ns - max(complete_from_ns, first_ns)) / 10) as step_ns
    from allocating
    join recordings using (recording_id)
), blocks as (
    select stack_id, step_ns, sum(value) as value,
           min(9, max(0, (alloc_ns - from_ns) / step_ns)) as born,
           min(9, max(0, coalesce((coalesce(free_ns, p.end_ns) - from_ns) / step_ns, 9))) as gone
    from memory_blocks a
    join runs r on r.recording_id = a.recording_id
    join processes p on p.process_id = a.process_id
    where a.kind = coalesce(:kind, 'inuse')
    group by stack_id, step_ns, born, gone
), changes as (
    select stack_id, born as step, value, 1e9 * value / step_ns as rate from blocks where born < gone
    union all
    select stack_id, gone, -value, -1e9 * value / step_ns from blocks where born < gone
), steps as (
    -- The last step is left out, since a program may free all as it shuts down.
    select f.function, caller.function as caller, f.file, f.line, step, sum(value) as change,
           total(rate) as change_per_second
    from changes t
    left join stack_frames f on f.stack_id = t.stack_id and f.position = 0
    left join stack_frames caller on caller.stack_id = t.stack_id and caller.position = 1
    where step < 9
    group by f.function, caller.function, f.file, f.line, step
)
-- These weights give the slope of the least-squares line through the nine levels.
select cast(round(total(change_per_second * step * (9 - step) / 120)) as integer) as bytes_per_second,
       sum(step > 0 and change > 0) as rises, sum(change * (step = 0)) as first_bytes,
       sum(change) as last_bytes, function, caller, file, line
from steps
group by function, caller, file, line
having bytes_per_second > 0 and last_bytes > first_bytes
order by rises >= 6 desc, bytes_per_second desc, function
limit :limit;
