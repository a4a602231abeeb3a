-- The functions whose live memory grew most in each phase.
-- :limit = 5        functions for each phase
with changes as (
    select p.name as phase, min(p.start_ns) as start_ns, a.stack_id,
           sum(a.value * (a.alloc_ns >= p.start_ns)) as allocated,
           sum(a.value * coalesce(a.free_ns < p.end_ns, 0)) as freed
    from allocations a
    join phases p on p.recording_id = a.recording_id
                 and a.alloc_ns < p.end_ns and coalesce(a.free_ns >= p.start_ns, 1)
    group by p.name, a.stack_id
), ranked as (
    select phase, s.leaf as function, sum(allocated) as allocated, sum(freed) as freed,
           min(min(start_ns)) over (partition by phase) as start_ns,
           row_number() over (partition by phase
                              order by sum(allocated) - sum(freed) desc, s.leaf) as place
    from changes
    join stacks s using (stack_id)
    group by phase, s.leaf
)
select phase, allocated - freed as growth_bytes, allocated, freed, function
from ranked
where place <= :limit and allocated > freed
order by start_ns, phase, place;
