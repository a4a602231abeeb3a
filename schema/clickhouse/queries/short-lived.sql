-- kind alloc

-- Blocks from before a wrap count too.
-- define is_listed
1

-- receive brief (stack_id, blocks, bytes, life_ns)
select stack_id, sum(count), sum(value), sum(count * (end_ns - time_ns))
from {events}
where {is_cost} and not is_import and end_ns != {never} and end_ns - time_ns <= :within
group by stack_id
